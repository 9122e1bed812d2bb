// A graph of the inserted length over a band that shows each frame's status. Dragging scrubs.

import { STATUSES } from "clip_model.js";
import { clamp, el, followPointer, freshContext } from "dom.js";
import { dot, FAINT, INK, label, line, LOOKS, roundStep, RULE } from "drawing.js";

const MARGIN = { left: 64, right: 16, top: 22 };
const AXIS_HEIGHT = 20;
const BAND_HEIGHT = 14;
const NOTE_HEIGHT = 16;

export class Timeline {
  #clip;
  #canvas = el("canvas");
  #cursor = el("div.cursor");
  #index = 0;

  constructor(clip, onSeek) {
    this.#clip = clip;
    const slider = {
      role: "slider",
      ariaLabel: "Frame",
      ariaValueMin: 0,
      ariaValueMax: clip.frames.length - 1,
    };
    this.element = el("div.timeline", slider, this.#canvas, this.#cursor);
    new ResizeObserver(() => this.render()).observe(this.element);
    const seek = ([x]) =>
      onSeek(clamp(Math.floor((x - MARGIN.left) / this.#frameWidth), 0, clip.frames.length - 1));
    followPointer(this.element, (position) => {
      seek(position);
      return { move: seek };
    });
  }

  moveTo(index) {
    this.element.ariaValueNow = this.#index = index;
    this.#cursor.style.left = `${this.#x(index + 0.5)}px`;
  }

  render() {
    const context = freshContext(this.#canvas);
    const bandTop = this.element.clientHeight - AXIS_HEIGHT - BAND_HEIGHT;
    this.#drawGraph(context, bandTop - NOTE_HEIGHT - 8);
    this.#drawNotes(context, bandTop - NOTE_HEIGHT / 2 - 1);
    this.#drawBand(context, bandTop);
    this.#drawAxis(context, bandTop + BAND_HEIGHT + AXIS_HEIGHT / 2 + 1);
    this.moveTo(this.#index);
  }

  get #frameWidth() {
    return (this.element.clientWidth - MARGIN.left - MARGIN.right) / this.#clip.frames.length;
  }

  #x(index) {
    return MARGIN.left + index * this.#frameWidth;
  }

  #drawGraph(context, bottom) {
    const { title, values } = plotted(this.#clip);
    const highest = values.reduce((most, value) => Math.max(most, value ?? 0), 1);
    const step = roundStep(highest / 1.5);
    const y = (value) => bottom - (value / highest) * (bottom - MARGIN.top);
    label(context, title, [MARGIN.left, 9], FAINT);
    for (let count = 0; count * step <= highest; count += 1) {
      context.fillStyle = RULE;
      context.fillRect(
        MARGIN.left,
        Math.round(y(count * step)),
        this.#x(values.length) - MARGIN.left,
        1,
      );
      label(context, `${count * step}`, [MARGIN.left - 8, y(count * step)], FAINT, "right");
    }
    const [width, { frames, content }] = [this.#frameWidth, this.#clip];
    const point = (index) => [MARGIN.left + (index + 0.5) * width, y(values[index])];
    for (const [start, end] of runs(
      frames.map(({ status }, index) => values[index] !== null && status),
    )) {
      const { look } = STATUSES[frames[start].status];
      const indices = Array.from({ length: end - start }, (_, offset) => start + offset);
      if (content.stills || indices.length === 1)
        indices.forEach((index) => dot(context, point(index), look.colour, 2.5));
      else line(context, indices.map(point), look);
    }
  }

  /** Height and hatching tell the statuses apart without their colours. */
  #drawBand(context, top) {
    label(context, "Status", [MARGIN.left - 8, top + BAND_HEIGHT / 2], FAINT, "right");
    const { frames } = this.#clip;
    for (const [status, { look }] of Object.entries(STATUSES)) {
      const height = { absent: 2, uncertain: 7, corrected: BAND_HEIGHT + 6 }[status] ?? BAND_HEIGHT;
      context.fillStyle = status === "predicted" ? hatching(context, look.colour) : look.colour;
      context.globalAlpha = status === "seen" ? 0.55 : 1;
      for (const [start, end] of runs(frames.map((frame) => frame.status === status))) {
        const width = Math.max(this.#x(end) - this.#x(start), status === "corrected" ? 3 : 1);
        context.fillRect(this.#x(start), top + (BAND_HEIGHT - height) / 2, width, height);
      }
    }
  }

  #drawNotes(context, y) {
    label(context, "Doubt", [MARGIN.left - 8, y], FAINT, "right");
    context.fillStyle = LOOKS.doubtful.colour;
    for (const [start, end] of runs(this.#clip.doubtful)) {
      context.fillRect(this.#x(start), y - 1, Math.max(this.#x(end) - this.#x(start), 2), 3);
    }
    for (const index of this.#clip.confirmed)
      label(context, "✓", [this.#x(index + 0.5), y], INK, "center");
  }

  #drawAxis(context, y) {
    label(context, "Frame", [MARGIN.left - 14, y], FAINT, "right");
    const step = Math.max(roundStep(160 / this.#frameWidth), 1);
    for (let index = 0; index < this.#clip.frames.length; index += step) {
      label(context, `${index}`, [this.#x(index + 0.5), y], FAINT, "center");
    }
  }
}

/** A cross-section has no length, so its place down the image is plotted. */
function plotted({ content, frames, isCrossSection }) {
  const unit = content.spacing_mm ? "mm" : "px";
  if (isCrossSection) {
    const values = frames.map(({ tip }) => tip && tip[1] * (content.spacing_mm?.[1] ?? 1));
    return { title: `Cross-section's y (${unit})`, values };
  }
  const values = frames.map((frame) => (content.spacing_mm ? frame.lengthMm : frame.lengthPx));
  return { title: `Inserted length in view (${unit})`, values };
}

/** Each stretch of one value that is not false, as [start, end). */
function* runs(values) {
  for (let start = 0, end = 1; start < values.length; end += 1) {
    if (values[end] === values[start]) continue;
    if (values[start]) yield [start, end];
    start = end;
  }
}

function hatching(context, colour) {
  const tile = new OffscreenCanvas(5, 5);
  const brush = tile.getContext("2d");
  brush.fillStyle = colour;
  for (let step = 0; step < 5; step += 1)
    [-5, 0].forEach((shift) => brush.fillRect(4 - step + shift, step, 2, 1));
  return context.createPattern(tile, "repeat");
}
