// Corrections to a volume: move a shaft or a tip; add, delete, rename and approve needles.

import { el } from "dom.js";
import { line, LOOKS, marker } from "drawing.js";
import { Tools } from "editor.js";
import { add, dot, pointAlong, scale, subtract } from "vectors.js";

const HINTS = {
  one: "Click the needle's echo in any slice.",
  two: "Click the needle's echo, then click it again in another slice.",
  second: "Scroll to another slice, and click the same needle.",
};

export function editVolume({ shell, editor, grid, implant, player, slices, straights, goTo }) {
  let firstClick = null;
  let drag = null;
  const tools = new Tools(shell, (tool) => {
    firstClick = null;
    slices.viewport.hint(HINTS[tool]);
    slices.viewport.render();
  });
  const send = (action, fields = {}) =>
    editor.send({ action, id: implant.selected?.id, ...fields });
  editor.onSaved = ({ content }) => implant.update(content);

  /** Lets a view's needles be dragged. `target(hold, point)` is where the held point goes. */
  const allowDrags = (view, target) => {
    view.viewport.grab = (start, position) => {
      const hold = !tools.armed && view.pick(position);
      if (!hold) return null;
      return {
        move: (point) => (drag = { view, start, point }),
        release: async (point) => {
          const move = { id: hold.needle.id, from_mm: hold.point, to_mm: target(hold, point) };
          await send(hold.isTip ? "move-tip" : "move-shaft", move);
          drag = null;
          view.viewport.render();
        },
      };
    };
  };
  // A tip between two slices keeps its depth when it is dragged within the nearer one.
  allowDrags(slices, (hold, pixel) => {
    const inSlice = slices.toMm(pixel);
    return add(inSlice, scale(grid.normal, dot(subtract(hold.point, inSlice), grid.normal)));
  });
  straights.forEach((view) =>
    allowDrags(view, (hold, [x, y]) => view.ribbon.toMm([hold.isTip ? x : hold.x, y])),
  );

  const endHere = () => {
    const path = implant.selected.path_mm;
    const point = grid.crossing([pointAlong(path, -60), ...path], player.index);
    if (point) send("move-tip", { to_mm: point });
    else
      shell.complain(
        `Needle ${implant.selected.id} does not point through this slice. Drag its tip instead.`,
      );
  };
  const approve = () => {
    const { approved } = implant.selected;
    send("approve", { approved: !approved });
    if (!approved) goTo(implant.neighbour(1));
  };
  const name = el("input", { type: "text", ariaLabel: "Name", maxLength: 64 });
  const rename = (event) => {
    event.preventDefault();
    name.blur();
    send("rename", { name: name.value });
  };
  name.addEventListener("keydown", ({ key }) => key === "Escape" && name.blur());
  shell.shortcut("r", "Rename the needle", () => {
    name.focus();
    name.select();
  });

  const adders = [
    tools.button("one", "Add: 1 click", "a", "Add a needle with one click"),
    tools.button("two", "Add: 2 clicks", "Shift+a", "Add a needle with two clicks"),
  ];
  const approval = shell.button("Approve", "c", approve, "Approve the needle and go to the next");
  const ofSelected = [
    shell.button("Tip here", "t", endHere, "End the needle at this slice"),
    shell.button("Delete", "Delete", () => send("delete"), "Delete the needle"),
    approval,
  ];
  const renamer = el("button", { type: "submit" }, "Rename");
  const refresh = () => {
    [...ofSelected, name, renamer].forEach((control) => (control.disabled = !implant.selected));
    name.value = implant.selected?.id ?? "";
    approval.textContent = implant.selected?.approved ? "Unapprove" : "Approve";
  };
  implant.onChange(refresh);
  refresh();

  return {
    element: el(
      "section.edits",
      {},
      el("div.buttons", {}, adders),
      el("div.buttons.three", {}, ofSelected),
      el("form", { onsubmit: rename }, name, renamer),
    ),
    /** Whether an armed tool used this click. */
    takeClick(point) {
      if (!tools.armed) return false;
      if (tools.armed === "two" && !firstClick) {
        firstClick = point;
        slices.viewport.hint(HINTS.second);
        slices.viewport.render();
      } else {
        send("add", { points_mm: firstClick ? [firstClick, point] : [point] });
        tools.arm(null);
      }
      return true;
    },
    draw(context, view) {
      if (firstClick && view === slices)
        marker(context, slices.toScreen(firstClick), { ...LOOKS.edited, shape: "cross" });
      if (drag?.view !== view) return;
      line(
        context,
        [drag.start, drag.point].map(view.viewport.toScreen),
        { ...LOOKS.edited, dash: [2, 3] },
        1,
      );
      marker(context, view.viewport.toScreen(drag.point), LOOKS.edited);
    },
  };
}
