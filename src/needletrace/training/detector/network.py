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
    attention: tuple[int, ...] = (96,)
    """The width of each layer in which the coarsest cells consult each other."""


QUICK = Size()
LARGE = Size((64, 128, 192, 288), (3, 4, 4), (3, 2), (192,) * 4)
_HEAD_WIDTH = 32


class _Attention(nn.Module):
    """Lets one end of a line be weighed against its other end, and against other lines."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self._heads, cells = inner // _HEAD_WIDTH, (CELLS // 8) ** 2
        self.places = nn.Parameter(0.5 * torch.randn(1, cells, width))
        self.norm = nn.LayerNorm(width)
        self.ask, self.answer = nn.Linear(width, 3 * inner), nn.Linear(inner, width)

    def forward(self, features: Tensor) -> Tensor:
        cells = features.flatten(2).transpose(1, 2)
        asked = self.ask(self.norm(cells + self.places))
        asked = asked.reshape(*cells.shape[:2], 3, self._heads, _HEAD_WIDTH)
        heard = functional.scaled_dot_product_attention(*asked.permute(2, 0, 3, 1, 4).unbind())
        answer = self.answer(heard.transpose(1, 2).flatten(2))
        return features + answer.transpose(1, 2).reshape(features.shape)


def _doubled(features: Tensor) -> Tensor:
    """Twice as many cells each way. Autocast would do this, and the sums after it, in float32."""
    with torch.autocast(features.device.type, enabled=False):
        return functional.interpolate(features, scale_factor=2.0)


def _blocks(width: int, count: int, *, reaching: bool) -> list[Block]:
    """In a level that reaches, every second block skips cells, to see further along a shaft."""
    return [Block(width, width, dilation=1 + reaching * (index % 2)) for index in range(count)]


class DetectorNetwork(nn.Module):
    """Takes `network_inputs` and `entry_plane`. Gives the `Map` planes and a logit of "turned"."""

    def __init__(self, size: Size) -> None:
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
        self.attention = nn.Sequential(*(_Attention(d, inner) for inner in size.attention))
        self.context = nn.Linear(d, d)
        self.upside_down = nn.Linear(d, 1)
        self.narrow = nn.ModuleList([nn.Conv2d(d, c, 1), nn.Conv2d(c, b, 1), nn.Conv2d(b, a, 1)])
        self.up = nn.ModuleList(
            [
                nn.Sequential(*_blocks(c, size.blocks_up[0], reaching=True)),
                nn.Sequential(*_blocks(b, size.blocks_up[1], reaching=True)),
                nn.Sequential(Block(a, a // 2)),
            ]
        )
        self.head = nn.Conv2d(a // 2, len(Map), 1)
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
        features = self.attention(self.down[2](coarse))
        summary = functional.max_pool2d(features, CELLS // 8).flatten(1)
        features = features + self.context(summary)[..., None, None]
        for narrow, up, skip in zip(self.narrow, self.up, (coarse, medium, fine), strict=True):
            features = up(_doubled(narrow(features)) + skip)
        return self.head(features), self.upside_down(summary)[:, 0]
