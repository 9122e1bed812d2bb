"""The arc through a placed tip along which the needle runs in the tissue.

Lengths are in the view's units. Points and directions are x + iy, in the placed tip's image.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.reviewing.mending.footage import Footage, sampled

_HEADINGS = np.exp(1j * np.radians(np.arange(0, 360, 2)))[:, None, None]
_BENDS = np.linspace(-1, 1, 9)[:, None] / 200
_STATIONS = np.arange(-120, 120, 2.0)
_STIR_FADES, _SAME_HEADING = 60.0, 0.2
# Against the mean stir along an arc: the votes' worth, and the costs of the sharpest bend and of
# pointing straight at the probe.
_VOTE, _BEND, _UPWARDS = 0.4, 0.1, 0.3


@dataclass(frozen=True)
class Course:
    tip_px: complex
    unit_px: float
    heading: complex | Array = 1
    bend: float | Array = 0
    """Radians of turn for each unit."""

    def points_px(self, offsets: Array) -> Array:
        """`offsets` are along + i across, from the tip."""
        turn = np.exp(0.5j * self.bend * offsets.real)
        chord = offsets.real * np.sinc(self.bend * offsets.real / math.tau)
        return self.tip_px + self.heading * self.unit_px * turn * (chord + 1j * offsets.imag * turn)


def best_course(
    footage: Footage,
    frames: Sequence[int],
    tip_px: complex,
    votes: Sequence[tuple[complex, float]],
) -> Course:
    """Along which the steadied tissue changes most suddenly. `votes` are weighted headings."""
    view = footage.view
    arcs_px = Course(tip_px, view.unit_px, _HEADINGS, _BENDS).points_px(_STATIONS)
    fading = np.exp(-np.abs(_STATIONS) / _STIR_FADES)
    stir = sampled(_stir(footage, frames), footage.to_square(np.concatenate(arcs_px)))
    scores = (stir @ fading / fading.sum()).reshape(len(_HEADINGS), -1)
    headings = _HEADINGS[..., 0]
    support = sum(w * np.exp(-((abs(headings - each) / _SAME_HEADING) ** 2)) for each, w in votes)
    down = complex(*view.axes_px[1])
    scores += _VOTE * np.log1p(support) - _BEND * (_BENDS.T / _BENDS.max()) ** 2
    scores += _UPWARDS * (headings / down * abs(down)).real.clip(max=0)
    heading, bend = np.unravel_index(scores.argmax(), scores.shape)
    return Course(tip_px, view.unit_px, _HEADINGS[heading].item(), _BENDS[bend].item())


def _stir(footage: Footage, frames: Sequence[int]) -> Array:
    """At each place, how far the largest small change stands out from the usual ones round it."""
    largest, total = np.zeros((2, *footage.steadied(frames[0]).shape), np.float32)
    for before, after in pairwise(map(footage.steadied, frames)):
        change = after - before
        change = np.abs(change - cv2.blur(change, (9, 9)))
        np.maximum(largest, change, out=largest)
        total += change
    ratio = largest / (cv2.blur(total, (15, 15)) / len(frames) + 0.3)
    return np.log(ratio.clip(2, 12))
