"""The detector to and from ONNX."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from needletrace.detection.layout import CELLS, INPUT_PX
from needletrace.training.detector.network import DetectorNetwork, Size
from needletrace.training.layers import Block, exported

# As training leaves them. Normalisation undoes any scale, but the optimiser's steps have one size.
_KERNEL_RMS = 0.13


def _without_norms(network: DetectorNetwork) -> DetectorNetwork:
    """A copy for inference, with each block's normalisation folded into its convolution."""
    network = copy.deepcopy(network).cpu().eval()
    for block in network.modules():
        if isinstance(block, Block) and isinstance(block.norm, nn.BatchNorm2d):
            block.conv, block.norm = fuse_conv_bn_eval(block.conv, block.norm), nn.Identity()
    return network


def with_norms(network: DetectorNetwork, inputs: Sequence[Tensor]) -> DetectorNetwork:
    """Gives a stored network back the normalisation that a high learning rate needs.

    Its answers stay the same on pictures like `inputs`.
    """
    outputs: dict[nn.Module, Tensor] = {}
    blocks = [block for block in network.modules() if isinstance(block, Block)]
    with torch.no_grad(), ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(
                block.conv.register_forward_hook(
                    lambda conv, _, y: outputs.update({conv: y.clone()})
                )
            )
        network(*inputs)
        for block in blocks:
            spread, mean = torch.std_mean(outputs[block.conv], (0, 2, 3))
            block.norm, block.conv.bias = nn.BatchNorm2d(len(mean)), None
            block.norm.weight.copy_(spread)
            block.norm.bias.copy_(mean)
            kernels = block.conv.weight
            kernels *= _KERNEL_RMS / (kernels.square().mean((1, 2, 3), keepdim=True) + 1e-12).sqrt()
    return network.train()


def to_onnx(network: DetectorNetwork) -> bytes:
    sizes = {"image": INPUT_PX, "change": INPUT_PX // 2, "entry": CELLS}
    return exported(
        _without_norms(network),
        {name: torch.zeros(1, 1, size, size) for name, size in sizes.items()},
        output_names=["maps", "turned"],
        do_constant_folding=False,  # keeps the weights' names, for `from_onnx`
    )


def from_onnx(stored: bytes) -> DetectorNetwork:
    """The inverse of `to_onnx`, and of `quantised` after it, for further training."""
    graph = onnx.load_from_string(stored).graph
    weights = {
        tensor.name: torch.from_numpy(numpy_helper.to_array(tensor).copy())
        for tensor in graph.initializer
    }
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in weights:
            steps, scales = weights[node.input[0]], weights[node.input[1]]
            per_output = scales.reshape(-1, *[1] * (steps.ndim - 1))
            weights[node.input[0].removesuffix("_quantized")] = steps * per_output
    network = _without_norms(DetectorNetwork(_size_of(weights)))
    own = network.state_dict()
    network.load_state_dict({name: weights[name] if own[name].ndim else own[name] for name in own})
    return network


def _size_of(weights: Mapping[str, Tensor]) -> Size:
    """Models of other releases have other sizes."""

    def blocks(level: str) -> int:
        return sum(name.startswith(level) and name.endswith(".conv.weight") for name in weights)

    firsts = ("fine", "down.0.0", "down.1.0", "down.2.0")
    return Size(
        widths=tuple(len(weights[f"{name}.conv.weight"]) for name in firsts),
        blocks_down=tuple(blocks(f"down.{level}.") - 1 for level in range(3)),
        blocks_up=tuple(blocks(f"up.{level}.") for level in range(2)),
        attention=tuple(
            len(each) // 3 for name, each in weights.items() if name.endswith(".ask.bias")
        ),
    )
