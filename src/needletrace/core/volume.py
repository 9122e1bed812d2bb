"""A 3D image, and where its voxels lie in the patient."""

from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array, Pixels, Points, same_fields
from needletrace.core.errors import InputError
from needletrace.core.images import volume_to_grey


@dataclass(frozen=True)
class Volume:
    """Parallel slices, which need not be evenly spaced. Millimetres are DICOM's (LPS)."""

    voxels: Pixels
    """(slice, row, column). Any numbers may be given, and are kept as 8-bit grey."""
    slice_origins_mm: Points
    """(slices, 3): the centre of each slice's first pixel, in order along the stack."""
    column_step_mm: Array
    """(3,): the move from one column to the next."""
    row_step_mm: Array
    """(3,): the move from one row to the next."""
    frame_of_reference: str | None = None
    warnings: tuple[str, ...] = ()

    __eq__ = same_fields

    def __post_init__(self) -> None:
        voxels = np.asarray(self.voxels)
        if voxels.ndim != 3 or min(voxels.shape) < 2 or voxels.dtype.kind not in "buif":
            raise InputError(
                f"The voxels are {voxels.dtype} with shape {voxels.shape}. "
                "Give numbers as (slices, rows, columns), with at least two of each."
            )
        object.__setattr__(self, "voxels", volume_to_grey(voxels))
        shapes = {"slice_origins_mm": (len(voxels), 3), "column_step_mm": (3,), "row_step_mm": (3,)}
        for name, shape in shapes.items():
            values = np.asarray(getattr(self, name), float)
            if values.shape != shape or not np.isfinite(values).all():
                raise InputError(f"{name} must be finite numbers with shape {shape}.")
            object.__setattr__(self, name, values)
        if not np.cross(self.column_step_mm, self.row_step_mm).any():
            raise InputError("column_step_mm and row_step_mm must point along two directions.")
        if not (np.diff(self.slice_positions_mm) > 0).all():
            raise InputError(
                "Slices coincide or are out of order. Sort slice_origins_mm and voxels."
            )

    @property
    def pixel_spacing_mm(self) -> tuple[float, float]:
        """The size of a pixel within a slice, as (x, y)."""
        return float(np.linalg.norm(self.column_step_mm)), float(np.linalg.norm(self.row_step_mm))

    @property
    def normal(self) -> Array:
        """The unit vector across the slices, from the first towards the last."""
        normal = np.cross(self.column_step_mm, self.row_step_mm)
        span = self.slice_origins_mm[-1] - self.slice_origins_mm[0]
        return normal / np.linalg.norm(normal) * (-1 if span @ normal < 0 else 1)

    @property
    def slice_positions_mm(self) -> Array:
        """Each slice's distance from the first."""
        return (self.slice_origins_mm - self.slice_origins_mm[0]) @ self.normal

    def index_to_mm(self, indices: Array) -> Array:
        """Fractional (slice, row, column) indices, (points, 3), as (x, y, z)."""
        in_plane = indices[:, 1:] @ np.stack([self.row_step_mm, self.column_step_mm])
        return self._origins_at(indices[:, 0]) + in_plane

    def mm_to_index(self, points_mm: Points) -> Array:
        """Points (x, y, z), (points, 3), as fractional (slice, row, column) indices."""
        positions = self.slice_positions_mm
        depths = (points_mm - self.slice_origins_mm[0]) @ self.normal
        below = np.clip(np.searchsorted(positions, depths) - 1, 0, len(positions) - 2)
        slices = below + (depths - positions[below]) / np.diff(positions)[below]
        to_plane = np.linalg.pinv(np.stack([self.row_step_mm, self.column_step_mm]))
        return np.column_stack([slices, (points_mm - self._origins_at(slices)) @ to_plane])

    def _origins_at(self, slices: Array) -> Array:
        origins = self.slice_origins_mm
        below = np.clip(np.floor(slices).astype(int), 0, len(origins) - 2)
        return origins[below] + (slices - below)[:, None] * (origins[below + 1] - origins[below])
