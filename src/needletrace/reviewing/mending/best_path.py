"""The best way along one axis through a series of moments, for a hand that mostly keeps its pace.

It is Viterbi's algorithm, over places and paces. Rewards and costs are in rough log odds.
"""

from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array

AWAY = -1
"""In a path: the tip is at none of the places."""
NEVER = -1e6
"""The reward that forbids a place."""


@dataclass(frozen=True)
class Hand:
    """What movement costs. A pace is the number of places gone from one moment to the next."""

    fastest: int
    move_cost: float
    """For each place gone."""
    change_cost: float
    """For each unit by which the pace changes."""
    jerk_cost: float
    """The most that any change of pace costs."""
    leap_cost: float
    """For going anywhere at once."""


def best_path(
    rewards: Array, hand: Hand, away: Array | None = None, swept: Array | None = None
) -> Array:
    """A place for each moment, or `AWAY`.

    Parameters
    ----------
    rewards
        (moments, places): for being there.
    away
        (moments, 2): the reward for being at none of them, and the cost of a step to or from that.
    swept
        (moments - 1, places). A step from place a to place b gains `swept[b] - swept[a]`.
    """
    count, places = rewards.shape
    swept = np.zeros((count - 1, places), np.float32) if swept is None else swept
    absences, tolls = (np.tile([NEVER, 0.0], (count, 1)) if away is None else away).T.tolist()
    paces = np.arange(-hand.fastest, hand.fastest + 1)
    ramp = (hand.change_cost * paces[:, None]).astype(np.float32)
    wear = (hand.move_cost * np.abs(paces[:, None])).astype(np.float32)
    # Row by row, `arriving` is `leaving` moved on by that row's pace.
    padded = np.full((len(paces), places + 2 * hand.fastest), NEVER, np.float32)
    leaving = padded[:, hand.fastest : hand.fastest + places]
    arriving = np.lib.stride_tricks.as_strided(
        padded[:, 2 * hand.fastest :], leaving.shape, (padded.strides[0] - 4, 4), writeable=False
    )
    totals = np.empty((count, *leaving.shape), np.float32)
    totals[0], aways = rewards[0], [absences[0]]
    for at in range(1, count):
        before = totals[at - 1]
        by_place = before.max(axis=0)
        best = float(by_place.max())
        leapt = max(best - hand.leap_cost, aways[-1] - tolls[at - 1])
        leaving[:] = np.maximum(_eased(before, ramp), by_place - hand.jerk_cost) - swept[at - 1]
        totals[at] = np.maximum(arriving - wear + swept[at - 1], leapt) + rewards[at]
        aways.append(max(aways[-1], best - tolls[at]) + absences[at])

    def best_at(at: int, cost: float) -> tuple[float, int, int]:
        row, place = divmod(int(totals[at].argmax()), places)
        return float(totals[at, row, place]) - cost, row, place

    _, row, place = max(best_at(count - 1, 0), (aways[-1], 0, AWAY))
    path = [place]
    for at in range(count - 2, -1, -1):
        if place == AWAY:
            ways = [best_at(at, tolls[at + 1]), (aways[at], 0, AWAY)]
        else:
            ways = [best_at(at, hand.leap_cost), (aways[at] - tolls[at], 0, AWAY)]
            if 0 <= (start := place - int(paces[row])) < places:
                changes = np.minimum(np.abs(ramp - ramp[row])[:, 0], hand.jerk_cost)
                options = totals[at, :, start] - changes
                gain = swept[at, place] - swept[at, start] - wear[row, 0]
                ways.append((float(options.max() + gain), int(options.argmax()), start))
        _, row, place = max(ways)
        path.append(place)
    return np.array(path[::-1])


def _eased(totals: Array, ramp: Array) -> Array:
    """For each pace, the best total of any pace, less the cost of changing from it."""
    rising, falling = totals + ramp, totals - ramp
    for row in range(1, len(totals)):  # Much quicker than `accumulate`, which goes by columns.
        np.maximum(rising[row], rising[row - 1], out=rising[row])
        np.maximum(falling[-row - 1], falling[-row], out=falling[-row - 1])
    return np.maximum(rising - ramp, falling + ramp)
