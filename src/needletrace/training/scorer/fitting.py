"""Fits the scorer, by the likelihood of the true tips under its mixture of proposals."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from needletrace.core.arrays import Array
from needletrace.core.cpu import usable_cores
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.tracking.whole_needle.clues import LOG_SCALE, Clue
from needletrace.tracking.whole_needle.proposals import HISTORIES
from needletrace.tracking.whole_needle.scorer import ANYWHERE, FEATURES, TAIL, Score, Scorer
from needletrace.training.layers import exported
from needletrace.training.loop import Progress, Schedule, fit
from needletrace.training.scorer.calibration import calibrate, verdicts
from needletrace.training.scorer.cases import Case, draw_cases
from needletrace.training.workers import made_ahead

type Judge[Found] = Callable[[Iterable[Case], Scorer], Found]

CLIPS = 1400
# The scorer decides which tips are followed at all, so it is fitted to its own proposals.
_ROUNDS = (0.05, 0.15, 0.8)
_CALIBRATION_SHARE = 0.25
_HIDDEN_UNITS = 48
_STEPS_A_CLIP, _BATCH_SIZE = 1, 512
_MOST_PROPOSALS = 12
# As a share of each number's spread. It keeps the scorer from leaning on the simulator's habits.
_HISTORY_NOISE = 0.35


class ScorerNetwork(nn.Module):
    """A correction to the detector's own odds, which it starts from."""

    def __init__(self) -> None:
        super().__init__()
        last = nn.Linear(_HIDDEN_UNITS, len(Score))
        self.layers = nn.Sequential(
            *(nn.Linear(FEATURES, _HIDDEN_UNITS), nn.SiLU()),
            *(nn.Linear(_HIDDEN_UNITS, _HIDDEN_UNITS), nn.SiLU()),
            last,
        )
        self.direct = nn.Linear(FEATURES, len(Score))
        with torch.no_grad():
            for parameter in (*last.parameters(), *self.direct.parameters()):
                parameter.zero_()
            self.direct.weight[Score.HERE, Clue.LOG_ODDS] = LOG_SCALE
            self.direct.bias[Score.ELSEWHERE] = -4

    def forward(self, features: Tensor) -> Tensor:
        return self.direct(features) + self.layers(features)

    @torch.no_grad()
    def scores(self, features: Array) -> Array:
        return self(torch.from_numpy(features)).numpy()


def _judged(cases: Iterable[Case], scorer: Scorer) -> tuple[Array, Array, Array]:
    """Each proposal's features and distance from the true tip, and the facts of each frame."""
    features, distances, facts = [np.zeros((0, FEATURES))], [], []
    for case in cases:
        for proposals, truth in case.proposals(scorer):
            if not proposals.tips:
                continue
            unit_px = proposals.observation.evidence.view.unit_px
            features.append(proposals.features)
            distances += [abs(tip - (truth.tip_px or 0)) / unit_px for tip, _ in proposals.tips]
            facts.append((len(proposals.tips), truth.tip_px is not None, truth.shows, case.weight))
    return (
        np.concatenate(features, dtype=np.float16),
        np.array(distances, np.float32),
        np.array(facts, np.float32).reshape(-1, 4),
    )


class Examples:
    """Frames' proposals, padded to one length, with their distances from the true tip."""

    def __init__(self, judged: Iterable[tuple[Array, Array, Array]]) -> None:
        columns = (torch.from_numpy(np.concatenate(each)) for each in zip(*judged, strict=True))
        self._features, self._distances, facts = columns
        counts, self._has_needle, self._shows, weights = facts.T
        self._counts, self._weights = counts.long(), weights.double().cumsum(0)
        self._firsts = self._counts.cumsum(0) - self._counts

    def loss(self, network: ScorerNetwork, _step: int) -> Tensor:
        """Of a random batch."""
        drawn = torch.searchsorted(self._weights, torch.rand(_BATCH_SIZE) * self._weights[-1])
        slots = torch.arange(_MOST_PROPOSALS)
        is_used = slots < self._counts[drawn, None]
        rows = (self._firsts[drawn, None] + slots) * is_used
        scores = torch.full((*rows.shape, len(Score)), -50.0)
        features = self._features[rows[is_used]].float()
        histories = features[:, HISTORIES]
        histories += torch.randn_like(histories) * histories.std(0) * _HISTORY_NOISE
        scores[is_used] = network(features)
        here, elsewhere, log_scale, shows = scores.unbind(2)
        log_scale = log_scale.clamp(-2, 5)
        squared = self._distances[rows].square() * (-2 * log_scale).exp()
        density = -(TAIL / 2 + 1) * (squared / TAIL).log1p() - 2 * log_scale - math.log(math.tau)
        is_right = functional.logsigmoid(shows * (2 * self._shows[drawn, None] - 1))
        anywhere = elsewhere - math.log(math.pi * ANYWHERE**2 * 2)
        found = torch.cat([here + density + is_right, anywhere], 1).logsumexp(1)
        total = functional.softplus(torch.cat([here, elsewhere], 1).logsumexp(1))
        return (total - found * self._has_needle[drawn]).mean()


def _judge_clip[Found](
    judge: Judge[Found], scorer: Scorer, backgrounds: Sequence[Background], number: int
) -> Found:
    return judge(draw_cases(number, backgrounds), scorer)


def train_scorer(
    clips: int,
    seed: int,
    backgrounds: Sequence[Background],
    progress: Progress,
) -> bytes:
    """The scorer as ONNX. `backgrounds` should be ones that the detector never learnt from."""
    counts = [math.ceil(share * clips) for share in (*_ROUNDS, _CALIBRATION_SHARE)]
    first, done = seed * sum(counts), 0
    torch.manual_seed(seed)
    network = ScorerNetwork()

    def next_cases[Found](count: int, judge: Judge[Found]) -> Iterator[Found]:
        nonlocal done
        work = partial(_judge_clip, judge, Scorer(network.scores), backgrounds)
        numbers = range(first + done, first + done + count)
        for found in made_ahead(work, numbers, usable_cores()):
            progress(done := done + 1, sum(counts))
            yield found

    for count in counts[:-1]:
        loss_at = partial(Examples(next_cases(count, _judged)).loss, network)
        schedule = Schedule(_STEPS_A_CLIP * count + 300, rate=8e-3, weight_decay=0.3)
        fit(network, loss_at, schedule, lambda *_: None)
    calibration = calibrate(chain.from_iterable(next_cases(counts[-1], verdicts)))

    stored = onnx.load_from_string(
        exported(
            network,
            {"features": torch.zeros(1, FEATURES)},
            output_names=["scores"],
            dynamic_axes={"features": {0: "proposals"}, "scores": {0: "proposals"}},
        )
    )
    onnx.helper.set_model_props(stored, {k: f"{v:.4f}" for k, v in asdict(calibration).items()})
    return stored.SerializeToString()
