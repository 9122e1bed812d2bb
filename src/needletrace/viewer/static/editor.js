// Sends edits to the review server one at a time, announces each, and shows whether all are saved.

import { counted, el } from "dom.js";

/** The page's own address carries the token, and so must every request. */
export const address = (path) => `${path}${location.search}`;

/** Resolves to `{ok, status, answer}`. The status is 0 if the server does not answer. */
export async function post(edit) {
  try {
    const response = await fetch(address("edit"), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(edit),
    });
    return { ok: response.ok, status: response.status, answer: await response.json() };
  } catch {
    const error = "needletrace does not answer. Start it again, and open its new address.";
    return { ok: false, status: 0, answer: { error } };
  }
}

export class Editor {
  /** Called with each saved answer and its edit. It may return words on what else changed. */
  onSaved = () => {};
  #shell;
  #revision;
  #queue = Promise.resolve();
  #waiting = 0;
  #isStale = false;
  /** Why each lost edit was refused, by its subject, until that is made good or dismissed. */
  #refusals = new Map();
  #state = el("span.saving", { role: "status" });
  #undo;
  #redo;

  constructor(shell, review) {
    this.#shell = shell;
    this.#undo = shell.button("Undo", "Ctrl+z", () => this.send({ action: "undo" }));
    this.#redo = shell.button("Redo", "Ctrl+Shift+z", () => this.send({ action: "redo" }));
    shell.actions.append(this.#state, this.#undo, this.#redo);
    shell.announce("Each edit is saved at once, and can be undone.");
    this.#adopt(review);
    this.#showState();
    window.addEventListener("beforeunload", (event) => this.#waiting && event.preventDefault());
  }

  /**
   * Resolves to the server's answer, or to null if the edit was refused. `late()` gives the fields
   * that depend on the edits before it.
   */
  send(edit, late = () => ({})) {
    this.#waiting += 1;
    this.#showState();
    const sent = this.#queue.then(() => this.#save({ ...edit, ...late() }));
    this.#queue = sent.catch(() => {});
    return sent;
  }

  async #save(edit) {
    const { ok, status, answer } = await post({ ...edit, revision: this.#revision });
    const subject = `${edit.frame ?? edit.id ?? edit.action}`;
    this.#waiting -= 1;
    this.#isStale ||= status === 409;
    const isStep = ["undo", "redo"].includes(edit.action);
    // One step too many loses nothing.
    if (!ok && isStep && status === 400) this.#shell.announce(answer.error);
    else if (!ok) this.#refusals.set(subject, answer.error);
    if (ok) this.#refusals.delete(subject);
    this.#showState();
    if (!ok) return null;
    const isNew = answer.content.review.revision !== this.#revision;
    this.#adopt(answer.content.review);
    this.#shell.warn(answer.content.warnings);
    const besides = this.onSaved(answer, edit) ?? "";
    const opening = { undo: "Undone: ", redo: "Redone: " }[edit.action] ?? "";
    const reverse = edit.action === "undo" ? this.#redo : this.#undo;
    const label = `${reverse.textContent} this`;
    const button = isNew && this.#shell.onceButton(label, () => reverse.click());
    this.#shell.announce(`${opening}${answer.said}. ${besides}`, button);
    return answer;
  }

  #adopt(review) {
    this.#revision = review.revision;
    this.#undo.disabled = !review.can_undo;
    this.#redo.disabled = !review.can_redo;
  }

  #showState() {
    const lost = this.#refusals.size;
    const dismiss = () => {
      this.#refusals.clear();
      this.#showState();
    };
    const remedy = this.#isStale
      ? el("button", { onclick: () => location.reload() }, "Reload")
      : el("button", { onclick: dismiss }, "Dismiss");
    this.#shell.complain([...new Set(this.#refusals.values())].join(" "), remedy);
    const [state, text] = this.#waiting
      ? ["busy", "Saving…"]
      : lost
        ? ["failed", `✕ Not saved${lost > 1 ? `: ${counted(lost, "edit")}` : ""}`]
        : ["saved", "✓ Saved"];
    this.#state.dataset.state = state;
    this.#state.textContent = text;
  }
}

/** Buttons of which at most one is armed, waiting for a click on the image. */
export class Tools {
  armed = null;
  #buttons = new Map();
  #shell;
  #viewport;
  #onChange;

  constructor(shell, viewport, onChange) {
    [this.#shell, this.#viewport, this.#onChange] = [shell, viewport, onChange];
    shell.shortcut("Escape", "Put the tool down, or cancel a drag", () => this.arm(null));
    shell.aimKeys(viewport, () => this.armed);
  }

  button(name, label, key, description) {
    const toggle = () => this.arm(this.armed === name ? null : name);
    this.#buttons.set(name, this.#shell.editButton(label, key, toggle, description));
    return this.#buttons.get(name);
  }

  arm(name) {
    this.armed = name;
    this.#buttons.forEach((button, own) => (button.ariaPressed = own === name));
    document.body.classList.toggle("armed", name !== null);
    this.#viewport.aim = null;
    this.#onChange(name);
    this.#viewport.render();
  }
}
