"""Whether found needles bear out a clinic's contours.

A needle `differs` only if it is out of tolerance and the image rules its contour out. It `agrees`
only if it is within tolerance and the image rules out a much larger error. The rest are
`unverified`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from needletrace.core.arrays import Array, Pair, Polyline
from needletrace.core.curve import distances_to_path
from needletrace.core.errors import InputError
from needletrace.core.needle import Flag, Needle
from needletrace.core.paths import common_heading, heading
from needletrace.core.plan import deviation, shaft_offsets

Verdict = Literal["differs", "unverified", "agrees"]
VERDICTS: tuple[Verdict, ...] = ("differs", "unverified", "agrees")
"""Worst first."""

SHAFT_DOUBT_MM = 0.4
"""How far a found shaft may itself lie off the echoes' centre."""
RULED_OUT_TOLERANCES = 1.5
FEWEST_TO_SHARE = 3
SHARE_OF_ALL = 0.8


@dataclass(frozen=True)
class Tolerance:
    shaft_mm: float = 2.0
    depth_mm: float = 3.0

    def __post_init__(self) -> None:
        if not (0 < self.shaft_mm <= 50 and 0 < self.depth_mm <= 50):
            raise InputError(
                f"--tolerance {self.shaft_mm:g},{self.depth_mm:g} is not two lengths above 0 and "
                "up to 50 mm. Give SHAFT_MM,DEPTH_MM, as in --tolerance 2,3."
            )

    @classmethod
    def of(cls, pair_mm: Sequence[float]) -> Self:
        if np.shape(pair_mm) != (2,):
            raise InputError(f"tolerance_mm is {pair_mm!r}. Give it as (shaft_mm, depth_mm).")
        return cls(*map(float, pair_mm))


@dataclass(frozen=True)
class NeedleVerdict:
    """One contour against the needle that the image shows there."""

    id: str
    verdict: Verdict = "unverified"
    shaft: Verdict = "unverified"
    depth: Verdict = "unverified"
    shaft_max_mm: float | None = None
    """None if no needle was found."""
    shaft_mean_mm: float | None = None
    depth_mm: float | None = None
    """How much too deep the contour is: negative if it stops short. Past the scan, only a bound."""
    depth_range_mm: tuple[float | None, float] | None = None
    """Holds the true figure 95 times in 100. Past the scan it has no lower end."""
    crosses_to: str | None = None
    """The needle on which this contour's tip lies."""
    flags: tuple[Flag, ...] = ()
    reasons: tuple[str, ...] = ()

    @property
    def is_depth_known(self) -> bool:
        return self.depth_range_mm is not None and self.depth_range_mm[0] is not None

    def excess(self, tolerance: Tolerance) -> float:
        """The greater deviation, in tolerances."""
        depth_mm = abs(self.depth_mm or 0) / tolerance.depth_mm
        return max((self.shaft_max_mm or 0) / tolerance.shaft_mm, depth_mm)


@dataclass(frozen=True)
class Verdicts:
    needles: tuple[NeedleVerdict, ...]
    """Worst first."""
    common_shift_mm: tuple[float, float, float] | None
    """The middle of the needles' moves from their contours, in LPS. None with too few needles."""
    findings: tuple[str, ...]
    """What holds for several needles together."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=VERDICTS.index, default="unverified")


def judge(
    found: Sequence[Needle],
    contours: Sequence[Needle],
    short_of_tip_mm: float | None,
    tolerance: Tolerance,
) -> Verdicts:
    """Each contour against the found needle of its name.

    `short_of_tip_mm` is how far behind the physical tip contours start, if that is known.
    """
    by_name = {needle.id: needle for needle in found}
    pairs = [(by_name[each.id], each.path_mm) for each in contours if each.id in by_name]
    judged = [_judged(needle, path, short_of_tip_mm, tolerance) for needle, path in pairs]
    shift_mm, findings = None, []
    aside_mm = np.zeros(3)
    if len(pairs) >= FEWEST_TO_SHARE:
        axis = common_heading(needle.path_mm for needle, _ in pairs)
        offsets = [shaft_offsets(needle.path_mm, path, axis).mean(axis=0) for needle, path in pairs]
        aside_mm, deeper_mm = np.median(offsets, axis=0), common_deeper_mm(judged)
        x, y, z = (aside_mm + deeper_mm * axis).round(2).tolist()
        shift_mm = x, y, z
        findings = _shift_findings(float(np.linalg.norm(aside_mm)), deeper_mm, tolerance)
        judged = _sharing(judged, deeper_mm, tolerance)
    judged = _with_crossings(judged, pairs, aside_mm, tolerance)
    findings += _crossing_findings(judged)
    unseen = ("the image shows no needle at this contour",)
    judged += [NeedleVerdict(c.id, reasons=unseen) for c in contours if c.id not in by_name]
    judged = [replace(each, verdict=worst([each.shaft, each.depth])) for each in judged]
    judged.sort(key=lambda each: (VERDICTS.index(each.verdict), -each.excess(tolerance)))
    return Verdicts(tuple(judged), shift_mm, tuple(findings))


def common_deeper_mm(needles: Iterable[NeedleVerdict]) -> float:
    """How much deeper than its contour the middle needle lies. 0 with too few measured tips."""
    depths_mm = [-(each.depth_mm or 0.0) for each in needles if each.is_depth_known]
    return float(np.median(depths_mm)) if len(depths_mm) >= FEWEST_TO_SHARE else 0.0


def _judged(
    needle: Needle, contour_mm: Polyline, short_of_tip_mm: float | None, tolerance: Tolerance
) -> NeedleVerdict:
    offset = deviation(needle.path_mm, contour_mm, short_of_tip_mm)
    aside_mm, reasons = offset.shaft_max_mm, ["its echoes are faint"] * needle.is_faint
    shaft: Verdict = "agrees"
    if aside_mm > tolerance.shaft_mm:
        shaft = "differs" if aside_mm > tolerance.shaft_mm + SHAFT_DOUBT_MM else "unverified"
        limit = ", too near the tolerance to call" * (shaft == "unverified")
        reasons.append(f"the contour is up to {aside_mm:.1f} mm aside{limit}")
    judged = NeedleVerdict(
        needle.id,
        shaft=shaft,
        shaft_max_mm=round(aside_mm, 2),
        shaft_mean_mm=round(offset.shaft_mean_mm, 2),
        flags=needle.flags,
    )
    if offset.depth_mm is None:
        is_against = heading(needle.path_mm) @ heading(contour_mm) <= 0
        why = "the contour points the other way" if is_against else "the plan gives no tip"
        return replace(judged, reasons=(*reasons, why))
    most_mm, least_mm = (-offset.depth_mm - end for end in needle.tip_limits_mm)
    is_bounded = math.isfinite(least_mm)
    depth_mm = -offset.depth_mm if is_bounded else most_mm
    depth = depth_verdict(depth_mm, (least_mm, most_mm), tolerance.depth_mm)
    if depth != "agrees":
        reasons.append(_depth_reason(depth, depth_mm, least_mm, most_mm))
    return replace(
        judged,
        depth=depth,
        depth_mm=round(depth_mm, 2) if is_bounded or depth == "differs" else None,
        depth_range_mm=(round(least_mm, 2) if is_bounded else None, round(most_mm, 2)),
        reasons=tuple(reasons),
    )


def depth_verdict(depth_mm: float, range_mm: Pair, tolerance_mm: float) -> Verdict:
    least_mm, most_mm = range_mm
    if abs(depth_mm) > tolerance_mm:
        return "unverified" if least_mm <= 0 <= most_mm else "differs"
    is_narrow = max(-least_mm, most_mm) < RULED_OUT_TOLERANCES * tolerance_mm
    return "agrees" if is_narrow else "unverified"


def _depth_reason(verdict: Verdict, depth_mm: float, least_mm: float, most_mm: float) -> str:
    is_bounded = math.isfinite(least_mm)
    if verdict == "differs" and depth_mm < 0:
        return f"the contour stops {'' if is_bounded else 'at least '}{-depth_mm:.1f} mm short"
    if verdict == "differs":
        return f"the contour runs {depth_mm:.1f} mm too deep"
    if not is_bounded:
        return "the needle reaches the end of the scan"
    return f"the tip is unclear: {least_mm:+.1f} to {most_mm:+.1f} mm in depth"


def _shift_findings(aside_mm: float, deeper_mm: float, tolerance: Tolerance) -> list[str]:
    findings = []
    if aside_mm >= tolerance.shaft_mm / 2:
        findings.append(
            f"The needles share a shift of {aside_mm:.1f} mm to one side of their contours."
        )
    if abs(deeper_mm) >= tolerance.depth_mm / 2:
        findings.append(
            f"The needles share a shift: they lie {abs(deeper_mm):.1f} mm "
            f"{'deeper' if deeper_mm > 0 else 'shallower'} than their contours. "
            "A wrong --dead-space would also do that."
        )
    return findings


def _sharing(
    needles: list[NeedleVerdict], deeper_mm: float, tolerance: Tolerance
) -> list[NeedleVerdict]:
    """A shift that all clear tips show counts also against those that cannot show it."""
    clear = [each for each in needles if each.depth != "unverified"]
    shifted = [e for e in clear if e.depth == "differs" and (e.depth_mm or 0) * deeper_mm < 0]
    is_shared = len(shifted) >= max(FEWEST_TO_SHARE, SHARE_OF_ALL * len(clear), len(needles) / 3)
    if abs(deeper_mm) <= tolerance.depth_mm or not is_shared:
        return needles

    def shared(each: NeedleVerdict) -> NeedleVerdict:
        if each.depth != "unverified" or each.depth_range_mm is None:
            return each
        least_mm, most_mm = each.depth_range_mm
        if abs(deeper_mm + np.clip(-deeper_mm, least_mm, most_mm)) > tolerance.depth_mm:
            return each
        reason = f"taken to share the other needles' shift of {abs(deeper_mm):.1f} mm"
        return replace(each, depth="differs", reasons=(*each.reasons, reason))

    return [*map(shared, needles)]


def _with_crossings(
    needles: list[NeedleVerdict],
    pairs: Sequence[tuple[Needle, Polyline]],
    common_mm: Array,
    tolerance: Tolerance,
) -> list[NeedleVerdict]:
    """Marks each contour that starts on its own needle and ends on another."""
    marked = []
    for each, (own, contour_mm) in zip(needles, pairs, strict=True):
        if each.shaft == "differs":
            offsets = shaft_offsets(own.path_mm, contour_mm, heading(own.path_mm)) - common_mm
            at_tip_mm, at_entry_mm = np.linalg.norm(offsets[[0, -1]], axis=1)
            tip_mm = contour_mm[:1] + common_mm
            gaps_mm = [distances_to_path(tip_mm, other.path_mm)[0] for other, _ in pairs]
            other = pairs[int(np.argmin(gaps_mm))][0]
            is_on_other = other is not own and min(gaps_mm) < tolerance.shaft_mm + SHAFT_DOUBT_MM
            if is_on_other and at_entry_mm < 0.7 * at_tip_mm:
                each = _crossing(each, other)
        marked.append(each)
    return marked


def _crossing(each: NeedleVerdict, other: Needle) -> NeedleVerdict:
    reason = f"its tip lies on the needle of {other.id}"
    if "near-neighbour" in each.flags and "near-neighbour" in other.flags:
        # Where two needles touch, it may be our own paths that changed places.
        reason += ", but the two pass too close to tell which is which"
        each = replace(each, shaft="unverified", depth="unverified")
    return replace(each, crosses_to=other.id, reasons=(*each.reasons, reason))


def _crossing_findings(needles: Sequence[NeedleVerdict]) -> list[str]:
    ends = {e.id: e.crosses_to for e in needles if e.crosses_to and e.shaft == "differs"}
    return [
        f"The tips of {name} and {other} are swapped."
        if ends.get(other) == name
        else f"The contour of {name} crosses over to the needle of {other}."
        for name, other in ends.items()
        if ends.get(other) != name or name < other
    ]
