"""One needle from each box: classify its voxels, then fit a quadratic through them."""

from collections.abc import Sequence

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.core.curve import distances_to_path, path_length, points_at, resample
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.volume import Volume
from needletrace.locating.em_quadratic.mixture import fit_mixture
from needletrace.locating.em_quadratic.quadratic import along_principal_direction, best_quadratic

HALF_WIDTH_MM = (2.5, 6.5)
"""The paper's box is 13 mm wide. Ours reaches halfway to the next planned needle, within these."""
SATURATED_SHARE = 0.03
"""The paper's needles saturate. Each box is rescaled until this share of it does."""
FEWEST_VOXELS = 10
PATH_POINTS = 21


def fit_planned_needles(volume: Volume, plan: Sequence[Needle]) -> list[Needle]:
    """A needle for each box that holds bright voxels. The method gives no radius or confidence."""
    if not plan:
        raise InputError("The method em-quadratic searches round planned needles. Give it --plan.")
    fitted = (_fit(volume, needle.path_mm, _half_width_mm(needle, plan)) for needle in plan)
    return [Needle("", path_mm) for path_mm in fitted if path_mm is not None]


def _half_width_mm(needle: Needle, plan: Sequence[Needle]) -> float:
    points = resample(needle.path_mm, 5)
    gaps_mm = [
        np.median(distances_to_path(points, other.path_mm)) for other in plan if other is not needle
    ]
    return float(np.clip(min(gaps_mm, default=np.inf) / 2, *HALF_WIDTH_MM))


def _fit(volume: Volume, planned_mm: Polyline, half_width_mm: float) -> Array | None:
    indices = _box(volume, planned_mm, half_width_mm)
    greys = volume.voxels[tuple(indices.T)]
    if (
        len(greys) < FEWEST_VOXELS
        or (top := np.quantile(greys, 1 - SATURATED_SHARE)) <= greys.min()
    ):
        return None
    greys = (greys * (255 / top)).round().clip(0, 255).astype(np.uint8)
    mixture = fit_mixture(np.bincount(greys, minlength=256))
    bright = indices[(mixture.needle_chances() > 0.5)[greys]]
    if len(bright) < FEWEST_VOXELS:
        return None
    points = volume.index_to_mm(bright.astype(float))
    along = along_principal_direction(points, planned_mm[0] - planned_mm[-1])
    curve = best_quadratic(points, along)
    if curve is None:
        return None
    return np.vander(np.linspace(along.max(), along.min(), PATH_POINTS), 3, increasing=True) @ curve


def _box(volume: Volume, planned_mm: Polyline, half_width_mm: float) -> Array:
    """The (slice, row, column) of each voxel round a planned path, through the whole volume."""
    shape = np.array(volume.voxels.shape)
    steps_mm = np.array([np.diff(volume.slice_positions_mm).mean(), *volume.pixel_spacing_mm[::-1]])
    chord = resample(planned_mm, 2)
    reach_mm = float(np.linalg.norm(shape * steps_mm))
    ends = points_at(chord, np.array([-reach_mm, path_length(chord) + reach_mm]))
    course = volume.mm_to_index(np.vstack([ends[:1], planned_mm, ends[1:]]))
    axis = int(np.abs((course[-1] - course[0]) * steps_mm).argmax())
    course = course[np.argsort(course[:, axis])]
    layers = np.arange(shape[axis])
    centres = np.column_stack([np.interp(layers, course[:, axis], each) for each in course.T])
    half = (half_width_mm / steps_mm).round().astype(int) * (np.arange(3) != axis)
    offsets = np.indices(2 * half + 1).reshape(3, -1).T - half
    indices = (centres.round().astype(int)[:, None] + offsets).reshape(-1, 3)
    return indices[((indices >= 0) & (indices < shape)).all(axis=1)]
