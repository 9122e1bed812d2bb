"""Makes training examples on the other cores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import torch
from torch.utils.data import DataLoader, Dataset


@dataclass
class _Made[Item](Dataset[Item]):
    make: Callable[[int], Item]

    def __getitem__(self, number: int) -> Item:
        return self.make(number)


def _unchanged[Item](item: Item) -> Item:
    return item


def made_ahead[Item](
    make: Callable[[int], Item], numbers: Sequence[int], workers: int, *, for_gpu: bool = False
) -> Iterator[Item]:
    """`map(make, numbers)`, with each of `workers` processes taking the numbers in turn."""
    cv2.setNumThreads(1)
    loader = DataLoader(
        _Made(make),
        batch_size=None,
        sampler=numbers,
        num_workers=workers,
        collate_fn=_unchanged,
        pin_memory=for_gpu,
        # A fork shares the backgrounds, where any other start copies them to each worker.
        multiprocessing_context="fork" if sys.platform == "linux" else None,
        generator=torch.Generator(),
    )
    return iter(loader)
