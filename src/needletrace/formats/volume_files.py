"""Opens a 3D volume of any supported kind, and writes one."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from needletrace.core.errors import InputError
from needletrace.core.volume import Volume
from needletrace.formats.output import visible_files
from needletrace.formats.voxels import SPACING_REMEDY, Spacing, check_shape, checked_spacing

if TYPE_CHECKING:
    from needletrace.formats.dicom_series import Slice

# SimpleITK and pydicom take a tenth of a second each to load, so a file loads only the one it needs.

MAX_FOLDER_FILES = 20_000
_KINDS = "Give a DICOM series, an NRRD, NIfTI or MetaImage file, or a folder of images."


def read_volume(path: str | Path, *, spacing_mm: Sequence[float] | None = None) -> Volume:
    """The volume in a file or folder, in LPS millimetres.

    Parameters
    ----------
    path
        A folder with a DICOM series, or any one file of it; an NRRD, NIfTI or MetaImage file; or a
        folder of images, one a slice, in natural order.
    spacing_mm
        The distance between columns, rows and slices. Images need it; elsewhere it replaces the
        file's own.

    Raises
    ------
    InputError
        If the input is missing, cut off, too large, of mixed series or of unknown spacing.
    """
    path = Path(path)
    spacing = None if spacing_mm is None else checked_spacing(spacing_mm, "--spacing")
    if slices := dicom_slices(path):
        from needletrace.formats.dicom_series import read_series

        return read_series(slices, path, spacing)
    if path.is_dir():
        return _read_image_folder(path, spacing)
    from needletrace.formats.itk_volume import itk_kind, read_itk_volume

    if kind := itk_kind(path):
        return read_itk_volume(path, kind, spacing)
    raise InputError(f"{path} is {'not a volume' if path.stat().st_size else 'empty'}. {_KINDS}")


def write_volume(path: str | Path, volume: Volume) -> None:
    """Write evenly spaced slices as .nrrd, .mha, .nii or .nii.gz."""
    from needletrace.formats.itk_volume import write_itk_volume

    write_itk_volume(Path(path), volume)


def is_dicom(path: Path) -> bool:
    """Whether a file starts as DICOM does, with the standard preamble or, as some do, without."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0")


def dicom_slices(path: Path) -> "list[Slice]":
    """The slices of the DICOM series that `path` is or holds. None, if it is not DICOM."""
    if not path.is_file() and not path.is_dir():
        raise InputError(f"{path} does not exist, or is no file or folder. Check the path.")
    if path.is_file() and not is_dicom(path):
        return []
    files = _files_of(path if path.is_dir() else path.parent, path)
    dicom_files = [file for file in files if is_dicom(file)]
    if not dicom_files:
        return []
    suffixes = {file.suffix.lower() for file in dicom_files} & {".dcm", ".ima"}
    if path.is_dir():
        # A file cut off before its signature would otherwise pass for a stranger, and be missed.
        for file in sorted(set(files) - set(dicom_files)):
            if file.suffix.lower() in suffixes:
                raise InputError(f"{file} is empty, cut off or damaged. Copy or export it again.")
    from needletrace.formats.dicom_series import find_slices

    return find_slices(dicom_files, path)


def _files_of(folder: Path, source: Path) -> list[Path]:
    """The folder's files, and those of its subfolders where a DICOMDIR stands for them."""
    files = visible_files(folder)
    if source.is_file() and source not in files:
        files.append(source)
    if [file.name.upper() for file in files] == ["DICOMDIR"]:
        below = (sub for sub in sorted(folder.rglob("[!.]*")) if sub.is_dir())
        files += [file for sub in below for file in visible_files(sub)]
    if len(files) > MAX_FOLDER_FILES:
        raise InputError(
            f"{folder} holds {len(files)} files, but the limit is {MAX_FOLDER_FILES}. "
            "Put the volume's slices in a folder of their own."
        )
    return files


def _read_image_folder(folder: Path, spacing_mm: Spacing | None) -> Volume:
    import cv2

    files = [file for file in visible_files(folder) if cv2.haveImageReader(str(file))]
    if not files:
        raise InputError(f"{folder} holds no images. {_KINDS}")
    if spacing_mm is None:
        raise InputError(f"{folder} holds plain images, which have no spacing. {SPACING_REMEDY}")
    voxels = np.stack([cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files])
    check_shape(voxels.shape, folder)
    column_step, row_step, slice_step = np.diag(spacing_mm)
    return Volume(voxels, np.arange(len(voxels))[:, None] * slice_step, column_step, row_step)
