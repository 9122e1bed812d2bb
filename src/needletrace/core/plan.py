"""Where needles were meant to go, and how far from that they went."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.core.needle import Needle
from needletrace.core.paths import heading, points_at_depths

TipMeaning = Literal["physical", "channel-end", "unknown"]
"""What a planned path's first point marks. A dwell position, for one, says nothing of the tip."""

SHAFT_SAMPLES = 12


@dataclass(frozen=True)
class Plan:
    """Planned needles, tip first, under the names that the planning system uses."""

    needles: tuple[Needle, ...]
    tips: TipMeaning = "physical"
    frame_digest: str | None = None
    """See `frame_digest`. None where the plan does not say which images it belongs to."""
    by_holes: bool = False
    """Whether the needles are only holes of a template, with depths."""
    warnings: tuple[str, ...] = ()
    channels: dict[str, str] = field(default_factory=dict, compare=False)
    """The name of the needle on each of the afterloader's channels, where the plan says."""

    def short_of_tip_mm(self, dead_space_mm: float | None) -> float | None:
        """How far behind the physical tips its paths start, if that is known."""
        return {"physical": 0.0, "channel-end": dead_space_mm, "unknown": None}[self.tips]

    def flagged(self, needle: Needle) -> Needle:
        """The needle, flagged `unplanned` if and only if the plan lacks its name."""
        flags = tuple(flag for flag in needle.flags if flag != "unplanned")
        is_planned = any(needle.id == planned.id for planned in self.needles)
        return replace(needle, flags=flags if is_planned else (*flags, "unplanned"))


@dataclass(frozen=True)
class Deviation:
    """A found needle against its planned path, over the depths that both cover."""

    shaft_mean_mm: float
    shaft_max_mm: float
    angle_deg: float
    depth_mm: float | None
    """Positive where the needle is deeper than planned. None unless both tips mean one point."""
    tip_mm: float | None
    """The distance between the two tips, under the same condition."""


def frame_digest(frame_of_reference: str | None) -> str | None:
    """Stands in for a frame of reference's UID, into which some systems write the patient's ID."""
    if not frame_of_reference:
        return None
    return hashlib.sha256(frame_of_reference.encode()).hexdigest()[:16]


def shaft_offsets(found_mm: Polyline, planned_mm: Polyline, axis: Array) -> Array:
    """(samples, 3): from the planned to the found path at shared depths along `axis`, deep first.

    Paths that share no depth are continued across the gap between them.
    """
    found_depths, planned_depths = found_mm @ axis, planned_mm @ axis
    deepest = min(found_depths.max(), planned_depths.max())
    shallowest = max(found_depths.min(), planned_depths.min())
    depths = np.linspace(deepest, shallowest, SHAFT_SAMPLES)
    return points_at_depths(found_mm, axis, depths) - points_at_depths(planned_mm, axis, depths)


def deviation(found_mm: Polyline, planned_mm: Polyline, short_of_tip_mm: float | None) -> Deviation:
    """`short_of_tip_mm` is how far behind the physical tip the planned path starts, if known."""
    axis, planned_axis = heading(found_mm), heading(planned_mm)
    offsets = shaft_offsets(found_mm, planned_mm, axis)
    distances = np.linalg.norm(offsets, axis=1)
    # Between chords over the same depths, so that a bent needle is not at an angle to itself.
    span = np.ptp(np.clip(planned_mm @ axis, *np.sort((found_mm @ axis)[[0, -1]])))
    if span > 1:
        angle = math.atan(float(np.linalg.norm(offsets[0] - offsets[-1])) / span)
    else:
        angle = math.acos(min(1.0, abs(float(axis @ planned_axis))))
    depth_mm = tip_mm = None
    if short_of_tip_mm is not None and axis @ planned_axis > 0:
        miss = found_mm[0] - planned_mm[0] - short_of_tip_mm * heading(planned_mm[:2])
        depth_mm, tip_mm = float(miss @ axis), float(np.linalg.norm(miss))
    return Deviation(
        float(distances.mean()), float(distances.max()), math.degrees(angle), depth_mm, tip_mm
    )
