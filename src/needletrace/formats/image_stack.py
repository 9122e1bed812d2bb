"""A folder of plain images, or a TIFF of many pages, as the slices of a volume."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.core.volume import Volume
from needletrace.formats.output import visible_files
from needletrace.formats.recording import open_clip
from needletrace.formats.single_file import kind_of
from needletrace.formats.voxels import (
    SPACING_REMEDY,
    Spacing,
    check_shape,
    gap_warnings,
    slice_places,
)


def read_image_stack(path: Path, spacing_mm: Spacing | None) -> Volume:
    """Columns run along x, rows along y and slices along z, from the first voxel at 0, 0, 0."""
    if path.is_dir() and all(kind_of(file) != "picture" for file in visible_files(path)):
        raise InputError(
            f"{path} holds no DICOM series and no images. Give the folder with the slices, "
            "or name an NRRD, NIfTI or MetaImage file."
        )
    clip = open_clip(path)
    planes: list[Array] = []
    numbers = []
    for page, frame in enumerate(clip):
        if not planes:
            check_shape((clip.expected_frames or 0, *frame.pixels.shape), path)
        if spacing_mm is None:
            break
        if planes and frame.pixels.shape != planes[0].shape:
            raise InputError(
                f"{path}: {frame.source or f'page {page + 1}'} differs in size from the slices "
                "before it. Keep only the slices of one volume."
            )
        if frame.source:
            stored = _deep_values(path / frame.source, 0)
        else:
            stored = _deep_values(path, page) if path.is_file() else None
        planes.append(frame.pixels if stored is None else stored)
        numbers.append(int(["0", *re.findall(r"\d+", Path(frame.source).stem)][-1]))
    if spacing_mm is None:
        raise InputError(f"{path} holds plain images, which have no spacing. {SPACING_REMEDY}")
    column_step, row_step, slice_step = np.diag(spacing_mm)
    origins = slice_places(numbers)[:, None] * slice_step
    warnings = (*clip.warnings, *gap_warnings(np.diff(origins[:, 2])))
    return Volume(np.stack(planes), origins, column_step, row_step, None, warnings)


def _deep_values(file: Path, page: int) -> Array | None:
    """A 16-bit or float image's own values. A frame is scaled alone, but slices must be alike."""
    with Image.open(file) as image:
        image.seek(page)
        return np.asarray(image) if image.mode[0] in "IF" else None
