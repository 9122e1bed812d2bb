"""A person's changes to a volume's needles, and how they carry over to a new result."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from needletrace.core.arrays import Array, Points, Polyline
from needletrace.core.corrections import VolumeCorrections
from needletrace.core.curve import arc_lengths, distances_to_path, path_length, points_at, resample
from needletrace.core.errors import InputError
from needletrace.core.needle import Flag, Needle
from needletrace.core.paths import move_tip
from needletrace.core.volume import Volume

# A needle is stiff, so a dragged point takes this much of the shaft on each side with it.
BEND_REACH_MM = 20.0
SAME_NEEDLE_MM = 1.2
SHORTEST_MM = 2.0
_STEP_MM = 2.0


def corrected_needles(automatic: Sequence[Needle], corrections: VolumeCorrections) -> list[Needle]:
    """The automatic needles, with the person's in place of those that lie where theirs did."""
    pairs = sorted(
        (gap_mm(correction.before, needle), which, place)
        for which, correction in enumerate(corrections)
        for place, needle in enumerate(automatic)
    )
    replaced: dict[int, int] = {}
    for gap, which, place in pairs:
        if gap < SAME_NEEDLE_MM and place not in replaced and which not in replaced.values():
            replaced[place] = which
    own_names = {correction.after.id for correction in corrections if correction.after}
    taken = own_names | {needle.id for needle in automatic}
    needles = []
    for place, needle in enumerate(automatic):
        if place in replaced:
            needles.append(corrections[replaced[place]].after)
        elif needle.id in own_names:
            name = free_name(f"{needle.id[:50]}?", taken)
            needles.append(replace(flagged(needle, "name-ambiguous"), id=name))
        else:
            needles.append(needle)
    needles += [each.after for at, each in enumerate(corrections) if at not in replaced.values()]
    return [needle for needle in needles if needle]


def gap_mm(one: Needle, other: Needle) -> float:
    """The mean distance of the shorter needle from the longer."""
    shorter, longer = sorted((one.path_mm, other.path_mm), key=path_length)
    return float(distances_to_path(resample(shorter, 8), longer).mean())


def free_name(stem: str, taken: set[str]) -> str:
    return next(name for number in count(1) if (name := f"{stem}{number}") not in taken)


def flagged(needle: Needle, flag: Flag, *, less: Sequence[Flag] = ()) -> Needle:
    kept = (old for old in needle.flags if old != flag and old not in less)
    return replace(needle, flags=(*kept, flag))


def with_shaft_moved(needle: Needle, from_mm: Points, to_mm: Points) -> Needle:
    """The needle, bent so that the point of it at `from_mm` comes to `to_mm`."""
    path_mm = _bent(needle.path_mm, _distance_along(needle.path_mm, from_mm), to_mm)
    return flagged(replace(needle, path_mm=path_mm), "corrected")


def with_tip_at(needle: Needle, tip_mm: Points, volume: Volume) -> Needle:
    """The needle, slid along itself and then bent to end at `tip_mm`. The old radius is void."""
    back_mm = _distance_along(needle.path_mm, tip_mm)
    if back_mm > path_length(needle.path_mm) - SHORTEST_MM:
        raise InputError(
            f"That would leave under {SHORTEST_MM:g} mm of needle {needle.id}. Delete it instead."
        )
    path_mm = _bent(move_tip(needle.path_mm, -back_mm), 0.0, tip_mm)
    [index] = volume.mm_to_index(tip_mm[None])
    is_inside = (index > 0.5).all() and (index < np.array(volume.voxels.shape) - 1.5).all()
    settled: list[Flag] = ["tip-uncertain", "tip-beyond-volume"] if is_inside else ["tip-uncertain"]
    return flagged(replace(needle, path_mm=path_mm, tip_r95_mm=None), "corrected", less=settled)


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
