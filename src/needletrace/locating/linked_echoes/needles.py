"""Turns accepted paths into needles in the patient, with their radii, confidences and flags."""

from collections.abc import Sequence

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.needle import Flag, Needle
from needletrace.locating.linked_echoes.ends import Tip, find_tips
from needletrace.locating.linked_echoes.profiles import Profile
from needletrace.locating.stack import Stack

POINT_SPACING_MM = 2.5
SHADOWED_FROM_MM = 6.0
"""In one stretch. Shorter gaps are everywhere in real scans, and are bridged safely."""
UNCERTAIN_FROM_MM = 2.5
"""A tip is flagged if its radius is this much more than the slice spacing allows at best."""
NEAR_NEIGHBOUR_MM = 3.0
CLEAR_LOGIT = -0.5


def describe(lines: Sequence[Profile], odds: Array, stack: Stack, depths_mm: Array) -> list[Needle]:
    """`depths_mm` are the stack's, in the order of the profiles: from the entry end."""
    inserted_mm = np.abs(depths_mm - depths_mm[0])
    tips = find_tips(lines, inserted_mm, odds > 0)
    crowded = _crowded(lines, tips, inserted_mm, odds > 0)
    usual_radius_mm = UNCERTAIN_FROM_MM + float(np.median(np.diff(inserted_mm))) / 2
    needles = []
    for line, tip, log_odds, is_crowded in zip(lines, tips, odds, crowded, strict=True):
        length_mm = max(tip.depth_mm, inserted_mm[1] / 2)
        along_mm = np.linspace(length_mm, 0, int(length_mm / POINT_SPACING_MM) + 2)
        places = np.interp(along_mm, inserted_mm, line.places)
        path_mm = stack.to_patient(places, np.interp(along_mm, inserted_mm, depths_mm))
        # A steep needle leaves through the side of the volume.
        path_mm = path_mm[: max(np.flatnonzero(stack.holds(path_mm)).max(initial=0) + 1, 2)]
        sideways_mm = np.interp(length_mm, inserted_mm, line.unsure_mm)
        radius_mm = float(np.hypot(tip.radius_mm, sideways_mm))
        raised: dict[Flag, bool] = {
            "shadowed": _hidden_mm(line, tip, inserted_mm) >= SHADOWED_FROM_MM,
            "tip-uncertain": radius_mm > usual_radius_mm and not tip.beyond_volume,
            "tip-beyond-volume": tip.beyond_volume,
            "near-neighbour": is_crowded,
        }
        flags = tuple(flag for flag, holds in raised.items() if holds)
        confidence = np.clip(1 / (1 + np.exp(-log_odds)), 0.01, 0.99 if log_odds > 0 else 0.49)
        figures = round(radius_mm, 2), round(float(confidence), 2)
        needles.append(Needle("", path_mm, *figures, flags, tip.range_mm))
    return needles


def _hidden_mm(line: Profile, tip: Tip, inserted_mm: Array) -> float:
    """The longest stretch of the needle that gives no clear echo, or lies in a deep shadow."""
    hidden = (~(line.logits > CLEAR_LOGIT) | (line.darkness > 0.8)) & (inserted_mm < tip.depth_mm)
    return float(np.bincount(np.cumsum(~hidden), np.gradient(inserted_mm) * hidden).max())


def _crowded(
    lines: Sequence[Profile], tips: Sequence[Tip], inserted_mm: Array, is_clear: Array
) -> list[bool]:
    places = np.stack([line.places for line in lines])
    there = np.stack([inserted_mm <= tip.depth_mm for tip in tips])
    close = (np.abs(places - places[:, None]) < NEAR_NEIGHBOUR_MM) & there & there[:, None]
    return (close.any(axis=2) & is_clear & ~np.eye(len(lines), dtype=bool)).any(axis=1).tolist()
