"""Notices when frames stop being what they were: frozen, drawn to another scale, or badly posed."""

import math

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.detection.sector import find_sector

FROZEN_S = 2.0
"""Echoes always flicker. A sector that does not change for this long is a frozen screen."""
_FREEZE_CHECK_S = 0.25
_BLOCK_PX = 4
_BANDS, _BAND_PX, _LIVE_BANDS_SHARE = 9, 6, 1e-3
_MOST_GRABBER_NOISE = 8.0
_LEAST_CHANGED_SHARE = 1e-4
_CLOCKS_SHARE = 0.02
"""A change in less of the picture than this may be just a clock in the margin."""

_THUMBNAIL_PX = 96
_SCALES = np.geomspace(0.4, 2.5, 47)
_SAME_SCALE = 0.05
# Correlations, and how much of the difference between two frames a scale must account for.
_ALIKE, _UNCHANGED, _SHARE_EXPLAINED = 0.6, 0.92, 0.45
# No hand moves a probe this far between frames. A tracker's origin is further off than that.
_FURTHEST_LEAP_MM = 500.0


class FreezeCheck:
    """A frame grabber's noise differs from pixel to pixel, whereas echoes flicker in patches."""

    def __init__(self) -> None:
        self._reference: Pixels | None = None
        self._mask: Pixels | None = None
        """The sector, kept until the picture changes so much that it may have moved."""
        self._changed_s = self._checked_s = -math.inf

    def is_frozen(self, pixels: Pixels, time_s: float) -> bool:
        if time_s - self._checked_s >= _FREEZE_CHECK_S or time_s - self._changed_s > FROZEN_S:
            self._checked_s = time_s
            if self._reference is None or self._has_changed(self._reference, pixels):
                self._reference, self._changed_s = pixels.copy(), time_s
        return time_s - self._changed_s > FROZEN_S

    def _has_changed(self, before: Pixels, now: Pixels) -> bool:
        # Echoes change at every depth and a clock at one, so a few bands nearly always settle it.
        tops = np.arange(1, _BANDS + 1) * (len(now) - _BAND_PX) // (_BANDS + 1)
        bands = np.add.outer(tops, range(_BAND_PX)).ravel()
        shares = _changes(before[bands], now[bands]).reshape(_BANDS, -1).mean(axis=1)
        if np.count_nonzero(shares > _LIVE_BANDS_SHARE) > _BANDS / 2:
            self._mask = None
            return True
        # Rows are skipped to save time. Neighbours in a row are not, as they show what is noise.
        rows = np.s_[:: max(len(now) // 270, 1)]
        changed = _changes(before[rows], now[rows])
        if _share(changed) >= _CLOCKS_SHARE:
            self._mask = None
        elif _share(changed) > _LEAST_CHANGED_SHARE:
            self._mask = find_sector(before).mask[rows] if self._mask is None else self._mask
            changed &= self._mask
        return _share(changed) > _LEAST_CHANGED_SHARE


def _changes(before: Pixels, now: Pixels) -> Array:
    change = cv2.subtract(now, before, dtype=cv2.CV_16S)
    noise = min(float(cv2.meanStdDev(change)[1][0, 0]), _MOST_GRABBER_NOISE)
    return cv2.convertScaleAbs(cv2.blur(change, (_BLOCK_PX,) * 2)) > int(1 + 1.3 * noise)


def _share(mask: Array) -> float:
    return int(np.count_nonzero(mask)) / mask.size


class ScaleCheck:
    """A scanner's depth or zoom has changed if a frame is a scaled copy of the one before."""

    def __init__(self) -> None:
        self.has_changed = False
        self._last: Array | None = None
        self._usual_change = 0.0

    def see(self, pixels: Pixels) -> None:
        doubled = cv2.resize(pixels, (2 * _THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_NEAREST)
        now = cv2.resize(doubled, (_THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA)
        is_blank = cv2.meanStdDev(now)[1][0, 0] < 2  # Scanners go blank as they adjust.
        if self.has_changed or is_blank:
            return
        last, self._last = self._last, now
        if last is not None:
            change = cv2.norm(now, last, cv2.NORM_L1) / now.size
            if change > 1 + 1.5 * self._usual_change:
                self.has_changed = _is_rescaled(_detail(last), _detail(now))
            self._usual_change = max(change, 0.9 * self._usual_change)


def _detail(thumbnail: Pixels) -> Array:
    """Anatomy without speckle, and without the fall in brightness that every image has."""
    levels = thumbnail.astype(np.float32)
    return cv2.GaussianBlur(levels, (0, 0), 0.8) - cv2.GaussianBlur(levels, (0, 0), 4)


def _is_rescaled(before: Array, now: Array) -> bool:
    def likeness(scale: float) -> float:
        larger, smaller = (before, now) if scale <= 1 else (now, before)
        share = min(scale, 1 / scale)
        shrunk = cv2.resize(larger, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
        rim = len(shrunk) // 8
        middle = shrunk[rim:-rim, rim:-rim]
        return float(cv2.matchTemplate(smaller, middle, cv2.TM_CCOEFF_NORMED).max())

    if (unscaled := likeness(1.0)) > _UNCHANGED:
        return False
    best = max(likeness(scale) for scale in _SCALES if abs(math.log(scale)) > _SAME_SCALE)
    return best > max(_ALIKE, unscaled + _SHARE_EXPLAINED * (1 - unscaled))


class PoseCheck:
    """A sender that loses its marker may say nothing, and fill in the tracker's own origin."""

    def __init__(self) -> None:
        self._last_mm: list[float] | None = None

    def is_credible(self, pose: Array) -> bool:
        origin_mm = pose[:, 3].tolist()
        if self._last_mm and math.dist(origin_mm, self._last_mm) > _FURTHEST_LEAP_MM:
            return False
        self._last_mm = origin_mm
        return True
