"""A painted needle: a line with a profile, a tip and the artefacts of both."""

import math
from collections.abc import Sequence

import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.levels import bell, decay, step
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.painting.brush import PX, Brush
from needletrace.simulation.painting.lines import Ink, LineLook, curtain
from needletrace.simulation.painting.paths import STEP, Curve

_BEFORE_ENTRY = 0.06


class PointEcho:
    """The echo of a bevel or a bubble, with its side lobes and comet tail."""

    def __init__(self, draw: Draws, shaft_blur_px: tuple[float, float]) -> None:
        along_px = min(shaft_blur_px[1] * draw.between(0.9, 1.6) + draw.between(0, 1.8), 4.5)
        across_px = min(max(shaft_blur_px[0], along_px) * draw.between(0.9, 2), 8)
        self.blur_px = across_px + draw.maybe(0.15, 2, 7), along_px
        self.strength = draw.between(0.9, 2.2)
        self._comet = draw.maybe(0.3, 0.2, 0.8), draw.scale(0.02, 0.6), draw.maybe(0.4, 1, 3)
        self._wings = draw.maybe(0.35, 0.2, 0.7), draw.scale(0.015, 0.12), draw.between(0, 4)
        # Gas or fluid at a bevel glows, mostly below it.
        self._glow = draw.maybe(0.2, 0.25, 0.7), draw.scale(4, 14), draw.between(0.5, 1.2)
        self._wing_slope, self._wing_bias = draw.around(0.3), draw.maybe(0.5, -1, 1)

    def paint(self, layer: Array, brush: Brush, points: Points, brightness: float) -> None:
        """`points` run along the echo, and may be a single one."""
        peak, centre = self.strength * brightness, points.mean(axis=0)
        brush.stroke(layer, points, np.full(len(points), peak), self.blur_px)
        down = brush.beams_at(centre)
        strength, length, ringing = self._comet
        if strength:
            below = np.arange(0, min(3 * length, 0.8), STEP)
            rings = 1 - 0.3 * np.sin(below / PX * ringing)
            tail = decay(below / length) * rings * (strength * peak)
            brush.stroke(layer, centre + below[:, None] * down, tail, (self.blur_px[0], 0.7))
        strength, width_px, flatness = self._glow
        if strength:
            blur_px, middle = (width_px, width_px * flatness), centre + down * width_px * PX / 2
            brush.stroke(layer, middle[None], np.array([strength * min(peak, 1.3)]), blur_px)
        strength, reach, droop = self._wings
        if strength:
            aside = np.arange(-2.5 * reach, 2.5 * reach, 2 * STEP)
            sag = aside * (self._wing_slope + droop * aside)
            arc = centre + aside[:, None] * (down[1], -down[0]) + sag[:, None] * down
            fading = decay(np.abs(aside) / reach) * (1 + self._wing_bias * np.sign(aside))
            brush.stroke(layer, arc, fading * (0.7 * strength * peak), (2, self.blur_px[1] * 0.7))


class PaintedNeedle:
    """One needle's look, drawn once and painted at any inserted length."""

    def __init__(
        self, draw: Draws, brush: Brush, path: Curve, backgrounds: Sequence[Background]
    ) -> None:
        self.path, self._brush = path, brush
        self.ink, self.look = Ink(draw), LineLook(draw, backgrounds)
        self.contrast = draw.scale(0.33, 0.9) if draw.chance(0.72) else draw.scale(0.15, 0.35)
        self.grain = draw.maybe(0.75, 0, 0.45)
        self._texture_slides = draw.chance(0.5)
        self._along = np.arange(-_BEFORE_ENTRY, path.length + 0.25, STEP)
        # Where it shows clear of every edge, only a gradual start tells its entry from its tip.
        is_level = abs(path.heading(path.length)[1]) < 0.3
        self._floats = path.length > 0.4 and draw.chance(0.4 if is_level else 0.1)
        self._profile = self._draw_profile(draw)
        self._tip = PointEcho(draw, self.look.blur_px) if draw.chance(0.55) else None
        self._bevel = draw.scale(0.004, 0.045) * draw.chance(0.5)
        self._bevel_drop = draw.maybe(0.35, -2, 3.5) * PX
        # The echo of a bevel is seen a little short of its point, or past it.
        self._tip_behind = draw.between(-0.5, 1.2) * self.look.blur_px[1] * PX
        # A long bevel echoes most at its heel, and tapers from there to its point.
        self._heel = draw.maybe(0.18, 4, 9) * self.look.blur_px[1] * PX if self._tip else 0.0
        self._heel = min(self._heel, 0.06, path.length / 4)
        self._towards_tip = self._draw_towards_tip(draw)
        self._ghost = draw.maybe(0.27, 0.15, 0.65)
        self._ghost_side = -1 if draw.chance(0.7) else 1
        self._ghost_course = draw.between(0, 0.04), draw.between(0, 0.22), draw.between(-0.2, 0.15)
        self._ghost_width_px = draw.scale(0.8, 8)
        self._mirror = draw.maybe(0.12, 0.25, 0.8)
        self._channel = draw.maybe(0.09, 0.08, 0.3), draw.between(0.04, 0.25)
        self._shadow = draw.maybe(0.3, 0.1, 0.7), draw.scale(25, 200)

    def _draw_profile(self, draw: Draws) -> Array:
        """Brightness by place: a needle fades where it is steep, or a little out of the plane."""
        along, length = self._along, self.path.length
        share, profile = along / length, np.ones(len(along))
        if self._floats:
            return step((share - draw.between(0.2, 0.55)) / draw.between(0.03, 0.11))
        if draw.chance(0.3):
            near_entry = step((draw.between(0.1, 0.7) - share) / draw.between(0.02, 0.15))
            profile *= 1 - draw.between(0.3, 0.9) * near_entry
        if draw.chance(0.25):  # Probes often lose contact at their ends.
            profile *= step((along - min(draw.between(0.02, 0.15), length / 3)) / 0.008)
        if draw.chance(0.25):
            gap = bell((share - draw.between(0.2, 0.8)) / draw.between(0.03, 0.12))
            profile *= 1 - draw.between(0.5, 1) * gap
        if draw.chance(0.3):
            profile *= 1 - draw.between(0.2, 0.65) * step((share - draw.between(0.4, 0.9)) / 0.1)
        return profile

    def _draw_towards_tip(self, draw: Draws) -> Array:
        """Brightness by distance behind the tip, in steps of `STEP`."""
        behind = np.arange(len(self._along)) * STEP
        profile = step(behind / (draw.scale(0.3, 2) * PX) - 1)
        if self._floats:
            return profile
        if self._heel:
            profile *= 1 - draw.between(0, 0.5) * (1 - behind / self._heel).clip(0)
        elif self._tip and draw.chance(0.4):  # The shaft fades, and the tip's echo stands alone.
            reach = min(draw.scale(0.02, 0.35), self.path.length / 2.5)
            self._tip.strength = max(self._tip.strength, 1.4)
            profile *= 1 - draw.between(0.5, 1) * step((reach - behind) / (reach / 5))
        elif draw.chance(0.3):
            profile *= 1 - draw.between(0.3, 0.6) * decay(behind / draw.scale(0.012, 0.08))
        elif draw.chance(0.15):  # The notch of a core needle.
            start, length = draw.between(0.02, 0.07), draw.between(0.03, 0.15)
            profile *= 1 - draw.between(0.3, 0.8) * ((behind > start) & (behind < start + length))
        if draw.chance(0.1):  # Dimples, made to echo.
            dimples = np.sin(behind * (math.pi / draw.scale(0.012, 0.05))) ** 2
            profile *= 1 + (behind < draw.between(0.08, 0.4)) * (dimples - 0.4)
        return profile

    def paint(self, layer: Array, shade: Array, path: Curve, inserted: float) -> None:
        """`path` is the needle's own, moved as the probe and the hand have moved it."""
        brush = self._brush
        count = int(np.searchsorted(self._along, inserted))
        along = inserted - np.arange(count)[::-1] * STEP
        points = path.points(along)
        profile = self._profile[:count] * self._towards_tip[:count][::-1]
        texture = along - inserted * self._texture_slides
        self.look.paint(layer, brush, points, texture, profile)
        if self._tip:
            last = inserted - self._heel - self._tip_behind - self._tip.blur_px[1] * PX
            bevel = path.points(np.arange(last - self._bevel, last + STEP / 2, STEP))
            self._tip.paint(layer, brush, np.add(bevel, (0, self._bevel_drop)), 1.0)
        self._paint_artefacts(layer, path, inserted, points, profile)
        strength, fall_px = self._shadow
        if strength:
            below = points + brush.beams_at(points) * (3 * self.look.blur_px[1] * PX)
            curtain(shade, brush, below, profile.clip(0, 1) * strength, fall_px)

    def _paint_artefacts(
        self, layer: Array, path: Curve, inserted: float, points: Points, profile: Array
    ) -> None:
        brush, blur_px = self._brush, self.look.blur_px
        if self._ghost:  # Side lobes and steered beams show a second needle, askew.
            offset, divergence, overshoot = self._ghost_course
            along = np.arange(0, inserted + overshoot * min(inserted, 0.7) + STEP, STEP)
            apart = self._ghost_side * (offset + divergence * along)
            ghost = path.points(along) + apart[:, None] * brush.beams_at(path.points(along))
            fading = step((along[-1] - along) / 0.02 - 3) * self._ghost
            brush.stroke(layer, ghost, fading, (max(blur_px[0], 2), self._ghost_width_px))
        if self._mirror:  # Sound that bounces off the probe shows it again, twice as deep.
            depth = brush.fan.to_beam(*points.T)[1]
            beams = brush.beams_at(points)
            facing = bell((beams @ path.heading(inserted)) / 0.45)
            twice = points + depth[:, None] * beams
            brush.stroke(layer, twice, profile * facing * self._mirror, blur_px)
        strength, length = self._channel
        if strength:  # The track of a deeper pass.
            along = np.arange(inserted, max(self.path.length, inserted) + length, STEP)
            fading = step((along[-1] - along) / 0.02 - 2) * strength
            brush.stroke(layer, path.points(along), fading, blur_px)
