"""How a tip moves: it slides along its shaft, and sways a little with the probe.

A Kalman filter on (x, y, speed, pixels per inserted millimetre). The last is used only when a
robot gives the depth. Hands are mostly steady and sometimes abrupt, so every step weighs both.
"""

import math
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.evidence import Candidate

SPEED, GAIN = 2, 3

# Lengths are in the view's units, of which an image is about 256 across. Each figure is a standard
# deviation after one second, for a steady hand and for an abrupt one.
_SPEED_CHANGE = np.array([15.0, 350.0])
_SLIP_ALONG = np.array([2.5, 30.0])
_SWAY = np.array([3.0, 25.0])
_ABRUPT_SHARE = 0.08
_MODE_PRIORS = np.array([1 - _ABRUPT_SHARE, _ABRUPT_SHARE])
_FIRST_SPEED = 80.0
_GAIN_DRIFT = 0.03
# The rest of a candidate's variance is an error that lasts, which no averaging removes.
_JITTER_SHARE = 0.7
# How far along the shaft a hidden tip may be from the network's guess.
_HIDDEN_REACH = 40.0


@dataclass(frozen=True, slots=True)
class Belief:
    mean: Array
    covariance: Array


@dataclass(frozen=True, slots=True)
class Forecast:
    """The next state, before the frame is seen."""

    mean: Array
    covariances: Array
    """(2, 4, 4): for a steady hand, and for an abrupt one."""
    transition: Array


def first_belief(candidate: Candidate, unit_px: float, px_per_mm: float | None) -> Belief:
    # Without spacing, any depth of image from 20 to 200 mm is possible.
    gain, gain_sd = (px_per_mm, 0.05 * px_per_mm) if px_per_mm else (4 * unit_px, 4 * unit_px)
    covariance = np.diag([0, 0, (_FIRST_SPEED * unit_px) ** 2, gain_sd**2])
    covariance[:2, :2] = measurement_noise(candidate, unit_px)
    return Belief(np.array([*candidate.tip_px, 0.0, gain]), covariance)


def forecast(
    belief: Belief, heading: Array, interval_s: float, pushed_mm: float | None, unit_px: float
) -> Forecast:
    transition = np.eye(4)
    noise = np.zeros((2, 4, 4))
    variance = interval_s * unit_px**2
    if pushed_mm is None:
        transition[:2, SPEED] = heading * interval_s
        kick = np.array([*(heading * interval_s / 2), 1, 0])
        noise += (_SPEED_CHANGE**2 * variance)[:, None, None] * (kick * kick[:, None])
    else:
        transition[:2, GAIN] = heading * pushed_mm
        transition[SPEED, SPEED:] = 0, pushed_mm / max(interval_s, 1e-3)
        noise[:, SPEED, SPEED] = _SPEED_CHANGE**2 * variance
    along = heading * heading[:, None]
    noise[:, :2, :2] += (_SLIP_ALONG**2 * variance)[:, None, None] * along
    noise[:, :2, :2] += (_SWAY**2 * variance)[:, None, None] * (np.eye(2) - along)
    noise[:, GAIN, GAIN] = (_GAIN_DRIFT * belief.mean[GAIN]) ** 2 * interval_s
    spread = transition @ belief.covariance @ transition.T
    return Forecast(transition @ belief.mean, spread + noise, transition)


def measurement_noise(candidate: Candidate, unit_px: float) -> Array:
    if candidate.shows:
        return candidate.covariance_px
    along = candidate.heading * candidate.heading[:, None]
    return candidate.covariance_px + along * (_HIDDEN_REACH * unit_px) ** 2


def surprise(ahead: Forecast, candidate: Candidate, unit_px: float) -> float:
    """The squared distance to a candidate, in standard deviations of an abrupt hand."""
    (xx, xy), (_, yy) = (
        ahead.covariances[1, :2, :2] + measurement_noise(candidate, unit_px)
    ).tolist()
    dx, dy = (candidate.tip_px - ahead.mean[:2]).tolist()
    return (dx * dx * yy - 2 * dx * dy * xy + dy * dy * xx) / (xx * yy - xy * xy)


def correct(ahead: Forecast, candidate: Candidate | None, unit_px: float) -> tuple[Belief, Belief]:
    """The belief before and after the frame, with the kind of hand that best explains it."""
    if candidate is None:
        prior = Belief(ahead.mean, ahead.covariances[0])
        return prior, prior
    innovation = candidate.tip_px - ahead.mean[:2]
    if not candidate.shows:
        return _correct_sideways(ahead, candidate, innovation, unit_px)
    jitter = _JITTER_SHARE * candidate.covariance_px
    spreads = ahead.covariances[:, :2, :2] + jitter
    distances = np.linalg.inv(spreads) @ innovation @ innovation
    weights = (
        _MODE_PRIORS * np.exp((distances[1] - distances) / 2) / np.sqrt(np.linalg.det(spreads))
    )
    steady = float(weights[0] / weights.sum())
    # Squaring keeps a small chance of abruptness from swamping a steady run.
    abruptness = (1 - steady) ** 2
    covariance = ahead.covariances[0] * (1 - abruptness) + ahead.covariances[1] * abruptness
    gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + jitter)
    posterior = Belief(ahead.mean + gain @ innovation, covariance - gain @ covariance[:2])
    return Belief(ahead.mean, covariance), posterior


def _correct_sideways(
    ahead: Forecast, candidate: Candidate, innovation: Array, unit_px: float
) -> tuple[Belief, Belief]:
    """A shaft that runs into a shadow tells where the tip's line is, but not how far along it."""
    covariance = ahead.covariances[0]
    normal = np.array([-candidate.heading[1], candidate.heading[0]])
    gain = np.zeros(4)
    variance = normal @ covariance[:2, :2] @ normal
    gain[:2] = normal * min(variance / (variance + (3 * unit_px) ** 2), 0.5)
    shrunk = np.eye(4) - np.outer(gain, [*normal, 0, 0])
    after = shrunk @ covariance @ shrunk.T + np.outer(gain, gain) * (3 * unit_px) ** 2
    return Belief(ahead.mean, covariance), Belief(ahead.mean + gain * (normal @ innovation), after)


def smooth(
    posterior: Belief, transition: Array, next_prior: Belief, next_smoothed: Belief
) -> Belief:
    """One backward step of the Rauch-Tung-Striebel smoother."""
    gain = np.linalg.solve(
        next_prior.covariance + 1e-9 * np.eye(4), transition @ posterior.covariance
    ).T
    return Belief(
        posterior.mean + gain @ (next_smoothed.mean - next_prior.mean),
        posterior.covariance + gain @ (next_smoothed.covariance - next_prior.covariance) @ gain.T,
    )


def widest_sd(covariance: Array) -> float:
    """The standard deviation of a position along its least certain direction."""
    xx, xy, yy = float(covariance[0, 0]), float(covariance[0, 1]), float(covariance[1, 1])
    return math.sqrt(max((xx + yy) / 2 + math.hypot((xx - yy) / 2, xy), 0))
