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
  #isLoading = false;
  #animation = null;

  constructor(pictures, count) {
    this.#pictures = pictures;
    /** The frames that have a picture. */
    this.indices = [...Array(count).keys()].filter((index) => pictures.has(index));
  }

  /** Goes to the nearest frame that has a picture. */
  seek(index) {
    const after = this.indices.findIndex((own) => own >= index);
    const isBeforeNearer =
      after > 0 && index - this.indices[after - 1] < this.indices[after] - index;
    this.pause();
    this.#goTo(after < 0 ? Infinity : after - isBeforeNearer);
  }

  step(count) {
    this.pause();
    this.#goTo(this.#wanted + count);
  }

  /** Plays at the pace of `timeOf(index)`, skipping frames if it must, or pauses. */
  toggle(timeOf) {
    if (this.#animation !== null) return this.pause();
    const last = this.indices.length - 1;
    let place = this.#wanted === last ? 0 : this.#wanted;
    const startMs = performance.now() - 1000 * timeOf(this.indices[place]);
    const advance = () => {
      while (place < last && 1000 * timeOf(this.indices[place + 1]) <= performance.now() - startMs)
        place += 1;
      if (place !== this.#wanted) this.#goTo(place);
      if (place < last) this.#animation = requestAnimationFrame(advance);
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

  /** Loads one picture at a time, so that fast scrubbing builds no backlog. */
  async #goTo(place) {
    this.#wanted = clamp(place, 0, this.indices.length - 1);
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      do {
        place = this.#wanted;
        await this.#show(this.indices[place]);
      } while (place !== this.#wanted);
      const nearby = LOOK_AHEAD.map((offset) => this.indices[place + offset]);
      nearby.filter((index) => index !== undefined).forEach((index) => this.#pictures.load(index));
    } catch (error) {
      this.pause();
      this.onError(error.message);
    } finally {
      this.#isLoading = false;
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
