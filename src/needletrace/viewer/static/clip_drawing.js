// What is drawn on a frame, and the figures beside it, for a recording and a live stream alike.

import { STATUSES } from "clip_model.js";
import { quantity, readouts } from "dom.js";
import { dot, FAINT, INK, label, line, marker, ring, scaleBar } from "drawing.js";
import { extentOf } from "pictures.js";
import { add, scale } from "vectors.js";

export const TRAIL_FRAMES = 45;
// Not white, which would pass for an echo.
const TRAIL_COLOUR = "#4da3ff";
const TARGET_COLOUR = "#ffe066";

export function outline(context, viewport, [left, top, right, bottom], look) {
  const corners = [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
    [left, top],
  ];
  line(context, corners.map(viewport.toScreen), look, 1);
}

/** The crop, the entry, the target and a scale bar. */
export function drawSettings(context, viewport, content, entryPx) {
  const box = content.crop_px ?? content.region_px;
  if (box) outline(context, viewport, extentOf(box), { colour: FAINT, dash: [6, 4] });
  if (entryPx) {
    const entry = viewport.toScreen(entryPx);
    marker(context, entry, { colour: INK, shape: "cross" }, 4);
    label(context, "entry", add(entry, [9, 10]));
  }
  if (content.target_px) {
    const target = viewport.toScreen(content.target_px);
    marker(context, target, { colour: TARGET_COLOUR, shape: "circle" }, 9, 1.25);
    dot(context, target, TARGET_COLOUR);
    label(context, "target", add(target, [13, 10]), TARGET_COLOUR);
  }
  const [unitSize, unit] = content.spacing_mm ? [content.spacing_mm[0], "mm"] : [1, "px"];
  scaleBar(context, [14, viewport.size[1] - 14], viewport.scale[0] / unitSize, unit);
}

export function drawNeedle(context, viewport, { status, tip, shaft, radius }, trail) {
  const { look } = STATUSES[status];
  trail.forEach((earlier, place) => {
    context.globalAlpha = 0.8 * (1 - (trail.length - place) / (TRAIL_FRAMES + 5));
    if (earlier.tip) dot(context, viewport.toScreen(earlier.tip), TRAIL_COLOUR, 2);
  });
  context.globalAlpha = 1;
  if (!tip) return;
  const centre = viewport.toScreen(tip);
  if (shaft) {
    // The shaft stops short of the tip's mark, so that the echo's own end can be judged.
    context.save();
    context.beginPath();
    context.rect(0, 0, ...viewport.size);
    context.arc(...centre, 7, 0, 2 * Math.PI);
    context.clip("evenodd");
    line(context, shaft.map(viewport.toScreen), look, 1.25);
    context.restore();
  }
  if (radius) ring(context, centre, scale(viewport.scale, radius), look.colour);
  marker(context, centre, look);
}

/** From a frame's tip to the target, or null. After a change of zoom, neither unit would hold. */
export function toTarget({ target_px, spacing_mm }, { tip, tipMm }) {
  if (!target_px || !tip || (spacing_mm && !tipMm)) return null;
  return Math.hypot(...tip.map((at, axis) => (at - target_px[axis]) * (spacing_mm?.[axis] ?? 1)));
}

export function frameFigures(content, frame) {
  const spacing = content.spacing_mm;
  const radiusMm = frame.radiusMm === null ? "" : ` (${quantity(frame.radiusMm, 1, " mm")})`;
  return readouts([
    [content.view === "out-of-plane" ? "Spot" : "Tip", quantity(frame.tip, 2, " px")],
    ["", quantity(frame.tipMm, 2, " mm")],
    ["95% radius", frame.radius === null ? null : quantity(frame.radius, 1, " px") + radiusMm],
    ["To the target", quantity(toTarget(content, frame), 1, spacing ? " mm" : " px")],
    ["Reason", frame.reason || null],
    ["Confidence", quantity(frame.confidence, 2)],
    ["Angle", quantity(frame.angle, 1, "°")],
    ["Length", quantity(frame.lengthMm, 1, " mm") ?? quantity(frame.lengthPx, 1, " px")],
    ["Speed", quantity(frame.speed, 1, " mm/s")],
    ["Bend", quantity(frame.bend, 1, " /m")],
  ]);
}

/** The size of a pixel along x and y, in any one unit. */
export const pixelShape = ({ spacing_mm, pixel_aspect }) => spacing_mm ?? [pixel_aspect ?? 1, 1];

export const describeSpacing = ({ spacing_mm }) =>
  spacing_mm
    ? `${spacing_mm.map((size) => Number(size.toPrecision(3))).join(" × ")} mm/px`
    : "no spacing: pixels only";
