// Corrections to a volume: move a shaft or a tip; add, delete, rename and approve needles.

import { counted, el, fill } from "dom.js";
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
  /** The names of needles whose approval is still on its way. */
  const approving = new Set();
  const tools = new Tools(shell, slices.viewport, (tool) => {
    firstClick = null;
    slices.viewport.hint(HINTS[tool]);
  });
  // An edit that is still on its way may give this needle's name to another.
  const send = (action, fields = {}, needle = implant.selected) =>
    editor.send({ action, ...fields }, () => ({
      id: needle && (implant.entering(needle.path_mm.at(-1)) ?? needle).id,
    }));
  editor.onSaved = ({ content, place }, { action, name }) => {
    const renamed = implant.update(content);
    const own = implant.entering(place);
    if (own && ["add", "undo", "redo"].includes(action)) goTo(own);
    const others = renamed.filter((needle) => needle !== own);
    const isRenamed = action === "add" || (name === undefined && renamed.includes(own));
    return [
      isRenamed && own && `It is named ${own.id}.`,
      others.length && `${counted(others.length, "other name")} changed.`,
      own?.why_no_contour && `It gets no contour: ${own.why_no_contour}.`,
    ]
      .filter(Boolean)
      .join(" ");
  };

  /** Lets a view's needles be dragged. `target(hold, point)` is where the held point goes. */
  const allowDrags = (view, placeOf, target) => {
    view.viewport.grab = (_, position) => {
      const hold = !tools.armed && view.pick(position);
      if (!hold) return null;
      const start = placeOf(hold);
      return {
        move: (shift) => (drag = { view, start, point: add(start, shift) }),
        cancel: () => (drag = null),
        release: async (shift) => {
          const move = { from_mm: hold.point, to_mm: target(hold, add(start, shift)) };
          implant.select(implant.entering(hold.needle.path_mm.at(-1)));
          await send(hold.isTip ? "move-tip" : "move-shaft", move, hold.needle);
          drag = null;
          view.viewport.render();
        },
      };
    };
  };
  // A point between two slices keeps its depth when it is dragged within the nearer one.
  allowDrags(
    slices,
    (hold) => grid.toPixel(hold.point, player.index),
    (hold, pixel) => {
      const inSlice = slices.toMm(pixel);
      return add(inSlice, scale(grid.normal, dot(subtract(hold.point, inSlice), grid.normal)));
    },
  );
  straights.forEach((view) =>
    allowDrags(
      view,
      (hold) => [hold.isTip ? 0 : hold.x, 0],
      (hold, [x, y]) => view.ribbon.toMm([hold.isTip ? x : hold.x, y]),
    ),
  );

  const endHere = () => {
    const path = implant.selected.path_mm;
    const point = grid.crossing([pointAlong(path, -60), ...path], player.index);
    if (point) send("move-tip", { to_mm: point });
    else
      shell.announce(
        `Needle ${implant.selected.id} does not point through this slice. Drag its tip instead.`,
      );
  };
  const approve = async () => {
    if (!renaming && isTyped()) rename();
    if (renaming && !(await renaming)) return;
    const { id, approved } = implant.selected;
    if (!approved && !approving.has(id)) {
      approving.add(id);
      send("approve").then(() => approving.delete(id));
    }
    const next = implant.neighbour(1, (needle) => !needle.approved && !approving.has(needle.id));
    if (next) goTo(next);
    else if (approved) shell.announce("Every needle is approved.");
  };
  // Nothing is selected afterwards, so that a second press deletes no other needle.
  const remove = () => {
    send("delete");
    implant.select(null);
  };
  const name = el("input", { type: "text", ariaLabel: "Name", maxLength: 64 });
  const names = el("datalist", { id: "names" });
  name.setAttribute("list", names.id);
  const isTyped = () => name.value.trim() !== implant.selected.id;
  let renaming = null;
  const rename = () => {
    name.blur();
    renaming = send("rename", { name: name.value, swap: true }).finally(() => {
      name.value = name.defaultValue;
      renaming = null;
    });
  };
  const submit = (event) => {
    event.preventDefault();
    rename();
  };
  name.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    name.value = name.defaultValue;
    name.blur();
  });
  shell.shortcut("r", "Rename the needle, or swap names with another", () => {
    name.focus();
    name.select();
  });

  const adders = [
    tools.button("one", "Add: 1 click", "a", "Add a needle with one click"),
    tools.button("two", "Add: 2 clicks", "Shift+a", "Add a needle with two clicks"),
  ];
  const unapprove = () => send("approve", { approved: false });
  const ofSelected = [
    shell.editButton("Tip here", "t", endHere, "End the needle at this slice"),
    shell.editButton("Delete", "Delete", remove, "Delete the needle"),
    shell.editButton("Approve", "c", approve, "Approve the needle and go to the next"),
    shell.editButton("Withdraw", "Shift+c", unapprove, "Withdraw the needle's approval"),
  ];
  const renamer = el("button", { type: "submit" }, "Rename");
  const refresh = () => {
    const { selected, needles, missing } = implant;
    [...ofSelected, name, renamer].forEach((control) => (control.disabled = !selected));
    ofSelected.at(-1).disabled = !selected?.approved;
    // What is being typed outlasts the saving of an earlier edit.
    if (name.defaultValue !== (selected?.id ?? ""))
      name.value = name.defaultValue = selected?.id ?? "";
    const choices = [...missing, ...needles.map(({ id }) => id)];
    fill(
      names,
      choices.map((value) => el("option", { value })),
    );
  };
  implant.onChange(refresh);
  refresh();

  return {
    element: el(
      "section.edits",
      {},
      el("div.buttons", {}, adders, ofSelected),
      el("form", { onsubmit: submit }, name, names, renamer),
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
