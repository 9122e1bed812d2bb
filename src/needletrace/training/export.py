"""Networks to and from ONNX, which holds numbers and a graph but no code."""

import copy
import io
import warnings
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from needletrace.detection.layout import CELLS, INPUT_PX
from needletrace.training.network import Block, Detector


def without_norms(model: Detector) -> Detector:
    """A copy for inference, with each block's normalisation folded into its convolution."""
    model = copy.deepcopy(model).cpu().eval()
    for block in model.modules():
        if isinstance(block, Block) and isinstance(block.norm, nn.BatchNorm2d):
            block.conv, block.norm = fuse_conv_bn_eval(block.conv, block.norm), nn.Identity()
    return model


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
    """The inverse of `to_onnx`, for further training."""
    model = without_norms(Detector())
    weights = {
        tensor.name: torch.from_numpy(numpy_helper.to_array(tensor).copy())
        for tensor in onnx.load_from_string(stored).graph.initializer
    }
    model.load_state_dict(
        {name: weights[name] if value.ndim else value for name, value in model.state_dict().items()}
    )
    return model
