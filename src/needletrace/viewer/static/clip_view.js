// A clip: the frame with its needle, that frame's figures, and the timeline.

import {
  describeSpacing,
  drawNeedle,
  drawSettings,
  frameFigures,
  pixelShape,
  TRAIL_FRAMES,
} from "clip_drawing.js";
import { editClip } from "clip_editing.js";
import { Clip, STATUSES } from "clip_model.js";
import { counted, el, fill, quantity, readouts } from "dom.js";
import { extentOf } from "pictures.js";
import { Player } from "player.js";
import { Timeline } from "timeline.js";
import { Viewport } from "viewport.js";

export function showClip({ shell, editor, pictures, content, frames }) {
  const clip = new Clip(content, frames);
  const player = new Player(pictures, frames.length);
  const viewport = new Viewport("The frame");
  const timeline = new Timeline(shell, clip, (index) => player.seek(index));
  const controls = transport(shell, clip, player, timeline.chooser);
  const [figures, summary] = [el("section.figures"), el("section.summary")];
  const editing = editor && editClip({ shell, editor, clip, player, viewport });
  const bounds = content.stills ? null : pictures.bounds;

  const showFrame = () => {
    const [{ bitmap, box }, pictured] = [player.picture, pictures.pictured(player.index)];
    viewport.show(bitmap, extentOf(box), extentOf(bounds ?? box));
    if (!editor) viewport.hint(pictured === player.index ? null : `Picture of frame ${pictured}`);
    timeline.moveTo(player.index);
    controls.refresh();
    editing?.refresh();
    fill(figures, describeFrame(clip, player.index));
  };
  const showAll = () => {
    viewport.spacing = pixelShape(clip.content);
    shell.describe(facts(clip.content, frames.length, pictures.count));
    fill(summary, summarise(clip));
    timeline.refresh();
  };
  viewport.draw = (context) => {
    const { index } = player;
    const trailStart = content.stills ? index : Math.max(index - TRAIL_FRAMES, 0);
    const entryPx = clip.content.still_entries[index] ?? clip.content.entry_px;
    drawSettings(context, viewport, clip.content, entryPx);
    drawNeedle(context, viewport, clip.frames[index], clip.frames.slice(trailStart, index));
    editing?.draw(context);
  };
  viewport.describe = (point) => quantity(point, 1, " px");
  player.onShow = showFrame;
  player.onError = (message) => shell.complain(message);
  if (editor) {
    player.onWait = (isWaiting) => viewport.hint(isWaiting ? "Reading the recording…" : null);
    editor.onSaved = ({ content, changed, place }, { action }) => {
      clip.update(content, changed);
      showAll();
      showFrame();
      if (["undo", "redo"].includes(action)) player.seek(place);
      return editing.describeChange(place);
    };
  }

  shell.main.append(
    el("section.stage", {}, shell.displayControls([viewport]), viewport.element),
    el("aside", {}, editing?.element, figures, summary),
    el("footer", {}, controls.element, timeline.element),
  );
  showAll();
  player.seek(0);
}

function facts(content, count, shown) {
  const { stills, view, method } = content;
  return [
    counted(count, stills ? "still" : "frame") + (shown < count ? `, ${shown} pictured here` : ""),
    describeSpacing(content),
    view,
    method !== "default" && method,
  ];
}

function transport(shell, clip, player, plots) {
  const toDoubt = (direction) => () => {
    const starts = clip.doubtfulStarts;
    const ahead =
      direction > 0
        ? starts.find((index) => index > player.index)
        : starts.findLast((index) => index < player.index);
    player.seek(ahead ?? starts.at(direction > 0 ? 0 : -1));
  };
  const play = shell.button(
    "Play",
    " ",
    () => player.toggle((index) => clip.playTime(index)),
    "Play or pause",
  );
  play.classList.add("play");
  player.onPlaying = (isPlaying) => (play.textContent = isPlaying ? "Pause" : "Play");
  const back = shell.button("‹", "ArrowLeft", () => player.step(-1), "One frame back");
  const on = shell.button("›", "ArrowRight", () => player.step(1), "One frame on");
  shell.shortcut("Shift+ArrowLeft", "Ten frames back", () => player.step(-10));
  shell.shortcut("Shift+ArrowRight", "Ten frames on", () => player.step(10));
  shell.shortcut("Home", "First frame", () => player.step(-Infinity));
  shell.shortcut("End", "Last frame", () => player.step(Infinity));
  const doubts = [
    shell.button("Previous doubtful", "Shift+d", toDoubt(-1)),
    shell.button("Next doubtful", "d", toDoubt(1)),
  ];
  const position = el("output.position");
  const refresh = () => {
    const { time, source } = clip.frames[player.index];
    position.value = [`Frame ${player.index}`, quantity(time, 3, " s"), source]
      .filter(Boolean)
      .join("  ·  ");
    const isClear = !clip.doubtful.includes(true);
    doubts.forEach((button) => (button.disabled = isClear));
  };
  return { element: el("div.toolbar", {}, play, back, on, position, plots, doubts), refresh };
}

function describeFrame(clip, index) {
  const frame = clip.frames[index];
  const { name, look, meaning } = STATUSES[frame.status];
  const advice = clip.content.advice[frame.reason];
  const tag = clip.confirmed.has(index)
    ? el("span.tag", {}, "✓ confirmed")
    : clip.doubtful[index] && el("span.tag.doubt", {}, "! doubtful");
  return [
    el("h2.status", { style: `color: ${look.colour}` }, `${look.glyph} ${name}`, tag),
    el(
      "p.note",
      {},
      meaning,
      !["seen", "corrected"].includes(frame.status) && advice && ` ${advice}`,
      clip.isCrossSection && " The spot is a cross-section, which need not be the tip.",
    ),
    frameFigures(clip.content, frame),
  ];
}

function summarise(clip) {
  const counts = Object.entries(STATUSES).map(([status, { name, look }]) => [
    el("span", { style: `color: ${look.colour}` }, `${look.glyph} ${name}`),
    `${clip.frames.filter((frame) => frame.status === status).length}`,
  ]);
  counts.push(
    ["! Doubtful", `${clip.doubtful.filter(Boolean).length}`],
    ["✓ Confirmed", `${clip.confirmed.size}`],
  );
  return [el("h3", {}, "All frames"), readouts(counts)];
}
