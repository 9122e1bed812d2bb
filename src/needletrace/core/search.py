"""The least of a bumpy function of one number."""

from collections.abc import Callable

import numpy as np


def best_of(cost: Callable[[float], float], low: float, high: float, step: float) -> float:
    """Tries every step from `low` to `high`, and then twenty times finer round the best."""
    trials = np.linspace(low, high, min(int((high - low) / step) + 2, 40_000))
    rough, step = min(trials.tolist(), key=cost), trials[1] - trials[0]
    return min(np.linspace(rough - step, rough + step, 41).tolist(), key=cost)
