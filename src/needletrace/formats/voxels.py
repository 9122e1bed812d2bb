"""What every volume reader checks."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError

MAX_VOXELS = 2**28
MAX_SIDE = 4096
SPACING_RANGE_MM = (0.005, 20.0)
_WIDEST_FIELD_MM = 200
SPACING_REMEDY = "Pass it in mm as --spacing X,Y,Z, with Z the distance between slices."

Spacing = tuple[float, float, float]
"""The distance between columns, rows and slices, in millimetres."""


def check_shape(shape: Sequence[int], source: Path) -> None:
    """Refuse a (slices, rows, columns) shape that is no volume, or is past the limits."""
    size = " x ".join(map(str, reversed(shape)))
    if len(shape) != 3 or min(shape) < 2:
        raise InputError(
            f"{source} is {size}, which is not a 3D volume. Give a stack of at least two slices, "
            "or use `needletrace track` for a 2D image."
        )
    if max(shape) > MAX_SIDE or math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{source} is {size}, but the limits are {MAX_SIDE} a side and "
            f"{MAX_VOXELS // 10**6} million voxels. Crop it to the implant."
        )


def checked_spacing(spacing_mm: Sequence[float], what: str) -> Spacing:
    """Three voxel sizes that an ultrasound volume could have."""
    low, high = SPACING_RANGE_MM
    sizes = np.ravel(spacing_mm)
    if len(sizes) != 3 or not all(low <= size <= high for size in sizes):
        raise InputError(
            f"{what} is {','.join(f'{size:g}' for size in sizes)}, but must be three numbers "
            f"from {low:g} to {high:g} mm. {SPACING_REMEDY}"
        )
    return float(sizes[0]), float(sizes[1]), float(sizes[2])


def is_placeholder(pixel_spacing_mm: Sequence[float], widest_px: int) -> bool:
    """Converters write 1 mm for "unknown". No ultrasound slice is as wide as that would make it."""
    return tuple(pixel_spacing_mm) == (1, 1) and widest_px > _WIDEST_FIELD_MM


def slice_places(numbers: Sequence[int]) -> Array:
    """Where slices without positions lie, in steps from the first, given their files' numbers.

    Where the numbers count up in ones but for a few gaps, those are missing slices, and must not
    shift the others. Any other numbering gives only the order.
    """
    gaps = np.diff(np.array(numbers, float))
    is_count = gaps.min() == 1 and np.median(gaps) == 1 and gaps.sum() < 2 * len(gaps)
    return np.concatenate([[0.0], np.cumsum(gaps if is_count else np.ones_like(gaps))])


def gap_warnings(gaps_mm: Array) -> list[str]:
    """A warning if the distances between slices are uneven."""
    if np.ptp(gaps_mm) <= 0.1 * np.median(gaps_mm):
        return []
    least_mm, most_mm = gaps_mm.min(), gaps_mm.max()
    return [f"Slices are missing or uneven: they lie {least_mm:.3g} to {most_mm:.3g} mm apart."]
