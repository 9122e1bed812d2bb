// Tools for what holds in a whole recording: the entry, the scale, the crop and the target.

import { outline } from "clip_drawing.js";
import { clamp, el } from "dom.js";
import { line, LOOKS, marker } from "drawing.js";
import { extentOf } from "pictures.js";
import { add } from "vectors.js";

// Each tool's key, the setting that it makes, and a hint for each of its clicks.
const TOOLS = {
  entry: ["e", "entry_px", "Click where the shaft enters the image."],
  scale: ["s", "spacing_mm", "Click a tick of the screen's ruler.", "Click another, far from it."],
  crop: [
    "x",
    "crop_px",
    "Drag a box round the ultrasound, or click a corner.",
    "Click the opposite corner.",
  ],
  target: ["g", "target_px", "Click the target."],
};

export function settingTools({ shell, tools, clip, viewport, send, showHint }) {
  let points = [];
  const length = el("input", { type: "text", inputMode: "decimal", ariaLabel: "Distance in mm" });
  const measure = (event) => {
    event.preventDefault();
    const length_mm = Number(length.value.replace(",", ".").replace(/\s*mm\s*$/i, ""));
    length.setCustomValidity(length_mm > 0 ? "" : "Type millimetres, such as 10.");
    if (length.reportValidity()) finish("scale", { points_px: points, length_mm });
  };
  length.oninput = () => length.setCustomValidity("");
  length.addEventListener("keydown", ({ key }) => key === "Escape" && tools.arm(null));
  const form = el(
    "form.length",
    { hidden: true, onsubmit: measure },
    length,
    "mm apart",
    el("button", { type: "submit" }, "Set"),
  );

  const finish = async (action, fields) => {
    tools.arm(null);
    const isSlow = action === "crop" || (action === "entry" && !clip.content.stills);
    if (isSlow) viewport.hint("Tracking the whole recording again…");
    await send(action, fields);
    showHint();
  };
  const rows = Object.entries(TOOLS)
    .filter(([name]) => name !== "entry" || !clip.isCrossSection)
    .map(([name, [key, setting]]) => {
      const description = `Clear the ${name} that you set`;
      const clear = shell.editButton("×", `Shift+${key}`, () => send(`clear-${name}`), description);
      const set = tools.button(name, `Set ${name}`, key, `Set the ${name}`);
      return { setting, clear, element: el("div.pair", {}, set, clear) };
    });

  return {
    element: el(
      "section",
      {},
      el("h3", {}, clip.content.stills ? "All stills, but for the entry" : "The whole recording"),
      el(
        "div.buttons",
        {},
        rows.map(({ element }) => element),
      ),
      form,
    ),
    begin() {
      points = [];
      length.blur();
      form.hidden = true;
    },
    hint: () =>
      TOOLS[tools.armed]?.[2 + points.length] ??
      (form.hidden ? null : "Type the distance between the two ticks, and press Enter."),
    takeClick(point) {
      const name = tools.armed;
      if (name === "entry" || name === "target") return finish(name, { point_px: point });
      points = [...points.slice(0, 1), point];
      if (points.length === 2 && name === "crop") return finish(name, { points_px: points });
      if (points.length === 2) {
        form.hidden = false;
        length.select();
        length.focus();
      }
      showHint();
      viewport.render();
    },
    /** A crop can be dragged too, and may start or end beyond the image's edge. */
    grab(start, box) {
      if (tools.armed !== "crop") return null;
      const extent = extentOf(box);
      const corners = (shift) =>
        [start, add(start, shift)].map((point) =>
          point.map((at, axis) => clamp(at, extent[axis], extent[axis + 2])),
        );
      return {
        move: (shift) => (points = corners(shift)),
        release: (shift) => finish("crop", { points_px: corners(shift) }),
        cancel: () => (points = []),
      };
    },
    refresh() {
      rows.forEach(({ setting, clear }) => {
        clear.disabled = !clip.content.own_settings.includes(setting);
      });
    },
    draw(context) {
      const look = { ...LOOKS.edited, shape: "cross" };
      points.forEach((point) => marker(context, viewport.toScreen(point), look, 4));
      if (points.length < 2) return;
      if (tools.armed === "crop") outline(context, viewport, points.flat(), look);
      else line(context, points.map(viewport.toScreen), look, 1);
    },
  };
}
