"""Each step's batch: new samples, made on other cores, and tissue that raised a false alarm."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from needletrace.core.cpu import usable_cores
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.training.detector.batches import Batch, make_batch
from needletrace.training.detector.samples import Sample, bare_sample, make_sample
from needletrace.training.workers import made_ahead

# A sample costs ten times as much to make as to augment, so it is used again while it is recent.
_USES = 8
_RECENT_SAMPLES = 4096
_BARE_SHARE = 1 / 16
_MINED_STEPS = 64


@dataclass
class _NewBatches:
    """By step, with the bare tissue first. Each worker has its own run of samples."""

    seed: int
    backgrounds: Sequence[Background]
    workers: int
    size: int
    bare: int

    @cached_property
    def _sample(self) -> Callable[[int], Sample]:
        def sample(number: int) -> Sample:
            make = bare_sample if number < 0 else make_sample
            return make(self.seed, self.backgrounds, abs(number))

        return lru_cache(2 * _RECENT_SAMPLES)(sample)

    def __call__(self, step: int) -> Batch:
        draw, (turn, worker) = Draws(self.seed, step, 1), divmod(step, self.workers)
        numbers = []
        for sign, count in ((-1, self.bare), (1, self.size - self.bare)):
            newest = 2 + count + turn * count // _USES
            oldest = max(newest - _RECENT_SAMPLES * count // self.size, 1)
            own = draw.rng.integers(oldest, newest, count)
            numbers += (sign * (own * self.workers + worker)).tolist()
        batch = make_batch(draw, [*map(self._sample, numbers)])
        # Pictures in 16 bits halve what passes between the processes.
        return {name: each.half() if each.ndim > 2 else each for name, each in batch.items()}


class Lessons:
    """`mined` is kept up to date with the bare tissue that is hardest to pass over."""

    def __init__(
        self, steps: int, size: int, seed: int, backgrounds: Sequence[Background], mined: Batch
    ) -> None:
        self._steps, self._mined, self._bare = steps, mined, max(round(size * _BARE_SHARE), 1)
        workers = max(usable_cores() - 1, 1)
        self._new = _NewBatches(seed, backgrounds, workers, size - self._bare, self._bare)
        self._batches: Iterator[Batch] | None = None

    def loss_at(
        self, losses_of: Callable[[Batch], Tensor], device: torch.device, step: int
    ) -> Tensor:
        """Steps must come in order, from any first one. Nothing here waits for a GPU."""
        if self._batches is None:
            steps, for_gpu = range(step, self._steps), device.type == "cuda"
            self._batches = made_ahead(self._new, steps, self._new.workers, for_gpu=for_gpu)
        new = {
            name: each.to(device, non_blocking=True) for name, each in next(self._batches).items()
        }
        bare, slot, batch = self._bare, step % _MINED_STEPS, {}
        for name, each in new.items():
            if name not in self._mined:
                self._mined[name] = torch.stack([each[:bare]] * _MINED_STEPS)
            self._mined[name] = self._mined[name].to(device)
            batch[name] = torch.cat([self._mined[name][slot], each])
        losses = losses_of({name: each.float() for name, each in batch.items()})
        hardest = losses[: 2 * bare].detach().topk(bare).indices
        for name, each in batch.items():
            self._mined[name][slot] = each[hardest]
        return losses.mean()
