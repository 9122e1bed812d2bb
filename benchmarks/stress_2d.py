"""How the 2D tracker stands up to other scanners, measured on the real sets.

python benchmarks/stress_2d.py [--parts sets changes sliding negatives] [--model FILE]
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import sliding
from changes import CHANGES, Change
from harness import percent, print_table, shared_data
from real_sets import SCORE_COLUMNS, STILL_SETS, Still, load_stills, score_cells

from needletrace import Estimate, Tracker
from needletrace.core.arrays import Array
from needletrace.core.clip import Frame
from needletrace.evaluation.tracks import TOLERANCE_PX, FrameScore, pool, score_frame
from needletrace.formats.labels import Label
from needletrace.formats.recording import open_clip

PARTS = ("sets", "changes", "sliding", "negatives")
Row = tuple[object, ...]


class Gallery:
    """Draws failures into a folder, if given one: the label in green, the estimate in red."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def score(self, name: str, pixels: Array, estimate: Estimate, label: Label) -> FrameScore:
        score = score_frame(estimate, label)
        if self._folder and score.error > TOLERANCE_PX:
            picture = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
            for point, radius_px, colour in (
                (label.tip_px, TOLERANCE_PX, (0, 255, 0)),
                (estimate.tip_px, estimate.tip_r95_px or 3, (0, 0, 255)),
            ):
                if point:
                    cv2.circle(picture, tuple(map(round, point)), round(radius_px), colour)
            if estimate.shaft_px is not None:
                cv2.polylines(picture, [estimate.shaft_px.astype(np.int32)], False, (0, 0, 255))
            path = self._folder / f"{name}-{estimate.status}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), picture)
        return score


def score_change(
    tracker: Tracker, stills: Sequence[Still], name: str, gallery: Gallery
) -> list[FrameScore]:
    """Each still's score under one change, in the original's pixels."""
    change: Change = CHANGES[name]
    scores = []
    for seed, still in enumerate(stills):
        changed = change(still.pixels, still.label, np.random.default_rng(seed))
        [estimate] = tracker.examine([Frame(changed.pixels)])
        if estimate.tip_px is not None:
            shaft_px, radius_px = estimate.shaft_px, estimate.tip_r95_px
            estimate = replace(
                estimate,
                tip_px=tuple(changed.to_original(np.array(estimate.tip_px))),
                shaft_px=None if shaft_px is None else changed.to_original(shaft_px),
                tip_r95_px=radius_px and radius_px / np.sqrt(abs(np.prod(changed.scale))),
            )
        is_in_place = (changed.scale, changed.shift) == ((1, 1), (0, 0))
        pixels = changed.pixels if is_in_place else still.pixels
        scores.append(gallery.score(f"{name}/{still.label.source}", pixels, estimate, still.label))
    return scores


def set_rows(stills: Sequence[Still], scores: Sequence[FrameScore]) -> Iterator[Row]:
    for name in (*STILL_SETS, "pooled"):
        pairs = zip(stills, scores, strict=True)
        score = pool([each for still, each in pairs if name in (still.set_name, "pooled")], "px")
        yield name, score.needle_frames, *score_cells(score)


def change_rows(
    tracker: Tracker, stills: Sequence[Still], names: Sequence[str], gallery: Gallery
) -> Iterator[Row]:
    usual = None
    for name in dict.fromkeys(["none", *names]):
        score = pool(score_change(tracker, stills, name, gallery), "px")
        share = score.within_tolerance or 0.0
        usual = share if usual is None else usual
        yield name, f"{100 * (usual - share):.1f}", *score_cells(score)


def sliding_rows(
    tracker: Tracker, stills: Sequence[Still], count: int, gallery: Gallery
) -> Iterator[Row]:
    scores: dict[str, list[FrameScore]] = {}
    for seed, whole in enumerate(sliding.insertions(stills, count)):
        rng = np.random.default_rng(seed)
        for name, insertion, causal in (
            ("every frame", whole, False),
            ("every frame, --causal", whole, True),
            ("dropped frames", sliding.with_dropped_frames(whole, rng), False),
            ("repeated frames", sliding.with_repeated_frames(whole, rng), False),
        ):
            estimates = tracker.follow(insertion.frames, causal=causal)
            scores.setdefault(name, []).extend(
                gallery.score(
                    f"{name}/{whole.name}-{label.frame:02}", frame.pixels, estimate, label
                )
                for frame, estimate, label in zip(
                    insertion.frames, estimates, insertion.labels, strict=True
                )
            )
    for name, frames in scores.items():
        yield name, len(frames), *score_cells(pool(frames, "px"))


def negative_rows(tracker: Tracker, negatives: Path, gallery: Gallery) -> Iterator[Row]:
    scores: dict[str, list[FrameScore]] = {}
    for path in sorted(negatives.rglob("*.mp4")):
        frames = list(open_clip(path))
        for name, shown, estimates in (
            ("as video", frames, tracker.follow(frames)),
            ("as video, --causal", frames, tracker.follow(frames, causal=True)),
            ("every fifth frame, --stills", frames[::5], tracker.examine(frames[::5])),
        ):
            scores.setdefault(name, []).extend(
                gallery.score(
                    f"{name}/{path.stem}-{each.frame:02}", frame.pixels, each, Label(0, None)
                )
                for frame, each in zip(shown, estimates, strict=True)
            )
    for name, frames_scored in scores.items():
        yield name, len(frames_scored), percent(pool(frames_scored, "px").false_alarm_share)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--changes", nargs="+", default=[""], help="words in the changes' names")
    parser.add_argument("--insertions", type=int, default=10, help="how many needles to slide")
    parser.add_argument("--model", type=Path, help="weights in place of the shipped ones")
    parser.add_argument("--failures", type=Path, help="a folder in which to draw every failure")
    options = parser.parse_args()
    if not (needles := shared_data("needles")):
        return
    tracker, stills = Tracker(model=options.model), load_stills(needles)
    gallery = Gallery(options.failures)

    if "sets" in options.parts:
        rows = set_rows(stills, score_change(tracker, stills, "none", gallery))
        print_table("Real stills", ("Set", "Tips", *SCORE_COLUMNS), rows)
    if "changes" in options.parts:
        names = [name for name in CHANGES if any(word in name for word in options.changes)]
        rows = change_rows(tracker, stills, names, gallery)
        print_table("Real stills, changed", ("Change", "Points lost", *SCORE_COLUMNS), rows)
    if "sliding" in options.parts:
        rows = sliding_rows(tracker, stills, options.insertions, gallery)
        print_table(
            "Real needles slid among still streaks", ("Clips", "Frames", *SCORE_COLUMNS), rows
        )
    if "negatives" in options.parts and (negatives := shared_data("negatives")):
        rows = negative_rows(tracker, negatives, gallery)
        print_table("Needle-free calf muscle", ("Tracked", "Frames", "Needle reported"), rows)


if __name__ == "__main__":
    main()
