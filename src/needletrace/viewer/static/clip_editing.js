// Corrections to a clip: the tip, the entry, "no needle" and "this is right".

import { clamp, el } from "dom.js";
import { LOOKS, marker } from "drawing.js";
import { Tools } from "editor.js";
import { extentOf } from "pictures.js";
import { distance } from "vectors.js";
import { REACH } from "viewport.js";

const HINTS = { tip: "Click the needle's tip.", entry: "Click where the shaft enters the image." };

export function editClip({ shell, editor, clip, player, viewport }) {
  const tools = new Tools(shell, (tool) => {
    player.pause();
    viewport.hint(HINTS[tool]);
  });
  let pending = null;

  const onImage = (point) => {
    const extent = extentOf(player.picture.box);
    return point.map((value, axis) => clamp(value, extent[axis], extent[axis + 2]));
  };
  const send = (action, fields = {}) => {
    player.pause();
    return editor.send({ action, frame: player.index, ...fields });
  };
  const place = async (action, point) => {
    const own = (pending = { index: player.index, point: onImage(point) });
    tools.arm(null);
    viewport.hint(clip.content.stills ? null : "Tracking again…");
    viewport.render();
    await send(action, { point_px: own.point });
    if (pending === own) pending = null;
    viewport.hint(HINTS[tools.armed]);
    viewport.render();
  };
  const confirm = () => {
    send("confirm", { shown_px: clip.frames[player.index].tip });
    player.step(1);
  };

  viewport.onClick = (point) => tools.armed && place(tools.armed, point);
  viewport.grab = (_, position) => {
    const { tip } = clip.frames[player.index];
    if (tools.armed || !tip || distance(viewport.toScreen(tip), position) > REACH) return null;
    return {
      move: (point) => {
        player.pause();
        pending = { index: player.index, point: onImage(point) };
      },
      release: (point) => place("tip", point),
    };
  };

  const placeTip = tools.button(
    "tip",
    clip.isCrossSection ? "Place spot" : "Place tip",
    "t",
    "Place the tip with a click",
  );
  const setEntry =
    !clip.isCrossSection && tools.button("entry", "Set entry", "e", "Set the entry with a click");
  const noNeedle = shell.button(
    "No needle",
    "n",
    () => send("absent"),
    "Mark this frame as having no needle",
  );
  const accept = shell.button("Confirm", "c", confirm, "Confirm this frame and go to the next");
  const clear = shell.button(
    "Clear frame",
    "Delete",
    () => send("clear"),
    "Clear this frame's correction",
  );
  const clearEntry = shell.button(
    "Clear entry",
    "Shift+e",
    () => send("clear-entry"),
    "Clear the entry that you set",
  );
  const buttons = [
    placeTip,
    setEntry,
    noNeedle,
    accept,
    clear,
    setEntry && !clip.content.stills && clearEntry,
  ];
  return {
    element: el("section", {}, el("h3", {}, "Correct"), el("div.buttons", {}, buttons)),
    refresh() {
      clear.disabled =
        !clip.confirmed.has(player.index) && !clip.content.still_entries[player.index];
      clearEntry.disabled = !clip.content.has_own_entry;
    },
    draw(context) {
      if (pending?.index === player.index)
        marker(context, viewport.toScreen(pending.point), LOOKS.edited);
    },
  };
}
