// A clip's frames, and which of them deserve a second look.

import { LOOKS } from "drawing.js";
import { distance } from "vectors.js";

// In the order of `frame_rows` in content.py.
const FIELDS = [
  "status",
  "source",
  "time",
  "confidence",
  "tip",
  "radius",
  "angle",
  "lengthPx",
  "lengthMm",
  "speed",
  "shaft",
  "reason",
  "tipMm",
  "radiusMm",
  "bend",
  "isDoubtful",
];
// Doubtful frames this close together are one stretch.
const SAME_STRETCH = 3;

export const STATUSES = {
  seen: { name: "Seen", look: LOOKS.sure, meaning: "Shows in this frame, and is closely placed." },
  uncertain: { name: "Uncertain", look: LOOKS.guessed, meaning: "A best guess." },
  predicted: {
    name: "Predicted",
    look: LOOKS.doubtful,
    meaning: "Carried by the motion model.",
  },
  corrected: { name: "Corrected", look: LOOKS.edited, meaning: "Placed by a person." },
  absent: { name: "Absent", look: LOOKS.none, meaning: "No tip in this frame." },
};

export const frameOf = (row) => Object.fromEntries(FIELDS.map((field, at) => [field, row[at]]));

export class Clip {
  frames = [];
  /** The frames whose tip or status the last edit changed, as they were before it. */
  before = new Map();

  constructor(content, rows) {
    this.update(content, rows.entries());
  }

  /** Takes new settings, and new rows for the frames that changed. */
  update(content, changedRows) {
    this.content = content;
    this.before = new Map();
    for (const [index, row] of changedRows) {
      const [old, now] = [this.frames[index], frameOf(row)];
      if (old && (old.status !== now.status || distance(old.tip ?? [], now.tip ?? old.tip) > 0.05))
        this.before.set(index, old);
      this.frames[index] = now;
    }
    this.confirmed = new Set(content.confirmed);
    this.doubtful = this.frames.map(({ isDoubtful }) => isDoubtful);
  }

  get isCrossSection() {
    return this.content.view === "out-of-plane";
  }

  /** Where each doubtful stretch begins. Stills stand alone. */
  get doubtfulStarts() {
    const doubts = [...this.frames.keys()].filter((index) => this.doubtful[index]);
    return doubts.filter(
      (index, order) => this.content.stills || !(index - doubts[order - 1] <= SAME_STRETCH),
    );
  }

  /** Seconds from the first frame. Without times, a usual pace stands in, for playing only. */
  playTime(index) {
    const { time } = this.frames[index];
    if (this.content.stills) return index / 2;
    return time === null ? index / 30 : time - this.frames[0].time;
  }
}
