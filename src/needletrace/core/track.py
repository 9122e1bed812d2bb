"""What is known about the needle in one 2D frame."""

from dataclasses import dataclass
from typing import Literal

from needletrace.core.arrays import Array, Pair

Status = Literal["seen", "predicted", "absent", "corrected"]


@dataclass(frozen=True, slots=True)
class Estimate:
    """One row of `track.csv`, with the shaft. None stands for an empty cell.

    Pixels are the input's own: x right, y down, and (0, 0) the centre of the top left pixel.
    """

    frame: int
    status: Status
    confidence: float
    """How likely it is, from 0 to 1, that a needle's tip is at or close to `tip_px`."""
    source: str = ""
    time_s: float | None = None
    tip_px: Pair | None = None
    tip_mm: Pair | None = None
    tip_r95_px: float | None = None
    """The true tip lies within this radius 95 times in 100."""
    angle_deg: float | None = None
    """Where the tip points in physical space: 0 is right and 90 is down."""
    length_px: float | None = None
    length_mm: float | None = None
    speed_mm_s: float | None = None
    """The rate of insertion. Negative while the needle is pulled back."""
    curvature_per_mm: float | None = None
    """Positive where the needle turns clockwise on screen on its way to the tip."""
    shaft_px: Array | None = None
    """(points, 2), from the tip back towards the entry. None where no shaft is known."""
