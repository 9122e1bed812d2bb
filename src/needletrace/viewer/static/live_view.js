// A running stream: its newest frame, and in large type whether the tip can be trusted.

import {
  describeSpacing,
  drawNeedle,
  drawSettings,
  frameFigures,
  pixelShape,
  TRAIL_FRAMES,
} from "clip_drawing.js";
import { frameOf, STATUSES } from "clip_model.js";
import { el, fill, quantity } from "dom.js";
import { address, post } from "editor.js";
import { decodeJpeg, extentOf } from "pictures.js";
import { Viewport } from "viewport.js";

// The server speaks twice a second even without frames. A tip any older than this must not show.
const STALE_MS = 1200;
const RETRY_MS = 500;

export async function showLive({ shell, content }) {
  const viewport = new Viewport("The newest frame");
  const [verdict, reason] = [el("h2", { role: "status" }), el("p.reason")];
  const banner = el("section.banner", {}, verdict, reason);
  const [figures, position] = [el("section.figures"), el("output.position")];
  let [frame, trail, shown] = [null, [], null];

  const say = (status, why, colour) => {
    if (verdict.textContent !== status) verdict.textContent = status;
    reason.textContent = why;
    banner.style.color = colour;
  };
  const lose = (status, why) => {
    [frame, trail] = [null, []];
    say(`✕ ${status}`, why, "var(--error)");
    fill(figures);
    viewport.element.classList.add("stale");
    viewport.render();
  };
  const setEntry = async (point) => {
    const earlier = content.entry_px;
    const { ok, answer } = await post({ action: "entry", point_px: point });
    const undo = ok && shell.onceButton("Undo this", () => setEntry(earlier));
    const done = point ? `Set the entry at ${quantity(point, 0)}.` : "Cleared the entry.";
    shell.announce(ok ? done : answer.error, undo);
  };
  const clear = shell.editButton("Clear entry", "Shift+e", () => setEntry(null));
  viewport.onClick = setEntry;
  viewport.describe = (point) => quantity(point, 1, " px");
  viewport.draw = (context) => {
    drawSettings(context, viewport, content, content.entry_px);
    if (frame) drawNeedle(context, viewport, frame, content.stills ? [] : trail);
  };
  shell.aimKeys(viewport, () => true);
  shell.announce("Click where the shaft enters the image, to tell the tracker which needle.");
  shell.main.append(
    banner,
    el("section.stage", {}, shell.displayControls([viewport]), viewport.element),
    el("aside", {}, figures, el("section", {}, el("div.toolbar", {}, position, clear))),
  );
  lose("No signal", "No frame has come yet.");

  const show = (news, bitmap) => {
    content = news.content;
    viewport.spacing = pixelShape(content);
    clear.disabled = !content.entry_px;
    shell.describe([describeSpacing(content), content.view]);
    shell.warn(content.warnings);
    const why = [news.reason, content.advice[news.reason]].filter(Boolean).join(": ");
    if (news.row) {
      trail = frame ? [...trail, frame].slice(-TRAIL_FRAMES) : [];
      frame = frameOf(news.row);
      const { name, look } = STATUSES[frame.status];
      say(`${look.glyph} ${name}`, why, look.colour);
      fill(figures, frameFigures(content, frame));
      position.value = quantity(frame.time, 1, " s") ?? "";
      viewport.element.classList.remove("stale");
    } else lose("No signal", why);
    if (!bitmap) return;
    viewport.show(bitmap, extentOf([0, 0, bitmap.width, bitmap.height]));
    shown?.close();
    shown = bitmap;
  };

  let [count, watchdog] = [0, null];
  const ended = () => lose("No connection", "needletrace has stopped, or does not answer.");
  for (;;) {
    const asked = performance.now();
    const news = await fetch(address(`news/${count}`))
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    if (!news) {
      ended();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    } else if (news.count !== count) {
      count = news.count;
      const bitmap = news.jpeg && (await decodeJpeg(news.jpeg));
      if (performance.now() - asked > STALE_MS) continue;
      show(news, bitmap);
      clearTimeout(watchdog);
      watchdog = setTimeout(ended, STALE_MS);
      // A hidden tab draws nothing, and so asks for nothing.
      await new Promise(requestAnimationFrame);
    }
  }
}
