"""The line that a simulated needle follows through 2D tissue. Lengths are in image heights."""

import math
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.probe import Fan

_SEARCH_STEP = 0.008
_CANDIDATES = 40


@dataclass(frozen=True)
class NeedlePath:
    """A parabola from the edge of the sector to the deepest point that the tip reaches."""

    end_x: float
    end_y: float
    heading_rad: float
    """At the deepest point."""
    bend: float
    length: float

    @property
    def side(self) -> int:
        """1 for a needle that moves right, and -1 for one that moves left."""
        return 1 if math.cos(self.heading_rad) > 0 else -1

    def points(self, inserted: Array) -> Array:
        """The path at distances from the entry, as (points, 2)."""
        ahead = inserted - self.length
        aside = self.bend * ahead * ahead
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        return np.column_stack(
            [self.end_x + ahead * cos - aside * sin, self.end_y + ahead * sin + aside * cos]
        )

    def coordinates(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Each point's distance along the path from the entry, and below the path."""
        dx, dy = x - self.end_x, y - self.end_y
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        ahead = dx * cos + dy * sin
        return ahead + self.length, (dy * cos - dx * sin - self.bend * ahead * ahead) * self.side


def draw_path(
    draw: Draws, fan: Fan, mask: Array, shortest: float, level: bool
) -> NeedlePath | None:
    """A path that a hand could make, or None if the sector has no room for one.

    Some run about level with the probe's face, and all do if `level` is true.
    """
    level |= draw.chance(0.05 if fan.convex else 0.33)
    for _ in range(_CANDIDATES):
        slope_rad = math.radians(_draw_slope_deg(draw, level))
        heading_rad = slope_rad if draw.chance(0.5) else math.pi - slope_rad
        bend = draw.around(0.45) if draw.chance(0.1) else draw.maybe(0.25, -0.14, 0.14)
        end_x, end_y = draw.between(0.05, 0.95) * fan.aspect, draw.between(0.08, 0.85)
        trial = NeedlePath(end_x, end_y, heading_rad, bend, 0.0)
        points = trial.points(np.arange(0.03, -2.2, -_SEARCH_STEP))
        outside = int(np.argmin(_in_mask(points, mask, fan.aspect)))
        length = outside * _SEARCH_STEP - 0.03
        if length >= shortest and _is_likely_entry(draw, fan, points[outside], level):
            return NeedlePath(end_x, end_y, heading_rad, bend, length)
    return None


def _draw_slope_deg(draw: Draws, level: bool) -> float:
    if level:
        return draw.around(15)
    return draw.between(55, 75) if draw.chance(0.07) else draw.between(8, 55)


def _is_likely_entry(draw: Draws, fan: Fan, entry: Array, level: bool) -> bool:
    """Needles come from beside the probe, seldom from under its face or from the far field."""
    beam, depth = fan.to_beam(entry[0], entry[1])
    under_face = abs(beam) < 0.7 and depth < 0.12
    too_deep = entry[1] > (0.42 if fan.convex else 0.72 if level else 0.55)
    return not (under_face or too_deep) or draw.chance(0.03)


def _in_mask(points: Points, mask: Array, aspect: float) -> Array:
    height, width = mask.shape
    columns = np.floor(points[:, 0] / aspect * width).astype(int)
    rows = np.floor(points[:, 1] * height).astype(int)
    in_image = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    return in_image & mask[rows.clip(0, height - 1), columns.clip(0, width - 1)]
