"""Sharpens tip depths with the lengths that were measured behind the template.

Needles of one make are equally long, so free length plus inserted length is the same for all. The
tips that the image shows well fix that sum, and the sum then gives each tip a second depth.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.curve import path_length
from needletrace.core.errors import InputError
from needletrace.core.needle import Flag, Needle
from needletrace.core.paths import common_heading, heading, move_tip
from needletrace.core.template import Template, find_name

RULER_SD_MM = 0.5
"""Of one free length, so that a difference between two is good to 0.7 mm."""
FIXED_R95_MM = 1.2
"""The part of a tip's radius that no length can shrink: across the shaft, or shared by all tips."""
LEAST_IMAGE_SD_MM = 0.35
MISMATCH_SDS = 2.6
LEAST_NEEDLES = 3
FURTHEST_BEYOND_MM = 10.0
"""A length that puts a tip any further past the scan is as likely misread as not."""
REACH_SD_MM = 1.0
"""Of a tip that is placed from the template's face, whose own place is known no better."""
FURTHEST_BY_REACH_MM = 30.0
_SDS_IN_R95 = 1.96


@dataclass(frozen=True)
class Reach:
    """What places a tip without the help of other tips."""

    template: Template
    needle_length_mm: float


def known_reach(
    needle_length_mm: float | None, template: Template | None, free_lengths: str | None
) -> Reach | None:
    if needle_length_mm is None:
        return None
    if not 50 <= needle_length_mm <= 500:
        raise InputError(f"--needle-length {needle_length_mm:g} is not from 50 to 500 mm.")
    if not (free_lengths and template and template.is_face_known):
        raise InputError(
            "--needle-length needs --free-lengths, and a --template whose origin_mm has x, y and z."
        )
    return Reach(template, needle_length_mm)


def apply_free_lengths(
    needles: Sequence[Needle],
    lengths_mm: Mapping[str, float],
    planned: Sequence[str],
    source: str,
    reach: Reach | None = None,
) -> tuple[list[Needle], list[str]]:
    """The needles with their tips sharpened or flagged, and warnings.

    `planned` names needles that may have a free length though they were not found.
    """
    needles = list(needles)
    if not needles:
        return needles, []
    free_mm, warnings = _by_needle(needles, lengths_mm, planned, source)
    axis = common_heading(needle.path_mm for needle in needles)
    plane_mm = min(float(needle.path_mm[-1] @ axis) for needle in needles)
    if reach:
        axis = reach.template.insertion_direction
        plane_mm = float(reach.template.origin_mm @ axis) - reach.template.thickness_mm
    sums_mm = {at: free + _inserted_mm(needles[at], axis, plane_mm) for at, free in free_mm.items()}
    image_sds = {at: _depth_sd_mm(needles[at]) for at in sums_mm}
    witnesses = [
        at for at in sums_mm if not {"tip-beyond-volume", "name-ambiguous"} & set(needles[at].flags)
    ]
    if reach and len(witnesses) < LEAST_NEEDLES:
        deeper = {at: reach.needle_length_mm - sum_mm for at, sum_mm in sums_mm.items()}
        return _by_reach(needles, deeper, warnings)
    if len(witnesses) < LEAST_NEEDLES:
        return needles, [
            *warnings,
            f"Free lengths were not used: they need {LEAST_NEEDLES} needles with a length, "
            "a sure name and a tip inside the volume, or else --needle-length.",
        ]

    sds = {at: math.hypot(image_sds[at], RULER_SD_MM) for at in witnesses}
    middle_mm = _weighted_median([sums_mm[at] for at in witnesses], [sds[at] for at in witnesses])
    agreeing = [at for at in witnesses if abs(sums_mm[at] - middle_mm) <= MISMATCH_SDS * sds[at]]
    is_trusted = len(agreeing) >= max(2, 2 * len(witnesses) / 3)
    if not is_trusted:
        warnings.append(
            f"Only {len(agreeing)} of {len(witnesses)} free lengths agree with the image, so no "
            "tip was moved. Check their names, and that a longer one means a shallower needle."
        )
    if reach and abs(middle_mm - reach.needle_length_mm) > MISMATCH_SDS * REACH_SD_MM:
        warnings.append(
            f"The tips in the image make the needles {middle_mm:.0f} mm long, so --needle-length "
            "was not used. Check it, and the template's face and thickness_mm."
        )
    for at, sum_mm in sums_mm.items():
        others = [other for other in agreeing if other != at] or agreeing
        weights = np.array([sds[other] ** -2 for other in others])
        deeper_mm = (
            float(np.average([sums_mm[other] for other in others], weights=weights)) - sum_mm
        )
        ruler_sd = math.hypot(RULER_SD_MM, weights.sum() ** -0.5)
        needles[at] = _reconciled(needles[at], deeper_mm, image_sds[at], ruler_sd, is_trusted)
    return needles, warnings


def _by_reach(
    needles: list[Needle], deeper_mm: Mapping[int, float], warnings: list[str]
) -> tuple[list[Needle], list[str]]:
    """Too few tips show to fix the needles' length, so the stated one is used if it is credible."""
    usual_mm = float(np.median([*deeper_mm.values()] or 0))
    sd_mm = math.hypot(RULER_SD_MM, REACH_SD_MM)
    furthest_mm = max(usual_mm, 0) + FURTHEST_BEYOND_MM
    placed = {
        at: _reconciled(needles[at], mm, _depth_sd_mm(needles[at]), sd_mm, True, furthest_mm)
        for at, mm in deeper_mm.items()
    }
    misfits = [each for each in placed.values() if "free-length-mismatch" in each.flags]
    is_refuted = any(each.tip_limits_mm[1] < math.inf for each in misfits)
    if is_refuted or usual_mm > FURTHEST_BY_REACH_MM or 3 * len(misfits) > len(placed):
        return needles, [
            *warnings,
            "Free lengths were not used: with --needle-length they put tips where the image rules "
            "them out, or far past it. Check it, and the template's face and thickness_mm.",
        ]
    return [placed.get(at, needle) for at, needle in enumerate(needles)], warnings


def _by_needle(
    needles: list[Needle], lengths_mm: Mapping[str, float], planned: Sequence[str], source: str
) -> tuple[dict[int, float], list[str]]:
    found = [needle.id for needle in needles]
    names = [*dict.fromkeys([*found, *planned])]
    meant = {typed: find_name(typed, names) for typed in lengths_mm}
    known = [name for name in meant.values() if name]
    if not known:
        raise InputError(
            f"{source} names none of the needles, which are {', '.join(found[:5])} and so on. "
            "Use those names, or name the needles with --plan or --template."
        )
    if len(set(known)) < len(known):
        raise InputError(f"{source} lists {max(known, key=known.count)} twice. Keep one row.")
    free_mm = {
        found.index(name): lengths_mm[typed] for typed, name in meant.items() if name in found
    }
    unknown = ", ".join(typed for typed, name in meant.items() if name is None)
    warning = f"These needles have a free length, but were not found: {unknown}."
    return free_mm, [warning] * bool(unknown)


def _depth_sd_mm(needle: Needle) -> float:
    """How far the image may be off on this tip's depth, against the other tips."""
    own_mm = math.sqrt(max((needle.tip_r95_mm or 2.0) ** 2 - FIXED_R95_MM**2, 0))
    return max(own_mm / _SDS_IN_R95, LEAST_IMAGE_SD_MM)


def _inserted_mm(needle: Needle, axis: Array, plane_mm: float) -> float:
    """The needle's length beyond a plane that all needles cross before the volume."""
    unseen_mm = (needle.path_mm[-1] @ axis - plane_mm) / max(heading(needle.path_mm) @ axis, 0.5)
    return path_length(needle.path_mm) + float(unseen_mm)


def _weighted_median(values: list[float], sds: list[float]) -> float:
    order = np.argsort(values)
    weight_below = np.cumsum(1 / np.array(sds)[order])
    return values[order[np.searchsorted(weight_below, weight_below[-1] / 2)]]


def _reconciled(
    needle: Needle,
    deeper_mm: float,
    image_sd: float,
    ruler_sd: float,
    is_trusted: bool,
    furthest_mm: float = FURTHEST_BEYOND_MM,
) -> Needle:
    """The needle, given that its free length puts the tip `deeper_mm` further in."""
    both_sd = math.hypot(image_sd, ruler_sd)
    # Past the volume's end, the image says only that the tip is at least this deep.
    may_go_on = needle.tip_limits_mm[1] == math.inf and deeper_mm > MISMATCH_SDS * both_sd
    is_beyond = "tip-beyond-volume" in needle.flags or may_go_on
    if "tip-beyond-volume" not in needle.flags:  # It was lost some way short of the scan's end.
        furthest_mm += needle.tip_r95_mm or 0.0
    if is_beyond and -MISMATCH_SDS * ruler_sd <= deeper_mm <= furthest_mm:
        move_mm, depth_sd = max(deeper_mm, 0.0), ruler_sd
    elif not is_beyond and abs(deeper_mm) <= MISMATCH_SDS * both_sd:
        move_mm, depth_sd = deeper_mm * (image_sd / both_sd) ** 2, image_sd * ruler_sd / both_sd
    else:
        # Either could be the wrong one, so the tip stays and its radius takes in both.
        radius_mm = max(needle.tip_r95_mm or 0.0, abs(deeper_mm) + _SDS_IN_R95 * ruler_sd)
        least_mm, most_mm = needle.tip_limits_mm
        slack_mm = _SDS_IN_R95 * ruler_sd
        both_mm = min(least_mm, deeper_mm - slack_mm), max(most_mm, deeper_mm + slack_mm)
        return replace(
            needle,
            tip_r95_mm=radius_mm,
            tip_range_mm=(
                round(both_mm[0], 2),
                round(both_mm[1], 2) if most_mm < math.inf else None,
            ),
            flags=(*needle.flags, "free-length-mismatch"),
        )
    if not is_trusted or "name-ambiguous" in needle.flags:
        return needle
    radius_mm = math.hypot(_SDS_IN_R95 * depth_sd, FIXED_R95_MM, 0.1 * move_mm)
    flags: tuple[Flag, ...] = (*needle.flags, "tip-by-free-length") if is_beyond else needle.flags
    path_mm = move_tip(needle.path_mm, move_mm)
    return replace(needle, path_mm=path_mm, tip_r95_mm=radius_mm, flags=flags, tip_range_mm=None)
