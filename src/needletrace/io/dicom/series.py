"""A DICOM series as planning systems export it: one file a slice, or one file of many frames."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset

from needletrace.core.arrays import Array, Pair, Pixels, Points
from needletrace.core.cpu import on_all_cores
from needletrace.core.errors import InputError
from needletrace.core.images import narrowed, to_grey, volume_to_grey
from needletrace.core.volume import Volume
from needletrace.io.dicom.calibration import tissue_regions
from needletrace.io.dicom.clip import B_MODE, data_type, decoded_frames, frame_items, reading_dicom
from needletrace.io.numbering import counts_of, in_order
from needletrace.io.volumes.checks import (
    SPACING_REMEDY,
    Spacing,
    check_shape,
    checked_spacing,
    gap_warnings,
)
from needletrace.io.volumes.fan import Fan, fan_of, fan_volume

_SAME_PLACE_MM = 0.01


@dataclass(frozen=True)
class Slice:
    """One frame of one file, and where it lies. None stands for what the file does not say."""

    path: Path
    header: Dataset
    frame: int
    origin_mm: Points | None
    orientation: Array | None
    """(2, 3): the directions in which column and row numbers rise."""
    pixel_spacing_mm: Array | None
    """(x, y)."""
    is_in_patient: bool
    """False where the position is in a 3D probe's own frame."""


def find_slices(files: Sequence[Path], source: Path) -> list[Slice]:
    """The slices of the one image series among DICOM files, or of the series of `source`."""
    stacks = _series_among(files, source)
    if not stacks:
        raise InputError(
            f"{source} holds no images. Give the folder of ultrasound slices; "
            "a plan or a structure set goes in --plan."
        )
    # A lone screenshot beside a stack is no rival to it.
    rivals = [stack for stack in stacks if len(stack) > 1 or stack[0].origin_mm is not None]
    stacks = rivals or stacks
    if len(stacks) > 1:
        listed = "; ".join(f"{len(stack)} from {stack[0].path.name}" for stack in stacks[:5])
        raise InputError(
            f"{source} holds mixed series: {len(stacks)} sets of images ({listed}). "
            "Give one file of the series that you want, or put that series in its own folder."
        )
    return stacks[0]


def read_series(slices: list[Slice], source: Path, spacing_mm: Spacing | None) -> Volume:
    """The volume that slices make, ordered by position. `spacing_mm` replaces the files' own."""
    first = slices[0]
    with reading_dicom(source):
        check_shape((len(slices), first.header.Rows, first.header.Columns), source)
        fan = None if spacing_mm else _fan_of(slices)
        _check_alike(slices, source, may_turn=fan is not None)
        if fan:
            checked_spacing(
                (*np.linalg.norm(fan.steps_mm[0], axis=1), 1), f"The spacing of {source}"
            )
            own = first.header.get("FrameOfReferenceUID") if first.is_in_patient else None
            volume = fan_volume(volume_to_grey(_decode(slices)), fan, source)
            return replace(volume, frame_of_reference=str(own) if own else None)
        axes = np.eye(3)[:2] if first.orientation is None else first.orientation
        slices, origins = _placed(slices, axes, source, spacing_mm)
    in_plane = spacing_mm[:2] if spacing_mm else first.pixel_spacing_mm
    if in_plane is None:
        raise InputError(f"{source} has no pixel spacing, or only a placeholder. {SPACING_REMEDY}")
    gaps = np.diff(origins @ np.cross(*axes))
    x_mm, y_mm, _ = checked_spacing((*in_plane, np.median(gaps)), f"The spacing of {source}")
    notes = gap_warnings(gaps)
    stated_mm = first.pixel_spacing_mm
    is_own = stated_mm is not None and np.allclose(stated_mm, (x_mm, y_mm), rtol=1e-3)
    if stated_mm is not None and not is_own:
        notes.append("--spacing replaces the files' own pixel spacing.")
    # Millimetres that the user supplied are not those of the files' frame of reference.
    with reading_dicom(source):
        frame = str(first.header.get("FrameOfReferenceUID") or "")
    if first.origin_mm is not None and not first.is_in_patient:
        notes.append(
            "The file places its frames in the probe's volume alone, so millimetres are in that."
        )
    has_frame = (
        frame
        and is_own
        and first.is_in_patient
        and first.origin_mm is not None
        and first.orientation is not None
    )
    return Volume(
        _decode(slices),
        origins,
        axes[0] * x_mm,
        axes[1] * y_mm,
        frame if has_frame else None,
        tuple(notes),
    )


def _series_among(files: Sequence[Path], source: Path) -> list[list[Slice]]:
    """Every image series, or only that of `source` if it is an image's file."""
    is_named = source.is_file() and source.name.upper() != "DICOMDIR"
    series: dict[str, dict[object, Slice]] = defaultdict(dict)
    for path in sorted(in_order(files)[0], key=lambda file: file != source):
        with reading_dicom(path):
            for piece in _slices_in(path):
                header = piece.header
                name = str(header.get("SeriesInstanceUID"))
                if is_named and path != source and name not in series:
                    break
                # A second copy of a file has the same identity, and is harmless.
                place = path if piece.origin_mm is None else tuple(piece.origin_mm)
                series[name].setdefault((header.get("SOPInstanceUID"), piece.frame, place), piece)
                check_shape((max(len(series[name]), 2), header.Rows, header.Columns), source)
        if is_named and path == source and sum(map(len, series.values())) != 1:
            break  # It has no image, or so many frames that it is a volume by itself.
    return [[*slices.values()] for slices in series.values()]


def _slices_in(path: Path) -> Iterator[Slice]:
    header = pydicom.dcmread(path, defer_size=1024, force=True)
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    if header.get("Modality") == "RTDOSE":
        return
    if "PixelData" not in header:
        if not kind or "Image Storage" in kind.name or "Volume Storage" in kind.name:
            raise EOFError
        return
    frames = int(header.get("NumberOfFrames") or 1)
    check_shape((max(frames, 2), header.Rows, header.Columns), path)
    for frame in range(frames):
        if data_type(header, frame) != B_MODE:
            continue
        origin = _frame_value(header, frame, "ImagePositionPatient", "PlanePositionSequence")
        axes = _frame_value(header, frame, "ImageOrientationPatient", "PlaneOrientationSequence")
        if not (is_in_patient := origin is not None):
            origin = _frame_value(
                header, frame, "ImagePositionVolume", "PlanePositionVolumeSequence"
            )
            own = _frame_value(
                header, frame, "ImageOrientationVolume", "PlaneOrientationVolumeSequence"
            )
            axes = axes if own is None else own
        spacing = _frame_value(header, frame, "PixelSpacing", "PixelMeasuresSequence")
        spacing = _region_spacing(header) if spacing is None else spacing[::-1]
        if spacing is not None and (spacing == 1).all():  # Converters write that for "unknown".
            spacing = None
        axes = None if axes is None else axes.reshape(2, 3)
        if frames > 1 and "PerFrameFunctionalGroupsSequence" not in header:
            step = header.get("SpacingBetweenSlices")
            is_placed = step and origin is not None and axes is not None
            origin = origin + frame * float(step) * np.cross(*axes) if is_placed else None  # type: ignore[misc]
        yield Slice(path, header, frame, origin, axes, spacing, is_in_patient)


def _region_spacing(header: Dataset) -> Array | None:
    """A scanner's own export gives the pixel size with its tissue region."""
    region, *others = tissue_regions(header, warnings=[])
    return None if others or region.spacing_mm is None else np.array(region.spacing_mm)


def _frame_value(header: Dataset, frame: int, keyword: str, group: str) -> Array | None:
    """A list of numbers from the frame's own groups, the shared groups or the top level."""
    for item in [*frame_items(header, frame, group), header]:
        if values := item.get(keyword):
            return np.asarray_chkfinite([float(value) for value in values])
    return None


def _fan_of(slices: list[Slice]) -> Fan | None:
    steps_mm = [
        piece.orientation * piece.pixel_spacing_mm[:, None]
        for piece in slices
        if not (
            piece.orientation is None or piece.pixel_spacing_mm is None or piece.origin_mm is None
        )
    ]
    if len(steps_mm) < len(slices) or not np.cross(*np.swapaxes(steps_mm, 0, 1)).any(axis=1).all():
        return None
    return fan_of(np.array([piece.origin_mm for piece in slices]), np.array(steps_mm))


def _check_alike(slices: list[Slice], source: Path, may_turn: bool) -> None:
    def traits(piece: Slice) -> dict[str, Any]:
        return {
            "size": (piece.header.Rows, piece.header.Columns),
            "orientation": None if may_turn else piece.orientation,
            "pixel spacing": piece.pixel_spacing_mm,
            "having a position": piece.origin_mm is None,
        }

    if len({piece.header.get("FrameOfReferenceUID") for piece in slices}) > 1:
        raise InputError(
            f"{source} mixes images that differ in frame of reference. Keep those of one scan."
        )
    first = traits(slices[0])
    for piece in slices[1:]:
        for name, value in traits(piece).items():
            if value is None or first[name] is None:
                is_alike = value is first[name]
            else:
                is_alike = np.allclose(value, first[name], atol=1e-3)
            if not is_alike:
                raise InputError(
                    f"{source} mixes images that make no single stack: {piece.path.name} and "
                    f"{slices[0].path.name} differ in {name}. Keep one set of parallel slices."
                )


def _placed(
    slices: list[Slice], axes: Array, source: Path, spacing_mm: Spacing | None
) -> tuple[list[Slice], Array]:
    """The slices in order, and their origins."""
    if not np.allclose(axes @ axes.T, np.eye(2), atol=0.01):
        raise InputError(f"{source} has an impossible image orientation. Export it again.")
    normal = np.cross(*axes)
    if slices[0].origin_mm is None:
        if spacing_mm is None:
            raise InputError(f"{source} does not say where its slices lie. {SPACING_REMEDY}")
        slices = sorted(slices, key=_instance_number)
        return slices, counts_of([*map(_instance_number, slices)])[:, None] * spacing_mm[2] * normal
    slices = sorted(slices, key=lambda piece: float(normal @ np.asarray(piece.origin_mm)))
    origins = np.array([piece.origin_mm for piece in slices])
    gaps = np.diff(origins @ normal)
    if gaps.min() < _SAME_PLACE_MM:
        one, other = (piece.path.name for piece in slices[gaps.argmin() :][:2])
        raise InputError(
            f"{source} has two images at one position ({one} and {other}), so it mixes scans. "
            "Keep one image for each slice."
        )
    if spacing_mm and not np.isclose(spacing_mm[2], np.median(gaps), rtol=0.01):
        raise InputError(
            f"{source} places its slices {np.median(gaps):.4g} mm apart, but --spacing says "
            f"{spacing_mm[2]:g}. Leave --spacing out, or make its third number agree."
        )
    return slices, origins


def _instance_number(piece: Slice) -> int:
    return int(piece.header.get("InstanceNumber") or 0)


def _decode(slices: list[Slice]) -> Array:
    counts = {piece.path: piece.frame + 1 for piece in sorted(slices, key=lambda each: each.frame)}

    def planes_of(path: Path) -> list[Pixels]:
        with reading_dicom(path):
            frames = decoded_frames(path)
            decoded = (next(frames) for _ in range(counts[path]))
            return [to_grey(each, path) if each.ndim == 3 else narrowed(each) for each in decoded]

    # The threads' warning filters overlap, and this one puts the caller's back after them all.
    with warnings.catch_warnings(action="ignore"):
        planes = dict(zip(counts, on_all_cores(planes_of, counts), strict=True))
    stack = [planes[piece.path][piece.frame] for piece in slices]
    planes.clear()
    with reading_dicom(slices[0].path):
        scales = [_rescale(piece) for piece in slices]
    if len(set(scales)) > 1:  # One scale for all slices changes nothing that matters here.
        stack = [plane * np.float32(a) + b for plane, (a, b) in zip(stack, scales, strict=True)]
    return np.stack(stack)


def _rescale(piece: Slice) -> Pair:
    item, *_ = (
        *frame_items(piece.header, piece.frame, "PixelValueTransformationSequence"),
        piece.header,
    )
    return abs(float(item.get("RescaleSlope") or 1)), float(item.get("RescaleIntercept") or 0)
