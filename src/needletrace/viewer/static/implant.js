// A volume's needles, which one is selected, and which deserve a second look.

import { LOOKS } from "drawing.js";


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
  corrected: "Changed by a person.",
};

export class Implant {
  selected = null;
  #listeners = [];

  constructor(content) {
    this.update(content);
  }

  /** Takes new needles, doubtful ones first, and selects the one that changed, if any did. */
  update(content) {
    const shapeOf = ({ id, path_mm }) => JSON.stringify([id, path_mm]);
    const known = this.needles?.map(shapeOf);
    const changed = known && content.needles.find((needle) => !known.includes(shapeOf(needle)));
    const selectedId = (changed ?? this.selected)?.id;
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    this.needles = content.needles.toSorted(
      (a, b) =>
        isDoubtful(b) - isDoubtful(a) || (b.excess ?? 0) - (a.excess ?? 0) || byName(a.id, b.id),
    );
    this.plan = content.plan;
    this.missing = content.missing;
    this.select(this.needles.find(({ id }) => id === selectedId) ?? this.needles[0] ?? null);
  }

  select(needle) {
    this.selected = needle;
    this.#listeners.forEach((listener) => listener());
  }

  /** The needle so many rows down the table from the selected one, going round at the ends. */
  neighbour(rows) {
    return this.needles.at((this.needles.indexOf(this.selected) + rows) % this.needles.length);
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }
}

export const isDoubtful = (needle) => needle.doubtful;

export function lookOf(needle) {
  if (isDoubtful(needle)) return LOOKS.doubtful;
  return needle.flags.includes("corrected") ? LOOKS.edited : LOOKS.sure;
}
