"""What a person changed. A corrected result follows from this and the automatic result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from needletrace.core.arrays import Pair
from needletrace.core.needle import Needle
from needletrace.core.track import Estimate

PERSON = "person"


@dataclass(frozen=True, eq=False)
class ClipCorrections:
    """Frames are given by number, and points in the input's pixels."""

    tips: Mapping[int, Pair | None] = field(default_factory=dict)
    """Tips that a person placed. None means "no needle"."""
    confirmed: Mapping[int, Estimate] = field(default_factory=dict)
    """Estimates that a person accepted, and that no later tracking may change."""
    still_entries: Mapping[int, Pair] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What holds for the whole recording: `entry_px`, `spacing_mm`, `crop_px` and `target_px`."""

    @property
    def checked(self) -> set[int]:
        """The frames that a person vouches for."""
        return {*self.tips, *self.confirmed}


@dataclass(frozen=True, eq=False)
class NeedleCorrection:
    """One needle that a person changed, added, deleted or approved."""

    before: Needle
    """As it was found or added. Its place, not its name, identifies it in a new result."""
    after: Needle | None
    """None once it is deleted."""
    approved: bool = False
    named_by: str = ""
    """`PERSON` for a typed name. For an approved one, which plan and template it came from."""
    unsharpened: Needle | None = None
    """`after` as it was before a free length moved its tip."""


type VolumeCorrections = tuple[NeedleCorrection, ...]
