"""Seeded random draws."""

import math
from functools import cache

import cv2
import numpy as np

from needletrace.core.arrays import Array

_BANK_SIZE = 1024


@cache
def _noise_bank() -> Array:
    return np.random.default_rng(0).standard_normal((_BANK_SIZE, _BANK_SIZE), np.float32)


class Draws:
    """Draws the many small choices of one scene."""

    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def around(self, reach: float) -> float:
        return self.between(-reach, reach)

    def scale(self, low: float, high: float) -> float:
        """A draw that is uniform in the logarithm."""
        return low * (high / low) ** self.rng.random()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def maybe(self, probability: float, low: float, high: float) -> float:
        """A draw between the limits, or else 0."""
        return self.between(low, high) if self.chance(probability) else 0.0

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def index(self, count: int) -> int:
        return int(self.rng.integers(count))

    def white_noise(self, shape: tuple[int, ...]) -> Array:
        """Unit Gaussian noise. Cut from a fixed bank where it fits, which is 20 times quicker."""
        rows, columns = shape
        if max(shape) > _BANK_SIZE // 2:
            return self.rng.standard_normal(shape, np.float32)
        top, left = self.index(_BANK_SIZE - rows), self.index(_BANK_SIZE - columns)
        return _noise_bank()[top : top + rows, left : left + columns]

    def field(self, shape: tuple[int, ...], rows: int, columns: int) -> Array:
        """Smooth noise with about `rows` x `columns` independent values."""
        knots = self.rng.standard_normal((rows, columns), np.float32)
        return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)

    def wave(self, along: Array, frequency: float) -> Array:
        """An uneven ripple, mostly within ±1, at about `frequency` radians a unit."""
        slow = np.sin(along * (frequency * self.between(0.5, 1)) + self.between(0, math.tau))
        fast = np.sin(along * (frequency * self.between(1, 2.6)) + self.between(0, math.tau))
        return 0.7 * (slow + fast)
