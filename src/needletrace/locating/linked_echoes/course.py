"""A needle's course through the stack, as a Gaussian process: stiff, yet free to bend.

Unlike a fitted polynomial, it knows how unsure it is across a gap and past its last echo.
"""

from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.locating.linked_echoes.echoes import Echoes

SCATTER_MM = np.array([0.2, 0.4])
"""Of a clear echo about the needle's axis: along the beam, and across it."""
SLOPE = 0.15
BENDS_MM = ((3.0, 50.0), (0.4, 13.0))
"""The usual size of a bend, and the length over which it happens."""
FEWEST_FOR_DRIFT = 5


@dataclass(frozen=True)
class Course:
    """Where a needle would cross each slice, also past its ends."""

    places: Array
    variances_mm2: Array
    """(2, slices): along the beam and across it."""
    beam: complex


class Courses:
    """Fits courses through the echoes of one stack."""

    def __init__(self, echoes: Echoes) -> None:
        self._echoes = echoes
        self.drift = _common_drift(echoes)
        depths = echoes.stack.depths_mm - echoes.stack.depths_mm.mean()
        self._prior = 100 + SLOPE**2 * np.outer(depths, depths)
        for size_mm, length_mm in BENDS_MM:
            self._prior += size_mm**2 * np.exp(-(((depths - depths[:, None]) / length_mm) ** 2) / 2)

    def through(self, slices: Array, places: Array, looseness: Array) -> Course:
        """`looseness` multiplies each point's usual variance."""
        middle = (places - self.drift[slices]).mean()
        beam = complex(self._echoes.beam_at(places.mean()))
        offsets = (places - self.drift[slices] - middle) / beam
        known = self._prior[slices]
        noise = SCATTER_MM[:, None, None] ** 2 * np.diag(looseness)
        influence = np.linalg.solve(known[:, slices] + noise, known[None])
        fitted = offsets.real @ influence[0] + 1j * (offsets.imag @ influence[1])
        variances = self._prior.diagonal() - (influence * known).sum(axis=1)
        return Course(self.drift + middle + fitted * beam, variances.clip(0), beam)


def _common_drift(echoes: Echoes) -> Array:
    """The move that all needles share: the implant's tilt, and any wobble of probe or patient."""
    gaps_mm = np.diff(echoes.stack.depths_mm)
    clear = [
        places[logits > 0.5] for places, logits in zip(echoes.places, echoes.logits, strict=True)
    ]
    slopes = np.full(len(gaps_mm), np.nan, complex)
    for index, gap_mm in enumerate(gaps_mm):
        moves = clear[index + 1] - clear[index][:, None]
        if moves.size:
            moves = moves[np.arange(len(moves)), np.abs(moves).argmin(axis=1)]
            moves = moves[np.abs(moves) < 1.2 + 0.3 * gap_mm]
        if moves.size >= FEWEST_FOR_DRIFT:
            slopes[index] = (_middle_mean(moves.real) + 1j * _middle_mean(moves.imag)) / gap_mm
    known = np.isfinite(slopes)
    slopes[~known] = slopes[known].mean() if known.any() else 0
    return np.concatenate([[0], (slopes * gaps_mm).cumsum()])


def _middle_mean(values: Array) -> float:
    trim = (len(values) + 2) // 5
    return float(np.sort(values)[trim:-trim].mean())
