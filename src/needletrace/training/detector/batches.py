"""Turns samples into augmented batches with their targets."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from needletrace.core.arrays import Array, Polyline
from needletrace.core.curve import distances_to_path, path_length, points_at
from needletrace.detection.layout import (
    CELLS,
    INPUT_PX,
    entry_plane,
    network_inputs,
    px_to_cells,
)
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.training.detector.augmentation import on_another_scanner
from needletrace.training.detector.samples import Sample

type Batch = dict[str, Tensor]

BATCH_SIZE = 32
_AS_A_STILL = 0.6
# Without motion, a needle that has just come in looks like any bright speck at the sector's edge.
_STUB_PX, _STUB_AS_A_STILL = 45, 0.25
_WITH_ENTRY, _WITH_ENTRY_BESIDE_RIVAL = 0.1, 0.85
_ANOTHER_NEEDLES_ENTRY_PX = 70
# Enough to learn where the probe is. Images are turned so that it is at the top.
_UPSIDE_DOWN, _SIDEWAYS = 0.06, 0.04
_SUBPIXEL_BITS = 4


def make_batch(draw: Draws, samples: Sequence[Sample]) -> Batch:
    examples = [_example(draw, sample) for sample in samples]
    return {
        name: torch.from_numpy(np.stack([example[name] for example in examples], dtype=np.float32))
        for name in examples[0]
    }


def _example(draw: Draws, sample: Sample) -> dict[str, Array]:
    sample = on_another_scanner(draw, sample)
    frame, earlier, shaft_px, entry_px = sample.frame, sample.earlier, sample.shaft_px, None
    is_stub = shaft_px is not None and path_length(shaft_px) < _STUB_PX
    is_still = draw.chance(_STUB_AS_A_STILL if is_stub else _AS_A_STILL)
    is_upside_down, is_sideways = draw.chance(_UPSIDE_DOWN), draw.chance(_SIDEWAYS)
    if is_upside_down or (is_sideways and draw.chance(0.5)):
        frame, earlier = cv2.flip(frame, 0), cv2.flip(earlier, 0)
        shaft_px = None if shaft_px is None else shaft_px * (1, -1) + (0, INPUT_PX - 1)
    if is_sideways:
        frame, earlier = cv2.transpose(frame), cv2.transpose(earlier)
        shaft_px = None if shaft_px is None else shaft_px[:, ::-1]
    if draw.chance(_WITH_ENTRY_BESIDE_RIVAL if sample.has_rival else _WITH_ENTRY):
        entry_px, shaft_px = _draw_entry(draw, shaft_px, sample.has_rival)
    image, change = network_inputs(frame, None if is_still else earlier)
    has_needle = shaft_px is not None
    shaft_px = np.zeros((2, 2)) if shaft_px is None else shaft_px
    heading = shaft_px[0] - shaft_px[1]
    return {
        "image": image[None],
        "change": change[None],
        "entry": entry_plane(entry_px)[None],
        "has_needle": np.array(has_needle),
        "has_rival": np.array(sample.has_rival),
        "tip_shows": np.array(sample.tip_shows),
        "turned": np.array(is_upside_down or is_sideways),
        "tip_cells": px_to_cells(shaft_px[0]),
        "heading": heading / (np.hypot(*heading) + 1e-9),
        "shaft": _shaft_target(shaft_px) * has_needle,
    }


def _draw_entry(
    draw: Draws, shaft_px: Polyline | None, has_rival: bool
) -> tuple[Array, Array | None]:
    """Where a user might say that the shaft enters, and the needle that is then meant."""
    x_share = draw.between(0, 0.4)
    elsewhere_px = INPUT_PX * np.array([0.5 + draw.sign() * (0.5 - x_share), draw.between(0, 0.5)])
    if shaft_px is None:
        return elsewhere_px, None
    is_far = distances_to_path(elsewhere_px[None], shaft_px)[0] > _ANOTHER_NEEDLES_ENTRY_PX
    if is_far and not has_rival and draw.chance(0.2):
        return elsewhere_px, None
    distance_px = path_length(shaft_px) * (1 - draw.maybe(0.5, 0, 0.45))
    return points_at(shaft_px, np.array([distance_px]))[0] + draw.rng.normal(0, 4.5, 2), shaft_px


def _shaft_target(shaft_px: Polyline) -> Array:
    canvas = np.zeros((INPUT_PX, INPUT_PX), np.uint8)
    points = np.rint(shaft_px * (1 << _SUBPIXEL_BITS)).astype(np.int32)
    cv2.polylines(canvas, [points], False, 255, 5, cv2.LINE_8, _SUBPIXEL_BITS)
    return cv2.resize(canvas, (CELLS, CELLS), interpolation=cv2.INTER_AREA) / np.float32(255)
