"""An implant whose needles are painted in greys, in more shapes than the physics gives.

Real scanners compound, sharpen and saturate, and a steel needle rings: its comet tail holds beads
that stay in place from slice to slice, and that can be nearly as bright as the needle.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array
from needletrace.simulation.implant.echoes import Canvas
from needletrace.simulation.implant.profiles import Wave
from needletrace.simulation.implant.scene import ImplantScene, Section

HALF_WINDOW_MM = 6.0
LONGEST_TAIL_MM = 30.0


@dataclass(frozen=True)
class Brush:
    """How one scanner shows one make of needle. Strengths are shares of the echo's own."""

    grey: float
    half_width_mm: float
    half_thickness_mm: float
    squareness: float
    bow_per_mm: float
    roughness: float
    tail_mm: float
    tail_strength: float
    tail_width: float
    beads: int
    bead_strength: float
    shade: float

    @classmethod
    def draw(cls, rng: Generator) -> Brush:
        rings = rng.random() < 0.75
        return cls(
            grey=rng.uniform(140, 310),
            half_width_mm=rng.uniform(0.5, 2.2),
            half_thickness_mm=rng.uniform(0.2, 0.7),
            squareness=rng.uniform(1.0, 2.0),
            bow_per_mm=rng.uniform(-0.02, 0.16),
            roughness=rng.uniform(0.03, 0.3),
            tail_mm=rng.uniform(3, 20),
            tail_strength=rng.uniform(0.25, 0.7) if rings else rng.uniform(0, 0.2),
            tail_width=rng.uniform(0.5, 1.2),
            beads=int(rng.integers(1, 8)) if rings else 0,
            bead_strength=rng.uniform(0.45, 0.9),
            shade=rng.choice([0, rng.uniform(0.1, 0.6)]),
        )


class _Look:
    """One needle's echo, which keeps its character along the shaft."""

    def __init__(self, brush: Brush, rng: Generator) -> None:
        self.grey = brush.grey * rng.uniform(0.8, 1.1)
        self.half_width_mm = brush.half_width_mm * rng.uniform(0.7, 1.3)
        self.tilt = rng.normal(0, 0.12)
        self.ringing = rng.uniform(0.5, 1.15)
        self.fading, self.tail_change = Wave(rng, rng.uniform(0.05, 0.2), 20), Wave(rng, 0.15, 25)
        self.beads_mm = rng.uniform(1.2, brush.tail_mm, brush.beads)
        self.bead_strengths = brush.bead_strength * rng.uniform(0.6, 1.1, brush.beads)


class PaintedScene(ImplantScene):
    def __init__(self, count: int, last_z_mm: float, shadows: bool, rng: Generator) -> None:
        super().__init__(count, last_z_mm, shadows, rng)
        self._brush = Brush.draw(rng)
        self._looks = [_Look(self._brush, rng) for _ in self.needles]

    def section(self, z_mm: float, tissue: Array | None = None) -> Section:
        bare = super().section(z_mm, tissue)
        grey, canvas = bare.grey.astype(np.float32), Canvas(self.scanner)
        grain = cv2.GaussianBlur(self._rng.standard_normal(grey.shape, np.float32), (0, 0), 1.8)
        grain = grain * (self._brush.roughness / grain.std())
        greys_a_db = 255 / self.scanner.dynamic_range_db
        contrasts_db = bare.contrasts_db.copy()
        ranges_mm, angles_rad = np.hypot(*bare.positions_mm.T), np.arctan2(*bare.positions_mm.T)
        for index in (at for at in np.argsort(ranges_mm) if bare.shares[at] > 0.02):
            look, range_mm, angle_rad = self._looks[index], ranges_mm[index], angles_rad[index]
            lost_db = bare.losses_db[index] - 20 * np.log10(bare.shares[index])
            peak = look.grey * (1 + look.fading(z_mm)) - greys_a_db * lost_db
            row, column = canvas.cell(range_mm, angle_rad)
            ground = float(grey[max(row - 4, 0) : row + 5, max(column - 3, 0) : column + 4].mean())
            contrasts_db[index] = (min(peak, 255) - ground) / greys_a_db - 3
            top, left = canvas.cell(range_mm - 3, angle_rad - HALF_WINDOW_MM / range_mm)
            end = canvas.cell(range_mm + LONGEST_TAIL_MM, angle_rad + HALF_WINDOW_MM / range_mm)
            rows, columns = slice(top, end[0]), slice(left, end[1])
            along = self.scanner.ranges_mm[rows, None] - np.float32(range_mm)
            across = (self.scanner.angles_rad[columns] - np.float32(angle_rad)) * float(range_mm)
            paint, shadow = self._stroke(look, z_mm, along, across)
            patch = grey[rows, columns]
            patch *= 1 - self._brush.shade * bare.shares[index] * shadow
            patch += (peak - patch).clip(0) * (paint * (1 + grain[rows, columns])).clip(0, 1.1)
        return replace(bare, grey=grey.clip(0, 255).astype(np.uint8), contrasts_db=contrasts_db)

    def _paint_needles(self, canvas: Canvas, z_mm: float, shares: Array) -> Array:
        return np.full(len(shares), -60.0)

    def _stroke(self, look: _Look, z_mm: float, along: Array, across: Array) -> tuple[Array, Array]:
        """The paint's and the shadow's opacity, at distances along and across the beam."""
        brush, rng = self._brush, self._rng
        along = along - float(look.tilt) * across - brush.bow_per_mm * across**2
        width_mm = look.half_width_mm * rng.uniform(0.8, 1.2)

        def spread(offsets_mm: Array, size_mm: float) -> Array:
            return np.exp(-(np.minimum((offsets_mm / size_mm) ** 2, 9) ** brush.squareness))

        behind = (along / 0.6).clip(0, 1)
        tail = brush.tail_strength * behind * np.exp(-((along / (1.2 * brush.tail_mm)) ** 2))
        for distance_mm, strength in zip(look.beads_mm, look.bead_strengths, strict=True):
            bead = spread(along - float(distance_mm + rng.normal(0, 0.1)), brush.half_thickness_mm)
            tail = np.maximum(tail, float(strength * rng.uniform(0.8, 1.1)) * bead)
        beam = spread(across, width_mm * brush.tail_width)
        tail *= beam * float(look.ringing * (1 + look.tail_change(z_mm)))
        echo = spread(along, brush.half_thickness_mm) * spread(across, width_mm)
        return np.maximum(echo, tail), behind * beam
