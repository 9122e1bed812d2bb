"""Strokes and grain that are smeared across the beams, as every echo is."""

import math
from functools import cache

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels, Points
from needletrace.simulation.imaging.beams import polar
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.probe import Fan

SIZE_PX = 256
"""Paintings are squares of this size, whatever the shape of the image that they stand for."""
PX = 1 / SIZE_PX

# No beam is infinitely thin at the probe's face, however tight its curve.
_LEAST_RADIUS = 0.15
_CELLS_PER_WIDTH = 1.4
_FINEST_CELL = 0.5 * PX
_MARGIN_CELLS = 6


class Brush:
    """Paints in one fan."""

    def __init__(self, fan: Fan) -> None:
        self.fan = fan
        self._apex = np.array([fan.apex_x, fan.apex_y - max(_LEAST_RADIUS - fan.radius, 0)])
        centres = (np.arange(SIZE_PX, dtype=np.float32) + 0.5) * PX
        self.x, self.y = (centres * fan.aspect)[None, :], centres[:, None]
        self.angle, self.range = self.polar(self.x, self.y)

    def polar(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Each point's beam, as an angle, and its distance along that beam."""
        return polar(x - float(self._apex[0]), y - float(self._apex[1]))

    def beams_at(self, points: Points) -> Array:
        """Unit vectors that point away from the probe."""
        away = points - self._apex
        return away / np.linalg.norm(away, axis=-1, keepdims=True)

    def to_px(self, points: Points) -> Array:
        return points * (SIZE_PX / self.fan.aspect, SIZE_PX) - 0.5

    def sample(self, image: Pixels, points: Points) -> Array:
        """The image's values at points, with zeros beyond its edge."""
        columns, rows = np.rint(self.to_px(points)).astype(int).T
        within = (np.minimum(columns, rows) >= 0) & (np.maximum(columns, rows) < SIZE_PX)
        return image[rows * within, columns * within] * within

    def stroke(self, layer: Array, points: Points, brightness: Array, blur_px: Pair) -> None:
        """Brightens `layer` to a line through `points`, (lines, points, 2) or (points, 2).

        `blur_px` is the Gaussian's width across the beams and along them. Points should lie
        closer together than that. The brightest place gets the highest `brightness`.
        """
        if not brightness.size or (peak := float(brightness.max())) < 0.01:
            return
        angle, distance = self.polar(points[..., 0], points[..., 1])
        middle = float(distance.mean())
        across, along = (width * PX for width in blur_px)
        cell_rad = max(across / _CELLS_PER_WIDTH, _FINEST_CELL) / middle
        cell = max(along / _CELLS_PER_WIDTH, _FINEST_CELL)
        first_rad = float(angle.min()) - _MARGIN_CELLS * cell_rad
        first = float(distance.min()) - _MARGIN_CELLS * cell
        canvas = _splat((angle - first_rad) / cell_rad, (distance - first) / cell, brightness)
        canvas = cv2.GaussianBlur(canvas, (9, 9), across / middle / cell_rad, sigmaY=along / cell)

        corners_px = self.to_px(points.reshape(-1, 2))
        reach_px = 2 + 4 * max(blur_px) * max(float(distance.max()) / middle, 1 / self.fan.aspect)
        left, top = np.maximum(corners_px.min(axis=0) - reach_px, 0).astype(int)
        right, bottom = np.maximum(corners_px.max(axis=0) + reach_px, 0).astype(int)
        box = slice(top, bottom), slice(left, right)
        if layer[box].size:
            columns, rows = (
                (self.angle[box] - first_rad) / cell_rad,
                (self.range[box] - first) / cell,
            )
            canvas = np.multiply(canvas, peak / float(canvas.max()))
            np.maximum(
                layer[box], cv2.remap(canvas, columns, rows, cv2.INTER_LINEAR), out=layer[box]
            )

    def grain(self, draw: Draws, size_px: Pair) -> Array:
        """Unit noise, whose grains have a given width across the beams and along them."""
        middle = float(self.range[SIZE_PX // 2, SIZE_PX // 2])
        across, along = (_BANK_GRAIN / (width * PX) for width in size_px)
        columns = self.angle * (middle * across) + draw.between(1000, 2000)
        rows = (self.range - middle) * along + draw.between(1000, 2000)
        return cv2.remap(_grain_bank(), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def blank() -> Array:
    return np.zeros((SIZE_PX, SIZE_PX), np.float32)


_BANK_GRAIN = 1.0


@cache
def _grain_bank() -> Array:
    noise = np.random.default_rng(0).standard_normal((768, 768), np.float32)
    soft = cv2.GaussianBlur(noise, (0, 0), _BANK_GRAIN)
    return soft / soft.std()


def _splat(columns: Array, rows: Array, weights: Array) -> Array:
    """A canvas in which each point is shared among its four nearest cells."""
    width, height = int(columns.max()) + _MARGIN_CELLS + 1, int(rows.max()) + _MARGIN_CELLS + 1
    if columns.shape[-1] > 1:  # So that a line is as bright across the beams as along them.
        steps = np.hypot(np.diff(columns), np.diff(rows))
        weights = weights * (np.concatenate([steps, steps[..., -1:]], axis=-1) + 1e-3)
    right, lower = (columns % 1).ravel(), (rows % 1).ravel()
    cells = (rows.astype(int) * width + columns.astype(int)).ravel()
    upper_part, lower_part = weights.ravel() * (1 - lower), weights.ravel() * lower
    shares = [part * side for part in (upper_part, lower_part) for side in (1 - right, right)]
    places = np.concatenate([cells, cells + 1, cells + width, cells + width + 1])
    canvas = np.zeros(math.prod((height, width)), np.float32)
    np.add.at(canvas, places, np.concatenate(shares).astype(np.float32))
    return canvas.reshape(height, width)
