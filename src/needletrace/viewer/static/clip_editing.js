// Corrections to a clip's frames: the tip, "no needle" and "this is right".

import { settingTools } from "clip_settings.js";
import { counted, el } from "dom.js";
import { label, LOOKS, marker } from "drawing.js";
import { Tools } from "editor.js";
import { extentOf } from "pictures.js";
import { add, distance } from "vectors.js";
import { REACH } from "viewport.js";

const TIP_HINT = "Click the needle's tip, or aim with I, J, K and L and press Enter.";

export function editClip({ shell, editor, clip, player, viewport }) {
  let pending = null;
  const tools = new Tools(shell, viewport, () => {
    player.pause();
    settings.begin();
    showHint();
  });
  const showHint = () =>
    viewport.hint(tools.armed === "tip" ? TIP_HINT : settings.hint());
  shell.announce("D goes to the next doubtful frame. Drag its tip, or press T. Edits save at once.");
  const isOnImage = (point) => {
    const extent = extentOf(player.picture.box);
    const isInside = point.every((at, axis) => extent[axis] <= at && at <= extent[axis + 2]);
    if (!isInside) shell.announce("That is outside the image, so nothing was changed.");
    return isInside;
  };
  const send = (action, fields = {}) => {
    player.pause();
    return editor.send({ action, frame: player.index, ...fields });
  };
  const settings = settingTools({ shell, tools, clip, viewport, send, showHint });

  const placeTip = async (point) => {
    const own = (pending = { index: player.index, point: point.map((at) => +at.toFixed(2)) });
    tools.arm(null);
    await send("tip", { point_px: own.point });
    if (pending === own) pending = null;
    viewport.render();
  };
  // Quick presses take a frame each, so each waits until its frame is on screen.
  let confirming = Promise.resolve();
  const confirm = () => {
    confirming = confirming.then(player.settled).then(() => {
      const { index } = player;
      send("confirm", {
        shown_px: pending?.index === index ? pending.point : clip.frames[index].tip,
      });
      player.step(1);
    });
  };

  viewport.aimFrom = () => clip.frames[player.index].tip;
  viewport.onClick = (point) => {
    if (!tools.armed || !isOnImage(point)) return;
    if (tools.armed === "tip") placeTip(point);
    else settings.takeClick(point);
  };
  viewport.grab = (start, position) => {
    if (tools.armed) return settings.grab(start, player.picture.box);
    const { index } = player;
    const { tip } = clip.frames[index];
    if (!tip || distance(viewport.toScreen(tip), position) > REACH) return null;
    const cancel = () => (pending = null);
    return {
      cancel,
      move: (shift) => {
        player.pause();
        pending = { index, point: add(tip, shift) };
      },
      // If the frame has changed under the drag, the tip would land in one that was never seen.
      release: (shift) =>
        index === player.index && isOnImage(add(tip, shift)) ? placeTip(add(tip, shift)) : cancel(),
    };
  };

  const tipLabel = clip.isCrossSection ? "Place spot" : "Place tip";
  const buttons = [
    tools.button("tip", tipLabel, "t", "Place the tip with a click"),
    shell.editButton("No needle", "n", () => send("absent"), "Mark this frame as having no needle"),
    shell.editButton("Confirm", "c", confirm, "Confirm this frame and go to the next"),
    shell.editButton("Clear frame", "Delete", () => send("clear"), "Clear this frame's correction"),
  ];
  return {
    element: [
      el("section", {}, el("h3", {}, "This frame"), el("div.buttons", {}, buttons)),
      settings.element,
    ],
    refresh() {
      buttons.at(-1).disabled =
        !clip.confirmed.has(player.index) && !clip.content.still_entries[player.index];
      settings.refresh();
    },
    /** Words on the frames that an edit changed, besides its own. */
    describeChange(frame) {
      const others = [...clip.before.keys()].filter((index) => index !== frame);
      if (!others.length) return "No other frame changed.";
      const [first, last] = [others[0], others.at(-1)];
      const where = first === last ? `${first}` : `${first} to ${last}`;
      return `${counted(others.length, "other frame")} changed: ${where}.`;
    },
    draw(context) {
      const was = clip.before.get(player.index)?.tip;
      if (was) {
        marker(context, viewport.toScreen(was), LOOKS.none, 3, 1);
        label(context, "was", add(viewport.toScreen(was), [7, -9]), LOOKS.none.colour);
      }
      if (pending?.index === player.index)
        marker(context, viewport.toScreen(pending.point), LOOKS.edited);
      settings.draw(context);
    },
  };
}
