"""Trains the network that finds where a needle ends, on paths that the locator itself traced."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from needletrace.core.arrays import Array
from needletrace.core.needle import Needle
from needletrace.locating.linked_echoes.echoes import NOWHERE, Echoes, find_echoes
from needletrace.locating.linked_echoes.ends import BEYOND_MM, signs_by_millimetre, tip_priors
from needletrace.locating.stack import Stack, stack_across
from needletrace.simulation.volume import VolumeSettings, simulate_rescan
from needletrace.training.echoes.scores import labelled_case
from needletrace.training.layers import exported
from needletrace.training.loop import Progress, Schedule, channels_last, fit

IMPLANTS = 260
STEPS_AN_IMPLANT, LESSONS_A_STEP = 14, 2
RATE, WEIGHT_DECAY = 4e-3, 0.2
START_MM = 26.0
"""Slices nearer the template seldom hold a tip, so they are not simulated."""
EVERY_NTH_SLICE = (2, 3, 2, 5, 3)
HIDDEN_SHARE = 0.2
LABEL_SD_MM = 0.3
MEMBERS, CHANNELS = 2, 32

Lesson = tuple[Array, Array]
"""One implant's input to the network, and the depths of its tips."""


class Member(nn.Module):
    """Takes (1, signs, needles, depths) and gives (needles, depths). Needles are not mixed."""

    def __init__(self, signs: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(signs, CHANNELS, (1, 3), padding=(0, 1))
        self.further = nn.ModuleList(
            nn.Conv2d(CHANNELS, CHANNELS, (1, 3), padding=(0, step), dilation=(1, step))
            for step in (1, 2, 4, 8, 1)
        )
        self.last = nn.Conv2d(CHANNELS, 1, 1)

    def forward(self, signs: Tensor) -> Tensor:
        features = self.first(signs).relu()
        for layer in self.further:
            features = features + functional.dropout(layer(features).relu(), 0.1, self.training)
        return self.last(features)[0, 0]


class TipNetwork(nn.ModuleList):
    """The mean of members that each learnt alone, which is steadier than any of them."""

    def forward(self, signs: Tensor) -> Tensor:
        return torch.stack([member(signs) for member in self]).mean(0)


def train_tip_network(implants: int, seed: int, progress: Progress) -> bytes:
    """The network as ONNX, for the shipped echo network."""
    lessons: list[Lesson] = []
    for number in range(implants):
        lessons += _lessons(number, np.random.default_rng([seed, 6, number]))
        progress(number + 1, 2 * implants)
    rng = np.random.default_rng([seed, 7])
    torch.manual_seed(seed)
    network = channels_last(TipNetwork(Member(lessons[0][0].shape[1]) for _ in range(MEMBERS)))

    def loss_at(_: int) -> Tensor:
        drawn = product(network, range(LESSONS_A_STEP))
        return torch.stack(
            [_loss(member, *lessons[rng.integers(len(lessons))]) for member, _ in drawn]
        ).mean()

    schedule = Schedule(implants * STEPS_AN_IMPLANT, RATE, WEIGHT_DECAY)
    with torch.backends.mkldnn.flags(enabled=False):  # It sets itself up anew for each shape.
        fit(network, loss_at, schedule, lambda done, total: progress(total + done, 2 * total))
    return exported(
        network,
        {"signs": torch.from_numpy(lessons[0][0])},
        output_names=["logs"],
        dynamic_axes={"signs": {2: "needles", 3: "depths"}, "logs": {0: "needles", 1: "depths"}},
    )


def _loss(member: nn.Module, signs: Array, tips_mm: Array) -> Tensor:
    middles_mm = np.arange(signs.shape[3] + BEYOND_MM) + 0.5
    misses = (middles_mm - tips_mm[:, None]) / LABEL_SD_MM
    truth = torch.from_numpy(-(misses**2) / 2).float().softmax(1)
    # It learns only what the other needles' tips do not already say.
    priors = tip_priors(truth.numpy(), np.ones(len(truth), bool))
    logs = member(torch.from_numpy(signs).contiguous(memory_format=torch.channels_last))
    logs = functional.pad(logs, (0, BEYOND_MM), "replicate")
    return functional.cross_entropy(logs + torch.from_numpy(priors).float().log(), truth)


def _lessons(number: int, rng: Generator) -> Iterator[Lesson]:
    """An implant in all its slices, in fewer, cut short among its tips, and partly hidden."""
    needles, echoes = _simulated(rng)
    if echoes is None:
        return
    nth = EVERY_NTH_SLICE[number % len(EVERY_NTH_SLICE)]
    tips_mm = echoes.stack.from_patient(np.array([each.path_mm[0] for each in needles]))[1]
    stop = max(round(np.median(tips_mm) + rng.normal(2, 3)), 12)
    for part in (
        echoes,
        _in_slices(echoes, np.s_[number % nth :: nth]),
        _in_slices(echoes, np.s_[: stop : rng.choice([1, nth])]),
        _in_slices(_hidden(echoes, needles, tips_mm, rng), np.s_[:: rng.choice([1, 2, nth])]),
    ):
        case = labelled_case(part, needles)
        found = [at for at, truth in enumerate(case.truths) if truth] if case else []
        if case and found:
            lines, own = [case.lines[at] for at in found], [case.needles[at] for at in found]
            signs = signs_by_millimetre(lines, case.inserted_mm)[1]
            yield signs, tips_mm[own] - part.stack.depths_mm[0]


def _simulated(rng: Generator) -> tuple[Sequence[Needle], Echoes | None]:
    settings = VolumeSettings(
        int(rng.integers(18, 31)), pixel_mm=rng.uniform(0.2, 0.35), painted=rng.random() < 0.2
    )
    # Far from the small seeds that tests and benchmarks use.
    implant = simulate_rescan(int(rng.integers(2**32, 2**62)), {}, START_MM, settings)
    stack = stack_across(implant.volume, "slices")
    return implant.needles, find_echoes(stack) if stack else None


def _hidden(echoes: Echoes, needles: Sequence[Needle], tips_mm: Array, rng: Generator) -> Echoes:
    """With stretches of some needles wiped out, mostly in a shadow that keeps a tissue's grain.

    A simulated shadow dims a needle and its tissue alike, but behind real gas only noise is left.
    """
    stack, unrolled, logits = echoes.stack, echoes.unrolled.copy(), echoes.logits.copy()
    echo_rows, echo_columns = echoes.grid.cells(echoes.places - stack.corners_mm[:, None])
    for at in np.flatnonzero(rng.random(len(needles)) < HIDDEN_SHARE):
        rows, columns = np.rint(echoes.cells(stack.crossings(needles[at].path_mm))).astype(int)
        start_mm = tips_mm[at] - rng.uniform(0, 18)
        is_in = (stack.depths_mm > start_mm) & (stack.depths_mm < start_mm + rng.uniform(5, 18))
        gain = rng.uniform(0.05, 0.5) if rng.random() < 0.85 else 1.0
        before, beams, aside = rng.integers(12, 45), rng.integers(5, 10), rng.choice([-15, 15])
        for n in np.flatnonzero(is_in):
            top, left = max(rows[n] - before, 0), max(columns[n] - beams, 0)
            window = np.s_[top:, left : columns[n] + beams]
            unrolled[n][window] = gain * np.roll(echoes.unrolled[n], aside, axis=1)[window]
            logits[n, (echo_rows[n] > top) & (np.abs(echo_columns[n] - columns[n]) < beams)] = -20
    return replace(
        echoes,
        unrolled=unrolled,
        logits=logits,
        places=np.where(logits > -20, echoes.places, NOWHERE),
    )


def _in_slices(echoes: Echoes, kept: slice) -> Echoes:
    def part[Whole: (Echoes, Stack)](whole: Whole, *names: str) -> Whole:
        return replace(whole, **{name: getattr(whole, name)[kept] for name in names})

    stack = part(echoes.stack, "voxels", "depths_mm", "corners_mm")
    return replace(part(echoes, "unrolled", "places", "logits"), stack=stack)
