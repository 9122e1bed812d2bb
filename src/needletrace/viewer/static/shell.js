// What clips and volumes share: the header, messages, display controls and keyboard shortcuts.

import { el, fill } from "dom.js";

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
// Only moving about goes on while a key is held.
const REPEATING = /^(Shift\+)?(Arrow\w+|[-+ijkl])$/;

export class Shell {
  #isOverlaid = true;
  #shortcuts = new Map();
  #viewports = [];
  #facts = el("span.facts");
  #warnings = el("div.warnings");
  #message = el("div.message", { role: "alert", hidden: true });
  #notice = el("div.notice", { role: "log", hidden: true });
  #help = el("dialog.help");

  constructor(content) {
    // The input's name could be a patient's, so the page goes by the folder that it is opened in.
    const name =
      content.name ?? decodeURIComponent(location.pathname.split("/").at(-2) || "Result");
    document.title = `${name} · needletrace`;
    this.actions = el("div.actions");
    this.main = el(`main.${content.kind}`);
    const help = this.button(
      "Keys",
      "?",
      () => this.#showHelp(content.version),
      "List the shortcuts",
    );
    const title = el("h1", { title: name }, name);
    const header = el(
      "header",
      {},
      el("span.brand", {}, "needletrace"),
      title,
      this.#facts,
      this.actions,
      help,
    );
    document.body.append(
      header,
      this.#warnings,
      el("div.bar", {}, this.#notice, this.#message),
      this.main,
      this.#help,
    );
    document.addEventListener("keydown", (event) => this.#press(event));
    this.warn(content.warnings);
  }

  describe(facts) {
    fill(this.#facts, facts.filter(Boolean).join("  ·  "));
  }

  warn(warnings) {
    fill(
      this.#warnings,
      warnings.map((warning) => el("p", {}, `⚠ ${warning}`)),
    );
  }

  /** Says what was just done, until something else is. */
  announce(text, button) {
    fill(this.#notice, el("span", { title: text }, text), button).hidden = false;
  }

  /** Shows a problem until it is dismissed, or clears it when called with nothing. */
  complain(text, remedy = el("button", { onclick: () => this.complain() }, "Dismiss")) {
    fill(this.#message, text && [el("span", {}, text), remedy]).hidden = !text;
  }

  /** Binds a key, such as "d", "Shift+d" or "Ctrl+z", and lists it in the help if it is described. */
  shortcut(key, description, action) {
    this.#shortcuts.set(key, { description, action });
  }

  button(label, key, action, description = label) {
    return this.#bound(el("button", { onclick: action }, label), key, description);
  }

  /** A button that changes something. A double click counts once. */
  editButton(label, key, action, description = label) {
    return this.#bound(this.onceButton(label, action), key, description);
  }

  onceButton(label, action) {
    const onmousedown = (event) => event.preventDefault();
    return el("button", { onmousedown, onclick: ({ detail }) => detail < 2 && action() }, label);
  }

  /** Lets the keyboard point and click in a viewport, while `isAiming()`. */
  aimKeys(viewport, isAiming) {
    const ways = { i: ["up", 0, -1], j: ["left", -1, 0], k: ["down", 0, 1], l: ["right", 1, 0] };
    for (const [key, [name, x, y]] of Object.entries(ways)) {
      const by = (step) => () => isAiming() && viewport.aimBy([x * step, y * step]);
      this.shortcut(key, `Aim a tool ${name}; further with Shift`, by(2));
      this.shortcut(`Shift+${key}`, null, by(20));
    }
    this.shortcut(
      "Enter",
      "Click where the tool is aimed",
      () => isAiming() && viewport.clickAim(),
    );
  }

  #bound(button, key, description) {
    button.title = `${description} (${keyName(key)})`;
    if (!/\w/.test(button.textContent)) button.ariaLabel = description;
    // A clicked button must not keep the focus, or Space would press it again.
    button.onmousedown = (event) => event.preventDefault();
    this.shortcut(key, description, () => button.click());
    return button;
  }

  /** Zoom, brightness, contrast and the overlay switch, for all of the given viewports. */
  displayControls(viewports) {
    this.#viewports = viewports;
    const [first] = viewports;
    const sliders = [slider("Brightness", "--brightness"), slider("Contrast", "--contrast")];
    const reset = () => {
      viewports.forEach((viewport) => viewport.fit());
      sliders.forEach(({ reset }) => reset());
    };
    const overlays = this.button(
      "Overlay",
      "o",
      () => this.#toggleOverlays(overlays),
      "Show or hide the overlay",
    );
    overlays.ariaPressed = true;
    return el(
      "div.toolbar",
      {},
      this.button("−", "-", () => first.zoomBy(1 / 1.3), "Zoom out"),
      this.button("+", "+", () => first.zoomBy(1.3), "Zoom in"),
      this.button("Reset", "0", reset, "Reset zoom, brightness and contrast"),
      overlays,
      sliders.map(({ element }) => element),
    );
  }

  #toggleOverlays(button) {
    button.ariaPressed = this.#isOverlaid = !this.#isOverlaid;
    this.#viewports.forEach((viewport) => viewport.showOverlay(this.#isOverlaid));
  }

  #press(event) {
    const { target } = event;
    const isOwnKey = target.matches("button, a") && [" ", "Enter"].includes(event.key);
    if (isOwnKey && event.repeat) event.preventDefault();
    if (this.#help.open || event.altKey || isOwnKey || target.matches("input")) return;
    const shortcut = this.#shortcuts.get(keyOf(event));
    if (!shortcut) return;
    event.preventDefault();
    if (!event.repeat || REPEATING.test(keyOf(event))) shortcut.action();
  }

  #showHelp(version) {
    const keys = [...this.#shortcuts]
      .filter(([, { description }]) => description)
      .map(([key, { description }]) => el("div", {}, el("kbd", {}, keyName(key)), description));
    fill(
      this.#help,
      el("h2", {}, "Keyboard shortcuts"),
      el("div.keys", {}, keys),
      el("p.note", {}, `needletrace ${version}. Research software, not a medical device.`),
      el("button", { onclick: () => this.#help.close() }, "Close"),
    ).showModal();
  }
}

function keyOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // Which symbols need Shift depends on the keyboard, so it counts only with letters and named keys.
  const shift = event.shiftKey && /^[a-z]|^.{2,}/.test(key) ? "Shift+" : "";
  const alias = { "=": "+", Backspace: "Delete" }[key];
  return `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${shift}${alias ?? key}`;
}

function keyName(key) {
  return key.replace(
    /[^+]+$/,
    (last) => KEY_NAMES[last] ?? (last.length === 1 ? last.toUpperCase() : last),
  );
}

function slider(name, variable) {
  const input = el("input", { type: "range", min: -1, max: 1, step: 0.02 });
  const apply = () => document.body.style.setProperty(variable, 3 ** input.valueAsNumber);
  const reset = () => {
    input.value = 0;
    apply();
  };
  input.oninput = apply;
  input.onpointerup = () => input.blur();
  reset();
  return { element: el("label.slider", {}, name, input), reset };
}
