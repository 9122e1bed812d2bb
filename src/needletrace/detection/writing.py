"""Finds writing that is dim, blurred or askew, in an image about 640 pixels wide."""

import math

import cv2
import numpy as np

from needletrace.core.arrays import Pixels
from needletrace.detection.cells import as_map, closed, grown, spread

_FAINTEST_STROKE = 14
_SHORTEST_ROW_PX, _LOWEST_ROW_PX, _TALLEST_ROW_PX = 24, 4, 40
_STEEPEST = math.tan(math.radians(25))


def strokes(image: Pixels) -> Pixels:
    """Thin marks, light or dark, near which edges run up and down as much as sideways."""
    bar = np.ones((1, 11), np.uint8)
    thin = cv2.max(
        *(cv2.morphologyEx(image, kind, bar) for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    )
    across, down = (cv2.blur(spread(image, *window), (15, 11)) for window in ((1, 3), (3, 1)))
    return as_map((thin > _FAINTEST_STROKE) & (across > down // 2))


def rows_of_writing(image: Pixels) -> Pixels:
    """Long, low runs of strokes that stand on smooth ground, as echoes in tissue never do."""
    soft, rows = cv2.GaussianBlur(image, (0, 0), 0.7), np.zeros_like(image)
    across, down = spread(soft, 1, 3), spread(soft, 3, 1)
    rough = cv2.max(across, down)
    for kind in cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT:
        ink = cv2.morphologyEx(soft, kind, np.ones((9, 9), np.uint8))
        runs = closed(as_map(ink > _FAINTEST_STROKE), 1, 15)
        near_runs = grown(runs, 5)
        outlines = cv2.findContours(runs, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        # Speckle gives hundreds of runs, so the cheapest tests come first.
        for outline in (each for each in outlines if len(each) > 2):
            left, top, width, height = cv2.boundingRect(outline)
            if width < _SHORTEST_ROW_PX or not _LOWEST_ROW_PX <= height <= width * _STEEPEST + 8:
                continue
            # An outline runs through its pixels' centres, so they cover a little more than it.
            area, length = cv2.contourArea(outline), cv2.arcLength(outline, True)
            if area > _TALLEST_ROW_PX * width or area + length / 2 + 1 < _LOWEST_ROW_PX * width:
                continue
            box = (
                slice(max(top - 8, 0), top + height + 8),
                slice(max(left - 8, 0), left + width + 8),
            )
            own, corner = np.zeros(ink[box].shape, np.uint8), (-box[1].start, -box[0].start)
            cv2.fillPoly(own, [outline], 255, offset=corner)
            if not _LOWEST_ROW_PX <= cv2.countNonZero(own) / width <= _TALLEST_ROW_PX:
                continue
            if cv2.mean(across[box], own)[0] <= 0.65 * cv2.mean(down[box], own)[0]:
                continue
            unrest = rough[box][grown(own, 15) > near_runs[box]]
            if len(unrest) > 3 * width and _high(ink[box][own > 0]) > 6 * _high(unrest):
                rows[box] |= own
    return rows


def _high(levels: Pixels) -> float:
    """The 80th percentile, as `np.quantile` gives it, at a tenth of the cost on so few values."""
    ordered, place = np.sort(levels, kind="stable"), 0.8 * (len(levels) - 1)
    below, above = int(ordered[math.floor(place)]), int(ordered[math.ceil(place)])
    return below + (above - below) * (place % 1)
