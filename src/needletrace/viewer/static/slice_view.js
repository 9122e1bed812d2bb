// One slice, with a mark where each needle passes through it.

import { quantity } from "dom.js";
import { FAINT, INK, label, labelApart, line, LOOKS, marker, scaleBar } from "drawing.js";
import { sideOf } from "grid.js";
import { lookOf } from "implant.js";
import { add, distance, mix, nearest, nearestShare, scale, subtract } from "vectors.js";
import { REACH, Viewport } from "viewport.js";

// A needle that runs further than this within one slice is drawn as a line.
const IN_PLANE_MM = 3;

/** Drops the word that long names share, as in "Applicator07", so that they fit beside their marks. */
function shortener(names) {
  const word = names[0]?.match(/^\D{4,}(?=\d)/)?.[0];
  return (name) => (word && name.startsWith(word) ? `…${name.slice(word.length)}` : name);
}

export class SliceView {
  #grid;
  #implant;
  #player;

  constructor(grid, implant, player) {
    [this.#grid, this.#implant, this.#player] = [grid, implant, player];
    this.viewport = new Viewport("The slice", grid.spacing);
    this.viewport.describe = (pixel) => quantity(this.toMm(pixel), 1, " mm LPS");
    this.viewport.onScroll = (direction) => player.step(direction);
  }

  toMm = (pixel) => this.#grid.toMm(pixel, this.#player.index);

  toScreen = (point) => this.viewport.toScreen(this.#grid.toPixel(point, this.#player.index));

  /** The needle under a screen position, the point of it that is there, and whether that is its tip. */
  pick(position) {
    const holds = this.#implant.needles.flatMap((needle) => {
      const trace = this.#trace(needle.path_mm);
      if (!trace) return [];
      if (distance(this.toScreen(trace.point), position) <= REACH)
        return [{ needle, point: trace.point, isTip: trace.isTip }];
      return trace.pieces.map(([a, b]) => {
        const point = mix(a, b, nearestShare(position, this.toScreen(a), this.toScreen(b)));
        return { needle, point, isTip: false };
      });
    });
    return nearest(holds, ({ point }) => distance(this.toScreen(point), position), REACH);
  }

  draw(context) {
    this.#implant.plan.forEach((planned) => this.#drawPlanned(context, planned));
    this.#drawNeedles(context);
    const [width, height] = this.viewport.size;
    const { columnStep, rowStep, spacing } = this.#grid;
    label(context, sideOf(scale(columnStep, -1)), [12, height / 2], INK, "center");
    label(context, sideOf(columnStep), [width - 12, height / 2], INK, "center");
    label(context, sideOf(scale(rowStep, -1)), [width / 2, 12], INK, "center");
    label(context, sideOf(rowStep), [width / 2, height - 12], INK, "center");
    scaleBar(context, [14, height - 14], this.viewport.scale[0] / spacing[0], "mm");
  }

  /** A cross, left out where it would only hide the echo under its own needle's mark. */
  #drawPlanned(context, { id, path_mm }) {
    const trace = this.#trace(path_mm);
    if (!trace) return;
    const centre = this.toScreen(trace.point);
    const found = this.#implant.needles.find((needle) => needle.id === id);
    const own = found && this.#trace(found.path_mm);
    if (!own || distance(this.toScreen(own.point), centre) > 8)
      marker(context, centre, LOOKS.none, 3, 1);
    const isSought = id === this.#implant.sought?.id;
    if (isSought) marker(context, centre, { ...LOOKS.doubtful, shape: "circle" }, 16, 2);
    if (!found) label(context, `${id} not found`, add(centre, [8, 10]), isSought ? INK : FAINT);
  }

  #drawNeedles(context) {
    const { needles, selected } = this.#implant;
    const shorten = shortener(needles.map(({ id }) => id));
    const names = needles.flatMap((needle) => {
      const trace = this.#trace(needle.path_mm);
      if (!trace) return [];
      const [look, centre, isSelected] = [
        lookOf(needle),
        this.toScreen(trace.point),
        needle === selected,
      ];
      const size = isSelected ? 10 : 7;
      trace.pieces.forEach((piece) =>
        line(context, piece.map(this.toScreen), { colour: look.colour }, 1),
      );
      marker(context, centre, look, size, isSelected ? 2.25 : 1.25);
      const text = shorten(needle.id) + (trace.isTip ? " tip" : "");
      return [{ text, centre, size, colour: isSelected ? INK : look.colour }];
    });
    labelApart(context, names);
  }

  /** How a path shows in this slice: its main point, and its pieces if it runs along the slice. */
  #trace(path) {
    const [grid, slice] = [this.#grid, this.#player.index];
    const pieces = grid.piecesIn(path, slice);
    if (!pieces.length) return null;
    const isTip = Math.abs(grid.sliceOf(path[0]) - slice) <= 0.5;
    const [columns, rows] = subtract(
      grid.toPixel(pieces[0][0], slice),
      grid.toPixel(pieces.at(-1)[1], slice),
    );
    const runsAlong = Math.hypot(columns * grid.spacing[0], rows * grid.spacing[1]) > IN_PLANE_MM;
    const point = isTip ? path[0] : (grid.crossing(path, slice) ?? pieces[0][0]);
    return { point, isTip, pieces: runsAlong ? pieces : [] };
  }
}
