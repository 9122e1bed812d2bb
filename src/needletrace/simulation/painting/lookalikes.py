"""Anatomy and artefacts that have a needle's texture, in shapes that no needle has."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.backgrounds import Background
from needletrace.simulation.dice import Dice, bell, decay, step
from needletrace.simulation.painting.brush import PX, SIZE_PX, blank
from needletrace.simulation.painting.grounds import Ground
from needletrace.simulation.painting.lines import Ink, LineLook, Ripple
from needletrace.simulation.painting.needle import PointEcho
from needletrace.simulation.painting.paths import STEP, curve, point_in

_SHAPE = (SIZE_PX, SIZE_PX)


class Lookalikes:
    """Adds to `grey`, one thing at a time."""

    def __init__(self, dice: Dice, ground: Ground, backgrounds: Sequence[Background]) -> None:
        self._dice, self._ground, self._backgrounds = dice, ground, backgrounds
        self._brush = ground.brush
        self.grey = ground.grey

    def add_some(self) -> None:
        for probability, add in (
            (0.2, self._add_organ),
            (0.08, self._add_vessel),
            (0.1, self._add_bubbles),
            (0.05, self._add_b_lines),
            (0.3, self._add_line),
            (0.15, self._add_line),
            (0.18, self._add_rib_shadow),
        ):
            if self._dice.chance(probability):
                add()

    def add_lesion(self, near: Array) -> None:
        """The dark target that a needle is aimed at."""
        dice = self._dice
        radius = dice.scale(0.04, 0.3)
        outside = self._outside_oval(near + dice.rng.normal(0, radius / 2, 2), radius)
        inside = step(-outside / dice.scale(0.002, 0.012))
        self.grey = self.grey * (1 - inside * dice.between(0.3, 0.95))

    def add_capsule(self, through: Array, heading: Array) -> None:
        """The bright wall of an organ that a needle with this heading would meet or pierce."""
        dice = self._dice
        radius = dice.scale(0.12, 0.5)
        bearing_rad = math.atan2(heading[1], heading[0]) + dice.around(1)
        centre = through + radius * np.array([math.cos(bearing_rad), math.sin(bearing_rad)])
        outside = self._outside_oval(centre, radius, dice.between(0.9, 1))
        self.grey = self.grey * (1 - step(-outside / 0.006) * dice.maybe(0.7, 0, 0.7))
        rim = bell(outside / (dice.scale(1, 4.5) * PX))
        self._lay(rim * (0.8 + 0.25 * dice.field(_SHAPE, 12, 12)).clip(0, 1.2))

    def line(self) -> Array:
        """A layer with one line: a wall that runs right across, a winding sheet, or a speck."""
        dice, kind = self._dice, self._dice.between(0, 1)
        through, slope_rad = point_in(dice, self._ground), dice.around(0.5)
        if dice.chance(0.35):
            slope_rad = dice.around(math.pi / 2)
        if kind < 0.3:
            half_length, curvature, wander = (
                2.0,
                dice.maybe(0.8, -0.9, 0.9),
                dice.maybe(0.5, 0, 0.1),
            )
        elif kind < 0.55:
            half_length, curvature = dice.scale(0.12, 0.7), dice.around(1)
            wander = dice.between(0.25, 0.5)
        elif kind < 0.72:
            half_length, wander = dice.scale(0.1, 0.5), dice.between(0, 0.15)
            curvature = dice.sign() * dice.scale(3.5, 10)
        else:
            half_length, curvature, wander = dice.scale(0.008, 0.08), dice.around(4), 0.0
        along = np.arange(-half_length, half_length, STEP)
        winding = Ripple(dice, dice.scale(0.03, 0.1))(along) * wander
        points = curve(through, along, slope_rad + curvature * along + winding)
        near = np.abs(points - (self._brush.fan.aspect / 2, 0.5)) < (
            self._brush.fan.aspect * 0.6,
            0.6,
        )
        ends = step(
            (half_length - np.abs(along)) / min(dice.scale(0.002, 0.05), half_length / 4) - 2
        )
        layer, shown = blank(), near.all(axis=1)
        # A short, straight line at the sector's edge would be a needle that has just come in.
        room = self._brush.sample(self._ground.mask, through + 3.5 * (points[[0, -1]] - through))
        if kind < 0.72 or room.all():
            first, last = np.flatnonzero(shown)[[0, -1]]
            part = slice(first, last + 1)
            look = LineLook(dice, self._backgrounds)
            look.paint(layer, self._brush, points[part], along[part], ends[part])
        return layer

    def _add_line(self) -> None:
        self._lay(self.line())

    def _lay(self, layer: Array) -> None:
        dice = self._dice
        if dice.chance(0.7):
            size_px = dice.scale(0.6, 3), dice.scale(0.4, 1.2)
            layer = layer * (1 + self._brush.grain(dice, size_px) * dice.between(0, 0.45))
        self.grey = Ink(dice).laid_on(self.grey, layer, dice.scale(0.12, 0.85))

    def _add_organ(self) -> None:
        """A step in brightness, with a rim that comes and goes, as a diaphragm's does."""
        dice = self._dice
        radius, bearing_rad = dice.scale(0.15, 0.9), dice.between(0, math.tau)
        to_centre = 0.7 * radius * np.array([math.cos(bearing_rad), math.sin(bearing_rad)])
        outside = self._outside_oval(point_in(dice, self._ground) + to_centre, radius)
        self.grey = self.grey * (1 + dice.around(0.5) * (2 * step(outside / 0.006) - 1))
        rim = bell(outside / (dice.scale(0.8, 5) * PX))
        self._lay(rim * (0.55 + 0.5 * dice.field(_SHAPE, 3, 4)).clip(0, 1))

    def _add_vessel(self) -> None:
        """A dark lumen between bright walls, cut at a slant."""
        dice = self._dice
        radius = dice.scale(0.1, 0.7)
        flatness = dice.scale(0.012, 0.06) / radius
        outside = self._outside_oval(point_in(dice, self._ground), radius, flatness)
        self.grey = self.grey * (1 - step(-outside / 0.003) * dice.between(0.5, 1))
        walls = bell(outside / (dice.scale(0.6, 2) * PX))
        self._lay(walls * (0.5 + 0.3 * dice.field(_SHAPE, 6, 6)).clip(0, 1))

    def _add_bubbles(self) -> None:
        dice, layer = self._dice, blank()
        for _ in range(int(dice.scale(1, 10))):
            echo = PointEcho(dice, (dice.scale(1, 3), dice.scale(0.5, 1.5)))
            echo.paint(layer, self._brush, point_in(dice, self._ground)[None], dice.between(0.3, 1))
        self._lay(layer)

    def _add_b_lines(self) -> None:
        """Rays that hang from the pleura, and fade with depth, where a needle would stop short."""
        dice, brush, layer = self._dice, self._brush, blank()
        below, depth = np.arange(0, 1, 2 * STEP), dice.between(0, 0.35)
        for _ in range(1 + dice.index(3)):
            top = np.array(brush.fan.from_beam(np.array(dice.around(0.9)), np.array(depth)))
            ray = top + below[:, None] * brush.beams_at(top)
            brush.stroke(layer, ray, decay(below / dice.scale(0.1, 2)), (dice.scale(1.5, 8), 1.5))
        self._lay(layer)

    def _add_rib_shadow(self) -> None:
        """It cuts layers off, so that they seem to end."""
        dice, brush = self._dice, self._brush
        beam, depth = brush.fan.to_beam(brush.x, brush.y)
        across = dice.scale(0.1, 0.5) - np.abs(beam - dice.sign() * dice.between(0.2, 1.1))
        shadow = step(across / dice.scale(0.008, 0.08)) * step(depth / 0.02 - dice.between(-10, 15))
        self.grey = self.grey * (1 - dice.between(0.6, 1) * shadow)

    def _outside_oval(self, centre: Array, radius: float, flatness: float | None = None) -> Array:
        dice, brush = self._dice, self._brush
        flatness, tilt_rad = flatness or dice.between(0.5, 1), dice.around(0.9)
        dx, dy = brush.x - float(centre[0]), brush.y - float(centre[1])
        cos, sin = math.cos(tilt_rad), math.sin(tilt_rad)
        aside = dy * cos - dx * sin + dice.field(_SHAPE, 5, 5) * dice.scale(0.005, 0.02)
        ring = cv2.magnitude((dx * cos + dy * sin) * flatness, aside) - radius * flatness
        return ring + dice.field(_SHAPE, 20, 20) * dice.between(0, 0.004)
