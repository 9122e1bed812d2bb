"""Trains the echo network from nothing but simulation and needle-free backgrounds."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from needletrace.simulation.backgrounds import Background
from needletrace.training.detector import Progress, quick_precision, rate_share
from needletrace.training.echoes.network import EchoNetwork
from needletrace.training.echoes.samples import CROP, Sample, crop, scene_samples
from needletrace.training.export import exported
from needletrace.training.optimiser import Optimiser

STEPS = 19_000
BATCH_SIZE = 20
RATE = 4e-3
WEIGHT_DECAY = 0.05
FIRST_SAMPLES = 500
STEPS_A_SCENE = 6


def train_echo_network(
    steps: int, seed: int, backgrounds: Sequence[Background], progress: Progress
) -> bytes:
    """The trained network as ONNX."""
    rng = np.random.default_rng([seed, 3])  # A pair shares no stream with a `simulate_volume` seed.
    torch.manual_seed(seed)
    network = EchoNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Optimiser(network, RATE, WEIGHT_DECAY)
    pool: list[Sample] = []
    while len(pool) < min(steps, FIRST_SAMPLES):
        pool += scene_samples(rng, backgrounds)
    for step in range(steps):
        if step % STEPS_A_SCENE == 0:
            pool += scene_samples(rng, backgrounds)
        # Newer samples are drawn more often, having had fewer turns.
        drawn = (len(pool) * rng.random(BATCH_SIZE) ** 0.6).astype(int)
        crops = zip(*(crop(pool[index], rng) for index in drawn), strict=True)
        images, targets, weights = (torch.from_numpy(np.stack(part)) for part in crops)
        with quick_precision("cpu"):
            logits = network(images[:, None].contiguous(memory_format=torch.channels_last))
        loss = 100 * functional.binary_cross_entropy_with_logits(logits.float(), targets, weights)
        optimiser.step(loss, rate_share(step, steps))
        progress(step + 1, steps)
    return exported(
        network.eval(),
        {"slices": torch.zeros(1, 1, *CROP)},
        output_names=["logits"],
        dynamic_axes={"slices": {2: "ranges", 3: "beams"}, "logits": {2: "rows", 3: "columns"}},
    )
