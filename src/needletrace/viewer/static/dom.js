// Builds elements. Text always goes in as text, so a name can never become markup.

/** `el("p.note", {title: "..."}, "text", child)`. Children that are null or false are skipped. */
export function el(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  Object.assign(element, properties);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child != null && child !== false));
  return element;
}

/** Name and value pairs, less those without a value. */
export function readouts(pairs) {
  const rows = pairs.filter(([, value]) => value != null && value !== "");
  return el(
    "dl.readouts",
    {},
    rows.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );
}

/** A number or a point with its unit, or null for no value. */
export function quantity(value, decimals, unit = "") {
  if (value == null) return null;
  const digits = [value]
    .flat()
    .map((number) => (Number(number.toFixed(decimals)) + 0).toFixed(decimals));
  return `${digits.join(", ")}${unit}`.replaceAll("-", "−");
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Sizes a canvas to its box at the screen's resolution, and clears it for drawing in CSS pixels. */
export function freshContext(canvas) {
  const ratio = window.devicePixelRatio;
  canvas.width = Math.round(canvas.clientWidth * ratio);
  canvas.height = Math.round(canvas.clientHeight * ratio);
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  return context;
}

// A hand slips this far, in screen pixels, in the course of a click.
const SLIP = 5;

/**
 * Follows presses on an element. `onPress(position)` returns `{move, release, cancel}`, and
 * `release` is told whether the pointer travelled far enough for a drag. Escape cancels.
 */
export function followPointer(element, onPress) {
  element.onpointerdown = (press) => {
    if (press.button !== 0) return;
    const start = pointerPosition(element, press);
    const gesture = onPress(start);
    const held = new AbortController();
    const on = (target, type, listener) =>
      target.addEventListener(type, listener, { signal: held.signal });
    const cancel = () => {
      held.abort();
      gesture.cancel?.();
    };
    let dragged = false;
    element.setPointerCapture(press.pointerId);
    on(element, "pointermove", (event) => {
      const position = pointerPosition(element, event);
      dragged ||= Math.hypot(position[0] - start[0], position[1] - start[1]) > SLIP;
      if (dragged) gesture.move?.(position);
    });
    on(element, "pointerup", (event) => {
      held.abort();
      gesture.release?.(pointerPosition(element, event), dragged);
    });
    on(element, "lostpointercapture", cancel);
    on(document, "keydown", ({ key }) => key === "Escape" && cancel());
  };
}

export function pointerPosition(element, event) {
  const box = element.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}
