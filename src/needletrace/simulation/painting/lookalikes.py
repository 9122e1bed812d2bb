"""Anatomy and artefacts that have a needle's texture, in shapes that no needle has."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.levels import bell, decay, step
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.painting.brush import PX, SIZE_PX, blank
from needletrace.simulation.painting.grounds import Ground
from needletrace.simulation.painting.lines import Ink, LineLook, Ripple
from needletrace.simulation.painting.needle import PointEcho
from needletrace.simulation.painting.paths import STEP, curve, point_in

_SHAPE = (SIZE_PX, SIZE_PX)


class Lookalikes:
    """Adds to `grey`, one thing at a time."""

    def __init__(self, draw: Draws, ground: Ground, backgrounds: Sequence[Background]) -> None:
        self._draw, self._ground, self._backgrounds = draw, ground, backgrounds
        self._brush = ground.brush
        self.grey = ground.grey

    def add_some(self) -> None:
        for probability, add in (
            (0.2, self._add_organ),
            (0.08, self._add_vessel),
            (0.1, self._add_bubbles),
            (0.05, self._add_b_lines),
            (0.1, self._add_wall),
            (0.3, self._add_line),
            (0.15, self._add_line),
            (0.18, self._add_rib_shadow),
        ):
            if self._draw.chance(probability):
                add()

    def add_lesion(self, near: Array) -> None:
        """The target that a needle is aimed at, which is mostly dark."""
        draw = self._draw
        radius = draw.scale(0.04, 0.3)
        outside = self._outside_oval(near + draw.rng.normal(0, radius / 2, 2), radius)
        inside = step(-outside / draw.scale(0.002, 0.012))
        if radius < 0.15 and draw.chance(0.35):
            self._lay(inside * (0.7 + 0.2 * draw.field(_SHAPE, 24, 24)).clip(0, 1))
        else:
            self.grey = self.grey * (1 - inside * draw.between(0.3, 0.95))

    def add_capsule(self, through: Array, heading: Array) -> None:
        """The bright wall of an organ that a needle with this heading would meet or pierce."""
        draw = self._draw
        radius = draw.scale(0.12, 0.5)
        bearing_rad = math.atan2(heading[1], heading[0]) + draw.around(1)
        centre = through + radius * np.array([math.cos(bearing_rad), math.sin(bearing_rad)])
        outside = self._outside_oval(centre, radius, draw.between(0.9, 1))
        self.grey = self.grey * (1 - step(-outside / 0.006) * draw.maybe(0.7, 0, 0.7))
        rim = bell(outside / (draw.scale(1, 4.5) * PX))
        self._lay(rim * (0.8 + 0.25 * draw.field(_SHAPE, 12, 12)).clip(0, 1.2))

    def line(self) -> Array:
        """A layer with one line: a wall that runs right across, a winding sheet, or a speck."""
        draw, kind = self._draw, self._draw.between(0, 1)
        through, slope_rad = point_in(draw, self._ground), draw.around(0.5)
        if draw.chance(0.35):
            slope_rad = draw.around(math.pi / 2)
        if kind < 0.3:
            half_length, curvature, wander = (
                2.0,
                draw.maybe(0.8, -0.9, 0.9),
                draw.maybe(0.5, 0, 0.1),
            )
        elif kind < 0.55:
            half_length, curvature = draw.scale(0.12, 0.7), draw.around(1)
            wander = draw.between(0.25, 0.5)
        elif kind < 0.72:
            half_length, wander = draw.scale(0.1, 0.5), draw.between(0, 0.15)
            curvature = draw.sign() * draw.scale(3.5, 10)
        else:
            half_length, curvature, wander = draw.scale(0.008, 0.08), draw.around(4), 0.0
        along = np.arange(-half_length, half_length, STEP)
        winding = Ripple(draw, draw.scale(0.03, 0.1))(along) * wander
        points = curve(through, along, slope_rad + curvature * along + winding)
        near = np.abs(points - (self._brush.fan.aspect / 2, 0.5)) < (
            self._brush.fan.aspect * 0.6,
            0.6,
        )
        ends = step(
            (half_length - np.abs(along)) / min(draw.scale(0.002, 0.05), half_length / 4) - 2
        )
        layer, shown = blank(), near.all(axis=1)
        # A short, straight line at the sector's edge would be a needle that has just come in.
        room = self._brush.sample(self._ground.mask, through + 3.5 * (points[[0, -1]] - through))
        if kind < 0.72 or room.all():
            first, last = np.flatnonzero(shown)[[0, -1]]
            part = slice(first, last + 1)
            look = LineLook(draw, self._backgrounds)
            look.paint(layer, self._brush, points[part], along[part], ends[part])
        return layer

    def _add_line(self) -> None:
        self._lay(self.line())

    def _lay(self, layer: Array) -> None:
        draw = self._draw
        if draw.chance(0.7):
            size_px = draw.scale(0.6, 3), draw.scale(0.4, 1.2)
            layer = layer * (1 + self._brush.grain(draw, size_px) * draw.between(0, 0.45))
        self.grey = Ink(draw).laid_on(self.grey, layer, draw.scale(0.12, 0.85))

    def _add_organ(self) -> None:
        """A step in brightness, with a rim that comes and goes, as a diaphragm's does."""
        draw = self._draw
        radius, bearing_rad = draw.scale(0.15, 0.9), draw.between(0, math.tau)
        to_centre = 0.7 * radius * np.array([math.cos(bearing_rad), math.sin(bearing_rad)])
        outside = self._outside_oval(point_in(draw, self._ground) + to_centre, radius)
        self.grey = self.grey * (1 + draw.around(0.5) * (2 * step(outside / 0.006) - 1))
        rim = bell(outside / (draw.scale(0.8, 5) * PX))
        self._lay(rim * (0.55 + 0.5 * draw.field(_SHAPE, 3, 4)).clip(0, 1))

    def _add_vessel(self) -> None:
        """A dark lumen between bright walls, cut at a slant."""
        draw = self._draw
        radius = draw.scale(0.1, 0.7)
        flatness = draw.scale(0.012, 0.06) / radius
        outside = self._outside_oval(point_in(draw, self._ground), radius, flatness)
        self.grey = self.grey * (1 - step(-outside / 0.003) * draw.between(0.5, 1))
        walls = bell(outside / (draw.scale(0.6, 2) * PX))
        self._lay(walls * (0.5 + 0.3 * draw.field(_SHAPE, 6, 6)).clip(0, 1))

    def _add_wall(self) -> None:
        """The straight side of a tank or a bone, which starts in mid-picture and runs off below."""
        draw, layer, along = self._draw, blank(), np.arange(0, 0.9, STEP)
        top = np.maximum(point_in(draw, self._ground), (0, 0.35))
        points = curve(top, along, np.full(len(along), math.pi / 2 + draw.around(0.7)))
        start = step(along / draw.scale(0.003, 0.05) - 2)
        LineLook(draw, self._backgrounds).paint(layer, self._brush, points, along, start)
        self._lay(layer)

    def _add_bubbles(self) -> None:
        draw, layer = self._draw, blank()
        for _ in range(int(draw.scale(1, 10))):
            echo = PointEcho(draw, (draw.scale(1, 3), draw.scale(0.5, 1.5)))
            echo.paint(layer, self._brush, point_in(draw, self._ground)[None], draw.between(0.3, 1))
        self._lay(layer)

    def _add_b_lines(self) -> None:
        """Rays that hang from the pleura, and fade with depth, where a needle would stop short."""
        draw, brush, layer = self._draw, self._brush, blank()
        below, depth = np.arange(0, 1, 2 * STEP), draw.between(0, 0.35)
        for _ in range(1 + draw.index(3)):
            top = np.array(brush.fan.from_beam(np.array(draw.around(0.9)), np.array(depth)))
            ray = top + below[:, None] * brush.beams_at(top)
            brush.stroke(layer, ray, decay(below / draw.scale(0.1, 2)), (draw.scale(1.5, 8), 1.5))
        self._lay(layer)

    def _add_rib_shadow(self) -> None:
        """It cuts layers off, so that they seem to end."""
        draw, brush = self._draw, self._brush
        beam, depth = brush.fan.to_beam(brush.x, brush.y)
        across = draw.scale(0.1, 0.5) - np.abs(beam - draw.sign() * draw.between(0.2, 1.1))
        shadow = step(across / draw.scale(0.008, 0.08)) * step(depth / 0.02 - draw.between(-10, 15))
        self.grey = self.grey * (1 - draw.between(0.6, 1) * shadow)

    def _outside_oval(self, centre: Array, radius: float, flatness: float | None = None) -> Array:
        draw, brush = self._draw, self._brush
        flatness, tilt_rad = flatness or draw.between(0.5, 1), draw.around(0.9)
        dx, dy = brush.x - float(centre[0]), brush.y - float(centre[1])
        cos, sin = math.cos(tilt_rad), math.sin(tilt_rad)
        aside = dy * cos - dx * sin + draw.field(_SHAPE, 5, 5) * draw.scale(0.005, 0.02)
        ring = cv2.magnitude((dx * cos + dy * sin) * flatness, aside) - radius * flatness
        return ring + draw.field(_SHAPE, 20, 20) * draw.between(0, 0.004)
