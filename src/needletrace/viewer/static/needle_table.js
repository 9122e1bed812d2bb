// The table of needles, doubtful ones first, and the figures of the selected one.

import { el, fill, quantity, readouts } from "dom.js";
import { line } from "drawing.js";
import { FLAG_MEANINGS, lookOf } from "implant.js";
import { Ribbon } from "straight_view.js";

const TIP_EXTENT_MM = [-14, -4, 10, 4];
const TIP_STEP_MM = 0.25;

export class NeedleTable {
  #body = el("tbody");
  #tips = new Map();
  #grid;
  #implant;
  #onPick;
  hasVoxels = false;

  constructor(grid, implant, onPick) {
    [this.#grid, this.#implant, this.#onPick] = [grid, implant, onPick];
    const head = el(
      "tr",
      {},
      ["Needle", "Tip, straightened", "± mm"].map((name) => el("th", {}, name)),
    );
    this.element = el("div.needles", {}, el("table", {}, el("thead", {}, head), this.#body));
  }

  render() {
    const { needles, missing, plan, selected, sought } = this.#implant;
    const notFound = (id) =>
      el(
        "tr",
        {
          ariaSelected: id === sought?.id,
          onclick: () => this.#onPick(plan.find((planned) => planned.id === id)),
        },
        el(
          "th",
          { colSpan: 3 },
          el("b", { title: id }, `× ${id}`),
          el("small.doubt", {}, "planned, but not found"),
        ),
      );
    const none = !needles.length && el("tr", {}, el("td", { colSpan: 3 }, "No needle was found."));
    const rows = needles.map((needle) => this.#row(needle));
    fill(this.#body, missing.map(notFound), none, rows);
    rows[needles.indexOf(selected)]?.scrollIntoView({ block: "nearest" });
  }

  #row(needle) {
    const { colour, glyph } = lookOf(needle);
    const name = el(
      "b",
      { title: needle.id },
      el("span", { style: `color: ${colour}` }, `${glyph} `),
      needle.id,
    );
    const state = stateOf(needle);
    return el(
      "tr",
      { ariaSelected: needle === this.#implant.selected, onclick: () => this.#onPick(needle) },
      el("th", {}, name, el(needle.doubtful ? "small.doubt" : "small", { title: state }, state)),
      el("td", {}, this.hasVoxels && this.#tipImage(needle)),
      el("td", {}, quantity(needle.shown.radius_mm, 1) ?? "–"),
    );
  }

  #tipImage({ path_mm }) {
    const key = JSON.stringify(path_mm);
    if (!this.#tips.has(key)) {
      const image = new Ribbon(this.#grid, path_mm, 0).render(TIP_EXTENT_MM, TIP_STEP_MM);
      const canvas = el("canvas.image", { width: image.width, height: image.height });
      const [context, x] = [canvas.getContext("2d"), -TIP_EXTENT_MM[0] / TIP_STEP_MM];
      context.drawImage(image, 0, 0);
      [0, image.height - 4].forEach((y) =>
        line(
          context,
          [
            [x, y],
            [x, y + 4],
          ],
          { colour: "#fff" },
        ),
      );
      this.#tips.set(key, canvas);
    }
    return this.#tips.get(key);
  }
}

function stateOf(needle) {
  if (needle.approved) return `✓ approved${needle.why_no_contour ? ", but no contour" : ""}`;
  const isUnexplained = needle.doubtful && needle.flags.every((flag) => flag === "corrected");
  return [...needle.flags, ...(isUnexplained ? ["low confidence"] : [])].join(", ") || "clear";
}

export function describeNeedle(needle) {
  if (!needle) return [el("p.note", {}, "No needle is selected. Click one, or press ↓.")];
  if (!needle.flags)
    return [
      el("h2.status", {}, `× ${needle.id}`),
      el("p.note", {}, "Planned, but not found. The straightened views follow its planned path."),
    ];
  const { colour, glyph } = lookOf(needle);
  const measures = Object.entries(needle.measures).map(([key, value]) => {
    const [unit, ...words] = key.split("_").reverse();
    const name = words.reverse().join(" ");
    return [
      name.charAt(0).toUpperCase() + name.slice(1),
      quantity(value, 1, unit === "deg" ? "°" : ` ${unit}`),
    ];
  });
  return [
    el(
      "h2.status",
      { style: `color: ${colour}` },
      `${glyph} ${needle.id}`,
      needle.approved && el("span.tag", {}, "✓ approved"),
    ),
    needle.why_no_contour && el("p.doubt", {}, `It gets no contour: ${needle.why_no_contour}.`),
    needle.flags.map((flag) => el("p.note", {}, el("b", {}, `${flag}: `), FLAG_MEANINGS[flag])),
    readouts([
      ["Tip (LPS)", quantity(needle.shown.tip_mm, 1, " mm")],
      ["95% radius", quantity(needle.shown.radius_mm, 1, " mm")],
      ["Confidence", quantity(needle.confidence, 2)],
      ["Length in view", quantity(needle.shown.length_mm, 1, " mm")],
      ...measures,
    ]),
  ];
}
