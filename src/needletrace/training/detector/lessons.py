"""Each step's batch: new samples, made on other cores, and tissue that raised a false alarm."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from needletrace.core.cpu import usable_cores
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.training.detector.batches import BATCH_SIZE, Batch, make_batch
from needletrace.training.detector.samples import Sample, bare_sample, make_sample

# Making a sample costs as much as training on it, so each is used a few times while it is recent.
_NEW_SAMPLES_A_STEP = 7
_RECENT_SAMPLES = 4096
_BARE_A_STEP, _MINED_A_STEP = 2, 2
_FALSE_ALARM_LOSS, _LEARNT_LOSS = 0.8, 0.3
_MOST_MINED = 500


def _bare_numbers(step: int) -> list[int]:
    return [*range(step * _BARE_A_STEP, (step + 1) * _BARE_A_STEP)]


@dataclass
class _NewBatches(Dataset[Batch]):
    """By step. Workers take the steps in turn, and each has its own run of samples."""

    seed: int
    backgrounds: Sequence[Background]
    workers: int

    @cached_property
    def _sample(self) -> Callable[[int], Sample]:
        return lru_cache(2 * _RECENT_SAMPLES)(partial(make_sample, self.seed, self.backgrounds))

    def __getitem__(self, step: int) -> Batch:
        draw, (turn, worker) = Draws(self.seed, step, 1), divmod(step, self.workers)
        samples = [bare_sample(self.seed, self.backgrounds, each) for each in _bare_numbers(step)]
        newest = BATCH_SIZE + turn * _NEW_SAMPLES_A_STEP
        count = BATCH_SIZE - _BARE_A_STEP - _MINED_A_STEP
        numbers = draw.rng.integers(max(newest - _RECENT_SAMPLES, 0), newest, count)
        samples += map(self._sample, (numbers * self.workers + worker).tolist())
        return make_batch(draw, samples)


class Lessons:
    """`mined` is kept up to date with the numbers of the bare samples that still need learning."""

    def __init__(
        self, steps: int, seed: int, backgrounds: Sequence[Background], mined: list[int]
    ) -> None:
        self._steps, self._seed, self._mined = steps, seed, mined
        self._new = _NewBatches(seed, backgrounds, workers=max(usable_cores() - 1, 1))
        self._bare = lru_cache(2 * _MOST_MINED)(partial(bare_sample, seed, backgrounds))
        self._batches: Iterator[Batch] | None = None

    def loss_at(self, losses_of: Callable[[Batch], Tensor], step: int) -> Tensor:
        """Steps must come in order, from any first one."""
        if self._batches is None:
            steps, workers = range(step, self._steps), self._new.workers
            self._batches = iter(DataLoader(self._new, None, sampler=steps, num_workers=workers))
        draw, mined, bare = Draws(self._seed, step, 11), self._mined, _bare_numbers(step)
        again = draw.rng.choice(mined or bare, _MINED_A_STEP).tolist()
        old, new = make_batch(draw, [*map(self._bare, again)]), next(self._batches)
        losses = losses_of({name: torch.cat([old[name], new[name]]) for name in new})
        for number, loss in zip(again + bare, losses.tolist(), strict=False):
            if number not in mined and loss > _FALSE_ALARM_LOSS:
                mined.append(number)
            elif number in mined and loss < _LEARNT_LOSS:
                mined.remove(number)
        del mined[:-_MOST_MINED]
        return losses.mean()
