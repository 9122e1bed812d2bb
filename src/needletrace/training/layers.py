"""What the convolutional networks are built from, and how any network is stored."""

import io
import warnings
from typing import Any

import torch
from torch import Tensor, nn


class Block(nn.Module):
    """Convolution, normalisation and ReLU, added to the input where the shapes allow."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self._residual = inputs == outputs and stride == 1

    def forward(self, features: Tensor) -> Tensor:
        result = self.norm(self.conv(features)).relu_()
        return features + result if self._residual else result


def exported(network: nn.Module, inputs: dict[str, Tensor], **options: Any) -> bytes:
    """As ONNX, which holds numbers and a graph but no code. `options` go to torch's exporter."""
    stored = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            stored,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamo=False,  # the newer exporter writes source paths into the file
            **options,
        )
    return stored.getvalue()
