"""Paints a needle that crosses the image: a spot, with side lobes, a tail and a shadow."""

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.levels import bell, decay, step
from needletrace.simulation.imaging.random_draws import Draws

_REACH = 30


def paint_cross_section(draw: Draws, grey: Array, centre: Array) -> None:
    """In place, on grey from 0 to 1 that is about 240 pixels across."""
    left, top = np.maximum(centre - _REACH, 0)
    part = grey[top : centre[1] + _REACH, left : centre[0] + _REACH]
    rows, columns = np.indices(part.shape, np.float32)
    places = columns + left - centre[0] + 1j * (rows + top - centre[1])
    places = places * np.exp(1j * draw.maybe(0.5, -0.5, 0.5))
    across, down = places.real, places.imag - places.real**2 * draw.maybe(0.5, -0.012, 0.03)
    thickness = draw.scale(0.9, 4.2)
    width = min(thickness * draw.scale(1, 3.5), 9)
    echo = np.exp(-0.5 * np.hypot(across / width, down / thickness) ** draw.between(1.4, 3))
    if draw.chance(0.45):
        lobes = bell(across / (width * draw.between(2, 4))) * bell(down / thickness)
        echo = np.maximum(echo, lobes * draw.between(0.2, 0.6))
    if draw.chance(0.3):  # Out of focus, the lobes interfere and break up into wide, ragged wings.
        ragged = (0.45 + 0.22 * _grain(draw, part.shape, 1.2, 4)).clip(0)
        wings = np.exp(-((across / draw.between(8, 26)) ** 4)) * bell(down / draw.between(1.5, 4.5))
        echo = np.maximum(echo * draw.between(0.7, 1), wings * ragged * draw.between(0.6, 1.5))
    below = step(down - thickness) * bell(across / (width * draw.between(0.6, 1.3)))
    if draw.chance(0.45):
        rings = 1 + np.cos(down * draw.between(0.5, 2)) * draw.between(0, 1)
        tail = below * decay(down / draw.scale(4, 25)) * rings
        echo = np.maximum(echo, tail * draw.between(0.15, 0.5))
    # Some echoes break up into speckle, and others are as smooth as a mirror's.
    echo *= 1 + _grain(draw, part.shape, 0.8, 2.2) * draw.maybe(0.65, 0.03, 0.25) * (1.2 - echo)
    part *= 1 - below * decay(down / 15) * draw.maybe(0.3, 0.1, 0.7)
    peak = max(1 - 0.6 * draw.between(0, 1) ** 2, min(float(np.percentile(part, 90)) + 0.25, 1))
    echo = (echo * draw.between(1, 1.4)).clip(0, 1)
    if draw.chance(0.6):
        part += (peak - part) * echo
    else:
        part[:] = (part**3 + (peak * echo) ** 3) ** (1 / 3)


def _grain(draw: Draws, shape: tuple[int, ...], narrowest: float, widest: float) -> Array:
    noise = draw.white_noise(shape)
    grain = cv2.GaussianBlur(noise, (0, 0), draw.between(narrowest, widest), sigmaY=0.8)
    return grain / grain.std()
