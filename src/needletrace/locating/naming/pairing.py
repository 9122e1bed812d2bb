"""Pairs needles with the contours that a clinic drew of them, however wrongly it drew some.

A plan's needles may be anywhere near their places. Contours are mostly right to a millimetre, so
those that are right pair first, and one that is far off takes a needle that is left over.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, filterfalse

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.needle import Needle
from needletrace.core.paths import move_tip
from needletrace.core.plan import Plan
from needletrace.core.track import SURE_CONFIDENCE
from needletrace.locating.naming.assignment import solve
from needletrace.locating.naming.names import SHALLOW_WEIGHTS, offsets_across

CLOSE_MM, NEAR_MM, FAR_MM = 1.5, 4.0, 15.0
"""A needle in doubt pairs up to `NEAR_MM` from a contour, and a sure one up to `FAR_MM`."""
WIDEST_SHIFT_MM = 30.0
SHIFT_COST_PER_MM = 0.1
FEWEST_TO_SHIFT = 3
TRACED_BACK_MM = 20.0


def name_by_contours(needles: Sequence[Needle], contours: Plan) -> list[Needle]:
    """The needles under their contours' names. One without a contour is `unplanned-N`.

    A faint needle is kept only beside a contour that no clear one claims.
    """
    names = [each.id for each in contours.needles]
    spare = filterfalse(names.__contains__, (f"unplanned-{number}" for number in count(1)))
    clear = _named([each for each in needles if not each.is_faint], contours.needles, True)
    named = [contours.flagged(replace(each, id=each.id or next(spare))) for each in clear]
    left = [each for each in contours.needles if all(each.id != other.id for other in clear)]
    if 2 * len(left) > len(names):  # Where the image shows so little, faint paths may be anything.
        return named
    faint = _named([each for each in needles if each.is_faint], left, False)
    return [*named, *(each for each in faint if each.id)]


def _named(needles: Sequence[Needle], contours: Sequence[Needle], may_shift: bool) -> list[Needle]:
    """One without a contour has an empty name."""
    if not (needles and contours):
        return []
    # A contour is known by the hole that it starts from, which is outside the scan.
    longer = [replace(e, path_mm=move_tip(e.path_mm[::-1], TRACED_BACK_MM)[::-1]) for e in needles]
    is_sure = np.array([(each.confidence or 1) >= SURE_CONFIDENCE for each in needles])
    # Where the image shows few needles, those that it does show may be anything.
    is_sure &= 2 * is_sure.sum() >= len(contours)
    places = pair_up(
        offsets_across(longer, contours), np.where(is_sure, FAR_MM, NEAR_MM), may_shift
    )
    return [
        replace(needle, id=contours[at].id if at < len(contours) else "")
        for needle, at in zip(needles, places, strict=True)
    ]


def pair_up(offsets_mm: Array, reaches_mm: Array, may_shift: bool = True) -> Array:
    """Each needle's contour, or a number past the last. See `offsets_across` for the offsets."""
    unpaired = np.where(np.eye(len(reaches_mm)), np.log1p(reaches_mm**2), 1e9)

    least, best = np.inf, np.empty(0, int)
    for shift_mm in np.zeros(2), *(_common_shifts(offsets_mm.mean(axis=2)) if may_shift else ()):
        costs = np.log1p(((offsets_mm - shift_mm) ** 2).sum(axis=3))
        costs = np.hstack([np.average(costs, 2, SHALLOW_WEIGHTS**2), unpaired])
        shift_cost = SHIFT_COST_PER_MM * float(np.linalg.norm(shift_mm))
        if shift_cost + costs.min(axis=1).sum() < least:
            total, places = solve(costs)
            if shift_cost + total < least:
                least, best = shift_cost + total, places
    return best


def _common_shifts(means_mm: Array) -> list[Array]:
    """The few shifts that would lay at least half the contours on needles."""
    every = means_mm.reshape(-1, 2) @ [1, 1j]
    every = every[np.argsort(np.abs(every))[:2000]]
    every = every[np.abs(every) < WIDEST_SHIFT_MM]
    is_close = np.abs(every - every[:, None]) < CLOSE_MM
    votes, shifts_mm = is_close.sum(axis=1), list[Array]()
    while len(shifts_mm) < 5 and votes.max(initial=0) >= max(
        FEWEST_TO_SHIFT, means_mm.shape[1] / 2
    ):
        voters = is_close[votes.argmax()]
        shifts_mm.append(np.array([every[voters].real.mean(), every[voters].imag.mean()]))
        votes[voters] = 0
    return shifts_mm
