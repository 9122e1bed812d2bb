"""What every 2D tracking method takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from needletrace.core.arrays import Pair, Polyline
from needletrace.core.clip import Frame
from needletrace.core.track import Status


@dataclass(frozen=True)
class Setup:
    """What is known before the first frame."""

    entry_px: Pair | None = None
    spacing_mm: Pair | None = None
    model: Path | None = None
    is_upright: bool = False
    """Whether the probe is known to be at the top."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height, where there is no spacing."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """A method's answer for one frame, in the frame's pixels."""

    status: Status
    confidence: float = 0.0
    shaft_px: Polyline | None = None
    """(points, 2), tip first. A single point is a tip without a shaft."""
    tip_r95_px: float | None = None
    reason: str = ""
    """Why it is not `seen`, or why it would not be if its radius proved too wide."""
    sector_px: float = 0.0
    """The square root of the area of the sector's box. A `seen` tip must have it."""
    curvature_sd_per_px: float | None = None
    """Of the bend that the shaft has at its tip, where the method knows it."""


class Method(ABC):
    """Follows one needle through frames of one size, whose times are known and never fall."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.networks: dict[str, str] = {}
        """The version of each network in use, starting with the one that `Setup.model` replaces."""

    @abstractmethod
    def update(self, frame: Frame) -> Sighting:
        """The needle in this frame, given the frames before it."""

    def follow(self, frames: Iterable[Frame], *, causal: bool) -> Iterator[Sighting]:
        """One sighting a frame. A method that can use later frames overrides this."""
        return map(self.update, frames)

    def examine(self, frame: Frame) -> Sighting:
        """The needle in an image that is unrelated to any other."""
        return type(self)(self.setup).update(frame)
