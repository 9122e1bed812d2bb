"""NIfTI volumes, through nibabel."""

import gzip
import math
import zlib
from itertools import product
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError
from numpy.lib.recfunctions import structured_to_unstructured

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.core.images import volume_to_grey
from needletrace.core.volume import Volume
from needletrace.io.rasters.header import damaged
from needletrace.io.volumes.checks import Spacing, check_shape, on_grid

_MILLIMETRES = {1: 1000.0, 3: 1e-3}
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 0.0])[:3]
_SAME_PLACE_MM = 0.1


def read_nifti(path: Path, spacing_mm: Spacing | None) -> Volume:
    with path.open("rb") as file:
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            is_second = stream.peek(8)[4:7] == b"n+2"
            header = (nibabel.Nifti2Header if is_second else nibabel.Nifti1Header).from_fileobj(
                stream, check=False
            )
            if header["magic"].item() not in (b"n+1", b"n+2"):
                raise HeaderDataError
            shape = header.get_data_shape()
            shape = shape[:3] if math.prod(shape[3:]) == 1 else shape
            check_shape(shape[::-1], path)
            placement = _placement(header, shape, path)
            values = header.data_from_fileobj(stream).reshape(shape, order="F").T
            stream.read(1)  # Reaching the end makes gzip compare its checksum.
        except InputError:
            raise
        except (
            OSError,
            EOFError,
            zlib.error,
            HeaderDataError,
            WrapStructError,
            KeyError,
            ValueError,
        ):
            raise damaged(path) from None
    if values.dtype.names:
        values = structured_to_unstructured(values)[..., :3].mean(axis=3).astype(np.uint8)
    if values.dtype.kind == "c":
        raise InputError(f"{path} holds neither grey nor colour voxels. Give a B-mode volume.")
    to_mm = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    is_unknown = placement is None and header.get_zooms()[:3] == (1, 1, 1)
    placement = np.diag([*header.get_zooms()[:3], 0.0])[:3] if placement is None else placement
    *steps_mm, origin_mm = placement.T * to_mm
    voxels = np.array(volume_to_grey(values), order="C")
    return on_grid(voxels, origin_mm, None if is_unknown else np.array(steps_mm), spacing_mm, path)


def _placement(header: Any, shape: tuple[int, ...], path: Path) -> Array | None:
    """(3, 4), in LPS. The format has two, and does not say which is meant."""
    if header["pixdim"][0] == 0:
        header["pixdim"][0] = 1
    forms = [form for form, code in (header.get_qform(True), header.get_sform(True)) if code]
    if not forms:
        return None
    corners = np.array(list(product(*((0, size - 1) for size in shape), [1]))).T
    apart = np.linalg.norm((forms[0] - forms[-1]) @ corners, axis=0).max()
    if apart > _SAME_PLACE_MM:
        raise InputError(
            f"{path} has a qform and an sform that place it {apart:.3g} mm apart. "
            "Save it with just the one that you mean, or as NRRD."
        )
    axes = forms[0][:3, :3] / (np.linalg.norm(forms[0][:3, :3], axis=0) + 1e-12)
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3):
        raise InputError(f"{path} has a sheared sform. Resample it on to a square grid.")
    return _RAS_TO_LPS @ forms[-1]
