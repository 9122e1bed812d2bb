"""Decodes or draws the next frames on another thread while the caller works on this one."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

FRAMES_AHEAD = 4


@contextmanager
def read_ahead[Frame](frames: Iterable[Frame]) -> Iterator[Iterator[Frame]]:
    """The same frames and errors, in the same order. The thread ends with the block."""
    source = iter(frames)
    decoder = ThreadPoolExecutor(1, "decoder")

    def decode() -> Frame | None:
        return next(source, None)

    def in_order() -> Iterator[Frame]:
        coming = deque(decoder.submit(decode) for _ in range(FRAMES_AHEAD))
        while (frame := coming.popleft().result()) is not None:
            coming.append(decoder.submit(decode))
            yield frame

    try:
        yield in_order()
    finally:
        decoder.shutdown(cancel_futures=True)
