"""The network's inputs and outputs, which training and inference must agree on."""

from enum import IntEnum

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels, Points

INPUT_PX = 256
"""The sector is stretched to a square of this size."""
CELL_PX = 4
CELLS = INPUT_PX // CELL_PX


class Map(IntEnum):
    """The planes of the output, each of `CELLS` x `CELLS`."""

    TIP = 0
    """The log odds of "the tip is in this cell" against "there is no needle"."""
    SHAFT = 1
    """The logit of "the shaft crosses this cell"."""
    OFFSET_X = 2
    """From the cell's centre to the tip, in cells."""
    OFFSET_Y = 3
    LOG_ERROR = 4
    """The logarithm of that offset's expected error, in cells."""
    HEADING_X = 5
    """The way that the tip points, in the stretched square."""
    HEADING_Y = 6
    TIP_SHOWS = 7
    """The logit of "a tip here is visible", as against hidden in a shadow."""


def entry_plane(entry_px: Points | None) -> Array:
    """The input that tells the network where the shaft enters the square. Zero if unknown."""
    if entry_px is None:
        return np.zeros((CELLS, CELLS), np.float32)
    centres_px = cells_to_px(np.arange(CELLS))
    distance_px = np.hypot(centres_px - entry_px[0], (centres_px - entry_px[1])[:, None])
    return np.exp(distance_px / (-0.1 * INPUT_PX)).astype(np.float32)


def cells_to_px(cells: Array) -> Array:
    return (cells + 0.5) * CELL_PX - 0.5


def px_to_cells(points_px: Points) -> Array:
    return (points_px + 0.5) / CELL_PX - 0.5


def network_inputs(square: Pixels, earlier: Pixels | None) -> tuple[Array, Array]:
    """A square of 8-bit pixels, and its change since an earlier one at half the resolution.

    Both are divided by the square's own contrast, so that a scanner's gain hardly matters. The
    change is zero for a still.
    """
    mean, spread = (float(value[0, 0]) for value in cv2.meanStdDev(square))
    scale = 1 / (spread + 12)
    image = cv2.addWeighted(square, scale, square, 0, -mean * scale, dtype=cv2.CV_32F)
    half = (INPUT_PX // 2, INPUT_PX // 2)
    if earlier is None:
        return image, np.zeros(half, np.float32)
    change = cv2.addWeighted(square, 2 * scale, earlier, -2 * scale, 0, dtype=cv2.CV_32F)
    return image, cv2.resize(change, half, interpolation=cv2.INTER_AREA)
