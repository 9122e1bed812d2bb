"""Blanks whatever could be a burnt-in name, and keeps every echo.

Outside the sure tissue, only what could spell something goes: letters need crisp upright strokes,
whereas the beam smears echoes sideways. In a recording, text also stands still while echoes come
and go.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Box, Pixels, box_round
from needletrace.detection.cells import as_map, convex_outline, grown, opened, spread
from needletrace.detection.screen import live_window
from needletrace.detection.sector import find_sector

UNCLEAR_EDGE = (
    "The ultrasound's edge is unclear, as in a photo of a screen, so only what is surely tissue is "
    "shown or recorded. Give --crop to set it."
)
_WORKING_PX = 640
_FAINTEST_STROKE = 14
_SURVEY_EVERY = 8
_SMOOTH_SHARE = 0.3


class Margins:
    """For frames of one recording, in order, or for unrelated `stills`."""

    def __init__(self, crop_px: Box | None = None, *, stills: bool = False) -> None:
        self._crop_px, self._stills = crop_px, stills
        self.lead_frames = 0 if stills else 4
        """How many frames should be watched before the first is blanked."""
        self.is_unclear = False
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
        elif not self._crop_px and (window := live_window(self._before, pixels)):
            grown_px = box_round([window, self._window or window])
            self._window, self._surveys = grown_px, self._surveys * (grown_px == self._window)
        left, top, right, bottom = self._window or (0, 0, *pixels.shape[::-1])
        part = slice(top, bottom), slice(left, right)
        before = None if self._before is None else self._before[part]
        self._kept = np.zeros(pixels.shape, np.uint8)
        if pixels[part].size:
            self._kept[part] = self._survey(pixels[part], before)
        self._before, self._look, self._age = pixels.copy(), look, 0
        self._surveys += 1

    def blanked(self, pixels: Pixels) -> Pixels:
        return pixels & self._kept

    @property
    def box(self) -> Box:
        """Round all that is kept."""
        left, top, width, height = cv2.boundingRect(self._kept if self._kept.any() else ~self._kept)
        return left, top, left + width, top + height

    def _survey(self, pixels: Pixels, before: Pixels | None) -> Pixels:
        scale = _WORKING_PX / max(pixels.shape)
        size = [max(round(side * scale), 1) for side in pixels.shape[::-1]]
        small = cv2.resize(
            pixels, size, interpolation=cv2.INTER_LINEAR if scale > 0.4 else cv2.INTER_AREA
        )
        if (flat := _without_glare(small)) is not None:
            sector, strokes = find_sector(flat), _strokes(flat)
            tissue = _resized(sector.tissue, size)
            outline = convex_outline(tissue) if tissue.any() else tissue
            if np.count_nonzero(strokes & ~grown(outline, 15)) > 100:
                self.is_unclear = True
                return _resized(outline & as_map(sector.mask), pixels.shape[::-1])
        sector = find_sector(pixels)
        tissue, lettering = _resized(sector.tissue, size), _resized(sector.lettering, size)
        sure = _resized(as_map(sector.mask), size)
        if not self._surveys:
            self._ever_tissue, self._restless = np.zeros_like(sure), np.zeros_like(sure)
            self._always_lettered = lettering
        if before is not None:
            change = cv2.absdiff(small, cv2.resize(before, size))
            # Compression makes writing flicker too, but by a small share of its brightness.
            self._restless |= grown(opened(as_map(change > 3 + grown(small, 5) // 4), 2), 5)
        self._ever_tissue |= sure if tissue.any() else 0
        # Tissue may look like writing in one frame, but not in frame after frame.
        self._always_lettered = lettering & (self._always_lettered | ~self._restless)
        room = np.full_like(sure, 255)
        if (lettering & ~grown(tissue, 9)).any():  # There is a screen round it.
            left, top, right, bottom = (round(side * scale) for side in sector.box)
            room[:top] = room[bottom:] = room[:, :left] = room[:, right:] = 0
        spelling = grown(_strokes(small), 13) & ~sure & ~self._restless
        kept = (room | self._ever_tissue) & ~(
            spelling | self._always_lettered | lettering & ~grown(tissue, 9)
        )
        return _resized(kept, pixels.shape[::-1])


def blanked_still(pixels: Pixels, crop_px: Box | None = None) -> Pixels:
    margins = Margins(crop_px)
    margins.watch(pixels)
    return margins.blanked(pixels)


def _strokes(image: Pixels) -> Pixels:
    """Thin marks, light or dark, near which edges run up and down as much as sideways."""
    bar = np.ones((1, 11), np.uint8)
    thin = cv2.max(
        *(cv2.morphologyEx(image, kind, bar) for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    )
    across, down = (cv2.blur(spread(image, *window), (15, 11)) for window in ((1, 3), (3, 1)))
    return as_map((thin > _FAINTEST_STROKE) & (across > down // 2))


def _without_glare(image: Pixels) -> Pixels | None:
    """The picture less the smooth, uneven grey that a photo makes of black, if it has any."""
    soft = cv2.GaussianBlur(image, (0, 0), 1.2)
    roughness = cv2.blur(spread(soft, 5, 5), (15, 15))[::8, ::8]
    floor, rough = np.quantile(roughness, [0.15, 0.9])
    rows, columns = np.nonzero(roughness <= 1.5 * floor + 1)
    levels = soft[::8, ::8][rows, columns]
    if floor > _SMOOTH_SHARE * rough or np.quantile(levels, 0.9) <= 3 or np.ptp(levels) <= 2:
        return None
    # A low, smooth surface is fitted to the smooth cells, and carried on under the tissue.
    y, x = np.indices(roughness.shape) / max(roughness.shape)
    terms = np.polynomial.polynomial.polyvander2d(x, y, (3, 3))
    surface = terms @ np.linalg.lstsq(terms[rows, columns], levels, rcond=1e-4)[0]
    slack = 3 + 4 * np.median(np.abs(surface[rows, columns] - levels))
    glare = cv2.resize(surface.clip(levels.min(), levels.max()) + slack, image.shape[::-1])
    return cv2.subtract(soft, glare.clip(0, 255).astype(np.uint8))


def _resized(cells: Pixels | None, size: Sequence[int]) -> Pixels:
    assert cells is not None
    return cv2.resize(cells, size, interpolation=cv2.INTER_NEAREST_EXACT)
