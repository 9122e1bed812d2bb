"""NRRD and MetaImage volumes."""

import math
from pathlib import Path

import numpy as np

from needletrace.core.errors import InputError
from needletrace.core.volume import Volume
from needletrace.io.rasters.header import read_raster
from needletrace.io.rasters.samples import blocks, check_whole
from needletrace.io.recordings.sequence import time_axis_of
from needletrace.io.volumes.checks import Spacing, check_shape, on_grid


def read_raster_volume(path: Path, spacing_mm: Spacing | None) -> Volume:
    raster = read_raster(path)
    if raster.frame_fields or (time_axis_of(raster) is not None and len(raster.sizes) > 3):
        raise InputError(
            f"{path} is a PLUS sequence or a Slicer sequence, not one volume. Reconstruct it with "
            "PLUS's VolumeReconstructor, or use `needletrace track` for the frames."
        )
    has_colour = len(raster.sizes) == 4 or "color" in raster.kinds[0] or raster.kinds[0] == "vector"
    has_colour &= raster.kinds[0] != "domain" and (raster.sizes[0] <= 4 or len(raster.sizes) == 3)
    sizes, steps_mm = raster.sizes[has_colour:], raster.steps_mm[has_colour:]
    while len(sizes) > 3 and sizes[-1] == 1:
        sizes, steps_mm = sizes[:-1], steps_mm[:-1]
    check_shape(sizes[::-1], path)
    if (channels := math.prod(raster.sizes) // math.prod(sizes)) not in (1, 3, 4):
        raise InputError(f"{path} holds neither grey nor colour voxels. Give a B-mode volume.")
    check_whole(raster)
    values = np.empty(sizes[::-1], raster.dtype.newbyteorder("="))
    for index, plane in enumerate(blocks(raster, values[0].size * channels)):
        plane = plane.reshape(*values.shape[1:], channels)
        values[index] = plane[..., :3].mean(axis=2) if channels > 1 else plane[..., 0]
    is_spaced = all(step is not None for step in steps_mm)
    return on_grid(
        values, raster.origin_mm, np.array(steps_mm) if is_spaced else None, spacing_mm, path
    )


def write_nrrd(path: Path, volume: Volume) -> None:
    """Write evenly spaced slices."""
    slice_steps = np.diff(volume.slice_origins_mm, axis=0)
    if not np.allclose(slice_steps, slice_steps[0], atol=1e-3):
        raise InputError(f"{path} cannot hold unevenly spaced slices. Resample the volume first.")
    vectors = (
        volume.column_step_mm,
        volume.row_step_mm,
        slice_steps.mean(axis=0),
        volume.slice_origins_mm[0],
    )
    *steps, origin = ("({!r},{!r},{!r})".format(*vector.tolist()) for vector in vectors)
    header = (
        "NRRD0004\ntype: unsigned char\ndimension: 3\nspace: left-posterior-superior\n"
        f"sizes: {' '.join(map(str, volume.voxels.shape[::-1]))}\nkinds: domain domain domain\n"
        f"space directions: {' '.join(steps)}\nspace origin: {origin}\nencoding: raw\n\n"
    )
    path.write_bytes(header.encode() + volume.voxels.tobytes())
