"""Random quantities that change smoothly along the probe's axis."""

import numpy as np
from numpy.random import Generator


class Wave:
    """A smooth random function of z, with mean 0 and standard deviation `size`."""

    def __init__(self, rng: Generator, size: float, period_mm: float) -> None:
        self._size = size * (2 / 3) ** 0.5
        self._rates = 2 * np.pi / period_mm * rng.uniform(0.4, 1.8, 3)
        self._phases = rng.uniform(0, 2 * np.pi, 3)

    def __call__(self, z_mm: float) -> float:
        return self._size * float(np.sin(self._rates * z_mm + self._phases).sum())


def within(z_mm: float, start_mm: float, end_mm: float, blur_mm: float) -> float:
    """The share of a slice's beam, `blur_mm` thick, that lies between two depths."""
    sharpness = 0.85 / blur_mm  # tanh then follows the Gaussian's integral
    return float(np.tanh((z_mm - start_mm) * sharpness) - np.tanh((z_mm - end_mm) * sharpness)) / 2
