// An image that zooms and pans, under an overlay that brightness and contrast leave alone.

import { clamp, el, followPointer, freshContext, pointerPosition } from "dom.js";
import { INK, marker } from "drawing.js";
import { add, scale, subtract } from "vectors.js";

/** How near, in screen pixels, a press must be to take hold of a mark. */
export const REACH = 14;

export class Viewport {
  /** Draws the overlay, in screen pixels. */
  draw = () => {};
  /**
   * Returns `{move, release, cancel}` to take over a press, or null to let it pan. They are told
   * how far the pointer has gone in the image, so that a mark never jumps to it.
   */
  grab = () => null;
  onClick = () => {};
  /** Words for the point under the pointer. */
  describe = () => "";
  /** If set, the wheel scrolls through this, and zooms only with Ctrl. */
  onScroll = null;
  /** Width and height on screen. */
  size = [0, 0];
  /** The point that the keyboard aims at, and where that starts if not in the middle. */
  aim = null;
  aimFrom = () => null;
  /** The size of one unit along x and y, which need not be equal. */
  spacing;

  #image = el("canvas.image");
  #overlay = el("canvas.overlay");
  #readout = el("output.pointer");
  #hint = el("p.hint", { hidden: true });
  #picture = null;
  #extent = [0, 0, 1, 1];
  #isOverlaid = true;
  #zoom = 1;
  #pan = [0, 0];
  #scrolled = 0;

  constructor(name, spacing = [1, 1]) {
    this.spacing = spacing;
    this.element = el(
      "div.viewport",
      { role: "img", ariaLabel: name },
      this.#image,
      this.#overlay,
      this.#readout,
      this.#hint,
    );
    new ResizeObserver(() => this.render()).observe(this.element);
    followPointer(this.element, (position) => this.#press(position));
    this.element.addEventListener("pointermove", (event) =>
      this.#hover(pointerPosition(this.element, event)),
    );
    this.element.addEventListener("pointerleave", () => (this.#readout.value = ""));
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  /** Shows a bitmap that covers `covers`, in a view that fits `extent`. Both are (x0, y0, x1, y1). */
  show(bitmap, covers, extent = covers) {
    this.#picture = bitmap && { bitmap, covers };
    this.#extent = extent;
    this.render();
  }

  hint(text) {
    this.#hint.textContent = text ?? "";
    this.#hint.hidden = !text;
  }

  showOverlay(shown) {
    this.#isOverlaid = shown;
    this.#overlay.style.visibility = shown ? "" : "hidden";
  }

  /** Moves the keyboard's aim by screen pixels. */
  aimBy(shift) {
    const from = this.aim ?? this.aimFrom() ?? this.toImage(scale(this.size, 0.5));
    this.aim = this.toImage(add(this.toScreen(from), shift));
    this.#readout.value = this.describe(this.aim);
    this.render();
  }

  clickAim() {
    if (this.aim && this.#picture) this.onClick(this.aim, this.toScreen(this.aim));
    else this.aimBy([0, 0]);
  }

  /** Screen pixels for one unit along x and y. */
  get scale() {
    const fits = this.size.map(
      (side, axis) => side / ((this.#extent[axis + 2] - this.#extent[axis]) * this.spacing[axis]),
    );
    return this.spacing.map((spacing) => spacing * Math.min(...fits) * this.#zoom);
  }

  get #origin() {
    const { scale, size } = this;
    return this.#pan.map(
      (pan, axis) =>
        pan + (size[axis] - (this.#extent[axis] + this.#extent[axis + 2]) * scale[axis]) / 2,
    );
  }

  toScreen = ([x, y]) => add(this.#origin, [x * this.scale[0], y * this.scale[1]]);

  toImage = (position) =>
    subtract(position, this.#origin).map((offset, axis) => offset / this.scale[axis]);

  fit() {
    this.#zoom = 1;
    this.#pan = [0, 0];
    this.render();
  }

  zoomBy(factor, about = this.size.map((side) => side / 2)) {
    const held = this.toImage(about);
    this.#zoom = clamp(this.#zoom * factor, 0.25, 40);
    this.#pan = add(this.#pan, subtract(about, this.toScreen(held)));
    this.render();
  }

  render() {
    this.size = [this.element.clientWidth, this.element.clientHeight];
    const [image, overlay] = [this.#image, this.#overlay].map(freshContext);
    if (!this.#picture || !this.size.every(Boolean)) return;
    const { bitmap, covers } = this.#picture;
    this.#keepInView(covers);
    const corner = this.toScreen(covers);
    image.imageSmoothingQuality = "medium";
    image.drawImage(bitmap, ...corner, ...subtract(this.toScreen(covers.slice(2)), corner));
    this.draw(overlay);
    if (this.aim) marker(overlay, this.toScreen(this.aim), { colour: INK, shape: "cross" }, 8, 1);
  }

  /** A pan never takes the whole picture off the screen. */
  #keepInView(covers) {
    const [start, end] = [covers, covers.slice(2)].map(this.toScreen);
    this.#pan = this.#pan.map((pan, axis) => {
      const least = Math.min(40, end[axis] - start[axis], this.size[axis]) / 2;
      return pan + clamp(0, least - end[axis], this.size[axis] - least - start[axis]);
    });
  }

  /** What is hidden cannot be taken hold of. */
  #hold(position) {
    return this.#picture && this.#isOverlaid ? this.grab(this.toImage(position), position) : null;
  }

  #press(start) {
    const [held, from, panFrom] = [this.#hold(start), this.toImage(start), this.#pan];
    const shiftTo = (position) => subtract(this.toImage(position), from);
    return {
      move: (position) => {
        if (held) held.move(shiftTo(position));
        else this.#pan = add(panFrom, subtract(position, start));
        this.render();
      },
      release: (position, dragged) => {
        if (dragged) held?.release(shiftTo(position));
        else if (this.#picture) this.onClick(from, start);
        this.render();
      },
      cancel: () => {
        held?.cancel();
        this.render();
      },
    };
  }

  #hover(position) {
    if (!this.#picture) return;
    this.#readout.value = this.describe(this.toImage(position));
    this.element.classList.toggle("holdable", Boolean(this.#hold(position)));
  }

  #wheel(event) {
    event.preventDefault();
    const travel =
      event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * 33;
    if (!this.onScroll || event.ctrlKey || event.metaKey) {
      this.zoomBy(Math.exp(-clamp(travel, -100, 100) / 450), pointerPosition(this.element, event));
      return;
    }
    // A touchpad sends many small steps where a wheel sends one large one.
    this.#scrolled += travel;
    if (Math.abs(this.#scrolled) < 40) return;
    this.onScroll(Math.sign(this.#scrolled));
    this.#scrolled = 0;
  }
}
