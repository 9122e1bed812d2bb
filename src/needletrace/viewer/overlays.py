"""Needles drawn on their images, for notebooks and figures. Colours are BGR."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Pair, Pixels, Points
from needletrace.core.curve import resample
from needletrace.core.needle import Needle
from needletrace.core.track import Estimate
from needletrace.core.volume import Volume
from needletrace.detection.margins import blanked_still

COLOURS = {
    "seen": (120, 220, 60),
    "uncertain": (40, 190, 255),
    "predicted": (40, 190, 255),
    "corrected": (255, 130, 220),
    "trail": (255, 190, 90),
}
_SUBPIXEL_BITS = 4


def frame_picture(pixels: Pixels, estimate: Estimate, trail: Iterable[Estimate] = ()) -> Pixels:
    """A frame without its margins, with the shaft, the tip's radius and the earlier sure tips."""
    picture = cv2.cvtColor(blanked_still(pixels), cv2.COLOR_GRAY2BGR)
    width = max(round(max(pixels.shape) / 600), 1)
    for earlier in trail:
        if earlier.tip_px and earlier.status in ("seen", "corrected"):
            _ring(picture, earlier.tip_px, width, COLOURS["trail"], -1)
    if estimate.tip_px:
        colour = COLOURS[estimate.status]
        if estimate.shaft_px is not None:
            points = [_fixed(estimate.shaft_px)]
            cv2.polylines(picture, points, False, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)
        _ring(picture, estimate.tip_px, 3 * width, colour, -1)
        _ring(picture, estimate.tip_px, estimate.tip_r95_px or 0, colour, width)
    return picture


def implant_picture(volume: Volume, needles: Sequence[Needle]) -> Pixels:
    courses = [volume.mm_to_index(resample(needle.path_mm, 200)) for needle in needles]
    at = round(np.median([each[:, 0] for each in courses])) if needles else len(volume.voxels) // 2
    pixels = volume.voxels[min(max(at, 0), len(volume.voxels) - 1)]
    picture = cv2.cvtColor(blanked_still(pixels), cv2.COLOR_GRAY2BGR)
    radius_px = 2 / max(volume.pixel_spacing_mm)
    for needle, course in zip(needles, courses, strict=True):
        depth, y, x = course[np.abs(course[:, 0] - at).argmin()].tolist()
        if abs(depth - at) < 1:
            colour = COLOURS["uncertain" if needle.doubts else "seen"]
            _ring(picture, (x, y), radius_px, colour, 1)
            corner = round(x + radius_px), round(y - radius_px / 2)
            cv2.putText(picture, needle.id, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour)
    return picture


def _fixed(points_px: Points | Pair) -> Points:
    return np.rint(np.multiply(points_px, 1 << _SUBPIXEL_BITS)).astype(np.int32)


def _ring(picture: Pixels, at: Pair, radius_px: float, colour: tuple[int, ...], width: int) -> None:
    radius = round(radius_px * (1 << _SUBPIXEL_BITS))
    cv2.circle(picture, _fixed(at).tolist(), radius, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)
