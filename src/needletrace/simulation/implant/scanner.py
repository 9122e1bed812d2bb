"""A transrectal scanner: its beams, its speckle, and how it turns echoes into a picture."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.beams import (
    polar,
    speckle_field,
    speckle_intensity,
)

RANGE_STEP_MM = 0.15
ANGLE_STEP_RAD = np.radians(0.5)
REFERENCE_RANGE_MM = 35.0
SPECKLE_PATTERNS = 4


@dataclass(frozen=True)
class TransrectalScanner:
    """Beam-space images are (range, angle). Widths are Gaussian sigmas of intensity."""

    probe_radius_mm: float
    reach_mm: float
    half_angle_rad: float
    axial_mm: float
    lateral_mm: float
    """At the reference range."""
    divergence: float
    """0 for a beam of constant width, and 1 for one that widens in step with range."""
    elevation_mm: float
    speckle_contrast: float
    smoothing_mm: float
    attenuation_db_per_mm: float
    """What the time-gain compensation leaves uncorrected."""
    noise_db: float
    white_db: float
    dynamic_range_db: float
    gamma: float

    @classmethod
    def draw(cls, rng: Generator) -> TransrectalScanner:
        """Anything from round dots in coarse speckle to thin, wide arcs in smoothed tissue."""
        white_db = rng.uniform(20, 34)
        return cls(
            probe_radius_mm=rng.uniform(7, 11),
            reach_mm=rng.uniform(64, 78),
            half_angle_rad=np.radians(rng.uniform(66, 85)),
            axial_mm=float(np.exp(rng.uniform(np.log(0.08), np.log(0.3)))),
            lateral_mm=rng.uniform(0.2, 0.75),
            divergence=rng.uniform(0.3, 1.0),
            elevation_mm=rng.uniform(0.3, 0.9),
            speckle_contrast=rng.uniform(0.35, 1.0),
            smoothing_mm=rng.choice([0.0, rng.uniform(0.05, 0.25)]),
            attenuation_db_per_mm=rng.uniform(-0.03, 0.25),
            noise_db=rng.uniform(-30, -14),
            white_db=white_db,
            dynamic_range_db=white_db + rng.uniform(11, 30),
            gamma=rng.uniform(0.9, 1.9),
        )

    @cached_property
    def ranges_mm(self) -> Array:
        return np.arange(self.probe_radius_mm, self.reach_mm, RANGE_STEP_MM, dtype=np.float32)

    @cached_property
    def angles_rad(self) -> Array:
        half = self.half_angle_rad
        return np.arange(-half, half, ANGLE_STEP_RAD, dtype=np.float32)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ranges_mm), len(self.angles_rad)

    def beam_width_mm(self, range_mm: float) -> float:
        """The lateral width of a point's echo."""
        return self.lateral_mm * (1 + self.divergence * (range_mm / REFERENCE_RANGE_MM - 1))

    def to_grey(self, intensity: Array) -> Array:
        """Log compression and the grey map, still in beam space."""
        level: Array = cv2.log(intensity + np.float32(1e-9)) * np.float32(10 / np.log(10))
        if self.smoothing_mm:
            level = cv2.GaussianBlur(level, (0, 0), 0.6, sigmaY=self.smoothing_mm / RANGE_STEP_MM)
        shade = (1 + (level - self.white_db) / self.dynamic_range_db).clip(0, 1)
        return (255 * cv2.pow(shade, self.gamma) + 0.5).astype(np.uint8)

    def beam_indices(self, x_mm: Array, height_mm: Array) -> tuple[Array, Array]:
        """The (column, row) in beam space of each point, as `scan_convert` takes them."""
        angles_rad, ranges_mm = polar(x_mm, height_mm)
        columns = (angles_rad - self.angles_rad[0]) / ANGLE_STEP_RAD
        rows = (ranges_mm - self.ranges_mm[0]) / RANGE_STEP_MM
        return columns.astype(np.float32), rows.astype(np.float32)


class Speckle:
    """Speckle of intensity about 1, which slices share as far as their beams overlap."""

    def __init__(self, scanner: TransrectalScanner, rng: Generator) -> None:
        self._scanner, self._rng = scanner, rng
        self._patterns = [self._pattern() for _ in range(SPECKLE_PATTERNS)]
        self._field = self._fresh()
        self._z_mm = 0.0

    def at(self, z_mm: float) -> Array:
        kept = float(np.exp(-(((z_mm - self._z_mm) / self._scanner.elevation_mm) ** 2) / 8))
        self._field = cv2.addWeighted(self._field, kept, self._fresh(), (1 - kept**2) ** 0.5, 0)
        self._z_mm = z_mm
        intensity = speckle_intensity(self._field) / 2
        return cv2.pow(intensity + np.float32(1e-3), self._scanner.speckle_contrast)

    def _pattern(self) -> Array:
        scanner = self._scanner
        across = scanner.lateral_mm / REFERENCE_RANGE_MM / ANGLE_STEP_RAD
        noise = self._rng.standard_normal((*scanner.shape, 2), dtype=np.float32)
        field = speckle_field(noise, across, scanner.axial_mm / RANGE_STEP_MM)
        return field / field.std()

    def _fresh(self) -> Array:
        """A stored pattern, moved so far that it is as good as new and far cheaper."""
        pattern = self._patterns[self._rng.integers(SPECKLE_PATTERNS)]
        return np.roll(pattern, tuple(self._rng.integers(self._scanner.shape)), axis=(0, 1))
