// A needle straightened along its length. In these images x runs to the tip, at 0, and on past it.

import { clamp, quantity } from "dom.js";
import { INK, label, line, marker, ring } from "drawing.js";
import { sideOf } from "grid.js";
import { lookOf } from "implant.js";
import {
  add,
  cross,
  distance,
  dot,
  pathLength,
  pointAlong,
  scale,
  subtract,
  unit,
  without,
} from "vectors.js";
import { REACH, Viewport } from "viewport.js";

const HALF_WIDTH_MM = 5;
const PAST_TIP_MM = 15;
const STEP_MM = 0.2;
// The brightest value over a thin slab keeps an echo in view where the path is slightly off it.
const SLAB_MM = [-0.4, 0, 0.4];

/** A ribbon that follows a path. `side` 0 lies along the image's rows and 1 across them. */
export class Ribbon {
  #grid;
  #path;
  #towards;

  constructor(grid, path, side) {
    [this.#grid, this.#path] = [grid, path];
    const heading = unit(subtract(path[0], path.at(-1)));
    const axes = [unit(grid.columnStep), unit(grid.rowStep), grid.normal];
    const shares = axes.map((axis) => Math.abs(dot(axis, heading)));
    this.#towards = axes.toSpliced(shares.indexOf(Math.max(...shares)), 1)[side];
    this.length = pathLength(path);
    this.sides = [sideOf(scale(this.#towards, -1)), sideOf(this.#towards)];
  }

  #frameAt(x) {
    const heading = unit(subtract(pointAlong(this.#path, -x - 2), pointAlong(this.#path, -x + 2)));
    const sideways = unit(without(this.#towards, heading));
    return { centre: pointAlong(this.#path, -x), sideways, through: cross(heading, sideways) };
  }

  toMm([x, y]) {
    const { centre, sideways } = this.#frameAt(x);
    return add(centre, scale(sideways, y));
  }

  /** The image over an extent in millimetres. It is clear outside the volume. */
  render([left, top, right, bottom], stepMm = STEP_MM) {
    const [width, height] = [right - left, bottom - top].map((side) => Math.ceil(side / stepMm));
    const image = new ImageData(width, height);
    for (let column = 0; column < width; column += 1) {
      const { centre, sideways, through } = this.#frameAt(
        left + ((column + 0.5) * (right - left)) / width,
      );
      const layers = SLAB_MM.map((offset) => add(centre, scale(through, offset)));
      for (let row = 0; row < height; row += 1) {
        const offset = scale(sideways, top + ((row + 0.5) * (bottom - top)) / height);
        const grey = Math.max(
          ...layers.map((layer) => this.#grid.sample(add(layer, offset)) ?? -1),
        );
        if (grey >= 0) image.data.set([grey, grey, grey, 255], 4 * (row * width + column));
      }
    }
    const canvas = new OffscreenCanvas(width, height);
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }
}

export class StraightView {
  ribbon = null;
  #grid;
  #side;
  #needle = null;

  constructor(grid, side) {
    [this.#grid, this.#side] = [grid, side];
    this.viewport = new Viewport(`The straightened needle, view ${side + 1}`);
    this.viewport.describe = ([x]) =>
      `${quantity(Math.abs(x), 1, " mm")} ${x > 0 ? "past" : "before"} the tip`;
  }

  show(needle) {
    if (needle === this.#needle) return;
    const isOther = needle?.id !== this.#needle?.id;
    const isSame = `${needle?.path_mm}` === `${this.#needle?.path_mm}`;
    this.#needle = needle;
    if (isSame) return this.viewport.render();
    this.ribbon = needle && new Ribbon(this.#grid, needle.path_mm, this.#side);
    const extent = [-(this.ribbon?.length ?? 0), -HALF_WIDTH_MM, PAST_TIP_MM, HALF_WIDTH_MM];
    this.viewport.show(this.ribbon?.render(extent), extent);
    if (isOther) this.viewport.fit();
  }

  /** What a screen position holds of the needle, as `SliceView.pick` does. */
  pick(position) {
    if (!this.#needle.flags) return null;
    const x = clamp(this.viewport.toImage(position)[0], -this.ribbon.length, 0);
    const isTip = distance(this.viewport.toScreen([0, 0]), position) <= REACH;
    if (!isTip && distance(this.viewport.toScreen([x, 0]), position) > REACH * 0.6) return null;
    return { needle: this.#needle, point: this.ribbon.toMm([isTip ? 0 : x, 0]), isTip, x };
  }

  draw(context, slice) {
    const { toScreen } = this.viewport;
    const [look, { length, sides }] = [lookOf(this.#needle), this.ribbon];
    // Short ticks mark the path without covering the echo that it should lie on.
    for (let x = -5; x > -length; x -= 5) {
      line(
        context,
        [
          [x - 0.25, 0],
          [x + 0.25, 0],
        ].map(toScreen),
        { colour: look.colour },
        1.25,
      );
      if (x % 10 === 0)
        label(context, `${-x}`, add(toScreen([x, HALF_WIDTH_MM]), [0, -8]), INK, "center");
    }
    const x = this.#crossingOf(slice);
    if (x !== null)
      line(
        context,
        [
          [x, -HALF_WIDTH_MM],
          [x, -HALF_WIDTH_MM / 2],
        ].map(toScreen),
        { colour: INK },
        1.5,
      );
    const radius = this.#needle.tip_r95_mm;
    if (radius) ring(context, toScreen([0, 0]), scale(this.viewport.scale, radius), look.colour);
    marker(context, toScreen([0, 0]), look);
    const [width, height] = this.viewport.size;
    label(context, sides[0], [width - 10, 10], INK, "center");
    label(context, sides[1], [width - 10, height - 10], INK, "center");
  }

  #crossingOf(slice) {
    const path = this.#needle.path_mm;
    const point = this.#grid.crossing([pointAlong(path, -PAST_TIP_MM), ...path], slice);
    if (!point) return null;
    const xs = Array.from(
      { length: (this.ribbon.length + PAST_TIP_MM) / STEP_MM },
      (_, step) => PAST_TIP_MM - step * STEP_MM,
    );
    const gaps = xs.map((x) => distance(pointAlong(path, -x), point));
    return xs[gaps.indexOf(Math.min(...gaps))];
  }
}
