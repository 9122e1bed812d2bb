"""Spoils a finished picture as a badly set or badly coupled scanner would."""

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.detection.layout import INPUT_PX
from needletrace.simulation.dice import Dice, step

_CLEAR_OF_TIP_PX = 7


def spoil(dice: Dice, sample: Array) -> Array:
    """A copy of a `SAMPLE` record, with both of its frames spoilt alike."""
    spoilt, shaft_px = sample.copy(), sample["shaft_px"]
    shade = np.ones((INPUT_PX, INPUT_PX), np.float32)
    half_width_px = dice.scale(6, 35)
    has_room = abs(shaft_px[0, 0] - shaft_px[-1, 0]) > 2 * half_width_px + 25
    if has_room and dice.chance(0.07):
        over_tip = float(shaft_px[0, 0]) + dice.around(half_width_px - 2), float(shaft_px[0, 1])
        shade *= _band(dice, over_tip, 0, half_width_px, dice.between(0.92, 1))
        spoilt["tip_shows"] = False
    for probability in (0.22, 0.05):
        if dice.chance(probability):
            shade *= _shadow_clear_of_tip(dice, shaft_px)
    if dice.chance(0.15):
        shade *= dice.scale(0.5, 1.6)
    outline = _outline(dice) if dice.chance(0.08) else np.uint8(0)
    for name in ("frame", "earlier"):
        spoilt[name] = np.maximum(cv2.convertScaleAbs(sample[name] * shade), outline)
    return spoilt


def _shadow_clear_of_tip(dice: Dice, shaft_px: Array) -> Array | float:
    """Mostly across the shaft, if there is one."""
    half_width_px = dice.scale(3, 22)
    x, y = dice.between(0, INPUT_PX), dice.between(0, INPUT_PX)
    tip_x, tip_y = shaft_px[0].tolist()
    if np.isfinite(tip_x) and dice.chance(0.8):
        x, y = (shaft_px[0] + dice.between(0.1, 0.9) * (shaft_px[-1] - shaft_px[0])).tolist()
    lean = dice.maybe(0.5, 0, 1) * (x / INPUT_PX - 0.5)
    if abs(tip_x - x - lean * (tip_y - y)) < half_width_px + _CLEAR_OF_TIP_PX:
        return 1.0
    return _band(dice, (x, y), lean, half_width_px, dice.between(0.5, 1))


def _band(dice: Dice, through: Pair, lean: float, half_width_px: float, darkness: float) -> Array:
    """The light left by a dark band that runs down through a point, from somewhere above it."""
    (x, y), axis = through, np.arange(INPUT_PX, dtype=np.float32)
    across = np.abs(axis - x - lean * (axis[:, None] - y))
    top = dice.between(0, y - 10) if dice.chance(0.4) else -50
    inside = step((half_width_px - across) / dice.between(0.5, 2.5))
    return 1 - darkness * inside * step((axis[:, None] - top) / 2)


def _outline(dice: Dice) -> Array:
    """Freehand contours, as drawn round an organ."""
    canvas = np.zeros((2 * INPUT_PX, 2 * INPUT_PX), np.uint8)
    turn = np.linspace(0, 2 * np.pi, 80)
    for _ in range(1 + dice.index(3)):
        radius = dice.scale(30, 200) * (1 + dice.wave(turn, 3) * dice.between(0, 0.12))
        ring = (radius * [np.cos(turn), np.sin(turn) * dice.between(0.6, 1.3)]).T
        points = (ring + dice.rng.uniform(140, 370, 2)).astype(np.int32)
        cv2.polylines(
            canvas, [points], True, dice.between(150, 255), 1 + dice.index(3), cv2.LINE_AA
        )
    return cv2.resize(canvas, (INPUT_PX, INPUT_PX), interpolation=cv2.INTER_AREA)
