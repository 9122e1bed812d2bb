"""NRRD, NIfTI and MetaImage volumes, through SimpleITK."""

import gzip
import math
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from needletrace.core.errors import InputError
from needletrace.core.images import volume_to_grey
from needletrace.core.volume import Volume
from needletrace.formats.voxels import (
    SPACING_REMEDY,
    Spacing,
    check_shape,
    checked_spacing,
    is_placeholder,
)

_HEADER_BYTES = 2**16
_STATES_SPACING = re.compile(rb"^(Element(Spacing|Size) *=|(space directions|spacings):)", re.M)
# SimpleITK passes over an NRRD file's units.
_OTHER_UNITS = re.compile(rb'^space units: *"(m|cm|um|microns?)"', re.M)


def itk_kind(path: Path) -> str | None:
    """The name of SimpleITK's reader for this file, judged by its content."""
    with path.open("rb") as file:
        start = file.read(1024)
    if start.startswith(b"NRRD"):
        return "NrrdImageIO"
    if re.search(rb"^(ObjectType|NDims) *=", start, re.M):
        return "MetaImageIO"
    if start.startswith(b"\x1f\x8b") or start[344:347] == b"n+1" or start[4:7] == b"n+2":
        return "NiftiImageIO"
    return None


def read_itk_volume(path: Path, kind: str, spacing_mm: Spacing | None) -> Volume:
    """The volume in a file of the given kind. `spacing_mm` replaces the file's own."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(kind)
    try:
        with _captured_complaints():
            read = _read_nifti if kind == "NiftiImageIO" else _read_with_text_header
            image, has_spacing = read(path, reader)
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            f"{path} is cut off or damaged, or its data file is missing. Copy or export it again."
        ) from None
    spacing, warnings = _settled_spacing(image, has_spacing, spacing_mm, path)
    values = sitk.GetArrayViewFromImage(image)
    if values.ndim == 4:
        values = np.stack([plane[..., :3].mean(axis=2).astype(plane.dtype) for plane in values])
    column_step, row_step, slice_step = (np.reshape(image.GetDirection(), (3, 3)) * spacing).T
    origins = np.array(image.GetOrigin()) + np.arange(len(values))[:, None] * slice_step
    # The view dies with the image, so the voxels must own their memory.
    voxels = np.require(volume_to_grey(values), requirements=["OWNDATA", "WRITEABLE"])
    return Volume(voxels, origins, column_step, row_step, warnings=warnings)


def write_itk_volume(path: Path, volume: Volume) -> None:
    """Write evenly spaced slices, in the format that the file's extension names."""
    slice_steps = np.diff(volume.slice_origins_mm, axis=0)
    if not np.allclose(slice_steps, slice_steps[0], atol=1e-3):
        raise InputError(f"{path} cannot hold unevenly spaced slices. Resample the volume first.")
    steps = np.column_stack([volume.column_step_mm, volume.row_step_mm, slice_steps.mean(axis=0)])
    spacing = np.linalg.norm(steps, axis=0)
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    image.SetOrigin(volume.slice_origins_mm[0].tolist())
    try:
        with _captured_complaints():
            sitk.WriteImage(image, str(path))
    except RuntimeError:
        raise InputError(
            f"{path} cannot be written. Check its folder and the free space, "
            "and end its name in .nrrd, .mha, .nii or .nii.gz."
        ) from None


def _read_with_text_header(path: Path, reader: sitk.ImageFileReader) -> tuple[sitk.Image, bool]:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if b"Seq_Frame0" in header:
        raise InputError(
            f"{path} is a PLUS sequence of 2D frames, not a volume. Reconstruct it with PLUS's "
            "VolumeReconstructor, or use `needletrace track` for the frames."
        )
    if (units := _OTHER_UNITS.search(header)) is not None:
        raise InputError(f"{path} is in {units[1].decode()}. Save it in millimetres.")
    _read_header(reader, path, path)
    return reader.Execute(), bool(_STATES_SPACING.search(header))


def _read_nifti(path: Path, reader: sitk.ImageFileReader) -> tuple[sitk.Image, bool]:
    """SimpleITK fills a cut-off NIfTI file with zeros, so it gets a copy of checked length."""
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    with (
        tempfile.TemporaryDirectory() as folder,
        (gzip.open if is_packed else open)(path, "rb") as source,
    ):
        copy = Path(folder, "volume.nii")
        copy.write_bytes(source.read(_HEADER_BYTES))
        _read_header(reader, copy, path)
        offset, bits = (int(float(reader.GetMetaData(key))) for key in ("vox_offset", "bitpix"))
        length = offset + math.prod(reader.GetSize()) * bits // 8
        with copy.open("ab") as target:
            while target.tell() < length:
                if not target.write(source.read(2**22)):
                    raise EOFError
        source.read(1)  # Reaching the end makes gzip compare its checksum.
        is_placed = any(reader.GetMetaData(f"{form}_code") != "0" for form in ("qform", "sform"))
        return reader.Execute(), is_placed or reader.GetSpacing() != (1, 1, 1)


def _read_header(reader: sitk.ImageFileReader, file: Path, source: Path) -> None:
    reader.SetFileName(str(file))
    reader.ReadImageInformation()
    check_shape(reader.GetSize()[::-1], source)
    is_complex = reader.GetPixelID() in (sitk.sitkComplexFloat32, sitk.sitkComplexFloat64)
    if is_complex or reader.GetNumberOfComponents() not in (1, 3, 4):
        raise InputError(f"{source} holds neither grey nor colour voxels. Give a B-mode volume.")


def _settled_spacing(
    image: sitk.Image, has_spacing: bool, given_mm: Spacing | None, path: Path
) -> tuple[Spacing, tuple[str, ...]]:
    """The spacing to use, and a warning where the user should check it."""
    stated = image.GetSpacing()
    is_unit = stated[:2] == (1, 1)
    is_known = has_spacing and not is_placeholder(stated[:2], max(image.GetSize()[:2]))
    if given_mm is not None:
        is_replaced = is_known and not is_unit and not np.allclose(stated, given_mm, rtol=1e-3)
        text = ",".join(f"{size:g}" for size in stated)
        return given_mm, (f"--spacing replaces the file's own spacing of {text}.",) * is_replaced
    if not is_known:
        raise InputError(f"{path} has no voxel spacing, or only a placeholder. {SPACING_REMEDY}")
    warning = "The file's pixel spacing is exactly 1 mm, which some programs write for 'unknown'."
    return checked_spacing(stated, f"The spacing of {path}"), (warning,) * is_unit


@contextmanager
def _captured_complaints() -> Iterator[None]:
    """Keep ITK's own messages off the terminal. It reports broken compression only there."""
    with tempfile.TemporaryFile() as log:
        terminal = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
        log.seek(0)
        if re.search(rb"failed|not read completely", log.read()):
            raise RuntimeError
