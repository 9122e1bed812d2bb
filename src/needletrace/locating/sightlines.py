"""What the image shows along a path: where its echo is clear, and where it lies in shadow."""

from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Array
from needletrace.locating.beams import RANGE_STEP_MM
from needletrace.locating.echoes import Echoes
from needletrace.locating.linking import NO_ECHO, Path

IN_FRONT_MM = (-2.4, -1.0)
BEHIND_MM = (2.0, 14.0)
LIT_RATIO, DARK_RATIO = 0.8, 0.5
"""Of the tissue's brightness to what is usual along the path."""


@dataclass(frozen=True)
class Sightline:
    """One entry for each slice, from the end at which the needles enter once that is known."""

    places: Array
    beam: complex
    unsure_mm: Array
    """The standard deviation of each place."""
    logits: Array
    """Of the echo in each slice, or NaN."""
    evidence: Array
    """Weighted, so that it can be summed."""
    darkness: Array
    """From 0 in lit tissue to 1 in a shadow."""
    score: float

    @property
    def seen(self) -> Array:
        return np.isfinite(self.logits)

    @property
    def span(self) -> slice:
        """From the first echo to the last."""
        seen = np.flatnonzero(self.seen)
        return slice(seen[0], seen[-1] + 1)

    def reversed(self) -> "Sightline":
        arrays = {name: at[::-1] for name, at in vars(self).items() if isinstance(at, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]


def sightline(path: Path, echoes: Echoes, weights: Array) -> Sightline:
    seen = path.picks != NO_ECHO
    logits = np.where(seen, echoes.logits[np.arange(len(seen)), path.picks], np.nan)
    return Sightline(
        places=path.course.places,
        beam=path.course.beam,
        unsure_mm=np.sqrt(path.course.variances_mm2.sum(axis=0)),
        logits=logits,
        evidence=path.evidence * weights,
        darkness=_darkness(echoes, path.course.places, seen),
        score=path.score,
    )


def _darkness(echoes: Echoes, places: Array, seen: Array) -> Array:
    """A shadow darkens the beam both in front of the needle and behind it."""
    ratios = []
    for stretch_mm in (IN_FRONT_MM, BEHIND_MM):
        grey = _mean_grey(echoes, places, stretch_mm) + 3
        ratios.append(grey / np.median(grey[seen]))
    return ((LIT_RATIO - np.maximum(*ratios)) / (LIT_RATIO - DARK_RATIO)).clip(0, 1)


def _mean_grey(echoes: Echoes, places: Array, stretch_mm: tuple[float, float]) -> Array:
    count, height, width = echoes.unrolled.shape
    rows, columns = echoes.cells(places)
    rows = (rows[:, None] + np.linspace(*stretch_mm, 12) / RANGE_STEP_MM).clip(0, height - 1)
    columns = (columns[:, None] + np.arange(-2, 3)).round().clip(0, width - 1)
    slices = np.arange(count)[:, None, None]
    return echoes.unrolled[slices, rows.astype(int)[..., None], columns.astype(int)[:, None]].mean(
        axis=(1, 2)
    )
