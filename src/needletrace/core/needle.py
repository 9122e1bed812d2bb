"""A needle in a 3D volume."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from needletrace.core.arrays import Pair, Polyline, same_fields
from needletrace.core.errors import InputError
from needletrace.core.track import SURE_CONFIDENCE

MAX_NEEDLES = 200
MAX_NAME_LENGTH = 64

Flag = Literal[
    "shadowed",
    "tip-uncertain",
    "tip-beyond-volume",
    "near-neighbour",
    "name-ambiguous",
    "unplanned",
    "free-length-mismatch",
    "tip-by-free-length",
    "too-short",
    "corrected",
]


@dataclass(frozen=True)
class Needle:
    """A found, planned or labelled needle. Only a found one has a radius and a confidence."""

    id: str
    path_mm: Polyline
    """(points, 3) in LPS, from the tip to where the needle leaves the volume."""
    tip_r95_mm: float | None = None
    """The true tip lies within this radius 95 times in 100."""
    confidence: float | None = None
    flags: tuple[Flag, ...] = ()
    tip_range_mm: tuple[float, float | None] | None = None
    """How far back (negative) and on the true tip may lie. No end if it may be past the scan."""

    __eq__ = same_fields

    @property
    def tip_limits_mm(self) -> Pair:
        """The least and the most by which the true tip lies deeper. Endless past the scan."""
        radius_mm = self.tip_r95_mm or 0.0
        is_beyond = "tip-beyond-volume" in self.flags and "tip-by-free-length" not in self.flags
        own = None if "corrected" in self.flags else self.tip_range_mm
        least_mm, most_mm = own or (0.0 if is_beyond else -radius_mm, radius_mm)
        return least_mm, math.inf if is_beyond or most_mm is None else most_mm

    @property
    def is_faint(self) -> bool:
        """Whether the image alone makes it likelier to be clutter."""
        return self.confidence is not None and self.confidence < 0.5

    @property
    def is_doubtful(self) -> bool:
        return bool(self.doubts) or (self.confidence or 1) < SURE_CONFIDENCE

    @property
    def doubts(self) -> list[Flag]:
        """The flags that ask for a second look."""
        return [flag for flag in self.flags if flag not in ("corrected", "tip-by-free-length")]


def check_needle_count(count: int, source: str) -> None:
    """Refuse more needles than any implant has."""
    if count > MAX_NEEDLES:
        raise InputError(
            f"{source} holds {count} needles, but the limit is {MAX_NEEDLES}. "
            "Give one implant at a time."
        )


def check_names(needles: Iterable[Needle], source: str) -> None:
    """Refuse two needles of one name, and a name that a planning system could not show."""
    for name, count in Counter(needle.id for needle in needles).items():
        if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
            raise InputError(
                f"{source} has a needle named {name[:80]!r}. "
                f"Use 1 to {MAX_NAME_LENGTH} printable characters."
            )
        if count > 1:
            raise InputError(f"{source} has {count} needles named {name!r}. Name each differently.")
