// A volume's needles, which one is selected, and which deserve a second look.

import { LOOKS } from "drawing.js";
import { distance, nearest } from "vectors.js";

export const FLAG_MEANINGS = {
  shadowed: "Part of the shaft lies in a shadow.",
  "tip-uncertain": "The echoes do not end clearly.",
  "tip-beyond-volume": "The needle goes on past the volume, so its true tip is not shown.",
  "out-of-tolerance": "It is further from the plan than --tolerance allows.",
  "near-neighbour": "Another needle passes close by.",
  "name-ambiguous": "Another name would fit nearly as well.",
  unplanned: "The plan has no such needle.",
  "tip-by-free-length": "The free length gave the depth of a tip that the scan does not reach.",
  "free-length-mismatch": "The tip disagrees with the measured free length.",
  "too-short": "The needle is no longer than the dead space.",
  corrected: "Changed by a person.",
};
const SAME_ENTRY_MM = 1;

export class Implant {
  needles = [];
  selected = null;
  /** A planned needle that was not found, while it is being looked for. */
  sought = null;
  #row = 0;
  #listeners = [];

  constructor(content) {
    this.update(content);
    this.select(this.needles[0] ?? null);
  }

  /** Takes new needles, doubtful ones first. Gives those that have another name than before. */
  update(content) {
    const [earlier, { selected }] = [this.needles, this];
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    this.needles = content.needles.toSorted(
      (a, b) => b.doubtful - a.doubtful || (b.excess ?? 0) - (a.excess ?? 0) || byName(a.id, b.id),
    );
    this.plan = content.plan;
    this.missing = content.missing;
    const named = (name) => this.needles.find(({ id }) => id === name);
    this.select(selected && (this.entering(selected.path_mm.at(-1)) ?? named(selected.id) ?? null));
    return earlier.flatMap(({ id, path_mm }) => {
      const now = this.entering(path_mm.at(-1));
      return now && now.id !== id ? [now] : [];
    });
  }

  /** The needle that enters the volume at a point. Names change, but places do not. */
  entering(point) {
    return nearest(this.needles, ({ path_mm }) => distance(path_mm.at(-1), point), SAME_ENTRY_MM);
  }

  select(needle, sought = null) {
    [this.selected, this.sought] = [needle, sought];
    if (needle) this.#row = this.needles.indexOf(needle);
    this.#listeners.forEach((listener) => listener());
  }

  /** The next needle up or down the table that passes a test, going round at the ends. */
  neighbour(way, test = () => true) {
    const { length } = this.needles;
    // After a deletion, the needle that has moved up into its row comes next.
    const first = this.#row + (this.selected || way < 0 ? way : 0);
    return this.needles
      .map((_, steps) => this.needles.at((first + way * steps) % length))
      .find(test);
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }
}

export function lookOf(needle) {
  if (!needle.flags) return LOOKS.none;
  if (needle.doubtful) return LOOKS.doubtful;
  return needle.flags.includes("corrected") ? LOOKS.edited : LOOKS.sure;
}
