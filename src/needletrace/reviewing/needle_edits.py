"""A person's changes to the shape of one needle."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from needletrace.core.arrays import Array, Points, Polyline
from needletrace.core.curve import arc_lengths, distances_to_path, path_length, points_at, resample
from needletrace.core.errors import InputError
from needletrace.core.implant import KNOWN_TIP_MM
from needletrace.core.needle import Flag, Needle
from needletrace.core.paths import move_tip
from needletrace.core.volume import Volume

# A needle is stiff, so a dragged point takes this much of the shaft on each side with it.
BEND_REACH_MM = 20.0
SAME_NEEDLE_MM = 1.2
SAME_TIP_MM = 0.3
SHORTEST_MM = 2.0
_STEP_MM = 2.0


def gap_mm(one: Needle, other: Needle) -> float:
    """The mean distance of the shorter needle from the longer."""
    shorter, longer = sorted((one.path_mm, other.path_mm), key=path_length)
    return float(distances_to_path(resample(shorter, 8), longer).mean())


def paired(ones: Sequence[Needle], others: Sequence[Needle]) -> dict[int, int]:
    """For each of `ones` that has one, which of `others` lies in the same place."""
    gaps = sorted(
        (gap_mm(one, other), first, second)
        for first, one in enumerate(ones)
        for second, other in enumerate(others)
    )
    pairs: dict[int, int] = {}
    for gap, first, second in gaps:
        if gap < SAME_NEEDLE_MM and first not in pairs and second not in pairs.values():
            pairs[first] = second
    return pairs


def flagged(needle: Needle, *flags: Flag, less: Sequence[Flag] = ()) -> Needle:
    kept = (old for old in needle.flags if old not in flags and old not in less)
    return replace(needle, flags=(*kept, *flags))


def with_shaft_moved(needle: Needle, from_mm: Points, to_mm: Points, volume: Volume) -> Needle:
    """The needle, bent so that the point of it at `from_mm` comes to `to_mm`."""
    path_mm = _bent(needle.path_mm, _distance_along(needle.path_mm, from_mm), to_mm)
    bent = flagged(replace(needle, path_mm=path_mm), "corrected")
    if math.dist(path_mm[0], needle.path_mm[0]) <= SAME_TIP_MM:
        return bent
    # Going sideways says nothing of a tip whose depth is not known at all.
    if (needle.tip_r95_mm or 0) <= KNOWN_TIP_MM:
        bent = replace(bent, tip_r95_mm=None, tip_range_mm=None)
    is_outside = _cells_inside(path_mm[0], volume) < -0.5
    return flagged(bent, "tip-beyond-volume") if is_outside else bent


def with_tip_at(needle: Needle, tip_mm: Points, volume: Volume) -> Needle:
    """The needle, slid along itself and then bent to end at `tip_mm`. The old radius is void."""
    back_mm = _distance_along(needle.path_mm, tip_mm)
    if back_mm > path_length(needle.path_mm) - SHORTEST_MM:
        raise InputError(
            f"That would leave under {SHORTEST_MM:g} mm of needle {needle.id}. Delete it instead."
        )
    path_mm = _bent(move_tip(needle.path_mm, -back_mm), 0.0, tip_mm)
    moved = replace(needle, path_mm=path_mm, tip_r95_mm=None, tip_range_mm=None)
    inside = _cells_inside(tip_mm, volume)
    # In the outermost voxels, the image cannot show whether the needle goes on.
    is_beyond = inside < -0.5 or (inside <= 0.5 and "tip-beyond-volume" in needle.flags)
    moved = flagged(moved, less=["tip-uncertain", "tip-beyond-volume", "tip-by-free-length"])
    return flagged(flagged(moved, "tip-beyond-volume") if is_beyond else moved, "corrected")


def _cells_inside(point_mm: Points, volume: Volume) -> float:
    """How many voxels a point lies within the centres of the outermost. Negative outside them."""
    [index] = volume.mm_to_index(point_mm[None])
    return float(np.minimum(index, np.array(volume.voxels.shape) - 1 - index).min())


def _distance_along(path_mm: Polyline, point_mm: Points) -> float:
    """How far from the tip the path comes closest to a point. Negative ahead of the tip."""
    ahead_mm = float(np.linalg.norm(point_mm - path_mm[0]))
    extended = np.vstack([move_tip(path_mm, ahead_mm + 1)[0], path_mm])
    along = np.linspace(0, path_length(extended), 4000)
    nearest = np.linalg.norm(points_at(extended, along) - point_mm, axis=1).argmin()
    return float(along[nearest] - arc_lengths(extended)[1])


def _bent(path_mm: Polyline, held_mm: float, to_mm: Points) -> Array:
    length_mm = path_length(path_mm)
    held_mm = min(max(held_mm, 0.0), length_mm)
    along = np.linspace(0, length_mm, max(round(length_mm / _STEP_MM), 2) + 1)
    along = np.sort([held_mm, *along[np.abs(along - held_mm) > 0.05]])
    share = np.cos(np.minimum(np.abs(along - held_mm) / BEND_REACH_MM, 1) * np.pi / 2) ** 2
    shift_mm = to_mm - points_at(path_mm, np.array([held_mm]))[0]
    return points_at(path_mm, along) + share[:, None] * shift_mm
