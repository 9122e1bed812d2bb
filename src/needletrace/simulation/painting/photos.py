"""Real needle-free images, made ready to be painted on."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.detection.sector import find_sector
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.insertion.probe import Fan, flat_fan

_STORED_PX = 384
_RIDGE_COLUMNS = 192
_RIDGE_HALF_ROWS = 9


@dataclass(frozen=True)
class Photo:
    """A background's sector, stretched to a square."""

    pixels: Pixels
    mask: Array
    fan: Fan


@cache
def photo_of(background: Background) -> Photo:
    sector = find_sector(background.pixels)
    left, top, right, bottom = sector.box
    pixels, mask = (
        cv2.resize(image[top:bottom, left:right], (_STORED_PX, _STORED_PX))
        for image in (background.pixels, sector.mask.view(np.uint8))
    )
    outline = cv2.convexHull(cv2.findNonZero(mask)) if mask.any() else None
    mask = np.ones_like(mask) if outline is None else cv2.fillConvexPoly(mask, outline, (1,))
    aspect = background.aspect * (right - left) / (bottom - top)
    return Photo(pixels, mask, _fitted_fan(mask, aspect))


def _fitted_fan(mask: Array, aspect: float) -> Fan:
    """The fan whose sides are the mask's, or a rectangle if those hardly spread."""
    widths = mask.sum(axis=1) * (aspect / _STORED_PX)
    widest = int(np.argmax(widths > 0.95 * widths.max()))
    if widest < _STORED_PX // 5:
        return flat_fan(aspect)
    rows = np.arange(widest // 4, widest)
    slope, top_width = np.polyfit(rows / _STORED_PX, widths[rows], 1).tolist()
    if slope < 0.25:
        return flat_fan(aspect)
    half_angle_rad, above = math.atan(slope / 2), max(top_width / slope, 0.01)
    radius = min(above / math.cos(half_angle_rad), above + 0.2)
    apex_x = float(np.flatnonzero(mask[widest]).mean()) * aspect / _STORED_PX
    return Fan(aspect, radius, half_angle_rad, 1 + above - radius, apex_x, -above)


@cache
def ridge_of(background: Background) -> Array:
    """The image's brightest layer, pulled straight, as (rows, columns) from 0 to about 1.

    A needle that wears it has real texture, so that texture cannot be what marks a needle.
    """
    photo = photo_of(background)
    size = (_RIDGE_COLUMNS, _STORED_PX)
    grey = cv2.resize(photo.pixels * photo.mask, size, interpolation=cv2.INTER_AREA)
    lines = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((15, 1), np.uint8)).astype(np.float32)
    totals = cv2.GaussianBlur(lines, (0, 0), 1).T.copy()
    totals[:, : _STORED_PX // 12] = 0
    for before, column in pairwise(totals):
        column += cv2.dilate(before, np.ones((3, 1), np.uint8)).ravel()
    course = [int(totals[-1].argmax())]
    for column in totals[-2::-1]:
        low = max(course[-1] - 1, 0)
        course.append(low + int(column[low : course[-1] + 2].argmax()))
    centres = cv2.blur(np.array([course[::-1]], np.float32), (5, 1))
    rows = centres + np.arange(-_RIDGE_HALF_ROWS, _RIDGE_HALF_ROWS + 1, dtype=np.float32)[:, None]
    columns = np.zeros_like(rows) + np.arange(_RIDGE_COLUMNS, dtype=np.float32)
    strip: Array = cv2.remap(lines, columns, rows, cv2.INTER_LINEAR)
    level = cv2.blur(strip[None, _RIDGE_HALF_ROWS], (25, 1))
    strip = (strip / (level + 1))[:, level[0] >= np.median(level)]
    return strip * np.hanning(len(strip))[:, None].astype(np.float32) ** 1.5
