// A graph of depth, speed or bend against time, over a band of each frame's status.

import { STATUSES } from "clip_model.js";
import { clamp, el, fill, followPointer, freshContext } from "dom.js";
import { dot, FAINT, INK, label, line, LOOKS, roundStep, RULE } from "drawing.js";
import { plotsOf } from "plots.js";

const MARGIN = { left: 64, right: 16, top: 22 };
const AXIS_HEIGHT = 20;
const BAND_HEIGHT = 14;
const NOTE_HEIGHT = 16;

export class Timeline {
  #clip;
  #canvas = el("canvas");
  #cursor = el("div.cursor");
  #index = 0;
  #plots = [];
  #plot = null;
  /** A button for each plot. */
  chooser = el("div.plots");

  constructor(shell, clip, onSeek) {
    this.#clip = clip;
    shell.shortcut("p", "Plot the next measure", () => {
      this.#choose(this.#plots[this.#plots.indexOf(this.#plot) + 1]);
    });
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

  /** Takes up the clip's new frames. */
  refresh() {
    this.#plots = plotsOf(this.#clip);
    this.#choose(this.#plots.find(({ name }) => name === this.#plot?.name));
  }

  #choose(plot = this.#plots[0]) {
    this.#plot = plot;
    const button = (own) =>
      el(
        "button",
        {
          title: `${own.title} (P)`,
          ariaPressed: own === plot,
          onclick: () => this.#choose(own),
          onmousedown: (event) => event.preventDefault(),
        },
        own.name,
      );
    fill(this.chooser, this.#plots.map(button));
    this.element.ariaDescription = plot.title;
    this.render();
  }

  render() {
    const context = freshContext(this.#canvas);
    const bandTop = this.element.clientHeight - AXIS_HEIGHT - BAND_HEIGHT;
    this.#drawChanges(context, bandTop + BAND_HEIGHT + 3);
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

  #drawChanges(context, bottom) {
    const { frames, before } = this.#clip;
    context.fillStyle = `${LOOKS.edited.colour}38`;
    for (const [start, end] of runs(frames.map((_, index) => before.has(index)))) {
      const width = Math.max(this.#x(end) - this.#x(start), 2);
      context.fillRect(this.#x(start), MARGIN.top - 4, width, bottom - MARGIN.top + 4);
    }
    const corner = [this.#x(frames.length), 9];
    if (before.size) label(context, "Shaded: the last edit", corner, LOOKS.edited.colour, "right");
  }

  #drawGraph(context, bottom) {
    const { title, values } = this.#plot;
    const [lowest, highest] = rangeOf(values);
    const step = roundStep((highest - lowest) / 2);
    const y = (value) =>
      bottom - clamp((value - lowest) / (highest - lowest), 0, 1) * (bottom - MARGIN.top);
    label(context, title, [MARGIN.left, 9], FAINT);
    for (let count = Math.ceil(lowest / step); count * step <= highest; count += 1) {
      const level = Number((count * step).toPrecision(6));
      context.fillStyle = RULE;
      context.fillRect(MARGIN.left, Math.round(y(level)), this.#x(values.length) - MARGIN.left, 1);
      label(context, `${level}`, [MARGIN.left - 8, y(level)], FAINT, "right");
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

  /** In seconds where frames have times. */
  #drawAxis(context, y) {
    const { frames, content } = this.#clip;
    const isTimed = !content.stills && frames.at(-1).time > frames[0].time;
    const places = frames.map(({ time }, index) => (isTimed ? time : index));
    const perPixel = (places.at(-1) - places[0] || 1) / (this.#frameWidth * frames.length);
    const step = Math.max(roundStep(160 * perPixel), isTimed ? 0.001 : 1);
    label(context, isTimed ? "Time, s" : "Frame", [MARGIN.left - 14, y], FAINT, "right");
    let next = Math.ceil(places[0] / step);
    places.forEach((place, index) => {
      if (place < next * step - 1e-6) return;
      next = Math.floor(place / step + 1e-6) + 1;
      // The tick lies between this frame and the one before.
      const tick = (next - 1) * step;
      const short = index ? (place - tick) / (place - places[index - 1]) : 0;
      const text = `${Number(tick.toPrecision(8))}`;
      label(context, text, [this.#x(index + 0.5 - short), y], FAINT, "center");
    });
  }
}

/** From zero, and without the few wild values that would flatten all the rest. */
function rangeOf(values) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  const spare = Math.floor(sorted.length * 0.03);
  const [low, high] = [Math.min(sorted[spare] ?? 0, 0), Math.max(sorted.at(-1 - spare) ?? 0, 0)];
  const slack = (high - low) / 3;
  return [
    Math.min(Math.max(sorted[0] ?? 0, low - slack), 0),
    Math.max(Math.min(sorted.at(-1) ?? 0, high + slack), 1),
  ];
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
