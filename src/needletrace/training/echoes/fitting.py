"""Trains the echo network from nothing but simulation, painting and needle-free backgrounds."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from needletrace.simulation.imaging.backgrounds import Background
from needletrace.training.echoes.network import EchoNetwork, restore
from needletrace.training.echoes.samples import CROP, SliceSample, crop, scene_samples
from needletrace.training.layers import exported
from needletrace.training.loop import Progress, Schedule, channels_last, fit, quick_precision

STEPS = 19_000
BATCH_SIZE = 20
RATE, FURTHER_RATE = 4e-3, 5e-4
WEIGHT_DECAY = 0.05
FIRST_SAMPLES = 500
STEPS_A_SCENE = 6


def train_echo_network(
    steps: int,
    seed: int,
    backgrounds: Sequence[Background],
    progress: Progress,
    start: bytes | None = None,
) -> bytes:
    """The trained network as ONNX. `start` is an earlier one to train on from."""
    rng = np.random.default_rng([seed, 3])  # A pair shares no stream with a `simulate_volume` seed.
    torch.manual_seed(seed)
    network = channels_last(EchoNetwork())
    pool: list[SliceSample] = []
    while len(pool) < min(steps, FIRST_SAMPLES):
        pool += scene_samples(rng, backgrounds)
    if start:
        typical = np.stack([crop(sample, rng)[0] for sample in pool[::3]])
        restore(network, start, torch.from_numpy(typical[:, None]))

    def loss_at(step: int) -> torch.Tensor:
        if step % STEPS_A_SCENE == 0:
            pool.extend(scene_samples(rng, backgrounds))
        # Newer samples are drawn more often, having had fewer turns.
        drawn = (len(pool) * rng.random(BATCH_SIZE) ** 0.6).astype(int)
        crops = zip(*(crop(pool[index], rng) for index in drawn), strict=True)
        images, targets, weights = (torch.from_numpy(np.stack(part)) for part in crops)
        with quick_precision("cpu"):
            logits = network(images[:, None].contiguous(memory_format=torch.channels_last))
        return 100 * functional.binary_cross_entropy_with_logits(logits.float(), targets, weights)

    fit(network, loss_at, Schedule(steps, FURTHER_RATE if start else RATE, WEIGHT_DECAY), progress)
    return exported(
        network,
        {"slices": torch.zeros(1, 1, *CROP)},
        output_names=["logits"],
        dynamic_axes={"slices": {2: "ranges", 3: "beams"}, "logits": {2: "rows", 3: "columns"}},
    )
