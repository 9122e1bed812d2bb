"""A folder of plain images, or a TIFF of many pages, as the slices of a volume."""

from pathlib import Path

import numpy as np

from needletrace.core.arrays import Pixels
from needletrace.core.errors import InputError
from needletrace.core.images import to_grey
from needletrace.core.volume import Volume
from needletrace.io.files import visible_files
from needletrace.io.readers import kind_of, open_file
from needletrace.io.recordings.image_folder import open_image_folder
from needletrace.io.volumes.checks import SPACING_REMEDY, Spacing, check_shape, gap_warnings


def read_image_stack(path: Path, spacing_mm: Spacing | None) -> Volume:
    """Columns run along x, rows along y and slices along z, from the first voxel at 0, 0, 0."""
    if path.is_dir() and all(kind_of(file) != "picture" for file in visible_files(path)):
        raise InputError(
            f"{path} holds no DICOM series and no images. Give the folder with the slices, "
            "or name an NRRD, NIfTI or MetaImage file."
        )
    clip = open_image_folder(path) if path.is_dir() else open_file(path)
    if clip.why_only_stills:
        raise InputError(f"{clip.why_only_stills} Keep only the slices of one volume.")
    planes: list[Pixels] = []
    for page, frame in enumerate(clip):
        if not planes:
            check_shape((clip.expected_frames or 0, *frame.pixels.shape[:2]), path)
        if spacing_mm is None:
            break
        if planes and frame.pixels.shape[:2] != planes[0].shape:
            raise InputError(
                f"{path}: {frame.source or f'page {page + 1}'} differs in size from the slices "
                "before it. Keep only the slices of one volume."
            )
        planes.append(frame.pixels if frame.pixels.ndim == 2 else to_grey(frame.pixels))
    if spacing_mm is None:
        raise InputError(f"{path} holds plain images, which have no spacing. {SPACING_REMEDY}")
    column_step, row_step, slice_step = np.diag(spacing_mm)
    origins = np.outer(clip.counts or range(len(planes)), slice_step)
    warnings = (*clip.warnings, *gap_warnings(np.diff(origins[:, 2])))
    return Volume(np.stack(planes), origins, column_step, row_step, None, warnings)
