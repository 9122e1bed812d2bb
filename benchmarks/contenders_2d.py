"""The 2D methods that are compared. Each runs in a process of its own, started by compare_2d.py."""

import math
import pickle
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import CHECKOUT, Cost, run_measured, timed

from needletrace import Estimate, Tracker
from needletrace.core.arrays import Array, Pair
from needletrace.core.clip import Frame
from needletrace.evaluation.tracks import FrameScore, score_frame
from needletrace.io.labels import Label

CSRT_BUILD = CHECKOUT / "build" / "csrt"
CSRT_BOX_PX = 48
# Frangi's filter is slow and has no memory, so a sample of a clip's frames measures it as well.
FRANGI_STRIDE = 15


@dataclass(frozen=True)
class Trial:
    """One recording with its labels, or a set of unrelated stills."""

    set_name: str
    frames: list[Frame]
    labels: list[Label]
    spacing_mm: Pair | None = None
    stills: bool = False

    @property
    def first_needle(self) -> int:
        return next(index for index, label in enumerate(self.labels) if label.tip_px)

    @property
    def entry_px(self) -> Pair:
        """The first labelled entry, moved inside the image if it lies just beyond."""
        rows, columns = self.frames[0].pixels.shape
        return tuple(np.clip(self.labels[self.first_needle].entry_px, 0, (columns - 1, rows - 1)))


def ours(trial: Trial, *, method: str = "default", causal: bool = False) -> Iterator[Estimate]:
    if method == "default" and trial.stills:
        yield from Tracker().examine(trial.frames)
    elif not trial.stills:
        entry_px = None if method == "default" else trial.entry_px
        tracker = Tracker(spacing_mm=trial.spacing_mm, method=method, entry_px=entry_px)
        yield from tracker.follow(trial.frames, causal=causal)


def csrt(trial: Trial) -> Iterator[Estimate]:
    """With its default parameters, started on the true tip once there is some needle to see."""
    if trial.stills:
        return
    lengths_px = [
        math.dist(each.tip_px, each.entry_px) if each.tip_px else 0 for each in trial.labels
    ]
    start = next(
        index for index, length_px in enumerate(lengths_px) if length_px > CSRT_BOX_PX * 0.75
    )
    tracker = cv2.TrackerCSRT.create()
    tip_px = trial.labels[start].tip_px
    left, top = (round(value - CSRT_BOX_PX / 2) for value in tip_px)
    tracker.init(trial.frames[start].pixels, (left, top, CSRT_BOX_PX, CSRT_BOX_PX))
    yield Estimate(start, "seen", 1, tip_px=tip_px)
    for index in range(start + 1, len(trial.frames)):
        is_found, (left, top, width, height) = tracker.update(trial.frames[index].pixels)
        yield _estimate(index, (left + width / 2, top + height / 2) if is_found else None)


def frangi_hough(trial: Trial) -> Iterator[Estimate]:
    stride = FRANGI_STRIDE if len(trial.frames) >= 2 * FRANGI_STRIDE and not trial.stills else 1
    for index in range(stride // 2, len(trial.frames), stride):
        entry_px = np.array(trial.labels[index].entry_px or trial.entry_px)
        yield _estimate(index, _best_line_end(_ridges(trial.frames[index].pixels), entry_px))


def _ridges(pixels: Array) -> Array:
    """Less the sector's own border, which is the strongest ridge of all."""
    from skimage.filters import frangi

    imaged = cv2.erode((cv2.blur(pixels, (5, 5)) > 1).view(np.uint8), np.ones((35, 35)))
    return frangi(pixels.astype(np.float32), sigmas=(4, 6), black_ridges=False) * imaged


def _best_line_end(ridges: Array, entry_px: Array) -> Pair | None:
    """The far end of the line with the most ridge along it, of those that point at the entry."""
    from skimage.transform import probabilistic_hough_line

    def points_at_entry(line: Array) -> bool:
        (x0, y0), (x1, y1) = line - entry_px
        return abs(x0 * y1 - x1 * y0) < 12 * np.hypot(x1 - x0, y1 - y0)

    def strength(line: Array) -> float:
        x, y = np.linspace(*line, round(np.hypot(*np.subtract(*line)))).round().astype(int).T
        return np.sqrt(ridges[y, x]).sum()

    marked = ridges > np.quantile(ridges, 0.96)
    found = probabilistic_hough_line(marked, line_length=40, line_gap=8, rng=0)
    if not (lines := list(filter(points_at_entry, np.array(found)))):
        return None
    return tuple(max(max(lines, key=strength), key=lambda end: np.hypot(*(end - entry_px))))


def _estimate(index: int, tip_px: Pair | None) -> Estimate:
    return Estimate(index, "seen" if tip_px else "absent", 1, tip_px=tip_px)


CONTENDERS: dict[str, Callable[[Trial], Iterator[Estimate]]] = {
    "default": ours,
    "default --causal": partial(ours, causal=True),
    "mlp-kalman": partial(ours, method="mlp-kalman"),
    "CSRT": csrt,
    "Frangi + Hough": frangi_hough,
}
Outcome = tuple[str, list[FrameScore], Cost]
"""A trial's set, its frames' scores and what they cost."""


def save_trial(folder: Path, trial: Trial) -> None:
    (folder / f"{len([*folder.iterdir()]):03}.trial").write_bytes(pickle.dumps(vars(trial)))


def run_contender(name: str, folder: Path) -> tuple[list[Outcome], float | None] | None:
    """The outcomes of the trials saved in a folder, and the peak memory. None if it cannot run."""
    if name == "CSRT" and not CSRT_BUILD.exists():
        print("Skipped CSRT, which needs OpenCV's contrib build. Run: make build/csrt/cv2\n")
        return None
    environment = ("env", f"PYTHONPATH={CSRT_BUILD}") if name == "CSRT" else ()
    cost = run_measured([*environment, sys.executable, __file__, name, folder])
    return pickle.loads((folder / "outcomes").read_bytes()), cost.peak_mb


def _run_here(name: str, folder: Path) -> None:
    outcomes: list[Outcome] = []
    for path in sorted(folder.glob("*.trial")):
        with path.open("rb") as stream:
            trial = Trial(**pickle.load(stream))
        with timed() as cost:
            estimates = list(CONTENDERS[name](trial))
        scores = [
            score_frame(each, trial.labels[each.frame], trial.spacing_mm) for each in estimates
        ]
        outcomes.append((trial.set_name, scores, cost))
        del trial
    (folder / "outcomes").write_bytes(pickle.dumps(outcomes))


if __name__ == "__main__":
    _run_here(sys.argv[1], Path(sys.argv[2]))
