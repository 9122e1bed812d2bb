"""Teaches a trained detector one scanner, from frames that a person confirmed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.detector import Detector
from needletrace.detection.shaft import straight_shaft, trace_shaft
from needletrace.detection.view import View
from needletrace.formats.labels import Label
from needletrace.simulation.dice import Dice
from needletrace.simulation.scene import SHAFT_POINTS
from needletrace.tracking.whole_needle.stills import examine_still
from needletrace.training.batches import make_batch
from needletrace.training.detector import (
    BATCH_SIZE,
    Progress,
    batch_loss,
    on_best_device,
    rate_share,
)
from needletrace.training.export import from_onnx, to_onnx
from needletrace.training.optimiser import Optimiser
from needletrace.training.quantising import quantised
from needletrace.training.samples import SAMPLE, simulate_sample

STEPS = 150
_RATE = 1.5e-3
# The rest of each batch is simulated, so that the detector does not forget other needles.
_CONFIRMED_PER_BATCH = 16
_SIMULATED_PER_STEP = 4


@dataclass(frozen=True)
class ConfirmedFrame:
    pixels: Array
    earlier: Array
    """The frame of a moment before. A still is its own."""
    label: Label


def adapt(
    detector: Detector, frames: Sequence[ConfirmedFrame], steps: int, seed: int, progress: Progress
) -> bytes:
    """The adapted detector, as ONNX."""
    confirmed = [_as_sample(detector, frame) for frame in frames]
    simulated: list[Array] = []
    model = on_best_device(from_onnx(detector.model.stored))
    optimiser = Optimiser(model, _RATE, weight_decay=0)
    for step in range(steps):
        dice = Dice(seed, step, 4)
        while len(simulated) < BATCH_SIZE + step * _SIMULATED_PER_STEP:
            simulated.append(simulate_sample(seed + 1, (), len(simulated)))
        sources = [confirmed] * _CONFIRMED_PER_BATCH
        sources += [simulated] * (BATCH_SIZE - _CONFIRMED_PER_BATCH)
        samples = [source[dice.index(len(source))] for source in sources]
        optimiser.step(batch_loss(model, make_batch(dice, samples)), rate_share(step, steps))
        progress(step + 1, steps)
    return quantised(to_onnx(model), [*confirmed[:BATCH_SIZE], *simulated[:BATCH_SIZE]])


def _as_sample(detector: Detector, frame: ConfirmedFrame) -> Array:
    evidence = examine_still(detector, frame.pixels)
    is_upside_down = detector.upside_down_vote(evidence.view.square(frame.pixels)) > 0
    view, label = View(evidence.view.box, is_upside_down), frame.label
    sample = np.zeros((), SAMPLE)
    sample["frame"], sample["earlier"] = view.square(frame.pixels), view.square(frame.earlier)
    sample["shaft_px"], sample["tip_shows"] = np.nan, True
    if label.tip_px is None:
        return sample
    tip_px = np.array(label.tip_px)
    if label.entry_px is None or label.entry_px == label.tip_px:
        heading = evidence.heading_at(tip_px)
        shaft_px = trace_shaft(evidence, tip_px, heading)
        if shaft_px is None:
            shaft_px = straight_shaft(tip_px, heading, 20 * view.unit_px)
    else:
        shaft_px = np.linspace(tip_px, label.entry_px, SHAFT_POINTS)
    if view.holds(tip_px):
        sample["shaft_px"] = view.image_to_square(shaft_px)
    return sample
