"""What a report costs, and how fast the viewer is on a long clip and a large volume."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from harness import NEEDLETRACE, print_table, run_measured, timed
from playwright.sync_api import Browser, Page, sync_playwright

from needletrace.core.clip import Clip, Frame
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Estimate
from needletrace.io.inputs import fingerprint
from needletrace.io.track_files import TrackHeader
from needletrace.io.volumes.raster import write_nrrd
from needletrace.results.track import Track
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.simulation.volume import VolumeSettings, simulate_volume
from needletrace.tracking.tracker import Tracker

LONG_FRAMES = 5000
BAD_STRETCH = range(60, 90)
STEPS = 60

# From a key's event to the moment when the new picture has been drawn.
TIME_KEY = """key => new Promise(resolve => {
  const start = performance.now();
  new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => resolve(performance.now() - start));
  }).observe(document.querySelector(".position"), {childList: true});
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
})"""


def there_and_back(size_px: tuple[int, int], frames: int) -> list[tuple[Frame, Estimate]]:
    """A tracked insertion and its reverse, which can be repeated to any length."""
    simulated = simulate_clip(3, ClipSettings(frames=frames, size_px=size_px))
    images = list(simulated.clip)
    pairs = list(zip(images, Tracker().follow(images), strict=True))
    return pairs + pairs[::-1]


def save(
    out: Path, pairs: list[tuple[Frame, Estimate]], count: int, header: TrackHeader, report: bool
) -> None:
    """A result of any length, with one stretch lost. No tracking is done, so none is timed."""
    estimates = tuple(
        replace(
            Estimate(at, "absent", 0.0) if at in BAD_STRETCH else found, frame=at, time_s=at / 30
        )
        for at, (_, found) in enumerate(islice(cycle(pairs), count))
    )
    clip = Clip(lambda: (frame for frame, _ in islice(cycle(pairs), count)))
    Track(header, estimates, clip).save(out, overwrite=True, report=report)


def report_row(out: Path, pairs: list[tuple[Frame, Estimate]], count: int) -> list[object]:
    with timed() as bare:
        save(out, pairs, count, TrackHeader(), report=False)
    with timed() as full:
        save(out, pairs, count, TrackHeader(), report=True)
    rows, columns = pairs[0][0].pixels.shape
    added_ms = 1000 * (full.cpu_s - bare.cpu_s) / count
    return [f"{columns} x {rows}", count, added_ms, (out / "report.html").stat().st_size / 1e6]


def save_long_clip(out: Path, pairs: list[tuple[Frame, Estimate]]) -> None:
    path = out.with_suffix(".mp4")
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (580, 400), False)
    for frame, _ in islice(cycle(pairs), LONG_FRAMES):
        video.write(frame.pixels)
    video.release()
    save(out, pairs, LONG_FRAMES, TrackHeader(TrackSettings(), str(path), fingerprint(path)), True)


def save_volume(out: Path) -> None:
    path = out.with_suffix(".nrrd")
    write_nrrd(path, simulate_volume(3, VolumeSettings(14, size_px=(765, 575))).volume)
    run_measured([*NEEDLETRACE, "locate", path, "--out", out])


@contextmanager
def address_of(folder: Path, is_review: bool) -> Iterator[str]:
    if not is_review:
        yield (folder / "report.html").as_uri()
        return
    command = [*NEEDLETRACE, "review", str(folder), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()


def edit_s(page: Page, tip_px: tuple[float, float] | None) -> float:
    """Until an edit is saved: a tip in the clip's bad stretch, or an approval in the volume."""
    if tip_px:
        page.evaluate(TIME_KEY, "d")
        page.keyboard.press("t")
        box = page.locator(".viewport").bounding_box()
        assert box is not None
        middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        spot = middle + (np.array(tip_px) - [289.5, 199.5]) * box["height"] / 400
    with timed() as cost, page.expect_response("**/edit?*", timeout=120_000) as response:
        page.mouse.click(*spot) if tip_px else page.keyboard.press("c")
    assert response.value.ok, response.value.text()
    return cost.wall_s


def viewer_row(
    browser: Browser, folder: Path, is_review: bool, tip_px: tuple[float, float] | None
) -> list[object]:
    page = browser.new_page(viewport={"width": 1366, "height": 680})
    start_s = time.perf_counter()
    with address_of(folder, is_review) as address:
        page.goto(address)
        page.wait_for_selector(".position:not(:empty)" if tip_px else "tbody canvas")
        open_s = time.perf_counter() - start_s
        keys = ["ArrowRight"] * STEPS if tip_px else ["ArrowRight"] * 15 + ["ArrowLeft"] * 15
        steps_ms = [page.evaluate(TIME_KEY, key) for key in keys]
        end_s = page.evaluate(TIME_KEY, "End") / 1000 if tip_px else None
        saving_s = edit_s(page, tip_px) if is_review else None
    page.close()
    name = f"{folder.name}, {'`review`' if is_review else '`report.html`'}"
    return [name, open_s, float(np.median(steps_ms)), float(max(steps_ms)), end_s, saving_s]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        out = Path(scratch, "report")
        clip, volume = Path(scratch, "5,000 frames"), Path(scratch, "765 x 575 x 65")
        usual, large = there_and_back((580, 400), 150), there_and_back((1920, 1080), 20)
        print_table(
            "The report's cost (simulated clips)",
            ["Size", "Frames", "CPU ms added a frame", "report.html, MB"],
            (report_row(out, *case) for case in [(usual, 150), (usual, 5000), (large, 300)]),
        )
        save_long_clip(clip, usual)
        save_volume(volume)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().screenshot()  # The browser's own start is not the viewer's.
        print_table(
            "The viewer in Chromium (simulated data, wall time)",
            ["", "Opens, s", "Step, ms", "Worst step, ms", "Jump to the end, s", "An edit, s"],
            (
                viewer_row(browser, folder, is_review, tip_px)
                for folder, tip_px in [(clip, usual[BAD_STRETCH[0]][1].tip_px), (volume, None)]
                for is_review in (False, True)
            ),
        )


if __name__ == "__main__":
    main()
