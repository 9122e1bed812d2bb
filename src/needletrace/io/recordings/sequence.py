"""PLUS's and 3D Slicer's sequences: MetaImage or NRRD files with an axis for time."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.choices import Side
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import check_size
from needletrace.io.rasters.header import Raster, read_raster
from needletrace.io.rasters.samples import blocks, check_whole
from needletrace.io.recordings.poses import SequencePoses

# PLUS names the way that x and then y runs. F is away from the probe, and N towards it.
_PROBE_SIDES: dict[str, Side] = {".N": "bottom", "F.": "left", "N.": "right"}
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0}
_MOST_INTERLEAVED_SAMPLES = 2**28


def open_sequence(
    path: Path, pose_frame: str | None = None, pose_config: str | None = None
) -> Clip:
    raster = read_raster(path, transforms=bool(pose_frame))
    time_axis, (x_axis, y_axis) = _axes(raster)
    columns, rows = raster.sizes[x_axis], raster.sizes[y_axis]
    count = 1 if time_axis is None else raster.sizes[time_axis]
    check_size(columns, rows, path)
    check_whole(raster)
    if (kind := raster.fields.get("ultrasoundimagetype", "")).upper().startswith("RF"):
        raise InputError(f"{path} has the UltrasoundImageType {kind[:20]}. Convert it to B-mode.")
    if time_axis == 0 and math.prod(raster.sizes) > _MOST_INTERLEAVED_SAMPLES:
        raise InputError(
            f"{path} is too long to have time as its first axis. Save it with time last."
        )
    stamps_s = _stamps_s(raster, count)
    warning = "Timestamps are missing or out of order, so none is used. Give --fps."
    warnings = (warning,) * (stamps_s is None and count > 1)
    orientation = raster.fields.get("ultrasoundimageorientation", "MF").upper()
    probe_at = next(
        (side for code, side in _PROBE_SIDES.items() if re.match(code, orientation)), None
    )
    spacing_mm = _spacing_mm(raster.steps_mm[x_axis], raster.steps_mm[y_axis])
    poses = None
    if pose_frame:
        poses = SequencePoses(
            raster, pose_frame, pose_config, orientation, (columns, rows), spacing_mm
        )
        spacing_mm = poses.spacing_mm(count) or spacing_mm
    statuses = raster.frame_fields.get("ImageStatus", {}) | raster.frame_fields.get("Status", {})

    def read_frames() -> Iterator[Frame]:
        if time_axis == 0:
            planes: Iterable[Array] = (
                np.concatenate([*blocks(raster, count * columns)]).reshape(-1, count).T
            )
        else:
            planes = blocks(raster, math.prod(raster.sizes) // count)
        for index, plane in enumerate(planes):
            frame = Frame(
                plane.reshape(rows, columns, -1),
                stamps_s[index] - stamps_s[0] if stamps_s else None,
            )
            if poses:
                pose = poses.at(index)
                frame = replace(frame, pose=pose, doubt="pose-invalid" * (pose is None))
            if statuses.get(index, "OK").upper() != "OK":
                frame = replace(
                    frame, pixels=np.zeros((rows, columns), np.uint8), doubt="frame-invalid"
                )
            yield frame

    start_s = stamps_s[0] if stamps_s else 0.0
    return Clip(read_frames, spacing_mm, count, warnings, probe_at=probe_at, start_s=start_s)


def time_axis_of(raster: Raster) -> int | None:
    """PLUS calls a reconstructed volume's last axis a list too, but gives that axis a spacing."""
    last, step = len(raster.sizes) - 1, raster.steps_mm[-1]
    is_unspaced = step is None or math.isclose(np.linalg.norm(step), 1)
    if raster.kinds[0] in ("list", "time") and (raster.sizes[0] > 4 or _index_values(raster)):
        return 0
    is_listed = raster.kinds[-1] == "time" or (raster.kinds[-1] == "list" and is_unspaced)
    return (
        last if last > 1 and (is_listed or 1 in raster.frame_fields.get("Timestamp", ())) else None
    )


def _axes(raster: Raster) -> tuple[int | None, list[int]]:
    """Time, and then x and y."""
    if min(raster.sizes) < 1:
        raise InputError(
            f"{raster.path} holds no images, only tracking data. Give a sequence with video."
        )
    time_axis = time_axis_of(raster)
    axes = [at for at, size in enumerate(raster.sizes) if at != time_axis and size > 1]
    if len(axes) > 2 and axes[0] == 0 and raster.sizes[0] <= 4:  # Colour.
        del axes[0]
    if len(axes) > 2:
        raise InputError(
            f"{raster.path} is a 3D volume, not a 2D recording. Use `needletrace locate`."
        )
    if len(axes) < 2:
        check_size(max(raster.sizes), 1, raster.path)
    return time_axis, axes


def _spacing_mm(*steps_mm: Array | None) -> Pair | None:
    x, y = (0.0 if step is None else float(np.linalg.norm(step)) for step in steps_mm)
    # PLUS writes 1 where the image is not calibrated.
    is_unit = math.isclose(x, 1, rel_tol=1e-5) and math.isclose(y, 1, rel_tol=1e-5)
    return (x, y) if not is_unit and 0 < x < math.inf and 0 < y < math.inf else None


def _index_values(raster: Raster) -> list[str]:
    names = (name for name in raster.fields if re.fullmatch(r"axis\dindexvalues", name))
    return [unquote(value) for name in names for value in raster.fields[name].split()]


def _stamps_s(raster: Raster, count: int) -> list[float] | None:
    fields, seconds = raster.fields, 1.0
    of_frames = raster.frame_fields.get("Timestamp") or raster.frame_fields.get(
        "UnfilteredTimestamp"
    )
    texts = [of_frames.get(at, "") for at in range(count)] if of_frames else _index_values(raster)
    if not of_frames:  # Slicer's index may count frames, or be anything else.
        units = {*re.findall(r'"(.+?)"', fields.get("units", ""))} - {"mm"}
        labels = {*re.findall(r'"(.+?)"', fields.get("labels", "").lower())} - {*"xyzijk", "time"}
        seconds = _SECONDS.get(units.pop(), 0.0) if units else float(not labels)
        if not fields.get("units") and texts == [*map(str, range(count))]:
            return None
    try:
        stamps = [float(text) * seconds for text in texts]
    except ValueError:
        return None
    in_order = len(stamps) == count and all(earlier <= later for earlier, later in pairwise(stamps))
    return stamps if in_order and 0 < stamps[-1] - stamps[0] < math.inf else None
