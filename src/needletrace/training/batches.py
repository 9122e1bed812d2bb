"""Turns stored samples into augmented batches with their targets."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from needletrace.core.arrays import Array
from needletrace.core.curve import path_length, points_at
from needletrace.detection.layout import (
    CELLS,
    INPUT_PX,
    entry_plane,
    network_inputs,
    px_to_cells,
)
from needletrace.simulation.dice import Dice

Batch = dict[str, Tensor]

_AS_A_STILL = 0.6
_WITH_ENTRY = 0.12
# Enough to learn which way is up. Video is turned so that the probe is at the top.
_UPSIDE_DOWN = 0.12
_SUBPIXEL_BITS = 4


def make_batch(dice: Dice, samples: Sequence[Array]) -> Batch:
    """`samples` are records of `SAMPLE`."""
    examples = [_example(dice, sample) for sample in samples]
    return {
        name: torch.from_numpy(np.stack([example[name] for example in examples], dtype=np.float32))
        for name in examples[0]
    }


def _example(dice: Dice, sample: Array) -> dict[str, Array]:
    has_needle = bool(np.isfinite(sample["shaft_px"][0, 0]))
    shaft_px = sample["shaft_px"] if has_needle else np.zeros((2, 2))
    upside_down = dice.chance(_UPSIDE_DOWN)
    matrix = _draw_view(dice, shaft_px if has_needle else None, upside_down)
    shaft_px = shaft_px @ matrix[:, :2].T + matrix[:, 2]
    curve = (np.linspace(0, 1, 256) ** dice.scale(0.7, 1.45) * dice.between(200, 300)).clip(0, 255)

    def augmented(square: Array) -> Array:
        return cv2.LUT(cv2.warpAffine(square, matrix, square.shape), curve.astype(np.uint8))

    earlier = None if dice.chance(_AS_A_STILL) else augmented(sample["earlier"])
    image, change = network_inputs(augmented(sample["frame"]), earlier)
    entry_px = _draw_entry(dice, shaft_px, has_needle) if dice.chance(_WITH_ENTRY) else None
    heading = shaft_px[0] - shaft_px[1]
    return {
        "image": image[None],
        "change": change[None],
        "entry": entry_plane(entry_px)[None],
        "has_needle": np.array(has_needle),
        "tip_shows": np.array(sample["tip_shows"]),
        "upside_down": np.array(upside_down),
        "tip_cells": px_to_cells(shaft_px[0]),
        "heading": heading / (np.hypot(*heading) + 1e-9),
        "shaft": _shaft_target(shaft_px) * has_needle,
    }


def _draw_view(dice: Dice, shaft_px: Array | None, upside_down: bool) -> Array:
    """A zoom, a shift and flips, as a sector found too loosely or too tightly would give."""
    last = INPUT_PX - 1
    scale = np.array([dice.scale(0.88, 1.15), dice.scale(0.88, 1.25)])
    shift = last * (1 - scale) * (dice.between(0, 1), dice.between(0, 1) ** 4)
    needs_room = shaft_px is not None and not (
        np.abs(shaft_px[[0, 4]] * scale + shift - last / 2).max() < last / 2 - 4
    )
    if needs_room or dice.chance(0.3):
        scale, shift = np.ones(2), np.zeros(2)
    flipped = np.array([dice.chance(0.5), upside_down])
    return np.column_stack(
        [np.diag(np.where(flipped, -scale, scale)), np.where(flipped, last - shift, shift)]
    )


def _draw_entry(dice: Dice, shaft_px: Array, has_needle: bool) -> Array:
    """Where a user might say that the shaft enters: near the edge, or where it starts to show."""
    if not has_needle:
        x_share = dice.between(0, 0.3)
        return INPUT_PX * np.array(
            [x_share if dice.chance(0.5) else 1 - x_share, dice.between(0, 0.5)]
        )
    distance_px = path_length(shaft_px) * (1 - dice.maybe(0.5, 0, 0.45))
    return points_at(shaft_px, np.array([distance_px]))[0] + dice.rng.normal(0, 3.5, 2)


def _shaft_target(shaft_px: Array) -> Array:
    canvas = np.zeros((INPUT_PX, INPUT_PX), np.uint8)
    points = np.rint(shaft_px * (1 << _SUBPIXEL_BITS)).astype(np.int32)
    cv2.polylines(canvas, [points], False, 255, 5, cv2.LINE_8, _SUBPIXEL_BITS)
    return cv2.resize(canvas, (CELLS, CELLS), interpolation=cv2.INTER_AREA) / np.float32(255)
