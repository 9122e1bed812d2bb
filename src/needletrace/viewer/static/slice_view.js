// One slice, with a mark where each needle passes through it.

import { quantity } from "dom.js";
import { FAINT, label, line, LOOKS, marker, scaleBar } from "drawing.js";
import { sideOf } from "grid.js";
import { lookOf } from "implant.js";
import { add, distance, mix, nearest, nearestShare, scale, subtract } from "vectors.js";
import { REACH, Viewport } from "viewport.js";

// A needle that runs further than this within one slice is drawn as a line.
const IN_PLANE_MM = 3;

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
      if (distance(this.toScreen(trace.point), position) <= REACH) return [{ needle, point: trace.point, isTip: trace.isTip }];
      return trace.pieces.map(([a, b]) => {
        const point = mix(a, b, nearestShare(position, this.toScreen(a), this.toScreen(b)));
        return { needle, point, isTip: false };
      });
    });
    return nearest(holds, ({ point }) => distance(this.toScreen(point), position), REACH);
  }

  draw(context) {
    for (const { id, path_mm } of this.#implant.plan) {
      const trace = this.#trace(path_mm);
      if (!trace) continue;
      marker(context, this.toScreen(trace.point), LOOKS.none, 3, 1);
      if (this.#implant.missing.includes(id)) label(context, `${id} not found`, add(this.toScreen(trace.point), [8, 10]), FAINT);
    }
    this.#implant.needles.forEach((needle) => this.#drawNeedle(context, needle));
    const [width, height] = this.viewport.size;
    const { columnStep, rowStep, spacing } = this.#grid;
    label(context, sideOf(scale(columnStep, -1)), [12, height / 2], FAINT, "center");
    label(context, sideOf(columnStep), [width - 12, height / 2], FAINT, "center");
    label(context, sideOf(scale(rowStep, -1)), [width / 2, 12], FAINT, "center");
    label(context, sideOf(rowStep), [width / 2, height - 12], FAINT, "center");
    scaleBar(context, [14, height - 14], this.viewport.scale[0] / spacing[0], "mm");
  }

  #drawNeedle(context, needle) {
    const trace = this.#trace(needle.path_mm);
    if (!trace) return;
    const [look, centre] = [lookOf(needle), this.toScreen(trace.point)];
    const isSelected = needle === this.#implant.selected;
    trace.pieces.forEach((piece) => line(context, piece.map(this.toScreen), { colour: look.colour }, 1));
    marker(context, centre, look, isSelected ? 10 : 7, isSelected ? 2.25 : 1.25);
    label(context, needle.id + (trace.isTip ? " tip" : ""), add(centre, [0, isSelected ? -21 : -17]), look.colour, "center");
  }

  /** How a path shows in this slice: its main point, and its pieces if it runs along the slice. */
  #trace(path) {
    const [grid, slice] = [this.#grid, this.#player.index];
    const pieces = grid.piecesIn(path, slice);
    if (!pieces.length) return null;
    const isTip = Math.abs(grid.sliceOf(path[0]) - slice) <= 0.5;
    const [columns, rows] = subtract(grid.toPixel(pieces[0][0], slice), grid.toPixel(pieces.at(-1)[1], slice));
    const runsAlong = Math.hypot(columns * grid.spacing[0], rows * grid.spacing[1]) > IN_PLANE_MM;
    const point = isTip ? path[0] : (grid.crossing(path, slice) ?? pieces[0][0]);
    return { point, isTip, pieces: runsAlong ? pieces : [] };
  }
}
