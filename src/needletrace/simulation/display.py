"""What a scanner does between the echo and the screen: compression, filters and overlays."""

import string

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.dice import Dice


class Display:
    """One scanner's settings."""

    def __init__(self, dice: Dice, mask: Array, tissue_grey: float, range_db: float) -> None:
        """`tissue_grey`, from 0 to 1, is where 0 dB is shown."""
        self.tissue_grey, self.range_db = tissue_grey, range_db
        self._mask = mask.astype(np.uint8)
        self._curve = _grey_curve(dice)
        self._smoothing = dice.maybe(0.5, 0.3, 1.0) * len(mask) / 256
        self._noise_grey = dice.maybe(0.4, 0, 0.015)
        self._jpeg_quality = int(dice.maybe(0.15, 30, 90))
        self._overlay = draw_overlay(dice, mask.shape)

    def show(self, dice: Dice, level_db: Array) -> Array:
        """Scan-converted decibels as 8-bit pixels."""
        grey = np.maximum(level_db * (1 / self.range_db) + self.tissue_grey, 0)
        if self._smoothing:
            grey = cv2.GaussianBlur(grey, (0, 0), self._smoothing)
        if self._noise_grey:
            grey += dice.white_noise(grey.shape) * self._noise_grey
        pixels = cv2.LUT(cv2.convertScaleAbs(grey, alpha=255 / _HEADROOM), self._curve)
        pixels = np.maximum(pixels * self._mask, self._overlay)
        if self._jpeg_quality:
            _, stored = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, self._jpeg_quality])
            return np.asarray(cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE))
        return pixels


# Echoes up to this multiple of white still differ after the grey curve's soft shoulder.
_HEADROOM = 1.4


def _grey_curve(dice: Dice) -> Array:
    grey = np.linspace(0, _HEADROOM, 256)
    knee = dice.between(0.65, 1)
    shoulder = knee + (1.02 - knee) * np.tanh((grey - knee) / (1.02 - knee))
    grey = np.where(grey > knee, shoulder, grey).clip(0, 1) ** dice.scale(0.8, 1.35)
    grey = grey * (1 - dice.maybe(0.3, 0, 0.4)) + dice.maybe(0.2, 0, 0.06)
    return np.rint(grey.clip(0, 1) * 255).astype(np.uint8)


def draw_overlay(dice: Dice, shape: tuple[int, ...]) -> Array:
    """Marks that are burnt into the picture. Drawn large and shrunk, as a screen's would be."""
    marks = [
        draw
        for probability, draw in (
            (0.25, _draw_ruler),
            (0.25, _draw_text),
            (0.08, _draw_guide_line),
            (0.08, _draw_template_dots),
            (0.08, _draw_contour),
            (0.05, _draw_border),
        )
        if dice.chance(probability)
    ]
    if not marks:
        return np.zeros(shape, np.uint8)
    canvas = np.zeros((512, 512), np.uint8)
    for draw in marks:
        draw(dice, canvas, int(dice.between(130, 255)))
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA)


def _draw_ruler(dice: Dice, canvas: Array, grey: int) -> None:
    x = int(dice.between(3, 35) if dice.chance(0.5) else dice.between(470, 505))
    length = int(dice.between(2, 9))
    for y in range(dice.index(20), 512, int(dice.between(18, 70))):
        cv2.line(canvas, (x, y), (x + length, y), grey, 2 + (length < 4) * 2)
    if dice.chance(0.3):
        cv2.line(canvas, (x, 0), (x, 511), grey, 1)


def _draw_text(dice: Dice, canvas: Array, grey: int) -> None:
    letters = string.ascii_letters + string.digits + "   ./"
    for _ in range(1 + dice.index(5)):
        text = "".join(letters[dice.index(len(letters))] for _ in range(3 + dice.index(9)))
        x = dice.index(40) if dice.chance(0.5) else 400 + dice.index(80)
        scale = dice.between(0.3, 0.7)
        cv2.putText(canvas, text, (x, 12 + dice.index(495)), cv2.FONT_HERSHEY_SIMPLEX, scale, grey)


def _draw_guide_line(dice: Dice, canvas: Array, grey: int) -> None:
    """The dotted line along which a biopsy guide should steer the needle."""
    start = np.array([dice.between(0, 120), dice.between(0, 150)])
    end = np.array([dice.between(250, 511), dice.between(350, 511)])
    mirror, radius = dice.chance(0.5), 1 + dice.index(2)
    for x, y in np.linspace(start, end, int(dice.between(15, 60))).astype(int).tolist():
        cv2.circle(canvas, (511 - x if mirror else x, y), radius, grey, -1)


def _draw_template_dots(dice: Dice, canvas: Array, grey: int) -> None:
    pitch, radius = int(dice.between(25, 60)), 1 + dice.index(2)
    for y in range(20 + dice.index(pitch), 490, pitch):
        for x in range(30, 490, pitch):
            cv2.circle(canvas, (x, y), radius, grey, -1)


def _draw_contour(dice: Dice, canvas: Array, grey: int) -> None:
    centre = int(dice.between(150, 360)), int(dice.between(150, 360))
    axes = int(dice.between(40, 200)), int(dice.between(40, 160))
    cv2.ellipse(canvas, centre, axes, dice.around(40), 0, 360, grey, 1 + dice.index(2))


def _draw_border(dice: Dice, canvas: Array, grey: int) -> None:
    inset = dice.index(25)
    cv2.rectangle(canvas, (inset, inset), (511 - inset, 511 - inset), grey, 1)
