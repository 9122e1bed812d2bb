"""Opens a 3D volume of any supported kind."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from needletrace.core.errors import InputError
from needletrace.core.paths import volume_corners
from needletrace.core.volume import Volume
from needletrace.io.files import visible_files
from needletrace.io.rasters.header import read_raster
from needletrace.io.readers import READERS, kind_of, reader
from needletrace.io.volumes.checks import checked_spacing
from needletrace.io.volumes.sweep import read_sweep

if TYPE_CHECKING:
    from needletrace.io.dicom.series import Slice

MAX_FOLDER_FILES = 20_000
_KINDS = "Give a DICOM series, an NRRD, NIfTI or MetaImage file, or a folder of images."


def read_volume(
    path: str | Path,
    *,
    spacing_mm: Sequence[float] | None = None,
    pose_frame: str | None = None,
    pose_config: str | Path | None = None,
) -> Volume:
    """The volume in a file or folder, in LPS millimetres.

    Parameters
    ----------
    path
        A folder with a DICOM series, or any one file of it; an NRRD, NIfTI or MetaImage file; or a
        folder of images, one a slice, in natural order; or a TIFF stack.
    spacing_mm
        The distance between columns, rows and slices. Images need it; elsewhere it replaces the
        file's own.
    pose_frame, pose_config
        For a tracked PLUS sweep: the frame to build it in, by default Reference, and the device set
        file with the probe's calibration.

    Raises
    ------
    InputError
        If the input is missing, cut off, too large, of mixed series or of unknown spacing.
    """
    path = Path(path)
    spacing = None if spacing_mm is None else checked_spacing(spacing_mm, "--spacing")
    is_raster = path.is_file() and kind_of(path) == "raster"
    if is_raster and read_raster(path).frame_fields:
        if spacing:
            raise InputError(f"{path} is a PLUS sequence, sized by its poses. Leave --spacing out.")
        return read_sweep(path, pose_frame, str(pose_config) if pose_config else None)
    if pose_frame or pose_config:
        raise InputError(f"{path} is no PLUS sequence. Leave --pose-frame and --pose-config out.")
    if slices := dicom_slices(path):
        from needletrace.io.dicom.series import read_series

        return read_series(slices, path, spacing)
    if path.is_dir() and len(files := visible_files(path)) == 1:
        path = files[0]
    if name := READERS["picture" if path.is_dir() else kind_of(path)].volume:
        return reader(name)(path, spacing)
    cause = "not a volume, or is cut off in its header" if path.stat().st_size else "empty"
    raise InputError(f"{path} is {cause}. {_KINDS}")


def volume_fingerprint(volume: Volume) -> str:
    """Tells one volume from another, whatever else is later exported into its folder."""
    digest = hashlib.sha256(volume.voxels[:, ::4].tobytes())
    corners_um = np.rint(volume_corners(volume) * 1000).astype("<i8")
    digest.update(corners_um.tobytes())
    return digest.hexdigest()[:32]


def dicom_slices(path: Path) -> list[Slice]:
    """The slices of the DICOM series that `path` is or holds. Empty, if it is not DICOM."""
    if not path.is_file() and not path.is_dir():
        raise InputError(f"{path} does not exist, or is no file or folder. Check the path.")
    if path.is_file() and kind_of(path) != "dicom":
        return []
    files = _files_of(path if path.is_dir() else path.parent, path)
    dicom_files = [file for file in files if kind_of(file) == "dicom"]
    if not dicom_files:
        return []
    suffixes = {file.suffix.lower() for file in dicom_files} & {".dcm", ".ima"}
    # A file cut off before its signature would otherwise pass for a stranger, and be missed.
    for file in sorted(set(files) - set(dicom_files)):
        if file.suffix.lower() in suffixes:
            raise InputError(f"{file} is empty, cut off or damaged. Copy or export it again.")
    from needletrace.io.dicom.series import find_slices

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
