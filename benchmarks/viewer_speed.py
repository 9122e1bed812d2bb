"""How fast the viewer is on a usual clip, on larger and longer ones, and on a volume."""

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
from harness import NEEDLETRACE, print_table, run_measured
from playwright.sync_api import Browser, sync_playwright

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


def save_clip(out: Path, pairs: list[tuple[Frame, Estimate]], count: int) -> None:
    """A result of any length, with one stretch lost."""
    path, chosen = out.with_suffix(".mp4"), list(islice(cycle(pairs), count))
    size_px = pairs[0][0].pixels.shape[::-1]
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, size_px, False)
    for frame, _ in chosen:
        video.write(frame.pixels)
    video.release()
    estimates = tuple(
        replace(
            Estimate(at, "absent", 0.0) if at in BAD_STRETCH else found, frame=at, time_s=at / 30
        )
        for at, (_, found) in enumerate(chosen)
    )
    header = TrackHeader(TrackSettings(), str(path), fingerprint(path))
    Track(header, estimates, Clip(lambda: (frame for frame, _ in chosen))).save(out, report=True)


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


def viewer_row(browser: Browser, folder: Path, is_review: bool) -> list[object]:
    page, is_clip = browser.new_page(), (folder / "track.csv").exists()
    start_s = time.perf_counter()
    with address_of(folder, is_review) as address:
        page.goto(address)
        page.wait_for_selector(".position:not(:empty)" if is_clip else "tbody canvas")
        open_s = time.perf_counter() - start_s
        steps_ms = [
            page.evaluate(TIME_KEY, f"Arrow{way}") for way in ["Right"] * 15 + ["Left"] * 15
        ]
        end_s = page.evaluate(TIME_KEY, "End") / 1000 if is_clip else None
    page.close()
    name = f"{folder.name}, {'`review`' if is_review else 'report'}"
    return [name, open_s, float(np.median(steps_ms)), end_s]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        usual, large = there_and_back((580, 400), 150), there_and_back((1920, 1080), 10)
        clips = {
            Path(scratch, "150 frames"): (usual, 150),
            Path(scratch, "150 full HD frames"): (large, 150),
            Path(scratch, "5,000 frames"): (usual, LONG_FRAMES),
        }
        for folder, content in clips.items():
            save_clip(folder, *content)
        save_volume(volume := Path(scratch, "65 slices"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().screenshot()  # The browser's own start is not the viewer's.
        print_table(
            "The viewer in Chromium",
            ["Result", "Opens, s", "Step, ms", "To the end, s"],
            (viewer_row(browser, x, is_on) for x in [*clips, volume] for is_on in (False, True)),
        )


if __name__ == "__main__":
    main()
