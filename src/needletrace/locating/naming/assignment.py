"""Gives each needle at most one of a set of places, and says when that choice is in doubt.

Costs are negative log-likelihoods. All needles may be off their places by one common shift, as when
the gland has moved or the template's calibration is off. A choice is in doubt if the best
assignment without it, under any shift, costs little more.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import lap
import numpy as np

from needletrace.core.arrays import Array

NO_PLACE_COST, OTHER_GUESS_COST = 6.0, 2.0
REACH_SDS = 4.5
"""No larger common shift is tried."""
DOUBT_MARGIN = 3.0
"""A choice is flagged unless it is e^3, about 20, times as likely as its best rival."""

_TAIL_DEGREES = 5  # Of a Student's t: a few needles are deflected far more than the rest.
_SHIFT_STEP_MM = 0.75
_FORBIDDEN = 1e9


@dataclass(frozen=True)
class Choice:
    """One needle's place, or None where no place fits."""

    place: int | None
    is_doubtful: bool


def assign(
    offsets_mm: Array,
    *,
    scatters_mm: Sequence[Array | float],
    shift_sd_mm: float,
    misfits_mm2: Array | float = 0.0,
    place_costs: Array | float = 0.0,
) -> tuple[list[Choice], Array]:
    """A choice for each needle, and the common shift.

    Parameters
    ----------
    offsets_mm
        (guesses, needles, places, 2): from each place to each needle, across the needles' axis,
        under each guess of where the needles start. The first guess is the likeliest.
    scatters_mm
        Guesses of how far a needle strays from its place: one number, or (needles, 1). The first
        is the likeliest, but the implant's own fit soon outweighs that.
    shift_sd_mm
        The common shift to expect.
    misfits_mm2
        (needles, places): the mean squared distance that no shift can remove.
    place_costs
        (places,): how much less likely each place is to be in use.
    """
    count, places = offsets_mm.shape[1:3]
    no_place_cost = NO_PLACE_COST + np.max(place_costs)
    no_place = np.where(np.eye(count), no_place_cost, _FORBIDDEN)
    shifts_mm = _shifts(reach_mm=REACH_SDS * shift_sd_mm)

    shift_costs = (shifts_mm**2).sum(axis=1) / (2 * shift_sd_mm**2)
    offsets, shifts = ((each @ [1, 1j]).astype(np.complex64) for each in (offsets_mm, shifts_mm))

    def costs_of(squares_mm2: Array, scatter_mm: Array | float) -> Array:
        misfits = np.log1p(squares_mm2 / (_TAIL_DEGREES * scatter_mm**2))
        return (_TAIL_DEGREES + 2) / 2 * misfits + 2 * np.log(scatter_mm / scatters_mm[0])

    # Each needle's nearest place bounds a case's total, so that few cases need solving.
    cases: list[tuple[float, float, tuple[int, int, int]]] = []
    for guess, own in enumerate(offsets):
        nearest_mm2 = np.abs(own - shifts[:, None, None]).min(axis=2, keepdims=True) ** 2
        for scatter, scatter_mm in enumerate(scatters_mm):
            priors = shift_costs + OTHER_GUESS_COST * (bool(guess) + bool(scatter))
            bounds = priors + costs_of(nearest_mm2, scatter_mm).clip(max=no_place_cost).sum((1, 2))
            cases += zip(
                bounds, priors, product([guess], [scatter], range(len(shifts))), strict=True
            )
    solved, limit = [], np.inf
    for bound, prior, (guess, scatter, shift) in sorted(cases):
        if bound >= limit:
            break
        squares_mm2 = np.abs(offsets[guess] - shifts[shift]) ** 2 + misfits_mm2
        costs = np.hstack([costs_of(squares_mm2, scatters_mm[scatter]) + place_costs, no_place])
        total, picks = solve(costs)
        solved.append((prior + total, prior, shift, costs, picks))
        limit = min(limit, prior + total + DOUBT_MARGIN)
    _, _, shift, _, chosen = min(solved, key=lambda each: each[0])

    is_doubtful = np.zeros(count, bool)
    for _, prior, _, costs, picks in (each for each in solved if each[0] < limit):
        is_doubtful |= picks != chosen
        for needle in np.flatnonzero(~is_doubtful):
            without = costs.copy()
            without[needle, chosen[needle]] = _FORBIDDEN
            is_doubtful[needle] = prior + solve(without)[0] < limit
    choices = [
        Choice(int(place) if place < places else None, bool(doubt))
        for place, doubt in zip(chosen, is_doubtful, strict=True)
    ]
    return choices, shifts_mm[shift]


def _shifts(reach_mm: float) -> Array:
    steps = int(reach_mm / _SHIFT_STEP_MM)
    grid = (np.indices((2 * steps + 1,) * 2).reshape(2, -1).T - steps) * _SHIFT_STEP_MM
    return grid[np.linalg.norm(grid, axis=1) <= reach_mm]


def solve(costs: Array) -> tuple[float, Array]:
    """The least total, and each row's column."""
    places = costs.argmin(axis=1)
    if len(set(places)) < len(places):
        _, places, _ = lap.lapjv(costs, extend_cost=True)
    return float(costs[np.arange(len(costs)), places].sum()), places
