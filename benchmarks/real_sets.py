"""The labelled real stills, and the columns in which every 2D benchmark reports its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import percent

from needletrace.core.arrays import Array
from needletrace.evaluation.tracks import TrackScore
from needletrace.io.labels import Label, read_labels
from needletrace.io.recordings.opening import open_clip

MASKED_SETS = ("convex-phantom", "transrectal-phantom")
"""Labelled from their authors' masks, closely enough to be judged at 15 px."""
STILL_SETS = (
    *MASKED_SETS,
    *("convex-gelatin", "convex-steep", "linear-reverberating", "linear-ghost"),
)
SET_ASIDE = ("thyroid",)
"""Scored, but never looked at."""
SCORE_COLUMNS = (
    *("Within 15 px", "Median error, px", "Missed", "Confident errors"),
    *("Radius holds", "Median radius, px"),
)


@dataclass(frozen=True)
class Still:
    set_name: str
    pixels: Array
    label: Label


def load_stills(needles: Path, names: Sequence[str] = MASKED_SETS) -> list[Still]:
    stills = []
    for name in names:
        images = {frame.source: frame.pixels for frame in open_clip(needles / name / "images")}
        labels = read_labels(needles / name / "labels.csv")
        stills += [Still(name, images[label.source], label) for label in labels]
    return stills


def score_cells(score: TrackScore) -> tuple[object, ...]:
    return (
        percent(score.within_tolerance),
        score.tip_error_median,
        score.missed_frames,
        percent(score.confident_error_share),
        percent(score.radius_holds),
        score.radius_median_px,
    )
