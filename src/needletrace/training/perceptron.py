"""Trains the perceptron of the published `mlp-kalman` method."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.tracking.mlp_kalman.windows import CELLS, INPUTS
from needletrace.training.loop import Progress, Schedule, fit
from needletrace.training.perceptron_samples import draw_batch, patches_of_clip

STEPS = 4000
HIDDEN_UNITS = 350
_BATCH_SIZE = 256
_STEPS_PER_CLIP = 3
# Far from the seeds of test clips and of the simulate command's users.
_FIRST_CLIP_SEED = 10**9


def train_perceptron(
    *,
    seed: int = 0,
    steps: int = STEPS,
    backgrounds: Sequence[Background] = (),
    progress: Progress = lambda done, total: None,
) -> bytes:
    """The perceptron as ONNX. It learns from a number of clips in proportion to `steps`."""
    clips = max(steps // _STEPS_PER_CLIP, 2)
    patches: list[Array] = []
    for index in range(clips):
        patches += patches_of_clip(_FIRST_CLIP_SEED * (seed + 1) + index, backgrounds)
        progress(index * steps // clips, 2 * steps)
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    return _to_onnx(
        _fit(np.stack(patches), steps, rng, lambda done, _: progress(steps + done, 2 * steps))
    )


def _fit(patches: Array, steps: int, rng: np.random.Generator, progress: Progress) -> nn.Sequential:
    """Open: four layers count the input, units are rectified, and the loss is cross-entropy."""
    network = nn.Sequential(
        *(nn.Linear(INPUTS, HIDDEN_UNITS), nn.ReLU()),
        *(nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS), nn.ReLU()),
        nn.Linear(HIDDEN_UNITS, CELLS**2),
    )

    def loss_at(_: int) -> torch.Tensor:
        inputs, targets = map(torch.from_numpy, draw_batch(patches, _BATCH_SIZE, rng))
        return nn.functional.binary_cross_entropy_with_logits(network(inputs), targets)

    fit(network, loss_at, Schedule(steps, rate=2e-3, weight_decay=0.1), progress)
    return network


def _to_onnx(network: nn.Sequential) -> bytes:
    """Weights are stored as 16-bit floats, which halves the file, and widened when it loads."""
    float32 = onnx.TensorProto.FLOAT
    stored, nodes = [], []
    for name, values in network.state_dict().items():
        stored.append(numpy_helper.from_array(values.half().numpy(), f"{name}.stored"))
        nodes.append(helper.make_node("Cast", [f"{name}.stored"], [name], to=float32))
    for layer, source, activation, result in (
        (0, "windows", "Relu", "first"),
        (2, "first", "Relu", "second"),
        (4, "second", "Sigmoid", "likelihoods"),
    ):
        terms = [source, f"{layer}.weight", f"{layer}.bias"]
        nodes.append(helper.make_node("Gemm", terms, [f"{layer}.sum"], transB=1))
        nodes.append(helper.make_node(activation, [f"{layer}.sum"], [result]))
    graph = helper.make_graph(
        nodes,
        "perceptron",
        [helper.make_tensor_value_info("windows", float32, ["samples", INPUTS])],
        [helper.make_tensor_value_info("likelihoods", float32, ["samples", CELLS**2])],
        stored,
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
