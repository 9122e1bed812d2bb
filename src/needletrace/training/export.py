"""Networks to and from ONNX, which holds numbers and a graph but no code."""

import copy
import io
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from needletrace.detection.layout import CELLS, INPUT_PX
from needletrace.training.network import Block, Detector

_KERNEL_RMS = 0.12


def without_norms(model: Detector) -> Detector:
    """A copy for inference, with each block's normalisation folded into its convolution."""
    model = copy.deepcopy(model).cpu().eval()
    for block in model.modules():
        if isinstance(block, Block) and isinstance(block.norm, nn.BatchNorm2d):
            block.conv, block.norm = fuse_conv_bn_eval(block.conv, block.norm), nn.Identity()
    return model


def with_norms(model: Detector, inputs: Sequence[torch.Tensor]) -> Detector:
    """The inverse of `without_norms`, in place, with the statistics that `inputs` give.

    Each kernel gets the size at which weight decay holds it, so that a learning rate means what it
    did before the folding.
    """

    def unfold(block: Block, arguments: tuple[torch.Tensor]) -> None:
        conv, norm = block.conv, nn.BatchNorm2d(block.conv.out_channels)
        assert conv.bias is not None
        variance, mean = torch.var_mean(conv(*arguments), (0, 2, 3))
        growth = _KERNEL_RMS / (conv.weight.square().mean((1, 2, 3)).sqrt() + 1e-9)
        norm.running_mean, norm.running_var = (mean - conv.bias) * growth, variance * growth**2
        norm.weight.copy_((norm.running_var + norm.eps).sqrt() / growth)
        norm.bias.copy_(mean)
        conv.weight.mul_(growth[:, None, None, None])
        conv.bias, block.norm = None, norm.eval()

    blocks = [each for each in model.modules() if isinstance(each, Block)]
    hooks = [block.register_forward_pre_hook(unfold) for block in blocks]
    with torch.no_grad():
        model.eval()(*inputs)
    for hook in hooks:
        hook.remove()
    return model.train()


def exported(model: nn.Module, inputs: dict[str, torch.Tensor], **options: Any) -> bytes:
    """Any network as ONNX. `options` go to torch's exporter."""
    stored = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            stored,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamo=False,  # the newer exporter writes source paths into the file
            **options,
        )
    return stored.getvalue()


def to_onnx(model: Detector) -> bytes:
    sizes = {"image": INPUT_PX, "change": INPUT_PX // 2, "entry": CELLS}
    return exported(
        without_norms(model),
        {name: torch.zeros(1, 1, size, size) for name, size in sizes.items()},
        output_names=["maps", "upside_down"],
        do_constant_folding=False,  # keeps the weights' names, for `from_onnx`
    )


def from_onnx(stored: bytes) -> Detector:
    """The inverse of `to_onnx`, and of `quantised` after it, for further training."""
    model, graph = without_norms(Detector()), onnx.load_from_string(stored).graph
    weights = {
        tensor.name: torch.from_numpy(numpy_helper.to_array(tensor).copy())
        for tensor in graph.initializer
    }
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in weights:
            steps, scales = weights[node.input[0]], weights[node.input[1]]
            per_output = scales.reshape(-1, *[1] * (steps.ndim - 1))
            weights[node.input[0].removesuffix("_quantized")] = steps * per_output
    model.load_state_dict(
        {name: weights[name] if value.ndim else value for name, value in model.state_dict().items()}
    )
    return model
