"""The detector: a small U-Net that sees the whole image at once."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from needletrace.detection.layout import CELLS, Map

INPUTS = ("image", "change", "entry")
_WIDTHS = (32, 48, 64, 96)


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


def doubled(features: Tensor) -> Tensor:
    """Twice as many cells each way. Autocast would do this, and the sums after it, in float32."""
    with torch.autocast(features.device.type, enabled=False):
        return functional.interpolate(features, scale_factor=2.0)


class Detector(nn.Module):
    """Takes `network_inputs` and `entry_plane`. Gives the `Map` planes and an upside-down logit."""

    def __init__(self) -> None:
        super().__init__()
        a, b, c, d = _WIDTHS
        self.image_stem = nn.Conv2d(1, a, 8, 4, 2, bias=False)
        self.change_stem = nn.Conv2d(1, a, 4, 2, 1, bias=False)
        self.stem_norm = nn.BatchNorm2d(a)
        self.fine = Block(a, a)
        self.down = nn.ModuleList(
            [
                nn.Sequential(Block(a, b, 2), Block(b, b)),
                nn.Sequential(Block(b, c, 2), Block(c, c), Block(c, c)),
                nn.Sequential(Block(c, d, 2), Block(d, d), Block(d, d, dilation=2), Block(d, d)),
            ]
        )
        self.place = nn.Conv2d(3, c, 1)
        self.context = nn.Linear(d, d)
        self.upside_down = nn.Linear(d, 1)
        self.narrow = nn.ModuleList([nn.Conv2d(d, c, 1), nn.Conv2d(c, b, 1), nn.Conv2d(b, a, 1)])
        self.up = nn.ModuleList(
            [
                nn.Sequential(Block(c, c), Block(c, c, dilation=2)),
                nn.Sequential(Block(b, b)),
                nn.Sequential(Block(a, 16)),
            ]
        )
        self.head = nn.Conv2d(16, len(Map), 1)
        with torch.no_grad():
            self.head.weight.mul_(0.3)
            assert self.head.bias is not None
            self.head.bias.zero_()
            self.head.bias[Map.TIP], self.head.bias[Map.SHAFT] = -7, -4
        axis = torch.linspace(-1, 1, CELLS // 4)
        self.grid: Tensor
        grid = torch.stack(torch.meshgrid(axis.abs(), axis, indexing="xy"))[None]
        self.register_buffer("grid", grid, persistent=False)

    def forward(self, image: Tensor, change: Tensor, entry: Tensor) -> tuple[Tensor, Tensor]:
        stem = self.stem_norm(self.image_stem(image) + self.change_stem(change)).relu_()
        fine = self.fine(stem)
        medium = self.down[0](fine)
        # Where a feature lies says much: needles come from the sides, and from near the probe.
        place = torch.cat(
            [self.grid.expand(image.shape[0], -1, -1, -1), 4 * functional.avg_pool2d(entry, 4)], 1
        )
        shrink, *blocks = self.down[1].children()
        coarse = shrink(medium) + self.place(place)
        for block in blocks:
            coarse = block(coarse)
        features = self.down[2](coarse)
        summary = functional.max_pool2d(features, CELLS // 8).flatten(1)
        features = features + self.context(summary)[..., None, None]
        for narrow, up, skip in zip(self.narrow, self.up, (coarse, medium, fine), strict=True):
            features = up(doubled(narrow(features)) + skip)
        return self.head(features), self.upside_down(summary)[:, 0]
