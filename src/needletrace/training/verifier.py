"""Trains the verifier on the candidates, right and wrong, that a detector finds in hard scenes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from needletrace.core.arrays import Array
from needletrace.detection.detector import run_detector
from needletrace.detection.evidence import read_maps
from needletrace.detection.layout import INPUT_PX, cells_to_px
from needletrace.detection.runner import Model, load_model
from needletrace.detection.strips import LEAST_SHARE, STRIP_PX, cut_strip
from needletrace.detection.view import View
from needletrace.simulation.dice import Dice
from needletrace.training.batches import make_batch
from needletrace.training.detector import (
    Progress,
    Recipe,
    hard_pool,
    plain_round,
    quick_precision,
    rate_share,
    vary_hard,
)
from needletrace.training.export import exported
from needletrace.training.network import INPUTS, Block
from needletrace.training.optimiser import Optimiser
from needletrace.training.pool import SHARD_SIZE

_STEPS = 12_000
_BATCH_SIZE = 128
_RATE, _WEIGHT_DECAY = 4e-3, 0.1
_PICTURES_A_STEP = 16
_NEW_SAMPLES_A_STEP = 7
_STRIPS_KEPT = 16_000
# A candidate this near the tip is right, and one this near is still taught the way there.
_RIGHT_PX, _NEAR_PX = 10, 14
_NO_TIP_PX = 99.0
_SQUARE = View((0, 0, INPUT_PX, INPUT_PX))
_EXAMPLE = np.dtype(
    [
        ("strips", np.float16, (4, STRIP_PX, STRIP_PX)),
        ("place", np.float32, 3),
        ("to_tip_px", np.float32, 2),
    ]
)


class Verifier(nn.Module):
    """Takes a `Strip`. Gives the logit of "this is the tip", and the way to it in pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.close, self.whole = _trunk(), _trunk()
        self.place = nn.Conv2d(3, 128, 1)
        self.head = nn.Sequential(
            nn.BatchNorm2d(128), nn.ReLU(), nn.Conv2d(128, 128, 1), nn.ReLU(), nn.Conv2d(128, 3, 1)
        )

    def forward(self, strips: Tensor, place: Tensor) -> tuple[Tensor, Tensor]:
        features = self.close(strips[:, :2]) + self.whole(strips[:, 2:])
        verdict = self.head(features + self.place(place[..., None, None])).flatten(1).float()
        return verdict[:, 0], 4 * verdict[:, 1:]


def _trunk() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(2, 32, 8, 4, 2, bias=False), nn.BatchNorm2d(32), nn.ReLU(), Block(32, 32)),
        *(Block(32, 48, 2), Block(48, 48), Block(48, 64, 2), Block(64, 64), nn.Conv2d(64, 128, 4)),
    )


def train_verifier(recipe: Recipe, work: Path, progress: Progress) -> bytes:
    """The trained verifier, as ONNX. It learns from the detector of the recipe's first round.

    That one has never seen the hard scenes, so it errs on them as it would on a new scanner.
    """
    detector, steps = load_model(plain_round(recipe, work, progress)), min(recipe.steps, _STEPS)
    pool = hard_pool(recipe, work)
    torch.manual_seed(recipe.seed)
    model = Verifier().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Optimiser(model, _RATE, _WEIGHT_DECAY)
    kept, count = np.zeros(_STRIPS_KEPT, _EXAMPLE), 0
    for step in range(steps):
        dice = Dice(recipe.seed, step, 7)
        samples = pool.draw(dice, _PICTURES_A_STEP, SHARD_SIZE + step * _NEW_SAMPLES_A_STEP)
        for example in _examples(dice, samples, detector):
            kept[count % _STRIPS_KEPT] = example
            count += 1
        batch = kept[dice.rng.integers(min(max(count, 1), _STRIPS_KEPT), size=_BATCH_SIZE)]
        optimiser.step(_loss(model, batch), rate_share(step, steps, 0.8))
        progress(step + 1, steps)
    inputs = {"strips": torch.zeros(1, 4, STRIP_PX, STRIP_PX), "place": torch.zeros(1, 3)}
    return exported(model.eval(), inputs, output_names=["logit", "to_tip_px"])


def _examples(dice: Dice, samples: list[Array], detector: Model) -> Iterator[tuple[Array, ...]]:
    """Each candidate's strip, cut a little askew, with the way from there to the true tip."""
    varied = [vary_hard(dice, sample) for sample in samples]
    batch = {name: values.numpy() for name, values in make_batch(dice, varied).items()}
    for index in np.flatnonzero(batch["upside_down"] == 0):
        image, change, entry = (batch[name][index, 0] for name in INPUTS)
        tip_px = cells_to_px(batch["tip_cells"][index])
        for found in read_maps(run_detector(detector, image, change, entry)[0], _SQUARE).candidates:
            if found.shows and found.share >= LEAST_SHARE:
                askew = replace(
                    found,
                    tip_px=found.tip_px + dice.rng.normal(0, 0.7, 2),
                    heading=found.heading + dice.rng.normal(0, 0.02, 2),
                )
                strip = cut_strip(image, change, askew, _SQUARE)
                to_tip_px = strip.axes @ (tip_px - strip.tip_px)
                yield (
                    strip.planes,
                    strip.place,
                    np.where(batch["has_needle"][index], to_tip_px, _NO_TIP_PX),
                )


def _loss(model: Verifier, batch: Array) -> Tensor:
    strips, place, to_tip_px = (
        torch.from_numpy(batch[name]).float() for name in ("strips", "place", "to_tip_px")
    )
    with quick_precision("cpu"):
        logit, offset_px = model(strips.contiguous(memory_format=torch.channels_last), place)
    off_px = to_tip_px.norm(dim=1)
    is_right = torch.sigmoid((_RIGHT_PX - off_px) / 1.5)
    # The logarithm keeps tips that no picture could fix from drowning those that it can.
    miss = torch.log1p((offset_px - to_tip_px).norm(dim=1)) * (off_px < _NEAR_PX)
    return functional.binary_cross_entropy_with_logits(logit, is_right) + 0.6 * miss.mean()
