"""A small U-Net over one slice in beam space."""

from itertools import pairwise

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from needletrace.training.layers import Block


class EchoNetwork(nn.Module):
    """Takes (slices, 1, ranges, beams) and gives (slices, 2, ranges / 2, beams) logits.

    The first plane draws a Gaussian bump on each needle, which places it. The second says
    whether there is a needle close by, which scores it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(1, 16, (8, 5), 2, (3, 2), bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(inplace=True),
            Block(16, 16),
        )
        self.medium = nn.Sequential(Block(16, 32, 2), Block(32, 32))
        self.coarse = nn.Sequential(Block(32, 48, 2), Block(48, 48))
        # A reverberation is known by the needle that lies far up the same beam.
        self.along_beam = nn.Sequential(
            nn.Conv2d(48, 48, (11, 1), padding=(5, 0), bias=False),
            nn.BatchNorm2d(48),
            nn.ReLU(inplace=True),
        )
        self.to_medium = nn.Sequential(Block(48, 48, dilation=2), nn.Conv2d(48, 32, 1))
        self.to_fine = nn.Sequential(Block(32, 32), nn.Conv2d(32, 16, 1))
        two_beams = nn.Conv2d(16, 4, 1)
        self.head = nn.Sequential(Block(16, 16), two_beams)
        with torch.no_grad():
            two_beams.weight.mul_(0.3)
            assert two_beams.bias is not None
            two_beams.bias.fill_(-5)

    def forward(self, slices: Tensor) -> Tensor:
        fine = self.fine(slices)
        medium = self.medium(fine)
        coarse = self.coarse(medium)
        coarse = coarse + self.along_beam(coarse)
        medium = medium + functional.interpolate(self.to_medium(coarse), scale_factor=2.0)
        fine = fine + functional.interpolate(self.to_fine(medium), scale_factor=2.0)
        return self.head(fine).unflatten(1, (2, 2)).permute(0, 1, 3, 4, 2).flatten(3)


@torch.no_grad()
def restore(network: EchoNetwork, stored: bytes, typical: Tensor) -> None:
    """Load exported weights, whose normalisation was folded away, for further training.

    The normalisation is measured afresh on `typical` slices, on which the answers stay the same.
    """
    graph = onnx.load_from_string(stored).graph
    values = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
    nodes = (node for node in graph.node if node.op_type == "Conv")
    layers = [each for each in network.modules() if isinstance(each, nn.Conv2d | nn.BatchNorm2d)]
    pairs = [pair for pair in pairwise([*layers, None]) if isinstance(pair[0], nn.Conv2d)]
    hooks = []

    def unfold(norm: nn.Module, inputs: tuple[Tensor]) -> None:
        assert isinstance(norm, nn.BatchNorm2d)
        spread, mean = torch.std_mean(inputs[0], (0, 2, 3))
        norm.weight.copy_((spread**2 + norm.eps).sqrt())
        norm.bias.add_(mean)

    for node, (conv, after) in zip(nodes, pairs, strict=True):
        assert conv is not None
        conv.weight.copy_(values[node.input[1]])
        if isinstance(after, nn.BatchNorm2d):
            after.bias.copy_(values[node.input[2]])
            hooks.append(after.register_forward_pre_hook(unfold))
        elif conv.bias is not None:
            conv.bias.copy_(values[node.input[2]])
    network.train()(typical)
    for hook in hooks:
        hook.remove()
