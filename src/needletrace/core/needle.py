"""A needle in a 3D volume."""

from dataclasses import dataclass
from typing import Literal

from needletrace.core.arrays import Array, same_fields

Flag = Literal[
    "shadowed",
    "tip-uncertain",
    "tip-beyond-volume",
    "near-neighbour",
    "name-ambiguous",
    "unplanned",
    "free-length-mismatch",
    "corrected",
]


@dataclass(frozen=True)
class Needle:
    """A found, planned or labelled needle. Only a found one has a radius and a confidence."""

    id: str
    path_mm: Array
    """(points, 3) in LPS, from the tip to where the needle leaves the volume."""
    tip_r95_mm: float | None = None
    """The true tip lies within this radius 95 times in 100."""
    confidence: float | None = None
    flags: tuple[Flag, ...] = ()

    __eq__ = same_fields

    @property
    def doubts(self) -> list[Flag]:
        """The flags that ask for a second look."""
        return [flag for flag in self.flags if flag != "corrected"]
