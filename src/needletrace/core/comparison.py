"""How far each needle slipped between two scans. A positive slip is further in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal

import numpy as np

from needletrace.core.needle import Needle
from needletrace.core.paths import heading
from needletrace.core.plan import shaft_offsets
from needletrace.core.verdicts import Verdict, depth_verdict
from needletrace.core.version import __version__

Status = Literal["slipped", "unverified", "steady"]
STATUSES: dict[Verdict, Status] = {
    "differs": "slipped",
    "unverified": "unverified",
    "agrees": "steady",
}
"""Worst first."""


@dataclass(frozen=True)
class Slip:
    id: str
    """The needle's name in the earlier scan."""
    after_id: str | None = None
    status: Status = "unverified"
    slip_mm: float | None = None
    """Against the anatomy. None unless the anatomy was matched and both scans show the tip."""
    slip_range_mm: tuple[float | None, float | None] = (None, None)
    """Holds the true slip 95 times in 100. A tip past a scan leaves one end open."""
    relative_mm: float | None = None
    """Against the middle needle, which needs no anatomy."""
    sideways_mm: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class Comparison:
    needles: tuple[Slip, ...]
    """Worst first."""
    common_slip_mm: float | None
    new: tuple[str, ...]
    """Needles of the later scan that the earlier one lacks."""
    after_to_before: tuple[tuple[float, ...], ...]
    """The 4 x 4 matrix that lays the later scan's millimetres on the earlier one's."""
    anatomy_correlation: float
    anatomy_doubt_mm: float | None
    """None where the anatomy could not be matched."""
    tolerance_mm: float
    warnings: tuple[str, ...] = ()
    version: str = __version__
    networks: dict[str, str] = field(default_factory=dict)

    @property
    def tally(self) -> dict[str, int]:
        return {name: sum(e.status == name for e in self.needles) for name in STATUSES.values()}

    @property
    def summary(self) -> str:
        if self.anatomy_doubt_mm is None:
            return (
                "The anatomy of the two scans could not be matched, so needles are compared only "
                "with one another. A slip that they all share would not show."
            )
        slipped, unverified, steady = self.tally.values()
        words = (
            f"{slipped} of {len(self.needles)} needles slipped by over {self.tolerance_mm:g} mm "
            f"against the anatomy, {steady} did not, and {unverified} could not be verified."
        )
        if (common_mm := self.common_slip_mm) is None:
            return words
        way = "further in" if common_mm > 0 else "further out"
        return f"{words} The middle needle is {abs(common_mm):.1f} mm {way}."


def slips_of(
    pairs: Sequence[tuple[Needle, Needle | None]], doubt_mm: float | None, tolerance_mm: float
) -> list[Slip]:
    """Each earlier needle with its later self, already laid on the earlier scan. Worst first."""
    slips = [_slip(*pair, doubt_mm, tolerance_mm) for pair in pairs]
    middle_mm = median([e.relative_mm for e in slips if e.relative_mm is not None] or [0])
    slips = [
        e if e.relative_mm is None else replace(e, relative_mm=round(e.relative_mm - middle_mm, 2))
        for e in slips
    ]
    order = [*STATUSES.values()]
    return sorted(
        slips, key=lambda e: (order.index(e.status), -abs(e.slip_mm or e.relative_mm or 0))
    )


def _slip(
    before: Needle, after: Needle | None, doubt_mm: float | None, tolerance_mm: float
) -> Slip:
    if after is None:
        return Slip(before.id, reason="it was not found in the later scan")
    axis = heading(before.path_mm)
    moved_mm = round(float((after.path_mm[0] - before.path_mm[0]) @ axis), 2)
    aside_mm = np.linalg.norm(shaft_offsets(after.path_mm, before.path_mm, axis), axis=1).max()
    (was_least, was_most), (least, most) = before.tip_limits_mm, after.tip_limits_mm
    is_measured = math.isfinite(was_most + most)
    slip = Slip(
        before.id,
        after.id,
        relative_mm=moved_mm if is_measured else None,
        sideways_mm=round(float(aside_mm), 2),
    )
    if doubt_mm is None:
        return replace(slip, reason="the anatomy was not matched")
    low_mm = moved_mm - math.hypot(least, was_most, doubt_mm)
    high_mm = moved_mm + math.hypot(most, was_least, doubt_mm)
    # With a tip past a scan, only the slip that it must at least have made is judged.
    judged_mm = moved_mm if is_measured else min(max(0.0, low_mm), high_mm)
    status = STATUSES[depth_verdict(judged_mm, (low_mm, high_mm), tolerance_mm)]
    past = [word for word, end in (("earlier", was_most), ("later", most)) if math.isinf(end)]
    reason = "a tip is unclear" * (status == "unverified")
    low, high = (round(mm, 2) if math.isfinite(mm) else None for mm in (low_mm, high_mm))
    return replace(
        slip,
        status=status,
        slip_mm=slip.relative_mm,
        slip_range_mm=(low, high),
        reason=f"it reaches the end of the {' and the '.join(past)} scan" if past else reason,
    )
