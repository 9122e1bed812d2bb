// An image that zooms and pans, under an overlay that brightness and contrast leave alone.

import { clamp, el, followPointer, freshContext, pointerPosition } from "dom.js";
import { add, subtract } from "vectors.js";

/** How near, in screen pixels, a press must be to take hold of a mark. */
export const REACH = 14;

export class Viewport {
  /** Draws the overlay, in screen pixels. */
  draw = () => {};
  /** Returns `{move, release}` to take over a press, or null to let it pan. Points are the image's. */
  grab = () => null;
  onClick = () => {};
  /** Words for the point under the pointer. */
  describe = () => "";
  /** If set, the wheel scrolls through this, and zooms only with Ctrl. */
  onScroll = null;
  /** Width and height on screen. */
  size = [0, 0];

  #image = el("canvas.image");
  #overlay = el("canvas.overlay");
  #readout = el("output.pointer");
  #hint = el("p.hint", { hidden: true });
  #picture = null;
  #extent = [0, 0, 1, 1];
  #spacing;
  #zoom = 1;
  #pan = [0, 0];
  #scrolled = 0;

  /** `spacing` is the size of one unit along x and y, which need not be equal. */
  constructor(name, spacing = [1, 1]) {
    this.#spacing = spacing;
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
    this.#overlay.style.visibility = shown ? "" : "hidden";
  }

  /** Screen pixels for one unit along x and y. */
  get scale() {
    const fits = this.size.map(
      (side, axis) => side / ((this.#extent[axis + 2] - this.#extent[axis]) * this.#spacing[axis]),
    );
    return this.#spacing.map((spacing) => spacing * Math.min(...fits) * this.#zoom);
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
    const corner = this.toScreen(covers);
    image.imageSmoothingQuality = "medium";
    image.drawImage(bitmap, ...corner, ...subtract(this.toScreen(covers.slice(2)), corner));
    this.draw(overlay);
  }

  #press(start) {
    const held = this.#picture && this.grab(this.toImage(start), start);
    const panFrom = this.#pan;
    return {
      move: (position) => {
        if (held) held.move(this.toImage(position));
        else this.#pan = add(panFrom, subtract(position, start));
        this.render();
      },
      release: (position, dragged) => {
        if (dragged) held?.release(this.toImage(position));
        else if (this.#picture) this.onClick(this.toImage(position), position);
      },
    };
  }

  #hover(position) {
    if (!this.#picture) return;
    this.#readout.value = this.describe(this.toImage(position));
    this.element.classList.toggle("holdable", Boolean(this.grab(this.toImage(position), position)));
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
