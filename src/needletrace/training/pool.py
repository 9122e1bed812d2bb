"""Simulated samples on disk. Simulating one costs more than training on it, so each is reused."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Array
from needletrace.formats.output import replacing
from needletrace.simulation.backgrounds import Background
from needletrace.simulation.dice import Dice
from needletrace.training.samples import SAMPLE, simulate_sample

SHARD_SIZE = 256


class Pool:
    """Samples numbered from 0. Each depends only on the seed and its number."""

    def __init__(self, folder: Path, seed: int, backgrounds: Sequence[Background]) -> None:
        self._folder, self._seed, self._backgrounds = folder, seed, backgrounds

    def draw(self, dice: Dice, count: int, available: int) -> list[Array]:
        """Samples from among the first `available`, favouring the newer and so less worn."""
        numbers = (np.sqrt(dice.rng.random(count)) * available).astype(int)
        return [self._sample(number) for number in numbers.tolist()]

    def _sample(self, number: int) -> Array:
        shard, position = divmod(number, SHARD_SIZE)
        path = self._folder / f"samples-{shard:05}.bin"
        if not path.exists():
            self._simulate(shard, path)
        return np.fromfile(path, SAMPLE, count=1, offset=position * SAMPLE.itemsize)[0]

    def _simulate(self, shard: int, path: Path) -> None:
        numbers = range(shard * SHARD_SIZE, (shard + 1) * SHARD_SIZE)
        samples = [simulate_sample(self._seed, number, self._backgrounds) for number in numbers]
        with replacing(path) as draft:
            np.stack(samples).tofile(draft)
