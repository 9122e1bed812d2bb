// Where a volume's voxels lie in the patient, and their grey values. Millimetres are LPS.

import { clamp } from "dom.js";
import { add, dot, mix, norm, scale, segments, subtract, unit } from "vectors.js";

export class Grid {
  #slices = [];
  #toColumn;
  #toRow;

  constructor({ shape, origins, columnStep, rowStep, normal }) {
    Object.assign(this, { origins, columnStep, rowStep, normal });
    [this.sliceCount, this.rows, this.columns] = shape;
    this.spacing = [norm(columnStep), norm(rowStep)];
    this.positions = origins.map((origin) => this.depthOf(origin));
    // The dual of the two steps, which need not be at right angles.
    const [cc, cr, rr] = [
      dot(columnStep, columnStep),
      dot(columnStep, rowStep),
      dot(rowStep, rowStep),
    ];
    this.#toColumn = scale(
      subtract(scale(columnStep, rr), scale(rowStep, cr)),
      1 / (cc * rr - cr * cr),
    );
    this.#toRow = scale(
      subtract(scale(rowStep, cc), scale(columnStep, cr)),
      1 / (cc * rr - cr * cr),
    );
  }

  /** Millimetres across the stack, from the first slice. */
  depthOf(point) {
    return dot(subtract(point, this.origins[0]), this.normal);
  }

  /** The fractional slice at a point, which may lie beyond either end. */
  sliceOf(point) {
    const [depth, { positions }] = [this.depthOf(point), this];
    let below = 0;
    while (below < positions.length - 2 && positions[below + 1] < depth) below += 1;
    return below + (depth - positions[below]) / (positions[below + 1] - positions[below]);
  }

  /** (column, row) of a point, seen in one slice. */
  toPixel(point, slice) {
    const offset = subtract(point, this.origins[slice]);
    return [dot(offset, this.#toColumn), dot(offset, this.#toRow)];
  }

  toMm([column, row], slice) {
    return add(this.origins[slice], add(scale(this.columnStep, column), scale(this.rowStep, row)));
  }

  corners(slice) {
    const [right, bottom] = [this.columns - 0.5, this.rows - 0.5];
    return [
      [-0.5, -0.5],
      [right, -0.5],
      [right, bottom],
      [-0.5, bottom],
    ].map((pixel) => this.toMm(pixel, slice));
  }

  /** The parts of a path that lie nearer to this slice than to any other, as segments. */
  piecesIn(path, slice) {
    return segments(path).flatMap(([a, b]) => {
      const [from, to] = [a, b].map((point) => this.sliceOf(point) - slice);
      if (Math.min(from, to) > 0.5 || Math.max(from, to) < -0.5) return [];
      const share = (offset) => (clamp(offset, -0.5, 0.5) - from) / (to - from);
      return from === to ? [[a, b]] : [[mix(a, b, share(from)), mix(a, b, share(to))]];
    });
  }

  /** Where a path meets a slice's plane, or null. */
  crossing(path, slice) {
    for (const [a, b] of segments(path)) {
      const [from, to] = [a, b].map((point) => this.depthOf(point) - this.positions[slice]);
      if (from * to <= 0 && from !== to) return mix(a, b, from / (from - to));
    }
    return null;
  }

  /** Decodes every slice, for views that cut across them. */
  async loadVoxels(pictures) {
    const load = async (index) => {
      const { bitmap, box } = await pictures.decode(index);
      const { width, height } = bitmap;
      const context = new OffscreenCanvas(width, height).getContext("2d", {
        willReadFrequently: true,
      });
      context.drawImage(bitmap, 0, 0);
      bitmap.close();
      const [rgba, greys] = [
        context.getImageData(0, 0, width, height).data,
        new Uint8Array(width * height),
      ];
      for (let place = 0; place < greys.length; place += 1) greys[place] = rgba[4 * place];
      this.#slices[index] = { box, width, height, greys };
    };
    const waiting = this.origins.keys();
    const worker = async () => {
      for (const index of waiting) await load(index);
    };
    await Promise.all([worker(), worker(), worker()]);
  }

  /** The grey at a point, or null outside the volume. */
  sample(point) {
    const slice = this.sliceOf(point);
    if (slice < -0.01 || slice > this.sliceCount - 0.99) return null;
    const below = clamp(Math.floor(slice), 0, this.sliceCount - 2);
    const [near, far] = [this.#sampleSlice(point, below), this.#sampleSlice(point, below + 1)];
    return near === null || far === null ? null : near + (far - near) * (slice - below);
  }

  #sampleSlice(point, slice) {
    const { box, width, height, greys } = this.#slices[slice];
    const [column, row] = this.toPixel(point, slice);
    const x = ((column + 0.5 - box[0]) * width) / (box[2] - box[0]) - 0.5;
    const y = ((row + 0.5 - box[1]) * height) / (box[3] - box[1]) - 0.5;
    if (x < 0 || y < 0 || x >= width - 1 || y >= height - 1) return null;
    const place = Math.floor(y) * width + Math.floor(x);
    const across = (start) => greys[start] + (greys[start + 1] - greys[start]) * (x % 1);
    return across(place) + (across(place + width) - across(place)) * (y % 1);
  }
}

/** The patient's side that a direction points to most: L, R, P, A, S or I. */
export function sideOf(direction) {
  const sizes = unit(direction).map(Math.abs);
  const axis = sizes.indexOf(Math.max(...sizes));
  return (direction[axis] > 0 ? "LPS" : "RAI")[axis];
}
