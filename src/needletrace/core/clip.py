"""A 2D recording, as a stream of frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from needletrace.core.arrays import Array, Pair


@dataclass(frozen=True, slots=True)
class Frame:
    """One image of a recording."""

    pixels: Array
    """8-bit grey, (row, column)."""
    time_s: float | None = None
    source: str = ""
    """The image's file name, when the recording is a folder."""
    depth_mm: float | None = None
    """The inserted length from any zero, where a robot knows it."""


@dataclass(frozen=True)
class Clip:
    """A recording that can be iterated more than once and is never held whole."""

    read_frames: Callable[[], Iterator[Frame]]
    spacing_mm: Pair | None = None
    expected_frames: int | None = None
    """What the header claims. Good for a progress bar only."""
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Frame]:
        return self.read_frames()
