"""Trains the 2D detector from nothing but painted and simulated needles, and needle-free images."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.training.detector.batches import BATCH_SIZE, Batch, make_batch
from needletrace.training.detector.export import from_onnx, to_onnx, with_norms
from needletrace.training.detector.lessons import Lessons
from needletrace.training.detector.loss import detector_loss, pupil_loss
from needletrace.training.detector.network import INPUTS, LARGE, QUICK, DetectorNetwork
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
) -> tuple[bytes, bytes]:
    """The quick network and the large one that teaches it, as ONNX.

    The quick one begins as `start`, or else with random weights.
    """
    usual = [make_sample(seed, backgrounds, number) for number in range(CALIBRATION_SAMPLES)]
    torch.manual_seed(seed)
    quick, large = DetectorNetwork(QUICK), DetectorNetwork(LARGE)
    if start:
        batch = make_batch(Draws(seed), usual)
        quick = with_norms(from_onnx(start), [batch[name] for name in INPUTS])
    fit_pair(quick, large, steps, seed, backgrounds, progress, Checkpoint(checkpoint_path))
    return quantised(to_onnx(quick), usual), quantised(to_onnx(large), usual)


def fit_pair(
    quick: DetectorNetwork,
    large: DetectorNetwork,
    steps: int,
    seed: int,
    backgrounds: Sequence[Background],
    progress: Progress,
    checkpoint: Checkpoint,
) -> None:
    both = on_best_device(nn.ModuleList([quick, large]))
    device = quick.grid.device

    def losses_of(batch: Batch) -> Tensor:
        own, taught = answers(quick, batch), answers(large, batch)
        losses = detector_loss(*own, batch) + detector_loss(*taught, batch)
        return losses + pupil_loss(own[0], taught[0])

    size = _GPU_BATCH_SIZE if device.type == "cuda" else BATCH_SIZE
    lessons = Lessons(steps, size, seed, backgrounds, mined=checkpoint.notes)
    schedule = Schedule(steps, rate=3e-3, weight_decay=0.08, cool_down_share=0.8)
    fit(both, partial(lessons.loss_at, losses_of, device), schedule, progress, checkpoint)


def on_best_device[Network: nn.Module](network: Network) -> Network:
    torch.backends.cudnn.benchmark = True
    return channels_last(network, "cuda" if torch.cuda.is_available() else "cpu")


def answers(network: DetectorNetwork, batch: Batch) -> tuple[Tensor, Tensor]:
    inputs = (batch[name].contiguous(memory_format=torch.channels_last) for name in INPUTS)
    with quick_precision(network.grid.device.type):
        return network(*inputs)
