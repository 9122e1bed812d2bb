"""The processor cores that this process may use."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

MOST_THREADS = 8


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def on_all_cores[Item, Made](work: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
    """For work on arrays, which lets other threads run."""
    with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as threads:
        return list(threads.map(work, items))


def ahead_on_all_cores[Item, Made](
    work: Callable[[Item], Made], items: Iterable[Item]
) -> Iterator[Made]:
    """As `on_all_cores`, for a stream of any length, of which only a few items are held."""
    count = min(usable_cores(), MOST_THREADS // 2)
    with ThreadPoolExecutor(count) as threads:
        yield from threads.map(work, items, buffersize=2 * count)
