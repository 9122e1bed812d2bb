"""Trains the 2D detector from nothing but painted and simulated needles, and needle-free images."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.training.detector.batches import BATCH_SIZE, Batch, make_batch
from needletrace.training.detector.export import from_onnx, to_onnx, with_norms
from needletrace.training.detector.lessons import Lessons
from needletrace.training.detector.loss import detector_loss
from needletrace.training.detector.network import INPUTS, DetectorNetwork
from needletrace.training.detector.quantising import CALIBRATION_SAMPLES, quantised
from needletrace.training.detector.samples import make_sample
from needletrace.training.loop import (
    Checkpoint,
    Progress,
    Schedule,
    channels_last,
    fit,
    quick_precision,
)

STEPS = 23_000
_GPU_BATCH_SIZE = 256


def train_detector(
    steps: int,
    seed: int,
    backgrounds: Sequence[Background],
    progress: Progress,
    checkpoint_path: Path,
    start: bytes | None = None,
) -> bytes:
    """The trained detector as ONNX. It begins as `start`, or else with random weights."""
    usual = [make_sample(seed, backgrounds, number) for number in range(CALIBRATION_SAMPLES)]
    torch.manual_seed(seed)
    network = DetectorNetwork()
    if start:
        batch = make_batch(Draws(seed), usual)
        network = with_norms(from_onnx(start), [batch[name] for name in INPUTS])
    network, checkpoint = on_best_device(network), Checkpoint(checkpoint_path)
    device = network.grid.device
    size = _GPU_BATCH_SIZE if device.type == "cuda" else BATCH_SIZE
    lessons = Lessons(steps, size, seed, backgrounds, mined=checkpoint.notes)
    schedule = Schedule(steps, rate=3e-3, weight_decay=0.08, cool_down_share=0.8)
    loss_at = partial(lessons.loss_at, partial(batch_losses, network), device)
    fit(network, loss_at, schedule, progress, checkpoint)
    return quantised(to_onnx(network), usual)


def on_best_device(network: DetectorNetwork) -> DetectorNetwork:
    torch.backends.cudnn.benchmark = True
    return channels_last(network, "cuda" if torch.cuda.is_available() else "cpu")


def batch_losses(network: DetectorNetwork, batch: Batch) -> Tensor:
    inputs = (batch[name].contiguous(memory_format=torch.channels_last) for name in INPUTS)
    with quick_precision(network.grid.device.type):
        maps, turned = network(*inputs)
    return detector_loss(maps, turned, batch)
