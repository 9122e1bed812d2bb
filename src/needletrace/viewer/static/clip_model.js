// A clip's frames, and which of them deserve a second look.

import { LOOKS } from "drawing.js";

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

export class Clip {
  frames = [];

  constructor(content, rows) {
    this.update(content, rows.entries());
  }

  /** Takes new settings, and new rows for the frames that changed. */
  update(content, changedRows) {
    this.content = content;
    for (const [index, row] of changedRows) {
      this.frames[index] = Object.fromEntries(FIELDS.map((field, place) => [field, row[place]]));
    }
    this.confirmed = new Set(content.confirmed);
    this.doubtful = this.frames.map(({ isDoubtful }) => isDoubtful);
  }

  get isCrossSection() {
    return this.content.view === "out-of-plane";
  }

  /** Where each doubtful stretch begins, among the frames listed. Stills stand alone. */
  doubtfulStarts(indices) {
    const doubts = [...indices.keys()].filter((place) => this.doubtful[indices[place]]);
    const runsOn = (place, order) =>
      !this.content.stills && place - doubts[order - 1] <= SAME_STRETCH;
    return doubts.filter((place, order) => !runsOn(place, order)).map((place) => indices[place]);
  }

  /** Seconds from the first frame. Without times, a usual pace stands in, for playing only. */
  playTime(index) {
    const { time } = this.frames[index];
    if (this.content.stills) return index / 2;
    return time === null ? index / 30 : time - this.frames[0].time;
  }
}
