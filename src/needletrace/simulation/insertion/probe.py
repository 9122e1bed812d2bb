"""A 2D probe: its beams, its blur and its speckle.

Lengths are in image heights, with the probe at the top. Echoes are built in beam space, which has
a row for each depth and a column for each beam, and are then scan-converted to pixels.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.simulation.imaging.beams import (
    polar,
    pulse,
    scan_convert,
    speckle_field,
    speckle_intensity,
)
from needletrace.simulation.imaging.levels import bell, decibels
from needletrace.simulation.imaging.random_draws import Draws

# A linear probe is treated as a convex one with this radius, which is flat to the eye.
FLAT_RADIUS = 200.0
# Blur widths are drawn for a grid of this many samples, and scaled to the grid in use.
_NOMINAL_SAMPLES = 256


@dataclass(frozen=True)
class Sway:
    """How far the tissue has moved under the probe."""

    sideways: float = 0.0
    """In half-widths of the sector."""
    squeeze: float = 0.0
    tilt: float = 0.0


@dataclass(frozen=True)
class Fan:
    """The imaged region."""

    aspect: float
    """The image's width over its height."""
    radius: float
    half_angle_rad: float
    reach: float
    apex_x: float
    apex_y: float

    @property
    def convex(self) -> bool:
        return self.radius < FLAT_RADIUS

    def to_beam(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Points as (beam from -1 to 1, depth)."""
        angle, distance = polar(x - self.apex_x, y - self.apex_y)
        return angle / self.half_angle_rad, distance - self.radius

    def from_beam(self, beam: Array, depth: Array) -> tuple[Array, Array]:
        angle, distance = beam * self.half_angle_rad, self.radius + depth
        return self.apex_x + distance * np.sin(angle), self.apex_y + distance * np.cos(angle)

    def swayed(self, points: Points, sway: Sway) -> Array:
        """Where points of the tissue, (points, 2), show in the image."""
        beam, depth = self.to_beam(*points.T)
        beam = beam - sway.sideways
        return np.column_stack(self.from_beam(beam, depth / (1 + sway.squeeze + sway.tilt * beam)))


def flat_fan(aspect: float, width_share: float = 1.0, top: float = 0.0, reach: float = 1.0) -> Fan:
    """A linear probe's rectangle."""
    half_angle_rad = aspect / 2 * width_share / FLAT_RADIUS
    return Fan(aspect, FLAT_RADIUS, half_angle_rad, reach, aspect / 2, top - FLAT_RADIUS)


def draw_fan(draw: Draws, aspect: float, convex: bool) -> Fan:
    """A probe that fills most of the image."""
    top = draw.maybe(0.5, -0.03, 0.06)
    if not convex:
        width_share = draw.between(0.98, 1.05) if draw.chance(0.65) else draw.between(0.65, 1)
        return flat_fan(aspect, width_share, top, draw.between(0.9, 1.1))
    radius, reach = draw.scale(0.12, 0.8), draw.between(0.8, 1.15)
    spread = aspect / 2 * draw.between(0.85, 1.35) / (radius + reach)
    half_angle_rad = math.asin(min(max(spread, 0.3), 0.8))
    apex_x = aspect / 2 + draw.maybe(0.4, -0.04, 0.04)
    return Fan(
        aspect, radius, half_angle_rad, reach, apex_x, top - radius * math.cos(half_angle_rad)
    )


class Probe:
    """A fan sampled for an image of a given size, with its point-spread function."""

    def __init__(self, draw: Draws, fan: Fan, size_px: tuple[int, int]) -> None:
        self.fan = fan
        width, height = size_px
        samples = min(height, 2 * _NOMINAL_SAMPLES)
        self.shape = (samples, samples)
        centres = (np.arange(samples, dtype=np.float32) + 0.5) / samples
        self.beam = (2 * centres - 1)[None, :]
        self.depth = (fan.reach * centres)[:, None]
        self.x, self.y = fan.from_beam(self.beam, self.depth)

        self._pixel_beam, self._pixel_depth = fan.to_beam(
            ((np.arange(width, dtype=np.float32) + 0.5) * (fan.aspect / width))[None, :],
            ((np.arange(height, dtype=np.float32) + 0.5) / height)[:, None],
        )
        self.mask = (np.abs(self._pixel_beam) < 1) & (self._pixel_depth > 0)
        self.mask &= self._pixel_depth < fan.reach

        self.coarseness = draw.between(0.15, 1) if fan.convex else draw.between(0, 1) ** 1.7
        axial = (0.35 + 1.1 * self.coarseness) * draw.between(0.8, 1.25)
        lateral = min(axial * draw.between(1.2, 3.2), 4.5)
        self.pulse_length = axial / _NOMINAL_SAMPLES
        self.cell_area = axial * lateral
        self._zoom = samples / _NOMINAL_SAMPLES
        self._grain = lateral * self._zoom, axial * self._zoom
        self._axial_power = pulse(0.72 * axial * self._zoom)
        self._lateral_power = self._with_side_lobes(draw, 0.72 * lateral * self._zoom)

    def _with_side_lobes(self, draw: Draws, width: float) -> Array:
        if draw.chance(0.3):
            return pulse(width)
        tail, share = draw.between(4, 10) * self._zoom, draw.scale(0.003, 0.12)
        offsets = np.arange(-int(4 * tail), int(4 * tail) + 1, dtype=np.float32)
        main, lobes = bell(offsets / width), np.exp(-np.abs(offsets) / tail)
        # Tapered, or a bright echo would show the kernel's ends.
        lobes *= np.hanning(len(offsets))
        return (1 - share) * main / main.sum() + share * lobes / lobes.sum()

    def blur(self, intensity: Array) -> Array:
        """Reflectors as the probe sees them: wider across the beam than along it."""
        return cv2.sepFilter2D(intensity, -1, self._lateral_power, self._axial_power)

    def speckle_db(self, draw: Draws) -> Array:
        """Speckle about 0 dB, weakened at random as compounding and filtering would."""
        second_look = draw.maybe(0.7, 0, 0.5)
        intensity = (1 - second_look) * self._one_look(draw) + second_look * self._one_look(draw)
        level_db = decibels(intensity + 0.02)
        return level_db - level_db.mean()

    def _one_look(self, draw: Draws) -> Array:
        noise = cv2.merge([draw.white_noise(self.shape) for _ in range(2)])
        intensity = speckle_intensity(speckle_field(noise, *self._grain))
        return intensity / intensity.mean()

    def cell_at(self, points: Points) -> tuple[Array, Array]:
        """The rows and columns of beam space that are nearest to points."""
        beam, depth = self.fan.to_beam(*points.T)
        rows, columns = self.shape
        row, column = depth / self.fan.reach * rows, (beam + 1) / 2 * columns
        return row.astype(int).clip(0, rows - 1), column.astype(int).clip(0, columns - 1)

    def scan_convert(self, beam_space: Array, sway: Sway) -> Array:
        """Beam space as pixels. The inverse of `Fan.swayed`."""
        rows, columns = self.shape
        column = (self._pixel_beam + (sway.sideways + 1)) * (columns / 2) - 0.5
        stretch = (1 + sway.squeeze) + sway.tilt * self._pixel_beam
        row = self._pixel_depth * stretch * (rows / self.fan.reach) - 0.5
        return scan_convert(beam_space, column, row, padded=True)
