"""What the image shows along a path: where its echo is clear, and where it lies in shadow."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from needletrace.core.arrays import Array, Pair
from needletrace.locating.linked_echoes.beams import RANGE_STEP_MM
from needletrace.locating.linked_echoes.echoes import Echoes
from needletrace.locating.linked_echoes.linking import NO_ECHO, Chain

STRIP_MM = (-7.0, 14.0)
STRIP_BEAMS = 4
NEAR_WALL_MM = (-6.4, -1.8)
ECHO_MM = (-1.2, 1.0)
NETWORK_WEIGHT, LIKENESS_WEIGHT = 0.7, 0.6
ECHO_STRENGTH, ECHO_VARIETY = 0.85, 0.3
MOST_LIKENESS = 2.5
LEAST_MISS_RATE = 0.04
IN_FRONT_MM = (-2.4, -1.0)
BEHIND_MM = (2.0, 14.0)
TAIL_MM = (1.0, 6.0)
PATCHES = (
    ((-7.0, -3.0), np.s_[2:7]),
    (IN_FRONT_MM, np.s_[2:7]),
    ((-0.2, 0.2), np.s_[3:6]),
    ((-0.4, 0.4), np.s_[::8]),
    ((0.8, 3.0), np.s_[2:7]),
    ((3.0, 14.0), np.s_[2:7]),
)
"""The ranges and beams whose greys the tip network sees: in front, on, beside and behind."""
LIT_RATIO, DARK_RATIO = 0.8, 0.5
"""Of the tissue's brightness to what is usual along the path."""


@dataclass(frozen=True)
class Profile:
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
    signs: Array
    """(slices, signs): all that bears on where the needle ends, scaled for the tip network."""
    score: float
    near_wall: float
    """The strongest echo that runs a few millimetres in front of the path, relative to its own."""

    @property
    def seen(self) -> Array:
        return np.isfinite(self.logits)

    @property
    def span(self) -> slice:
        """From the first echo to the last."""
        seen = np.flatnonzero(self.seen)
        return slice(seen[0], seen[-1] + 1)

    def reversed(self) -> Profile:
        arrays = {name: at[::-1] for name, at in vars(self).items() if isinstance(at, np.ndarray)}
        return replace(self, **arrays)


def profile_along(path: Chain, echoes: Echoes, weights: Array) -> Profile:
    seen = path.picks != NO_ECHO
    logits = np.where(seen, echoes.logits[np.arange(len(seen)), path.picks], np.nan)
    strip = _strip(echoes, path.course.places)
    # A missing echo says much if the needle is otherwise always seen, and little if it is faint.
    within = seen[path.slices[0] : path.slices[-1] + 1]
    miss_rate = (np.count_nonzero(~within) + 0.5) / (len(within) + 2)
    network_odds = np.logaddexp(path.gains, np.log(max(miss_rate, LEAST_MISS_RATE)))
    strengths = _strengths(strip, seen)
    evidence = NETWORK_WEIGHT * network_odds + LIKENESS_WEIGHT * _likeness_odds(strengths)
    unsure_mm, darkness = np.sqrt(path.course.variances_mm2.sum(axis=0)), _darkness(strip, seen)
    greys = [strip[:, _rows(stretch), beams].mean(axis=(1, 2)) + 3 for stretch, beams in PATCHES]
    echo = strip[:, _rows(ECHO_MM)]
    signs = (
        *(evidence / 4, np.logaddexp(path.gains, -3) / 4, darkness, unsure_mm.clip(max=1.5)),
        *(np.nan_to_num(logits, nan=-6) / 5, np.median(logits[seen]) / 5),
        *np.arcsinh([2 * strengths[:, -3:].max(axis=1), 2 * strengths[:, -2]]),
        np.arcsinh(4 * strengths[:, : -echo.shape[1]].std(axis=1)),
        *(_correlation(echo, seen, axes) for axes in ((1,), (1, 2))),
        _correlation(strip[:, _rows(TAIL_MM)], seen, (1, 2)),
        *np.log(greys / np.median(greys[2][seen])),
    )
    return Profile(
        places=path.course.places,
        beam=path.course.beam,
        unsure_mm=unsure_mm,
        logits=logits,
        evidence=evidence * weights,
        darkness=darkness,
        signs=np.column_stack(np.broadcast_arrays(*signs)),
        score=path.score,
        near_wall=_near_wall(strip, seen),
    )


def _strip(echoes: Echoes, places: Array) -> Array:
    """(slice, range, beam): the image straightened along a path, over `STRIP_MM` of range."""
    count, height, width = echoes.unrolled.shape
    rows, columns = (np.rint(cells).astype(int)[:, None] for cells in echoes.cells(places))
    rows = (rows + np.arange(_rows(STRIP_MM).stop) + round(STRIP_MM[0] / RANGE_STEP_MM)).clip(
        0, height - 1
    )
    columns = (columns + np.arange(-STRIP_BEAMS, STRIP_BEAMS + 1)).clip(0, width - 1)
    slices = np.arange(count)[:, None, None]
    return echoes.unrolled[slices, rows[..., None], columns[:, None]].astype(np.float32)


def _rows(stretch_mm: Pair) -> slice:
    first, last = (round((at_mm - STRIP_MM[0]) / RANGE_STEP_MM) for at_mm in stretch_mm)
    return slice(first, last + 1)


def _darkness(strip: Array, seen: Array) -> Array:
    """A shadow darkens the beam both in front of the needle and behind it."""
    ratios = []
    for stretch_mm in (IN_FRONT_MM, BEHIND_MM):
        grey = strip[:, _rows(stretch_mm), 2:-2].mean(axis=(1, 2)) + 3
        ratios.append(grey / np.median(grey[seen]))
    return ((LIT_RATIO - np.maximum(*ratios)) / (LIT_RATIO - DARK_RATIO)).clip(0, 1)


def _near_wall(strip: Array, seen: Array) -> float:
    profile = strip[seen, :, STRIP_BEAMS - 1 : STRIP_BEAMS + 2].mean(axis=(0, 2))
    ridges = cv2.morphologyEx(profile[:, None], cv2.MORPH_TOPHAT, np.ones((11, 1), np.uint8))
    return float(ridges[_rows(NEAR_WALL_MM)].max() / (ridges[_rows(ECHO_MM)].max() + 1))


def _correlation(patches: Array, seen: Array, axes: tuple[int, ...]) -> Array:
    """Of each slice's patch with the needle's mean one. It is as high in a shadow as in light."""
    patches = patches - patches.mean(axis=axes, keepdims=True)
    usual = patches[seen].mean(axis=0)
    sizes = (patches**2 + 1).sum(axis=(1, 2)) * (usual**2).sum()
    return (patches * usual).sum(axis=(1, 2)) / np.sqrt(sizes + 1e-6)


def _strengths(strip: Array, seen: Array) -> Array:
    """(slices, rows): how much of the needle's own mean echo shows, up to a row behind it."""
    own = _rows(ECHO_MM)
    template = strip[seen, own].mean(axis=0)
    template -= template.mean(axis=0)
    windows = sliding_window_view(strip[:, : own.stop + 1], template.shape, axis=(1, 2))[:, :, 0]
    return np.einsum("srij,ij->sr", windows, template) / (np.square(template).sum() + 1e-6)


def _likeness_odds(strengths: Array) -> Array:
    """These know the scanner and the place, as the echo network does not, so see fainter echoes."""
    own = _rows(ECHO_MM)
    # The course may be a row out. Tissue in front gets the same freedom, to show what chance gives.
    best = sliding_window_view(strengths, 3, axis=1).max(axis=2)
    at_needle, in_front = best[:, -1], best[:, : own.start - own.stop + 2]
    chance = np.median(in_front)
    spread = 1.5 * np.median(np.abs(in_front - chance)) + 0.04
    absent = -2 * np.log1p(((at_needle - chance).clip(0) / spread) ** 2 / 3) - np.log(spread)
    variety = np.hypot(spread, ECHO_VARIETY)
    present = -0.5 * ((at_needle - ECHO_STRENGTH).clip(None, 0) / variety) ** 2 - np.log(variety)
    return (present - absent).clip(-MOST_LIKENESS, MOST_LIKENESS)
