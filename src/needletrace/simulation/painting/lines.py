"""The look of a bright line. Needles and the things that pass for them share it."""

from collections.abc import Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.simulation.imaging.backgrounds import Background, pick
from needletrace.simulation.imaging.levels import bell, step
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.painting.brush import PX, Brush
from needletrace.simulation.painting.photos import ridge_of

_REACH = 4.0


class Ripple:
    """Unit noise along a line, with a new value every `period`."""

    def __init__(self, draw: Draws, period: float) -> None:
        self._knots = np.arange(-_REACH, _REACH, period)
        self._values = draw.rng.standard_normal(len(self._knots))

    def __call__(self, along: Array) -> Array:
        return np.interp(along, self._knots, self._values)


class LineLook:
    """A line's width, beads, second wall, repeats and haze."""

    def __init__(self, draw: Draws, backgrounds: Sequence[Background]) -> None:
        along_px = draw.scale(0.4, 1.8) if draw.chance(0.82) else draw.scale(1.6, 3.8)
        self.blur_px = min(along_px * draw.scale(1, 4.5), 6), along_px
        self._ripples = [
            (Ripple(draw, draw.scale(12, 60) * PX), draw.between(0, 0.25)),
            (Ripple(draw, draw.scale(1.5, 8) * PX), draw.maybe(0.5, 0, 0.7)),
        ]
        self._depths_px, self._strengths = self._draw_cross_section(draw, along_px)
        self._unevenness = draw.rng.uniform(0, draw.maybe(0.6, 0, 0.8), len(self._strengths))
        self._unevenness[0] = 0
        self._repeat_ripple = Ripple(draw, draw.scale(15, 80) * PX)
        self._haze, self._haze_px = draw.maybe(0.4, 0.1, 0.7), draw.scale(4, 90)
        self._haze_ripple = Ripple(draw, draw.scale(6, 50) * PX), draw.maybe(0.5, 0.2, 0.9)
        self._ridge = (
            ridge_of(pick(draw, backgrounds)) if backgrounds and draw.chance(0.15) else None
        )
        self._ridge_px = draw.scale(0.7, 3), draw.scale(0.35, 0.9)
        if self._ridge is not None:
            self.blur_px = draw.scale(0.5, 2), 0.45

    @staticmethod
    def _draw_cross_section(draw: Draws, width_px: float) -> tuple[Array, Array]:
        """How far down the beam each parallel line lies, and how bright it is."""
        lines = [(0.0, 1.0)]
        if draw.chance(0.2):  # The far wall of a cannula, or the near one of a catheter.
            gap_px = width_px * draw.between(2.2, 3.5) + draw.between(0, 2.5)
            lines.append((gap_px * (1 if draw.chance(0.75) else -1), draw.between(0.4, 1)))
        if draw.chance(0.35):
            period_px = width_px * draw.between(2.3, 4) + draw.between(0, 6)
            first, loss = draw.between(0.25, 0.85), draw.between(0.5, 0.9)
            count = 1 + draw.index(7 if draw.chance(0.4) else 2)
            if draw.chance(0.15):  # Square on to the beam, a hollow needle rings on and on.
                count, loss = 6 + draw.index(12), draw.between(0.85, 0.97)
            lines += [(period_px * (order + 1), first * loss**order) for order in range(count)]
        depths_px, strengths = np.transpose(lines)
        return depths_px, strengths

    def paint(
        self, layer: Array, brush: Brush, points: Points, along: Array, profile: Array
    ) -> None:
        """`along` places each point in the line's own texture. `profile` is its brightness."""
        beams = brush.beams_at(points)
        for ripple, strength in self._ripples:
            profile = profile * (1 + strength * ripple(along)).clip(0.05, 1.6)
        if self._ridge is None:
            fading = step(2 * self._repeat_ripple(along))
            depths_px = self._depths_px
            brightness = self._strengths[:, None] * (1 - self._unevenness[:, None] * fading)
        else:
            rows, columns = self._ridge.shape
            depths_px = (np.arange(rows) - rows // 2) * self._ridge_px[1]
            places = np.abs(along / (PX * self._ridge_px[0]) % (2 * columns - 2) - columns + 1)
            brightness = self._ridge[:, places.astype(int)].clip(0, 1.4)
        lines = points + (depths_px * PX)[:, None, None] * beams
        brush.stroke(layer, lines, brightness * profile, self.blur_px)
        if self._haze:
            ripple, strength = self._haze_ripple
            patchy = (1 + strength * ripple(along)).clip(0, 1.6)
            curtain(layer, brush, points, profile * patchy * self._haze, self._haze_px)


def curtain(layer: Array, brush: Brush, points: Points, top: Array, fall_px: float) -> None:
    """A glow that hangs from a line, and fades down the beams."""
    points, top, blur_px = points[::3], top[::3], 0.8 + fall_px / 9
    depths_px = blur_px * (1 + 1.7 * np.arange(10))
    lines = points + (depths_px * PX)[:, None, None] * brush.beams_at(points)
    fading = np.exp((depths_px[0] - depths_px) / fall_px) * bell(np.arange(10) / 6)
    brush.stroke(layer, lines, fading[:, None] * top, (2, blur_px))


class Ink:
    """How a layer of strokes meets the tissue under it."""

    def __init__(self, draw: Draws) -> None:
        self._sharpness = draw.scale(0.6, 1.25)
        self._blend = draw.index(3)
        self._tissue_grain = draw.maybe(0.4, 0.3, 1.2)

    def laid_on(self, grey: Array, layer: Array, contrast: float) -> Array:
        """Where `layer` is 1, the picture gets about `contrast` brighter."""
        layer = cv2.pow(np.maximum(layer, 1e-4), self._sharpness)
        if self._tissue_grain:  # A line is speckled and smoothed as the rest of its picture is.
            near = cv2.blur(grey, (7, 7))
            layer *= (1 + self._tissue_grain * (grey - near) / (np.abs(near) + 0.08)).clip(0.2, 1.6)
        if self._blend == 0:
            return grey + layer * contrast
        level = cv2.blur(grey, (31, 31)) + contrast
        if self._blend == 1:
            return grey + np.maximum(level - grey, 0) * layer
        own = level * layer
        return np.cbrt(grey * grey * grey + own * own * own)
