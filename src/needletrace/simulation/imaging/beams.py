"""Beam space, which has a row for each range and a column for each beam, and its speckle."""

import math

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.levels import bell


def polar(across: Array, away: Array) -> tuple[Array, Array]:
    """Offsets from the point where the beams meet, as (angle in radians, range)."""
    return np.arctan2(across, away), np.sqrt(across * across + away * away)


def scan_convert(beam_space: Array, columns: Array, rows: Array, *, padded: bool = False) -> Array:
    """Pixels, given each one's place in beam space. Past its edge they are black, or `padded`."""
    border = cv2.BORDER_REPLICATE if padded else cv2.BORDER_CONSTANT
    return cv2.remap(beam_space, columns, rows, cv2.INTER_LINEAR, borderMode=border)


def pulse(width: float) -> Array:
    """A Gaussian kernel whose width is in cells."""
    reach = math.ceil(3.7 * width)
    weights = bell(np.arange(-reach, reach + 1, dtype=np.float32) / float(width))
    return weights / weights.sum()


def speckle_field(noise: Array, across: float, along: float) -> Array:
    """The complex echo of scatterers, (rows, columns, 2), for a pulse with these widths."""
    return cv2.sepFilter2D(noise, -1, pulse(across), pulse(along))


def speckle_intensity(field: Array) -> Array:
    return field[..., 0] ** 2 + field[..., 1] ** 2
