"""Needles drawn on their images, for notebooks and figures. Colours are BGR."""

from collections.abc import Collection, Sequence
from typing import Any

import cv2
import numpy as np

from needletrace.core.arrays import Pair, Pixels, Points
from needletrace.core.curve import resample
from needletrace.core.needle import Needle
from needletrace.core.settings import TrackSettings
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
_WHITE = (255, 255, 255)
_SUBPIXEL_BITS = 4


def frame_picture(
    pixels: Pixels,
    estimate: Estimate,
    trail_px: Collection[Pair],
    settings: TrackSettings,
    zoom: Pair = (1, 1),
) -> Pixels:
    """A frame with its needle, earlier tips, any target, a scale bar, and its status in words."""
    if zoom != (1, 1):
        pixels = cv2.resize(pixels, None, fx=zoom[0], fy=zoom[1], interpolation=cv2.INTER_CUBIC)
    picture = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    width = max(round(max(pixels.shape) / 700), 1)

    def placed(points_px: Points | Pair) -> Any:
        return np.add(points_px, 0.5) * zoom - 0.5

    if trail_px:
        # One call draws them all: a line from a point to itself is a dot.
        dots = _fixed(placed(np.array([*trail_px])))[:, None].repeat(2, axis=1)
        cv2.polylines(
            picture, [*dots], False, COLOURS["trail"], 2 * width, cv2.LINE_AA, _SUBPIXEL_BITS
        )
    if settings.target_px:
        place = placed(settings.target_px).round().astype(int).tolist()
        cv2.drawMarker(
            picture, place, _WHITE, cv2.MARKER_TILTED_CROSS, 10 * width, width, cv2.LINE_AA
        )
    time = "" if estimate.time_s is None else f"{estimate.time_s:.2f} s  "
    _write(picture, f"{time}{estimate.status}  {estimate.reason}", (10 * width, 20 * width), width)
    if settings.spacing_mm and (estimate.tip_mm or not estimate.tip_px):
        _scale_bar(picture, settings.spacing_mm[0] / zoom[0], width)
    if estimate.tip_px:
        colour = COLOURS[estimate.status]
        if estimate.shaft_px is not None:
            points = [_fixed(placed(estimate.shaft_px))]
            cv2.polylines(picture, points, False, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)
        _ring(picture, placed(estimate.tip_px), 3 * width, colour, -1)
        _ring(
            picture, placed(estimate.tip_px), (estimate.tip_r95_px or 0) * max(zoom), colour, width
        )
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


def _scale_bar(picture: Pixels, pixel_mm: float, width: int) -> None:
    rows, columns = picture.shape[:2]
    length_mm = max(
        (each for each in (2, 5, 10, 20, 50) if each <= pixel_mm * columns / 4), default=1
    )
    left, y = 12 * width, rows - 12 * width
    cv2.rectangle(
        picture, (left, y), (left + round(length_mm / pixel_mm) - 1, y + 2 * width), _WHITE, -1
    )
    _write(picture, f"{length_mm} mm", (left, y - 6 * width), width)


def _write(picture: Pixels, text: str, at: tuple[int, int], width: int) -> None:
    """With a shadow, so that it can be read on tissue."""
    for colour, shift in ((0, 0, 0), width), (_WHITE, 0):
        corner = at[0] + shift, at[1] + shift
        cv2.putText(
            picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45 * width, colour, 1, cv2.LINE_AA
        )


def _fixed(points_px: Points | Pair) -> Points:
    return np.rint(np.multiply(points_px, 1 << _SUBPIXEL_BITS)).astype(np.int32)


def _ring(picture: Pixels, at: Pair, radius_px: float, colour: tuple[int, ...], width: int) -> None:
    radius = round(radius_px * (1 << _SUBPIXEL_BITS))
    cv2.circle(picture, _fixed(at).tolist(), radius, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)
