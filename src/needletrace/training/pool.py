"""Simulated samples on disk. Simulating one costs more than training on it, so each is reused."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Array
from needletrace.formats.output import replacing
from needletrace.simulation.dice import Dice
from needletrace.training.samples import SAMPLE

SHARD_SIZE = 256


class Pool:
    """Samples numbered from 0. `simulate` makes each from its number alone."""

    def __init__(self, folder: Path, simulate: Callable[[int], Array]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._simulate = folder, simulate

    def draw(self, dice: Dice, count: int, available: int) -> list[Array]:
        """Samples from among the first `available`, favouring the newer and so less worn."""
        numbers = (np.sqrt(dice.rng.random(count)) * available).astype(int)
        return [self.sample(number) for number in numbers.tolist()]

    def sample(self, number: int) -> Array:
        shard, position = divmod(number, SHARD_SIZE)
        path = self.folder / f"samples-{shard:05}.bin"
        if not path.exists():
            self._fill(shard, path)
        return np.fromfile(path, SAMPLE, count=1, offset=position * SAMPLE.itemsize)[0]

    def _fill(self, shard: int, path: Path) -> None:
        numbers = range(shard * SHARD_SIZE, (shard + 1) * SHARD_SIZE)
        samples = [self._simulate(number) for number in numbers]
        with replacing(path) as draft:
            np.stack(samples).tofile(draft)
