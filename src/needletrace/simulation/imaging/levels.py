"""Decibels, and the small shapes that simulated echoes are built from."""

import math

import numpy as np

from needletrace.core.arrays import Array

_NEPERS_PER_DB = math.log(10) / 10


def bell(z: Array) -> Array:
    """A Gaussian of height 1 and width 1."""
    return np.exp(-0.5 * np.minimum(z * z, 50))


def step(z: Array) -> Array:
    """A soft step from 0 to 1 at z = 0."""
    return 0.5 + 0.5 * np.tanh(0.5 * z)


def decay(z: Array) -> Array:
    """An exponential tail for z above 0, and 1 below."""
    return np.exp(-np.clip(z, 0, 25))


def power(level_db: Array | float) -> Array:
    """Decibels as linear intensity."""
    return np.exp(np.asarray(level_db) * _NEPERS_PER_DB)


def gain(level_db: float) -> float:
    """One level as a linear factor. A plain float, so that float32 images stay float32."""
    return math.exp(level_db * _NEPERS_PER_DB)


def decibels(intensity: Array) -> Array:
    """Linear intensity in decibels."""
    return np.log(intensity + 1e-7) * (1 / _NEPERS_PER_DB)
