"""How the 2D tracker stands up to other scanners, measured on the real sets.

python benchmarks/stress_2d.py [--parts changes sliding] [--model FILE]
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import sliding
from changes import CHANGES, Change
from gallery import Gallery
from harness import print_table, shared_data
from real_sets import SCORE_COLUMNS, Still, load_stills, score_cells

from needletrace import Tracker
from needletrace.core.clip import Frame
from needletrace.evaluation.tracks import FrameScore, pool

PARTS = ("changes", "sliding")
Row = tuple[object, ...]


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

    if "changes" in options.parts:
        names = [name for name in CHANGES if any(word in name for word in options.changes)]
        rows = change_rows(tracker, stills, names, gallery)
        print_table("Real stills, changed", ("Change", "Points lost", *SCORE_COLUMNS), rows)
    if "sliding" in options.parts:
        rows = sliding_rows(tracker, stills, options.insertions, gallery)
        print_table(
            "Real needles slid among still streaks", ("Clips", "Frames", *SCORE_COLUMNS), rows
        )


if __name__ == "__main__":
    main()
