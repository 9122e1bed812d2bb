"""Shows a finished picture as another scanner would: zoomed, filtered or set too bright."""

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.curve import path_length, points_at
from needletrace.detection.layout import INPUT_PX
from needletrace.simulation.dice import Dice

_FRAMES = ("frame", "earlier")
_TIP_MARGIN_PX = 10
_SHORTEST_SHAFT_PX = 30


def on_another_scanner(dice: Dice, sample: Array) -> Array:
    """A copy of a `SAMPLE` record, with both of its frames changed alike."""
    changed = sample.copy()
    if dice.chance(0.25):
        _zoom(dice, changed)
    despeckle = dice.chance(0.12)
    sharpening, blur_px = dice.maybe(0.2, 0.3, 1.5), dice.between(0.8, 2.5)
    overgain = dice.scale(1.1, 1.6) if dice.chance(0.12) else 1.0
    for name in _FRAMES:
        pixels = cv2.medianBlur(changed[name], 3) if despeckle else changed[name]
        if sharpening:
            soft = cv2.GaussianBlur(pixels, (0, 0), blur_px)
            pixels = cv2.addWeighted(pixels, 1 + sharpening, soft, -sharpening, 0)
        changed[name] = cv2.convertScaleAbs(pixels, alpha=overgain)
    return changed


def _zoom(dice: Dice, sample: Array) -> None:
    """Crops the sample in place, mostly near the probe, unless that would lose its needle."""
    scale = dice.scale(1.1, 1.7) * np.array([1, dice.scale(0.92, 1.15)])
    shift = (INPUT_PX - 1) * (1 - scale) * (dice.between(0, 1), dice.between(0, 1) ** 3)
    shaft_px = sample["shaft_px"] * scale + shift
    if np.isfinite(shaft_px[0, 0]):
        distances_px = np.arange(0, path_length(shaft_px), 2.0)
        off_centre_px = np.abs(points_at(shaft_px, distances_px) - INPUT_PX / 2).max(axis=1)
        inside_px = distances_px[off_centre_px < INPUT_PX / 2]
        if off_centre_px[0] > INPUT_PX / 2 - _TIP_MARGIN_PX or inside_px[-1] < _SHORTEST_SHAFT_PX:
            return
        sample["shaft_px"] = points_at(shaft_px, np.linspace(0, inside_px[-1], len(shaft_px)))
    matrix = np.column_stack([np.diag(scale), shift])
    for name in _FRAMES:
        sample[name] = cv2.warpAffine(sample[name], matrix, (INPUT_PX, INPUT_PX))
