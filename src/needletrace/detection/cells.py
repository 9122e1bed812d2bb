"""Maps of an image's cells, each 3 x 3 samples. A map is 8-bit, 0 or 255, as OpenCV likes it."""

from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array

CELL = 3


@dataclass(frozen=True)
class Parts:
    """The connected parts of a map. Part 0 is the empty rest, and has no area."""

    labels: Array
    widths: Array
    heights: Array
    areas: Array
    _places: Array

    def mean(self, values: Array) -> Array:
        """For each part, the mean of a value over its cells."""
        owners = self.labels.ravel()[self._places]
        totals = np.bincount(owners, values.ravel()[self._places], len(self.areas))
        return totals / np.maximum(self.areas, 1)

    def map_of(self, chosen: Array) -> Array:
        """The cells of the parts for which `chosen` is true."""
        cells = np.zeros(self.labels.shape, np.uint8)
        cells.ravel()[self._places] = as_map(chosen)[self.labels.ravel()[self._places]]
        return cells


def parts_of(cells: Array) -> Parts:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cells)
    stats[0] = 0
    widths, heights, areas = stats[:, cv2.CC_STAT_WIDTH :].T
    return Parts(labels, widths, heights, areas, np.flatnonzero(cells > 0))


def as_map(chosen: Array) -> Array:
    return chosen.view(np.uint8) * np.uint8(255)


def cell_centres(samples: Array) -> Array:
    return samples[1::CELL, 1::CELL].copy()


def cell_means(samples: Array) -> Array:
    return cell_centres(cv2.blur(samples, (CELL, CELL)))


def grown(levels: Array, size: int) -> Array:
    return cv2.dilate(levels, np.ones((size, size), np.uint8))


def shrunk(levels: Array, size: int) -> Array:
    return cv2.erode(levels, np.ones((size, size), np.uint8))


def closed(cells: Array, rows: int, columns: int) -> Array:
    """The map with every smaller gap filled."""
    return cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((rows, columns), np.uint8))


def opened(cells: Array, size: int) -> Array:
    """The map without whatever is thinner than `size`, even where that lies along the edge."""
    return grown(cv2.erode(cells, np.ones((size, size), np.uint8), borderValue=(0,)), size)


def spread(levels: Array, rows: int, columns: int) -> Array:
    """The highest level less the lowest, in a window round each place."""
    return cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((rows, columns), np.uint8))


def rim(shape: tuple[int, ...], width: int) -> Array:
    """True within `width` of the edge."""
    is_near = np.ones(shape, bool)
    is_near[width:-width, width:-width] = False
    return is_near


def convex_outline(cells: Array) -> Array:
    contours, _ = cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.fillConvexPoly(np.zeros_like(cells), cv2.convexHull(np.vstack(contours)), (255,))
