// Moves through frames or slices. The picture and what is drawn on it always change together.

import { clamp } from "dom.js";

const LOOK_AHEAD = [1, -1, 2, -2, 3, 4, 5, 6];

export class Player {
  /** The frame on screen, and its picture. */
  index = 0;
  picture = null;
  onShow = () => {};
  onWait = () => {};
  onError = () => {};
  onPlaying = () => {};
  #pictures;
  #wanted = 0;
  #last;
  #loading = null;
  #animation = null;

  constructor(pictures, count) {
    [this.#pictures, this.#last] = [pictures, count - 1];
  }

  seek(index) {
    this.pause();
    this.#goTo(Math.round(index));
  }

  step(count) {
    this.seek(this.#wanted + count);
  }

  /** Resolves once the frame that was last asked for is on screen. */
  settled = () => this.#loading;

  /** Plays at the pace of `timeOf(index)`, skipping frames if it must, or pauses. */
  toggle(timeOf) {
    if (this.#animation !== null) return this.pause();
    let index = this.#wanted === this.#last ? 0 : this.#wanted;
    const startMs = performance.now() - 1000 * timeOf(index);
    const advance = () => {
      while (index < this.#last && 1000 * timeOf(index + 1) <= performance.now() - startMs)
        index += 1;
      if (index !== this.#wanted) this.#goTo(index);
      if (index < this.#last) this.#animation = requestAnimationFrame(advance);
      else this.pause();
    };
    this.onPlaying(true);
    advance();
  }

  pause() {
    cancelAnimationFrame(this.#animation);
    this.#animation = null;
    this.onPlaying(false);
  }

  #goTo(index) {
    this.#wanted = clamp(index, 0, this.#last);
    this.#loading ??= this.#load();
  }

  /** Loads one picture at a time, so that fast scrubbing builds no backlog. */
  async #load() {
    try {
      do await this.#show(this.#wanted);
      while (this.index !== this.#wanted);
      const nearby = LOOK_AHEAD.map((offset) => clamp(this.index + offset, 0, this.#last));
      nearby.forEach((index) => this.#pictures.load(index));
    } catch (error) {
      this.pause();
      this.onError(error.message);
    } finally {
      this.#loading = null;
    }
  }

  async #show(index) {
    let isLate = false;
    const timer = setTimeout(() => this.onWait((isLate = true)), 300);
    try {
      this.picture = await this.#pictures.load(index);
    } finally {
      clearTimeout(timer);
      if (isLate) this.onWait(false);
    }
    this.index = index;
    this.onShow();
  }
}
