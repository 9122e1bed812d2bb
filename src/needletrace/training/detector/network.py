"""The detector: a U-Net that sees the whole image at once."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from needletrace.detection.layout import CELLS, Map
from needletrace.training.layers import Block

INPUTS = ("image", "change", "entry")


@dataclass(frozen=True)
class Size:
    """Each level has half the cells a side of the one before."""

    widths: tuple[int, ...] = (32, 64, 96, 160)
    blocks_down: tuple[int, ...] = (2, 3, 3)
    blocks_up: tuple[int, ...] = (2, 1)


def _doubled(features: Tensor) -> Tensor:
    """Twice as many cells each way. Autocast would do this, and the sums after it, in float32."""
    with torch.autocast(features.device.type, enabled=False):
        return functional.interpolate(features, scale_factor=2.0)


def _blocks(width: int, count: int, *, reaching: bool) -> list[Block]:
    """In a level that reaches, every second block skips cells, to see further along a shaft."""
    return [Block(width, width, dilation=1 + reaching * (index % 2)) for index in range(count)]


class DetectorNetwork(nn.Module):
    """Takes `network_inputs` and `entry_plane`. Gives the `Map` planes and a logit of "turned"."""

    def __init__(self, size: Size = Size()) -> None:
        super().__init__()
        a, b, c, d = size.widths
        self.image_stem = nn.Conv2d(1, a, 8, 4, 2, bias=False)
        self.change_stem = nn.Conv2d(1, a, 4, 2, 1, bias=False)
        self.stem_norm = nn.BatchNorm2d(a)
        self.fine = Block(a, a)
        self.down = nn.ModuleList(
            nn.Sequential(Block(narrow, wide, 2), *_blocks(wide, count, reaching=wide == d))
            for narrow, wide, count in zip((a, b, c), (b, c, d), size.blocks_down, strict=True)
        )
        self.place = nn.Conv2d(3, c, 1)
        self.context = nn.Linear(d, d)
        self.upside_down = nn.Linear(d, 1)
        self.narrow = nn.ModuleList([nn.Conv2d(d, c, 1), nn.Conv2d(c, b, 1), nn.Conv2d(b, a, 1)])
        self.up = nn.ModuleList(
            [
                nn.Sequential(*_blocks(c, size.blocks_up[0], reaching=True)),
                nn.Sequential(*_blocks(b, size.blocks_up[1], reaching=True)),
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
            features = up(_doubled(narrow(features)) + skip)
        return self.head(features), self.upside_down(summary)[:, 0]
