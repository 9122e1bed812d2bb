"""How a tip moves: it slides along its shaft, and sways a little with the probe.

A Kalman filter on the place along the shaft and its rate, with a second for the place across it.
Hands are mostly steady and sometimes abrupt, so every measurement weighs both. Points are x + iy.
"""

import math
from typing import NamedTuple

from needletrace.core.arrays import Pair
from needletrace.detection.evidence import Candidate

# In the view's units, of which an image is about 256 across: variances gained in one second.
_STEADY_SPEED, _STEADY_SLIP, _STEADY_SWAY = 10.0**2, 2.5**2, 3.0**2
_ABRUPT_SPEED, _ABRUPT_SLIP, _ABRUPT_SWAY = 200.0**2, 25.0**2, 20.0**2
_ABRUPT_SHARE = 0.08
_FIRST_SPEED = 60.0
_HEADING_SD_RAD = 0.2
_HEADING_LAG_S = 0.15
_HOPELESS_SDS = 5.0
# How far along the shaft a hidden tip may be from the network's guess.
_HIDDEN_REACH = 30.0


class Tick(NamedTuple):
    """The step from one frame to the next, which is negative when going backwards."""

    interval_s: float
    unit_px: float


class Belief(NamedTuple):
    tip_px: complex
    heading: complex
    rate: float
    along: float
    """The variance of the place along the shaft."""
    cross: float
    """Its covariance with the rate."""
    rate_variance: float
    aside: float
    """The variance of the place across the shaft."""
    unplaced_s: float
    """Since a frame last showed how far along the tip is."""


def first_belief(candidate: Candidate, tick: Tick) -> Belief:
    aside = candidate.sd_px**2
    along = aside + _hidden_variance(candidate, tick)
    variance = (_FIRST_SPEED * tick.unit_px) ** 2
    return Belief(candidate.tip_px, candidate.heading, 0.0, along, 0, variance, aside, 0)


def _hidden_variance(candidate: Candidate, tick: Tick) -> float:
    """The less surely a tip shows, the likelier it is just where the shaft meets a shadow."""
    return (_HIDDEN_REACH * tick.unit_px * min(2 * (1 - candidate.shows), 1)) ** 2


def forecast(belief: Belief, tick: Tick) -> Belief:
    """Where a steady hand would have the tip in the next frame."""
    tip_px, heading, rate, along, cross, variance, aside, unplaced_s = belief
    step, elapsed_s = tick.interval_s, abs(tick.interval_s)
    gained = elapsed_s * tick.unit_px**2
    wander = _STEADY_SPEED * gained
    return Belief(
        tip_px + heading * (rate * step),
        heading,
        rate,
        along + step * (2 * cross + step * (variance + wander / 3)) + _STEADY_SLIP * gained,
        cross + step * (variance + wander / 2),
        variance + wander,
        aside + _STEADY_SWAY * gained,
        unplaced_s + elapsed_s,
    )


def _abrupt(ahead: Belief, tick: Tick) -> tuple[float, float, float, float]:
    """The four variances, had the hand changed its mind since the tip was last placed."""
    gap_s = math.copysign(ahead.unplaced_s, tick.interval_s)
    gained = ahead.unplaced_s * tick.unit_px**2
    # No hand speeds up for ever.
    wander = _ABRUPT_SPEED * gained / (1 + 20 * ahead.unplaced_s) + ahead.rate**2
    return (
        ahead.along + gap_s * gap_s * wander / 3 + _ABRUPT_SLIP * gained,
        ahead.cross + gap_s * wander / 2,
        ahead.rate_variance + wander,
        ahead.aside + _ABRUPT_SWAY * min(gained, (abs(tick.interval_s) + 0.1) * tick.unit_px**2),
    )


def likelihoods(ahead: Belief, candidates: list[Candidate], tick: Tick) -> list[Pair]:
    """Each candidate's density, to the square unit, by a steady hand and by an abrupt one."""
    far_along, _, _, far_aside = _abrupt(ahead, tick)
    densities = []
    for candidate in candidates:
        miss = (candidate.tip_px - ahead.tip_px) / ahead.heading
        noise = candidate.sd_px**2
        # A heading that is a little off takes a far tip well to the side.
        lever = noise + (0.08 * miss.real) ** 2
        if miss.imag**2 > _HOPELESS_SDS**2 * (far_aside + lever):
            densities.append((0.0, 0.0))
            continue
        noise += _hidden_variance(candidate, tick)
        turn = abs(candidate.heading - ahead.heading) / _HEADING_SD_RAD
        scale = tick.unit_px**2 / (1 + turn**4 / 8)
        steady = _density(miss, ahead.along + noise, ahead.aside + lever)
        abrupt = _density(miss, far_along + noise, far_aside + lever)
        densities.append((scale * (1 - _ABRUPT_SHARE) * steady, scale * _ABRUPT_SHARE * abrupt))
    return densities


def _density(miss: complex, along: float, aside: float) -> float:
    surprise = miss.real**2 / along + miss.imag**2 / aside
    return math.exp(-surprise / 2) / (math.tau * math.sqrt(along * aside))


def corrected(ahead: Belief, candidate: Candidate, abruptness: float, tick: Tick) -> Belief:
    """A shaft that runs into a shadow tells where the tip's line is, but not how far along it."""
    # Squaring keeps a small chance of abruptness from swamping a steady run.
    along, cross, variance, aside = (
        steady + abruptness**2 * (abrupt - steady)
        for steady, abrupt in zip(ahead[3:7], _abrupt(ahead, tick), strict=True)
    )
    miss, noise = (candidate.tip_px - ahead.tip_px) / candidate.heading, candidate.sd_px**2
    sideways = aside / (aside + noise)
    if candidate.shows < 0.5:
        (along, cross, variance), weight, unplaced_s = ahead[3:6], 0.0, ahead.unplaced_s
    else:
        weight, unplaced_s = 1 / (along + noise + _hidden_variance(candidate, tick)), 0.0
    pull = 1 - math.exp(-ahead.unplaced_s / _HEADING_LAG_S)
    heading = ahead.heading + pull * (candidate.heading - ahead.heading) + 1e-9
    move = complex(along * weight * miss.real, sideways * miss.imag)
    return Belief(
        ahead.tip_px + candidate.heading * move,
        heading / abs(heading),
        ahead.rate + cross * weight * miss.real,
        along * (1 - along * weight),
        cross * (1 - along * weight),
        variance - cross * cross * weight,
        aside * (1 - sideways),
        unplaced_s,
    )


def halted(belief: Belief, candidate: Candidate) -> Belief | None:
    """Had the hand stopped in the shadow, if a steady one is well past the network's guess."""
    past_px = ((belief.tip_px - candidate.tip_px) / belief.heading).real
    if candidate.shows >= 0.5 or past_px * belief.rate <= 0:
        return None
    if abs(past_px) < 3 * candidate.sd_px:
        return None
    return belief._replace(tip_px=candidate.tip_px, rate=0.0, cross=0.0, along=past_px**2)


def disagreement(past: Belief, future: Belief, unit_px: float) -> float:
    """The squared distance between two accounts of one frame, in standard deviations."""
    miss = (future.tip_px - past.tip_px) / past.heading
    slack = (2 * unit_px) ** 2
    unplaced_s = max(past.unplaced_s, future.unplaced_s)
    along = past.along + future.along + slack + _ABRUPT_SLIP * unplaced_s**2 * unit_px**2
    aside = past.aside + future.aside + slack + (0.08 * miss.real) ** 2
    turn = abs(future.heading - past.heading) / _HEADING_SD_RAD
    return miss.real**2 / along + miss.imag**2 / aside + turn**2


def blended(past: Belief, future: Belief) -> tuple[complex, complex]:
    """The tip and the heading that both accounts give together."""
    share = past.along / (past.along + future.along)
    heading = past.heading + share * (future.heading - past.heading) + 1e-9
    return past.tip_px + share * (future.tip_px - past.tip_px), heading / abs(heading)
