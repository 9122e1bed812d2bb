"""A needle's path in space, tip first, seen along the direction of insertion."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.core.curve import arc_lengths, points_at
from needletrace.core.volume import Volume

# A path's last few points wobble, so it is continued in the direction of a stretch this long.
_END_STRETCH_MM = 10.0


def heading(path_mm: Polyline) -> Array:
    """The unit vector from a path's last point to its first, which is the way the needle points."""
    chord = path_mm[0] - path_mm[-1]
    return chord / max(float(np.linalg.norm(chord)), 1e-12)


def common_heading(paths_mm: Iterable[Array]) -> Array:
    """The way that an implant's needles point. Long paths count for more."""
    return heading(np.sum([path[[0, -1]] for path in paths_mm], axis=0))


def across(axis: Array) -> Array:
    """(3, 2): two unit vectors at right angles to `axis` and to each other."""
    return np.linalg.svd(axis[None])[2][1:].T


def points_at_depths(path_mm: Polyline, axis: Array, depths_mm: Array) -> Array:
    """Where the path, continued straight past either end, is at given depths along `axis`."""
    path_mm = path_mm[np.argsort(path_mm @ axis, kind="stable")]
    own = path_mm @ axis

    def within(depths: Array) -> Array:
        return np.column_stack([np.interp(depths, own, column) for column in path_mm.T])

    stretch = min(_END_STRETCH_MM, own[-1] - own[0])
    points = within(depths_mm)
    if stretch > 1e-6:
        ends = within(np.array([own[0], own[0] + stretch, own[-1] - stretch, own[-1]]))
        points += np.minimum(depths_mm - own[0], 0)[:, None] * (ends[1] - ends[0]) / stretch
        points += np.maximum(depths_mm - own[-1], 0)[:, None] * (ends[3] - ends[2]) / stretch
    return points


def move_tip(path_mm: Polyline, deeper_mm: float) -> Array:
    """The path with its tip slid along it: further in or, if negative, back."""
    start = -deeper_mm
    along = arc_lengths(path_mm)
    if start < 0:
        behind = points_at(path_mm, np.array([min(_END_STRETCH_MM / 2, along[-1])]))
        tip = path_mm[0] + deeper_mm * heading(np.vstack([path_mm[:1], behind]))
        return np.vstack([tip, path_mm[along > start + 0.05]])
    kept = along[along > start + 0.05]
    return points_at(path_mm, np.array([start, *(kept if len(kept) else [start + 1])]))


def volume_corners(volume: Volume) -> Array:
    """(8, 3): the centres of the voxels at the volume's corners."""
    indices = product(*((0, size - 1) for size in volume.voxels.shape))
    return volume.index_to_mm(np.array(list(indices), float))
