// A clip: the frame with its needle, that frame's figures, and the timeline.

import { editClip } from "clip_editing.js";
import { Clip, STATUSES } from "clip_model.js";
import { counted, el, fill, quantity, readouts } from "dom.js";
import { dot, INK, label, line, marker, ring, scaleBar } from "drawing.js";
import { extentOf } from "pictures.js";
import { Player } from "player.js";
import { Timeline } from "timeline.js";
import { add, scale } from "vectors.js";
import { Viewport } from "viewport.js";

const TRAIL_FRAMES = 45;
// Not white, which would pass for an echo.
const TRAIL_COLOUR = "#4da3ff";

export function showClip({ shell, editor, pictures, content, frames }) {
  const clip = new Clip(content, frames);
  const player = new Player(pictures, frames.length);
  const viewport = new Viewport("The frame", content.spacing_mm ?? undefined);
  const timeline = new Timeline(clip, (index) => player.seek(index));
  const controls = transport(shell, clip, player);
  const [figures, summary] = [el("section.figures"), el("section.summary")];
  const editing = editor && editClip({ shell, editor, clip, player, viewport });
  const bounds = content.stills ? null : pictures.bounds;

  const showFrame = () => {
    const { bitmap, box } = player.picture;
    viewport.show(bitmap, extentOf(box), extentOf(bounds ?? box));
    timeline.moveTo(player.index);
    controls.refresh();
    editing?.refresh();
    fill(figures, describeFrame(clip, player.index));
  };
  viewport.draw = (context) => {
    drawNeedle(context, viewport, clip, player.index);
    editing?.draw(context);
    const unitSize = content.spacing_mm?.[0] ?? 1;
    scaleBar(
      context,
      [14, viewport.size[1] - 14],
      viewport.scale[0] / unitSize,
      content.spacing_mm ? "mm" : "px",
    );
  };
  viewport.describe = (point) => quantity(point, 1, " px");
  player.onShow = showFrame;
  player.onWait = (isWaiting) => viewport.hint(isWaiting ? "Reading the recording…" : null);
  player.onError = (message) => shell.complain(message);
  if (editor) {
    editor.onSaved = (answer) => {
      clip.update(answer.content, answer.changed);
      timeline.render();
      fill(summary, summarise(clip));
      showFrame();
    };
  }

  shell.describe(facts(content, frames.length, player.indices.length));
  fill(summary, summarise(clip));
  shell.main.append(
    el("section.stage", {}, shell.displayControls([viewport]), viewport.element),
    el("aside", {}, figures, editing?.element, summary),
    el("footer", {}, controls.element, timeline.element),
  );
  player.seek(0);
}

function facts({ stills, spacing_mm, view, method }, count, shown) {
  return [
    counted(count, stills ? "still" : "frame") + (shown < count ? `, ${shown} pictured here` : ""),
    spacing_mm
      ? `${spacing_mm.map((size) => Number(size.toPrecision(3))).join(" × ")} mm/px`
      : "no spacing: pixels only",
    view,
    method !== "default" && method,
  ];
}

function transport(shell, clip, player) {
  const toDoubt = (direction) => () => {
    const starts = clip.doubtfulStarts(player.indices);
    const ahead =
      direction > 0
        ? starts.find((index) => index > player.index)
        : starts.findLast((index) => index < player.index);
    player.seek(ahead ?? starts.at(direction > 0 ? 0 : -1));
  };
  const play = shell.button(
    "Play",
    " ",
    () => player.toggle((index) => clip.playTime(index)),
    "Play or pause",
  );
  play.classList.add("play");
  player.onPlaying = (isPlaying) => (play.textContent = isPlaying ? "Pause" : "Play");
  const back = shell.button("‹", "ArrowLeft", () => player.step(-1), "One frame back");
  const on = shell.button("›", "ArrowRight", () => player.step(1), "One frame on");
  shell.shortcut("Shift+ArrowLeft", "Ten frames back", () => player.step(-10));
  shell.shortcut("Shift+ArrowRight", "Ten frames on", () => player.step(10));
  shell.shortcut("Home", "First frame", () => player.step(-Infinity));
  shell.shortcut("End", "Last frame", () => player.step(Infinity));
  const doubts = [
    shell.button("Previous doubtful", "Shift+d", toDoubt(-1)),
    shell.button("Next doubtful", "d", toDoubt(1)),
  ];
  const position = el("output.position");
  const refresh = () => {
    const { time, source } = clip.frames[player.index];
    position.value = [`Frame ${player.index}`, quantity(time, 2, " s"), source]
      .filter(Boolean)
      .join("  ·  ");
    const isClear = !player.indices.some((index) => clip.doubtful[index]);
    doubts.forEach((button) => (button.disabled = isClear));
  };
  return { element: el("div.toolbar", {}, play, back, on, position, doubts), refresh };
}

function drawNeedle(context, viewport, clip, index) {
  const { status, tip, shaft, radius } = clip.frames[index];
  const { look } = STATUSES[status];
  const entryPx = clip.content.still_entries[index] ?? clip.content.entry_px;
  if (entryPx) {
    const entry = viewport.toScreen(entryPx);
    marker(context, entry, { colour: INK, shape: "cross" }, 4);
    label(context, "entry", add(entry, [9, 10]));
  }
  const trailStart = clip.content.stills ? index : Math.max(index - TRAIL_FRAMES, 0);
  clip.frames.slice(trailStart, index).forEach((earlier, place, trail) => {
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

function describeFrame(clip, index) {
  const frame = clip.frames[index];
  const { name, look, meaning } = STATUSES[frame.status];
  const advice = clip.content.advice[frame.reason];
  const spacing = clip.content.spacing_mm;
  const radiusMm =
    spacing && frame.radius !== null
      ? ` (${quantity(frame.radius * Math.max(...spacing), 1, " mm")})`
      : "";
  const tag = clip.confirmed.has(index)
    ? el("span.tag", {}, "✓ confirmed")
    : clip.doubtful[index] && el("span.tag.doubt", {}, "! doubtful");
  return [
    el("h2.status", { style: `color: ${look.colour}` }, `${look.glyph} ${name}`, tag),
    el(
      "p.note",
      {},
      meaning,
      !["seen", "corrected"].includes(frame.status) && advice && ` ${advice}`,
      clip.isCrossSection && " The spot is a cross-section, which need not be the tip.",
    ),
    readouts([
      [clip.isCrossSection ? "Spot" : "Tip", quantity(frame.tip, 1, " px")],
      ["", quantity(spacing && frame.tip?.map((value, axis) => value * spacing[axis]), 2, " mm")],
      ["95% radius", frame.radius === null ? null : quantity(frame.radius, 1, " px") + radiusMm],
      ["Reason", frame.reason || null],
      ["Confidence", quantity(frame.confidence, 2)],
      ["Angle", quantity(frame.angle, 1, "°")],
      ["Length", quantity(frame.lengthMm, 1, " mm") ?? quantity(frame.lengthPx, 0, " px")],
      ["Speed", quantity(frame.speed, 1, " mm/s")],
    ]),
  ];
}

function summarise(clip) {
  const counts = Object.entries(STATUSES).map(([status, { name, look }]) => [
    el("span", { style: `color: ${look.colour}` }, `${look.glyph} ${name}`),
    `${clip.frames.filter((frame) => frame.status === status).length}`,
  ]);
  counts.push(
    ["! Doubtful", `${clip.doubtful.filter(Boolean).length}`],
    ["✓ Confirmed", `${clip.confirmed.size}`],
  );
  return [el("h3", {}, "All frames"), readouts(counts)];
}
