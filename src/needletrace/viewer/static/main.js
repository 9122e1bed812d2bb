// Starts the viewer on the result that the page holds. Only `review` edits it.

import { showClip } from "clip_view.js";
import { Editor } from "editor.js";
import { showLive } from "live_view.js";
import { EmbeddedPictures, ServedPictures } from "pictures.js";
import { Shell } from "shell.js";
import { showVolume } from "volume_view.js";

const read = (id) => JSON.parse(document.getElementById(id).textContent);

const { content, frames } = read("result");
const shell = new Shell(content);
const editor = content.review ? new Editor(shell, content.review) : null;
const pictures = editor ? new ServedPictures() : new EmbeddedPictures(read("pictures"));
const show = { clip: showClip, volume: showVolume, live: showLive }[content.kind];

show({ shell, editor, pictures, content, frames });
