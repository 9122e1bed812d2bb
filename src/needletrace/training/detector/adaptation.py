"""Teaches a trained detector one scanner, from frames that a person confirmed."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from torch import Tensor

from needletrace.detection.detector import Detector
from needletrace.detection.looks import look_at_still
from needletrace.detection.shaft import trace_shaft
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.moment import SHAFT_POINTS
from needletrace.training.confirmed_frame import ConfirmedFrame
from needletrace.training.detector.batches import BATCH_SIZE, make_batch
from needletrace.training.detector.export import from_onnx, to_onnx
from needletrace.training.detector.fitting import answers, on_best_device
from needletrace.training.detector.loss import detector_loss
from needletrace.training.detector.quantising import quantised
from needletrace.training.detector.samples import Sample, make_sample
from needletrace.training.loop import Progress, Schedule, fit

STEPS = 150
_RATE = 1.5e-3
# The rest of each batch is simulated, so that the detector does not forget other needles.
_CONFIRMED_PER_BATCH = 16
_SIMULATED_PER_STEP = 4


def adapt(
    detector: Detector, frames: Sequence[ConfirmedFrame], steps: int, seed: int, progress: Progress
) -> bytes:
    """The adapted detector, as ONNX."""
    confirmed = [_as_sample(detector, frame) for frame in frames]
    simulated = cache(partial(make_sample, seed + 1, ()))
    network = on_best_device(from_onnx(detector.model.stored))
    device = network.grid.device

    def loss_at(step: int) -> Tensor:
        draw, made = Draws(seed, step, 4), BATCH_SIZE + step * _SIMULATED_PER_STEP
        samples = [confirmed[draw.index(len(confirmed))] for _ in range(_CONFIRMED_PER_BATCH)]
        samples += [simulated(draw.index(made)) for _ in range(BATCH_SIZE - len(samples))]
        batch = {name: each.to(device) for name, each in make_batch(draw, samples).items()}
        return detector_loss(*answers(network, batch), batch).mean()

    fit(network, loss_at, Schedule(steps, _RATE, weight_decay=0), progress)
    usual = [*confirmed[:BATCH_SIZE], *map(simulated, range(BATCH_SIZE))]
    return quantised(to_onnx(network), usual)


def _as_sample(detector: Detector, frame: ConfirmedFrame) -> Sample:
    look, label = look_at_still(detector, frame.pixels), frame.label
    view = look.view
    squares = view.square(frame.pixels), view.square(frame.earlier)
    if label.tip_px is None or not view.holds(tip_px := np.array(label.tip_px)):
        return Sample(*squares)
    if label.entry_px is None or label.entry_px == label.tip_px:
        evidence = look.evidence(detector)
        tip, heading = complex(*tip_px), evidence.heading_at(tip_px)
        traced = trace_shaft(evidence, tip, heading)
        if traced is None:
            traced = np.linspace(tip, tip - heading * 20 * view.unit_px, SHAFT_POINTS)
        shaft_px = traced[:, None].view(float)
    else:
        shaft_px = np.linspace(tip_px, label.entry_px, SHAFT_POINTS)
    return Sample(*squares, view.image_to_square(shaft_px))
