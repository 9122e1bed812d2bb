"""A 2D recording, as a stream of frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from needletrace.core.arrays import Array, Box, Pair, Pixels
from needletrace.core.choices import Side

UNTIMED_INTERVAL_S = 1 / 30
"""Paces frames that have no times. It never reaches a result."""


@dataclass(frozen=True)
class Region:
    """A part of the screen that shows tissue, at a scale of its own."""

    box: Box
    spacing_mm: Pair | None


@dataclass(frozen=True, slots=True)
class Frame:
    """One image of a recording."""

    pixels: Pixels
    """8-bit grey, (row, column)."""
    time_s: float | None = None
    source: str = ""
    """The image's file name, when the recording is a folder."""
    depth_mm: float | None = None
    """The inserted length from any zero, where a robot knows it."""
    pose: Array | None = None
    """(3, 4), from a pixel's (x, y, 0, 1) to millimetres in a tracked probe's space."""
    doubt: str = ""
    """Why no tip in it may be `seen`, where its source knows a reason: a key of `ADVICE`."""


@dataclass(frozen=True)
class Clip:
    """A recording that can be iterated more than once and is never held whole."""

    read_frames: Callable[[], Iterator[Frame]]
    spacing_mm: Pair | None = None
    expected_frames: int | None = None
    """What the header claims. Good for a progress bar only."""
    warnings: tuple[str, ...] = ()
    pixel_aspect: float = 1.0
    """A pixel's width over its height, where the file gives that but no spacing."""
    probe_at: Side | None = None
    regions: tuple[Region, ...] = ()
    """Where a screen shows tissue in several places. `spacing_mm` is None unless they agree."""
    start_s: float = 0.0
    """The first frame's time on the recorder's own clock."""
    counts: tuple[float, ...] = ()
    """Each frame's place in the recorder's count, where some frames are missing."""
    why_only_stills: str = ""
    """Why the frames cannot be taken as one recording, if they cannot."""

    def __iter__(self) -> Iterator[Frame]:
        return self.read_frames()
