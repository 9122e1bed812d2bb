// What a clip's timeline can plot. Each has a value for every frame, or null.

import { toTarget } from "clip_drawing.js";

/** Those that have something to show, with depth first. */
export function plotsOf({ content, frames, isCrossSection }) {
  const isMm = Boolean(content.spacing_mm);
  const unit = isMm ? "mm" : "px";
  const plots = [
    ["Depth", `Inserted length in view (${unit})`, (at) => (isMm ? at.lengthMm : at.lengthPx)],
    ["Speed", "Speed of insertion (mm/s)", (at) => at.speed],
    ["Bend", "Curvature (per metre, positive clockwise)", (at) => at.bend],
    [
      "Tip y",
      `${isCrossSection ? "Cross-section" : "Tip"} below the image's top (${unit})`,
      (at) => (isMm ? at.tipMm : at.tip)?.[1] ?? null,
    ],
    ["Target", `From the tip to the target (${unit})`, (at) => toTarget(content, at)],
  ].map(([name, title, valueOf]) => ({ name, title, values: frames.map(valueOf) }));
  const filled = plots.filter(({ values }) => values.some((value) => value !== null));
  return filled.length ? filled : plots.slice(0, 1);
}
