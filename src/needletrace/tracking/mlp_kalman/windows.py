"""The perceptron's input: the same square of the last four frames, shrunk."""

from collections.abc import Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels, Points

FRAMES = 4
WINDOW_PX = 115
CELLS = 23
CELL_PX = WINDOW_PX // CELLS
INPUTS = FRAMES * CELLS**2


def cell_means(pixels: Pixels) -> Array:
    """The mean of the cell round every pixel, from which any window can be picked."""
    return cv2.blur(pixels, (CELL_PX, CELL_PX), borderType=cv2.BORDER_CONSTANT)


def cut(means: Sequence[Array], centre_px: Points, cells: int = CELLS) -> Array:
    """(frames, cells, cells) round a whole-pixel (x, y), black beyond the image."""
    columns, rows = centre_px[:, None] + (np.arange(cells) - cells // 2) * CELL_PX
    height, width = means[0].shape
    inside = np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width))
    places = np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))
    return np.stack([frame[places] for frame in means]) * inside


def as_inputs(windows: Array) -> Array:
    """(samples, 2116). Open: each sample is standardised, so that gain does not matter."""
    values = windows.reshape(len(windows), INPUTS).astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    return values / (values.std(axis=1, keepdims=True) + 4)
