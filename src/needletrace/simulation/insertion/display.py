"""What a scanner does between the echo and the screen: compression and filters."""

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.overlays import draw_overlay
from needletrace.simulation.imaging.random_draws import Draws


class Display:
    """One scanner's settings."""

    def __init__(self, draw: Draws, mask: Array, tissue_grey: float, range_db: float) -> None:
        """`tissue_grey`, from 0 to 1, is where 0 dB is shown."""
        self.tissue_grey, self.range_db = tissue_grey, range_db
        self._mask = mask.astype(np.uint8)
        self._curve = _grey_curve(draw)
        self._smoothing = draw.maybe(0.5, 0.3, 1.0) * len(mask) / 256
        self._noise_grey = draw.maybe(0.4, 0, 0.015)
        self._jpeg_quality = int(draw.maybe(0.15, 30, 90))
        self._overlay = draw_overlay(draw, mask.shape)

    def show(self, draw: Draws, level_db: Array) -> Array:
        """Scan-converted decibels as 8-bit pixels."""
        grey = np.maximum(level_db * (1 / self.range_db) + self.tissue_grey, 0)
        if self._smoothing:
            grey = cv2.GaussianBlur(grey, (0, 0), self._smoothing)
        if self._noise_grey:
            grey += draw.white_noise(grey.shape) * self._noise_grey
        pixels: Array = cv2.LUT(cv2.convertScaleAbs(grey, alpha=255 / _HEADROOM), self._curve)
        pixels = np.maximum(pixels * self._mask, self._overlay)
        if self._jpeg_quality:
            _, stored = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, self._jpeg_quality])
            return np.asarray(cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE))
        return pixels


# Echoes up to this multiple of white still differ after the grey curve's soft shoulder.
_HEADROOM = 1.4


def _grey_curve(draw: Draws) -> Array:
    grey = np.linspace(0, _HEADROOM, 256)
    knee = draw.between(0.65, 1)
    shoulder = knee + (1.02 - knee) * np.tanh((grey - knee) / (1.02 - knee))
    grey = np.where(grey > knee, shoulder, grey).clip(0, 1) ** draw.scale(0.8, 1.35)
    grey = grey * (1 - draw.maybe(0.3, 0, 0.4)) + draw.maybe(0.2, 0, 0.06)
    return np.rint(grey.clip(0, 1) * 255).astype(np.uint8)
