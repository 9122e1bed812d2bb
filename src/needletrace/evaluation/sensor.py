"""Scores a track against a position sensor's log, whose clock lags and whose axes lie anyhow."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.core.search import best_of
from needletrace.core.track import Estimate, sure_places_mm
from needletrace.core.turns import best_turn

LONGEST_LAG_S = 2.0
_FEWEST_TIPS = 10
_LEAST_TRAVEL_MM = 3.0


@dataclass(frozen=True)
class SensorScore:
    """Errors are those of `seen` and `corrected` tips, and what is left after the fit."""

    frames: int
    compared_frames: int
    lag_s: float
    """How much later the images show a movement than the sensor logs it."""
    rotation: list[list[float]]
    translation_mm: list[float]
    """A sensor's point p lies at `rotation @ p + translation_mm` in the track's millimetres."""
    tip_error_mean: float
    tip_error_median: float
    tip_error_p95: float
    tip_error_rms: float
    units: str = "mm"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def score_against_sensor(estimates: Sequence[Estimate], log: Array, start_s: float) -> SensorScore:
    """`log` has rows of time, x, y and perhaps z. `start_s` is the recorder's clock at frame 0."""
    timed = [(e.time_s, *place) for e, place in sure_places_mm(estimates) if e.time_s is not None]
    tips = np.reshape(timed, (-1, 4))
    if len(tips) < _FEWEST_TIPS or np.linalg.norm(np.ptp(tips[:, 1:], axis=0)) < _LEAST_TRAVEL_MM:
        raise InputError(
            f"A fit needs {_FEWEST_TIPS} seen tips that move by {_LEAST_TRAVEL_MM:g} mm, "
            "with times and millimetres. Track it with --spacing and --fps."
        )
    logged_s, points_mm = log[:, 0], np.pad(log[:, 1:], ((0, 0), (0, 4 - log.shape[1])))

    def covered(zero_s: float) -> Array:
        return (tips[:, 0] + zero_s >= logged_s[0]) & (tips[:, 0] + zero_s <= logged_s[-1])

    clock_s = max((0.0, start_s), key=lambda zero_s: int(covered(zero_s).sum()))
    if (enough := covered(clock_s).sum()) < _FEWEST_TIPS:
        raise InputError(
            f"The log runs from {logged_s[0]:.2f} to {logged_s[-1]:.2f} s, and does not overlap "
            f"the seen tips, from {tips[0, 0]:.2f} to {tips[-1, 0]:.2f} s. "
            "Count time_s from the first frame."
        )

    def fit(lag_s: float) -> tuple[Array, Array, Array]:
        times_s, own_mm = np.hsplit(tips[covered(clock_s - lag_s)], [1])
        sensed_mm = np.column_stack(
            [np.interp(times_s[:, 0] + clock_s - lag_s, logged_s, axis) for axis in points_mm.T]
        )
        rotation, shift_mm = best_turn(sensed_mm, own_mm)
        return (
            rotation,
            shift_mm,
            np.linalg.norm(sensed_mm @ rotation.T + shift_mm - own_mm, axis=1),
        )

    def cost(lag_s: float) -> float:
        """A steady push fits at any lag, and then the least is taken."""
        is_compared = covered(clock_s - lag_s).sum() >= max(enough / 2, _FEWEST_TIPS)
        return float(fit(lag_s)[2].mean() + 0.02 * abs(lag_s)) if is_compared else math.inf

    lag_s = best_of(cost, -LONGEST_LAG_S, LONGEST_LAG_S, 0.02)
    rotation, shift_mm, errors_mm = fit(lag_s)
    median_mm, p95_mm = np.quantile(errors_mm, [0.5, 0.95]).tolist()
    return SensorScore(
        *(len(estimates), len(errors_mm), round(lag_s, 4), rotation.tolist(), shift_mm.tolist()),
        *(float(errors_mm.mean()), median_mm, p95_mm, math.sqrt(np.square(errors_mm).mean())),
    )
