"""A strip of tissue that runs along the needle through a placed tip, and what it shows.

Its maps are (moments, across, along). Lengths are in the view's units, about 256 to a sector.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.layout import INPUT_PX, px_to_cells
from needletrace.reviewing.mending.course import Course
from needletrace.reviewing.mending.footage import Footage, sampled

STEP = 1.5
"""Units from one cell of a strip to the next."""
_STILL_GREYS, _SPECKLE, _STRONGEST = 2, 1.5, 9
_PATCH = 5
"""Cells each way from a tip that give its looks."""
_RIDGE = 3
"""Cells from a shaft to the tissue beside it."""


class Strip:
    """It moves with the tissue. `reach` is the cells each way from the tip: across, and along."""

    def __init__(
        self, footage: Footage, frames: Sequence[int], course: Course, reach: tuple[int, int]
    ) -> None:
        self._footage, self._frames, self.reach = footage, frames, reach
        across, along = (np.arange(-each, each + 1, dtype=np.float32) for each in reach)
        self.cells = along + 1j * across[:, None]
        """As along + i across, from the middle."""
        steady = footage.to_square(course.points_px(self.cells * STEP))
        self._places = np.array([footage.drifted(at, steady) for at in frames])
        self.points_px = footage.to_image(self._places)
        """Where each cell is in each moment's image, as x + iy."""
        self.greys = np.array([sampled(footage.steadied(at), steady) for at in frames])
        x, y = np.moveaxis(np.abs(self._places - (INPUT_PX - 1) / 2), -1, 0)
        is_outside = np.maximum(x, y) > INPUT_PX / 2
        # The screen before the needle's entry never changes. A shadow further in may not either.
        is_screen = is_outside | (np.ptp(self.greys, axis=0) < _STILL_GREYS) & footage.is_in_plane
        self.is_in_view = ~(is_outside | np.logical_and.accumulate(is_screen, axis=2))

    def index_of(self, moment: int, point_px: complex) -> tuple[int, int] | None:
        """The row and column of a point, if it is on the strip."""
        nearness = self.bump(moment, point_px, STEP)
        return divmod(int(nearness.argmax()), nearness.shape[1]) if nearness.max() > 0.5 else None

    def bump(self, moment: int, point_px: complex, width: float) -> Array:
        """1 at the point, and a half `width` units from it."""
        miss = (self.points_px[moment] - point_px) / float(width * self._footage.view.unit_px)
        return 1 / (1 + miss.real**2 + miss.imag**2)

    def tip_odds(self, moment: int) -> Array:
        """The network's log odds of a tip near each cell."""
        planes = self._footage.evidence(self._frames[moment]).planes
        return sampled(planes[..., 0].astype(np.float32), px_to_cells(self._places[moment]))


def likeness(greys: Array, own: int) -> Array:
    """From -1 to 1: how much each cell looks as the middle one does in the moment `own`."""
    across, along = (side // 2 for side in greys.shape[1:])
    patch = greys[own, across - _PATCH : across + _PATCH + 1, along - _PATCH : along + _PATCH + 1]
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
    It is in units of the usual change at that place, less what speckle may give: or else a tip
    would gain by running about.
    """
    padded = np.pad(np.diff(greys, axis=0), ((0, 0), (_RIDGE,) * 2, (0, 0)), "edge")
    change = padded[:, _RIDGE:-_RIDGE] - (padded[:, : -2 * _RIDGE] + padded[:, 2 * _RIDGE :]) / 2
    change /= cv2.blur(np.abs(change).mean(axis=0), (5, 9)) + 0.3
    return change.clip(-_STRONGEST, _STRONGEST) - change.clip(-_SPECKLE, _SPECKLE)
