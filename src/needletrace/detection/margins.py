"""Blanks whatever could be a burnt-in name, and keeps every echo.

Outside the sure tissue, only what could spell something goes: letters need crisp upright strokes,
whereas the beam smears echoes sideways. In a recording, text also stands still while echoes come
and go.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Box, Pixels
from needletrace.detection.cells import (
    as_map,
    closed,
    convex_outline,
    grown,
    opened,
    parts_of,
    rim,
    spread,
)
from needletrace.detection.screen import live_window
from needletrace.detection.sector import find_sector
from needletrace.detection.writing import rows_of_writing, strokes

UNCLEAR_EDGE = (
    "The ultrasound's edge is unclear, as in a photo of a screen, so only what is surely tissue is "
    "shown or recorded. Give --crop to set it."
)
_WORKING_PX = 640
_SURVEY_EVERY = 8
_ROUGHEST_RIM = 0.25


class Margins:
    """For frames of one recording, in order, or for unrelated `stills`."""

    def __init__(self, crop_px: Box | None = None, *, stills: bool = False) -> None:
        self._crop_px, self._stills = crop_px, stills
        self.lead_frames = 0 if stills else 4
        """How many frames should be watched before the first is blanked."""
        self.is_unclear = False
        self.box: Box = (0, 0, 0, 0)
        """Round all that is kept."""
        self._before: Pixels | None = None
        self._look: Pixels = np.zeros(0, np.uint8)
        self._age = 0

    def watch(self, pixels: Pixels) -> None:
        """Looks afresh if the last look is old, or the picture has changed much since."""
        step = max(min(pixels.shape) // 96, 1)
        look = cv2.resize(pixels[::step, ::step], (24, 24), interpolation=cv2.INTER_AREA)
        if self._stills or self._before is None or self._before.shape != pixels.shape:
            self._before, self._window, self._surveys = None, self._crop_px, 0
        elif (
            self._surveys >= self.lead_frames
            and self._age < _SURVEY_EVERY
            and cv2.absdiff(look, self._look).max() <= 24
        ):
            self._age += 1
            return
        elif not self._crop_px:
            known, self._window = self._window, live_window(self._before, pixels, self._window)
            self._surveys *= known == self._window
        left, top, right, bottom = self._window or (0, 0, *pixels.shape[::-1])
        part = slice(top, bottom), slice(left, right)
        before = None if self._before is None else self._before[part]
        self._kept = np.zeros(pixels.shape, np.uint8)
        if pixels[part].size:
            self._kept[part] = self._survey(pixels[part], before)
        left, top, width, height = cv2.boundingRect(self._kept if self._kept.any() else ~self._kept)
        self.box = left, top, left + width, top + height
        self._before, self._look, self._age = pixels.copy(), look, 0
        self._surveys += 1

    def blanked(self, pixels: Pixels) -> Pixels:
        return pixels & self._kept

    def _survey(self, pixels: Pixels, before: Pixels | None) -> Pixels:
        scale = _WORKING_PX / max(pixels.shape)
        size = [max(round(side * scale), 1) for side in pixels.shape[::-1]]
        small = cv2.resize(
            pixels, size, interpolation=cv2.INTER_LINEAR if scale > 0.4 else cv2.INTER_AREA
        )
        sector = find_sector(pixels)
        tissue, lettering = _resized(sector.tissue, size), _resized(sector.lettering, size)
        sure = _resized(as_map(sector.mask), size)
        rows = rows_of_writing(small)
        lettering |= grown(rows, 9)
        if not self._surveys:
            self._ever_tissue, self._restless = np.zeros_like(sure), np.zeros_like(sure)
            self._lettered = lettering
        if (rows & tissue).any() and (textured := _off_screen(small, rows)) is not None:
            self.is_unclear = True
            return _resized(textured & ~grown(rows, 13), pixels.shape[::-1])
        if before is not None:
            change = cv2.absdiff(small, cv2.resize(before, size))
            # Compression makes writing flicker too, but by a small share of its brightness.
            self._restless |= grown(opened(as_map(change > 3 + grown(small, 5) // 4), 2), 5)
        self._ever_tissue |= sure if tissue.any() else 0
        # Tissue may look like writing in one frame, but not in frame after frame.
        lasting, self._lettered = lettering & self._lettered, lettering
        room = np.full_like(sure, 255)
        if (lettering & ~grown(tissue, 9)).any():  # There is a screen round it.
            left, top, right, bottom = (round(side * scale) for side in sector.box)
            room[:top] = room[bottom:] = room[:, :left] = room[:, right:] = 0
            room = grown(room, 5)
        spelling = grown(strokes(small), 13) & ~(grown(sure | tissue, 5) | self._restless)
        kept = (room | self._ever_tissue) & ~(spelling | lasting | lettering & ~grown(tissue, 9))
        return _resized(kept, pixels.shape[::-1])


def blanked_still(pixels: Pixels, crop_px: Box | None = None) -> Pixels:
    margins = Margins(crop_px)
    margins.watch(pixels)
    return margins.blanked(pixels)


def _off_screen(image: Pixels, writing: Pixels) -> Pixels | None:
    """The outline of what is rougher than the writing's ground, if that ground runs right round."""
    roughness = cv2.blur(spread(cv2.GaussianBlur(image, (0, 0), 1.5), 5, 5).astype("f"), (15, 15))
    ground = grown(writing, 45) > grown(writing, 25)
    is_rough = roughness > 1.25 * np.median(roughness[ground]) + 0.5
    is_black = cv2.blur(image, (9, 9)) < 3  # No photo has any.
    if is_rough[rim(image.shape, 8)].mean() > _ROUGHEST_RIM or is_black.mean() > 0.02:
        return None
    parts = parts_of(opened(closed(as_map(is_rough) & ~grown(writing, 25), 9, 9), 31))
    large = parts.map_of(parts.areas > 0.2 * parts.areas.max())
    return convex_outline(large) if large.any() else large


def _resized(cells: Pixels, size: Sequence[int]) -> Pixels:
    return cv2.resize(cells, size, interpolation=cv2.INTER_NEAREST_EXACT)
