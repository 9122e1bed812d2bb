"""What every volume reader checks."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Array, Pixels, Points
from needletrace.core.errors import InputError
from needletrace.core.volume import Volume

MAX_VOXELS = 2**28
MAX_SIDE = 4096
SPACING_RANGE_MM = (0.005, 20.0)
_WIDEST_FIELD_MM = 200
SPACING_REMEDY = "Pass it in mm as --spacing X,Y,Z, with Z the distance between slices."

type Spacing = tuple[float, float, float]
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


def on_grid(
    values: Pixels, origin_mm: Points, steps_mm: Array | None, given_mm: Spacing | None, path: Path
) -> Volume:
    """`steps_mm` has a row for columns, rows and slices. `given_mm` replaces their lengths."""
    stated = np.ones(3) if steps_mm is None else np.linalg.norm(steps_mm, axis=1)
    is_unit = np.allclose(stated[:2], 1)
    # Converters write 1 mm for "unknown". No ultrasound slice is as wide as that would make it.
    is_known = steps_mm is not None and not (is_unit and max(values.shape[1:]) > _WIDEST_FIELD_MM)
    warnings = []
    if given_mm is None and not is_known:
        raise InputError(f"{path} has no voxel spacing, or only a placeholder. {SPACING_REMEDY}")
    if given_mm is None and is_unit:
        warnings.append(
            "The file's pixel spacing is exactly 1 mm, which some programs write for 'unknown'."
        )
    if given_mm and not is_unit and not np.allclose(stated, given_mm, rtol=1e-3):
        text = ",".join(f"{size:g}" for size in stated)
        warnings.append(f"--spacing replaces the file's own spacing of {text}.")
    spacing = given_mm or checked_spacing(stated.tolist(), f"The spacing of {path}")
    axes = np.eye(3) if steps_mm is None or not stated.all() else steps_mm / stated[:, None]
    column_step, row_step, slice_step = axes * np.array(spacing)[:, None]
    origins = origin_mm + np.arange(len(values))[:, None] * slice_step
    return Volume(values, origins, column_step, row_step, warnings=tuple(warnings))


def gap_warnings(gaps_mm: Array) -> list[str]:
    """A warning if the distances between slices are uneven."""
    if np.ptp(gaps_mm) <= 0.1 * np.median(gaps_mm):
        return []
    least_mm, most_mm = gaps_mm.min(), gaps_mm.max()
    return [f"Slices are missing or uneven: they lie {least_mm:.3g} to {most_mm:.3g} mm apart."]
