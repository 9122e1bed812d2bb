"""A strip of the image that runs along the needle through a placed tip, and what it shows.

Its maps are (moments, across, along). Lengths are in the view's units, about 256 to a sector.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.detection.evidence import Evidence
from needletrace.detection.layout import INPUT_PX, px_to_cells
from needletrace.detection.view import View

STEP = 1.5
"""Units from one cell of a strip to the next."""
_PATCH = 5
"""Cells each way from a tip that give its looks."""
_RIDGE = 3
"""Cells from a shaft to the tissue beside it."""


@dataclass(frozen=True)
class Strip:
    """Points and directions are x + iy, in the image's pixels. The tip is in the middle cell."""

    view: View
    tip_px: complex
    heading: complex
    reach: tuple[int, int]
    """Cells each way from the middle: across, and along."""

    @cached_property
    def cells(self) -> Array:
        """Each cell as along + i across, from the middle."""
        across, along = (np.arange(-each, each + 1, dtype=np.float32) for each in self.reach)
        return along + 1j * across[:, None]

    @cached_property
    def is_in_view(self) -> Array:
        square_px = self._square_px
        return np.logical_and.reduce((square_px > -0.5) & (square_px < INPUT_PX - 0.5), axis=-1)

    @cached_property
    def _square_px(self) -> Array:
        points_px = self.to_px(self.cells.astype(complex))[..., None].view(float)
        return self.view.image_to_square(points_px).astype(np.float32)

    def to_px(self, cells: Array) -> Array:
        return self.tip_px + cells * (self.heading * STEP * self.view.unit_px)

    def to_cell(self, point_px: complex) -> complex:
        return (point_px - self.tip_px) / (self.heading * STEP * self.view.unit_px)

    def index_of(self, point_px: complex) -> tuple[int, int] | None:
        """The row and column of a point, if it is on the strip."""
        cell, (across, along) = self.to_cell(point_px), self.reach
        row, column = round(cell.imag), round(cell.real)
        return (
            (row + across, column + along) if abs(row) <= across and abs(column) <= along else None
        )

    def bump(self, point_px: complex, width: float) -> Array:
        """1 at the point, and a half `width` units from it."""
        miss = self.cells - self.to_cell(point_px)
        return 1 / (1 + (miss.real**2 + miss.imag**2) * np.float32((STEP / width) ** 2))

    def greys(self, square: Pixels) -> Array:
        levels = cv2.GaussianBlur(square.astype(np.float32), (0, 0), 0.8)
        return _sampled(levels, self._square_px)

    def tip_odds(self, evidence: Evidence) -> Array:
        """The network's log odds of a tip near each cell."""
        cells = px_to_cells(self._square_px).astype(np.float32)
        return _sampled(evidence.planes[..., 0].astype(np.float32), cells)

    def likeness(self, greys: Array, own: int) -> Array:
        """From -1 to 1: how much each cell looks as the tip does in the moment `own`."""
        across, along = self.reach
        patch = greys[
            own, across - _PATCH : across + _PATCH + 1, along - _PATCH : along + _PATCH + 1
        ]
        # One tall image is matched much sooner than many small ones.
        tall = np.pad(greys, ((0, 0), (_PATCH,) * 2, (_PATCH,) * 2), "edge")
        rows, columns = tall.shape[1:]
        tall = tall.reshape(-1, columns)
        patch = patch - patch.mean()
        mean = cv2.blur(tall, patch.shape)
        spread = cv2.blur(tall * tall, patch.shape) - mean * mean
        # Faint patches match anything by chance, so a match must be as bright too.
        scale = patch.size * (spread.clip(0) + patch.var() + 4) / 2
        matches = (cv2.filter2D(tall, -1, patch) / scale).reshape(-1, rows, columns)
        return matches[:, _PATCH:-_PATCH, _PATCH:-_PATCH]


def brightening(greys: Array) -> Array:
    """(moments - 1, across, along): how far a line along the strip gains on the tissue beside it.

    A needle brightens what it moves into, and darkens what it leaves, even in bright tissue.
    It is in units of the usual change at that place.
    """
    padded = np.pad(np.diff(greys, axis=0), ((0, 0), (_RIDGE,) * 2, (0, 0)), "edge")
    change = padded[:, _RIDGE:-_RIDGE] - (padded[:, : -2 * _RIDGE] + padded[:, 2 * _RIDGE :]) / 2
    return change / (cv2.blur(np.abs(change).mean(axis=0), (5, 9)) + 0.3)


def between(rows: Array, maps: Array) -> Array:
    """(moments, along): one row of each moment's map."""
    return maps[np.arange(len(rows)), rows]


def _sampled(plane: Array, places: Array) -> Array:
    x, y = places[..., 0], places[..., 1]
    return cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
