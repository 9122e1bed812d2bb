"""Gives each needle at most one of a set of places, and says when that choice is in doubt.

Costs are negative log-likelihoods. All needles may be off their places by one common shift, as when
the gland has moved or the template's calibration is off. A choice is in doubt if the best
assignment without it, under any shift, costs little more.
"""

from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array

NO_PLACE_COST, OTHER_GUESS_COST = 6.0, 2.0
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
    scatter_mm: Array | float,
    shift_sd_mm: float,
    misfits_mm2: Array | float = 0.0,
    place_costs: Array | float = 0.0,
) -> tuple[list[Choice], float]:
    """A choice for each needle, and the length of the common shift.

    Parameters
    ----------
    offsets_mm
        (guesses, needles, places, 2): from each place to each needle, across the needles' axis,
        under each guess of where the needles start. The first guess is the likeliest.
    scatter_mm
        How far a needle strays from its own place: one number, or (needles, 1).
    shift_sd_mm
        The common shift to expect.
    misfits_mm2
        (needles, places): the mean squared distance that no shift can remove.
    place_costs
        (places,): how much less likely each place is to be in use.
    """
    count, places = offsets_mm.shape[1:3]
    no_place = np.where(np.eye(count), NO_PLACE_COST, _FORBIDDEN)

    def costs_at(case: int) -> Array:
        squares = ((offsets_mm[guesses[case]] - shifts_mm[case]) ** 2).sum(axis=2) + misfits_mm2
        costs = (_TAIL_DEGREES + 2) / 2 * np.log1p(squares / (_TAIL_DEGREES * scatter_mm**2))
        return np.hstack([costs + place_costs, no_place])

    shifts_mm = _shifts(reach_mm=4.5 * shift_sd_mm)
    guesses = np.repeat(np.arange(len(offsets_mm)), len(shifts_mm))
    shifts_mm = np.tile(shifts_mm, (len(offsets_mm), 1))
    shift_costs = (shifts_mm**2).sum(axis=1) / (2 * shift_sd_mm**2) + OTHER_GUESS_COST * (
        guesses > 0
    )
    solutions = [solve(costs_at(case)) for case in range(len(shifts_mm))]
    totals = shift_costs + [total for total, _ in solutions]
    best = int(totals.argmin())
    chosen = solutions[best][1]

    is_doubtful = np.zeros(count, bool)
    limit = totals[best] + DOUBT_MARGIN
    for rival in np.flatnonzero(totals < limit):
        is_doubtful |= solutions[rival][1] != chosen
        for needle in np.flatnonzero(~is_doubtful):
            costs = costs_at(int(rival))
            costs[needle, chosen[needle]] = _FORBIDDEN
            is_doubtful[needle] = shift_costs[rival] + solve(costs)[0] < limit
    choices = [
        Choice(int(place) if place < places else None, bool(doubt))
        for place, doubt in zip(chosen, is_doubtful, strict=True)
    ]
    return choices, float(np.linalg.norm(shifts_mm[best]))


def _shifts(reach_mm: float) -> Array:
    steps = int(reach_mm / _SHIFT_STEP_MM)
    grid = (np.indices((2 * steps + 1,) * 2).reshape(2, -1).T - steps) * _SHIFT_STEP_MM
    return grid[np.linalg.norm(grid, axis=1) <= reach_mm]


def solve(costs: Array) -> tuple[float, Array]:
    """The least total, and each row's column."""
    from scipy.optimize import linear_sum_assignment

    needles, places = linear_sum_assignment(costs)
    return float(costs[needles, places].sum()), places
