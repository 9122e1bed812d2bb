// Sends edits to the review server, one at a time, and shows whether they are saved.

import { el } from "dom.js";

/** The page's own address carries the token, and so must every request. */
export const address = (path) => `${path}${location.search}`;

export class Editor {
  /** Called with each answer that the server has saved. */
  onSaved = () => {};
  #shell;
  #revision;
  #queue = Promise.resolve();
  #waiting = 0;
  #isStale = false;
  #state = el("span.saving", { role: "status" });
  #undo;
  #redo;

  constructor(shell, review) {
    this.#shell = shell;
    this.#undo = shell.button("Undo", "Ctrl+z", () => this.send({ action: "undo" }));
    this.#redo = shell.button("Redo", "Ctrl+Shift+z", () => this.send({ action: "redo" }));
    shell.actions.append(this.#state, this.#undo, this.#redo);
    this.#adopt(review);
    this.#showState("saved", "✓ Saved");
    window.addEventListener("beforeunload", (event) => this.#waiting && event.preventDefault());
  }

  /** Resolves to the server's answer, or to null if the edit was refused. */
  send(edit) {
    this.#waiting += 1;
    this.#showState("busy", "Saving…");
    this.#queue = this.#queue.then(async () => {
      const answer = this.#isStale ? null : await this.#post(edit);
      this.#waiting -= 1;
      if (answer) {
        this.#adopt(answer.content.review);
        this.#shell.complain();
        this.#shell.warn(answer.content.warnings);
        this.onSaved(answer);
      }
      if (!answer) this.#showState("failed", "✕ Not saved");
      else if (!this.#waiting) this.#showState("saved", "✓ Saved");
      return answer;
    });
    return this.#queue;
  }

  async #post(edit) {
    try {
      const response = await fetch(address("edit"), {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ ...edit, revision: this.#revision }),
      });
      const answer = await response.json();
      if (response.ok) return answer;
      this.#isStale = response.status === 409;
      const reload = el("button", { onclick: () => location.reload() }, "Reload");
      this.#shell.complain(answer.error, this.#isStale ? reload : undefined);
    } catch {
      this.#shell.complain(
        "The review server does not answer. Start `needletrace review` again, and open its new address.",
      );
    }
    return null;
  }

  #adopt(review) {
    this.#revision = review.revision;
    this.#undo.disabled = !review.can_undo;
    this.#redo.disabled = !review.can_redo;
  }

  #showState(state, text) {
    this.#state.dataset.state = state;
    this.#state.textContent = text;
  }
}

/** Buttons of which at most one is armed, waiting for a click on the image. */
export class Tools {
  armed = null;
  #buttons = new Map();
  #shell;
  #onChange;

  constructor(shell, onChange) {
    this.#shell = shell;
    this.#onChange = onChange;
    shell.shortcut("Escape", "Put the tool down", () => this.arm(null));
  }

  button(name, label, key, description) {
    const toggle = () => this.arm(this.armed === name ? null : name);
    this.#buttons.set(name, this.#shell.button(label, key, toggle, description));
    return this.#buttons.get(name);
  }

  arm(name) {
    this.armed = name;
    this.#buttons.forEach((button, own) => (button.ariaPressed = own === name));
    document.body.classList.toggle("armed", name !== null);
    this.#onChange(name);
  }
}
