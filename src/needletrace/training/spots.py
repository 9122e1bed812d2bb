"""Trains the out-of-plane view's judge of peaks, on painted cross-sections."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from needletrace.core.arrays import Array, Pixels
from needletrace.simulation.imaging.annotations import draw_annotations
from needletrace.simulation.imaging.backgrounds import Background, invented
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.painting.cross_section import paint_cross_section
from needletrace.simulation.painting.grounds import draw_ground
from needletrace.tracking.out_of_plane.spots import (
    CELLS,
    JUDGED_PEAKS,
    PATCH_CELLS,
    peaks_and_patches,
)
from needletrace.training.layers import Block, exported
from needletrace.training.loop import Progress, Schedule, channels_last, fit, quick_precision

STEPS = 6000
_BATCH_SIZE, _PICTURES_A_STEP = 192, 1.5
_FALSE_ALARMS = 0.02
"""Of needle-free pictures that it has not learnt from, at log odds of 0."""


class SpotNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.looks = nn.Sequential(
            *(nn.Conv2d(1, 12, 4, 2, 1, bias=False), nn.BatchNorm2d(12), nn.ReLU()),
            *(Block(12, 16, 2), Block(16, 16), Block(16, 32, 2), Block(32, 32, 2)),
            *(nn.Flatten(), nn.Linear(32 * (PATCH_CELLS // 16) ** 2, 48)),
        )
        self.context, self.last = nn.Linear(2, 48), nn.Linear(48, 1)

    def forward(self, patches: Tensor, rises: Tensor) -> Tensor:
        context = self.context(2 * (rises / 16).log1p() - 2)
        return self.last((self.looks(patches / 128 - 1) + context).relu())[:, 0]


def train_spot_network(
    steps: int, seed: int, backgrounds: Sequence[Background], progress: Progress
) -> bytes:
    """The trained network as ONNX."""
    torch.manual_seed(seed)
    network, rng = channels_last(SpotNetwork()), np.random.default_rng([seed, 6])
    unseen = [each for at, each in enumerate(backgrounds) if at // 10 % 8 == 7]
    known = [each for each in backgrounds if each not in unseen]
    count = max(round(steps * _PICTURES_A_STEP), 8)
    pictures = (_patches(Draws(seed, at, 6), known, needles=2) for at in range(count))
    patches, rises, is_needle = map(np.concatenate, zip(*pictures, strict=True))
    needles, others = np.flatnonzero(is_needle), np.flatnonzero(~is_needle)
    misleading = others[:0]

    def loss_at(step: int) -> Tensor:
        nonlocal misleading
        pools = needles, others, misleading if len(misleading) > 200 else others
        drawn = np.concatenate([rng.choice(pool, _BATCH_SIZE // 3) for pool in pools])
        batch = torch.from_numpy(patches[drawn]).float().flip([2, 3][step % 2 : step // 2 % 2 + 1])
        gains = torch.exp(0.1 * torch.randn(len(batch), 1))
        batch = (batch * gains[..., None, None]).clamp(max=255)
        with quick_precision("cpu"):
            logits = network(
                batch.contiguous(memory_format=torch.channels_last),
                torch.from_numpy(rises[drawn]) * gains,
            )
        fooled = drawn[(logits.detach().float().numpy() > -2) & ~is_needle[drawn]]
        misleading = np.union1d(misleading, fooled) if step > steps // 10 else misleading
        return functional.binary_cross_entropy_with_logits(
            logits.float(), torch.from_numpy(is_needle[drawn]).float()
        )

    fit(network, loss_at, Schedule(steps, 4e-3, 0.05), progress)
    with torch.no_grad():
        empty = (_patches(Draws(seed, at, 7), unseen, needles=0)[:2] for at in range(count // 8))
        highest = [network(*map(Tensor, each)).max() for each in empty if len(each[0])]
        network.last.bias.sub_(float(np.quantile(highest or [0], 1 - _FALSE_ALARMS)))
    return exported(
        network,
        {"patches": torch.zeros(1, 1, PATCH_CELLS, PATCH_CELLS), "rises": torch.zeros(1, 2)},
        output_names=["log_odds"],
        dynamic_axes={name: {0: "peaks"} for name in ("patches", "rises", "log_odds")},
    )


def _patches(
    draw: Draws, backgrounds: Sequence[Background], needles: int
) -> tuple[Pixels, Array, Array]:
    """Those of one picture, their rises, and whether each shows a needle."""
    if backgrounds and (not needles or draw.chance(0.5)):
        photo = invented(draw, backgrounds)
        shape = np.array([photo.aspect, 1]) / max(photo.aspect, 1)
        size = np.rint(shape * CELLS * draw.scale(0.9, 1.3)).astype(int).tolist()
        grey = cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA) / np.float32(255)
        inside = cv2.resize(photo.imaged, size) // 255
    else:
        ground = draw_ground(draw, backgrounds)
        grey, inside = ground.grey.astype(np.float32), ground.mask.astype(np.uint8)
    places = np.argwhere(inside)[:, ::-1]
    centres = places[draw.rng.integers(max(len(places), 1), size=needles * (len(places) > 0))]
    for centre in centres:
        paint_cross_section(draw, grey, centre)
    cells: Array = cv2.convertScaleAbs(grey, alpha=255)
    if needles and draw.chance(0.15):
        cells = np.maximum(cells, draw_annotations(draw, cells.shape, None))
    _, peaks, patches, rises = peaks_and_patches(cells * inside, inside)
    distances = np.linalg.norm(peaks[:, None] - centres, axis=2).min(axis=1, initial=np.inf)
    # A needle's own lobes and tail are neither, and the weaker peaks teach little.
    kept = (distances < 5) | (distances > 24) & (
        np.arange(len(peaks)) < (JUDGED_PEAKS if needles else 99)
    )
    return patches[kept], rises[kept], distances[kept] < 5
