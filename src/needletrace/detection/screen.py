"""What a whole computer screen does to an ultrasound: a window among others, or inverted greys."""

import math

import cv2
import numpy as np

from needletrace.core.arrays import Box, Pixels, box_round
from needletrace.detection.cells import (
    as_map,
    closed,
    convex_outline,
    grown,
    opened,
    parts_of,
    spread,
)
from needletrace.detection.detector import Detector
from needletrace.detection.sector import find_sector

_WORKING_PX = 240
_CHANGE, _VISIBLE = 1, 20


def live_window(before: Pixels, now: Pixels, known: Box | None) -> Box | None:
    """The one part that flickers, if it has a flat surround amid a still picture.

    A `known` window grows to take in what is found, and lapses if much changes outside it.
    """
    step = max(max(now.shape) // _WORKING_PX, 1)
    before, now = before[::step, ::step], now[::step, ::step]
    changed = as_map(cv2.absdiff(now, before) > _CHANGE)
    parts = parts_of(opened(closed(changed, 5, 5), 7))
    if parts.areas.max() < 0.01 * now.size:
        return known
    inside = convex_outline(parts.map_of(parts.areas >= 0.25 * parts.areas.max()))
    left, top, width, height = cv2.boundingRect(grown(inside, 3))
    outside, surround = grown(inside, 9) == 0, grown(inside, 9) > grown(inside, 3)
    if width * height > 0.5 * now.size or (changed[outside] > 0).mean() > 0.03:
        return None
    is_framed = (spread(now, 3, 3)[surround] <= 3).mean() > 0.4
    if not is_framed or (now[outside] > _VISIBLE).mean() < 0.5:
        return known
    found = left * step, top * step, (left + width) * step, (top + height) * step
    return box_round([found, known or found])


def sector_within(pixels: Pixels, window: Box | None) -> Box:
    left, top, right, bottom = window or (0, 0, *pixels.shape[::-1])
    box = find_sector(pixels[top:bottom, left:right]).box
    return box[0] + left, box[1] + top, box[2] + left, box[3] + top


def inversion_vote(detector: Detector, pixels: Pixels) -> float:
    """Above 0 if echoes seem to be drawn dark on light. Only a bright picture can be."""
    levels = cv2.resize(pixels, (128, 128), interpolation=cv2.INTER_NEAREST)
    if min(np.median(levels), np.median(levels[32:-32, 32:-32])) < 128:
        return -math.inf
    middle = cv2.resize(pixels, (128, 128), interpolation=cv2.INTER_AREA)[16:-16, 16:-16].astype(
        "f"
    )
    detail = middle - cv2.GaussianBlur(middle, (0, 0), 4)
    # What stands out from tissue is nearly always an echo.
    skew = float(np.mean(detail**3) / (detail.std() ** 3 + 1e-6))
    return detector.clarity(~pixels) - detector.clarity(pixels) - 4 * min(max(skew, -1), 1)
