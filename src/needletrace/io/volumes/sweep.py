"""Builds a volume from a PLUS sequence of a tracked probe."""

from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from needletrace.core.arrays import Array, Box, Pixels
from needletrace.core.errors import InputError
from needletrace.core.filters import blurred_through
from needletrace.core.images import to_grey
from needletrace.core.volume import Volume
from needletrace.io.rasters.header import read_raster
from needletrace.io.recordings.sequence import open_sequence
from needletrace.io.volumes.checks import check_shape

PIXEL_MM, SLICE_MM = 0.25, 0.5
FILLED_WITHIN_MM = 2.0
"""A gap between frames is filled from those that are this near."""
SHORTEST_SWEEP_MM = 5.0
MOST_VOXELS = 2**26


def read_sweep(path: Path, pose_frame: str | None, pose_config: str | None) -> Volume:
    """Slices lie along the probe's mean plane, in the millimetres of the named frame."""
    pose_frame = pose_frame or "Reference"
    try:
        clip = open_sequence(path, pose_frame, pose_config)
    except InputError as error:
        raise InputError(f"{path} is a PLUS sequence, whose poses make a volume. {error}") from None
    box = _clip_rectangle(path, pose_config)
    images: list[Pixels] = []
    poses, count = [], 0
    for frame in clip:
        count += 1
        if frame.pose is not None and not frame.doubt:
            shape = images[0].shape if images else None
            image, pose = _shrunk(to_grey(frame.pixels, path), frame.pose, box, shape, path)
            images.append(image)
            poses.append(pose)
    if len(images) < 2:
        raise InputError(
            f"{path} has {len(images)} frames with a valid pose and pixel size in {pose_frame}. "
            "Check --pose-frame, and give the probe's calibration with --pose-config."
        )
    frames = np.stack(images)
    # What is drawn on the screen travels with the probe, and would be swept out into a needle.
    frames[:, frames.min(axis=0) == frames.max(axis=0)] = 0
    notes = [
        f"A volume was built from {len(images)} of {count} tracked frames. Its millimetres are "
        "those of the tracker's frame, not the patient's."
    ]
    return _compounded(frames, np.array(poses), path, tuple(notes))


def _clip_rectangle(path: Path, config: str | None) -> Box | None:
    """The ultrasound's part of the screen, which a device set gives for upright images."""
    item = ElementTree.parse(config).find(".//VolumeReconstruction") if config else None
    if item is None or read_raster(path).fields.get("ultrasoundimageorientation", "MF")[:2] != "MF":
        return None
    words = [item.get(f"ClipRectangle{part}", "").split()[:2] for part in ("Origin", "Size")]
    numbers = [int(word) for pair in words for word in pair if word.isdecimal()]
    if len(numbers) != 4 or not all(numbers[2:]):
        return None
    left, top, width, height = numbers
    return left, top, left + width, top + height


def _shrunk(
    pixels: Pixels, pose: Array, box: Box | None, shape: tuple[int, ...] | None, path: Path
) -> tuple[Pixels, Array]:
    """The frame in `shape` or else at about the voxels' size, and its steps and origin."""
    left, top, right, bottom = box or (0, 0, *pixels.shape[::-1])
    pixels = pixels[top:bottom, left:right]
    if not pixels.size:
        raise InputError(f"The ClipRectangle of --pose-config lies outside the frames of {path}.")
    steps, size = pose[:, :2].T, np.array(pixels.shape[::-1])
    spacing_mm = np.linalg.norm(steps, axis=1)
    fitting = np.rint(size * np.minimum(spacing_mm / (0.8 * PIXEL_MM), 3)).clip(2).astype(int)
    smaller = np.array(shape[::-1]) if shape else fitting
    scale = size / smaller
    origin = pose[:, 3] + ([left, top] + (scale - 1) / 2) @ steps
    shrunk = cv2.resize(pixels, smaller.tolist(), interpolation=cv2.INTER_AREA)
    return shrunk, np.vstack([steps * scale[:, None], origin])


def _compounded(frames: Pixels, poses: Array, path: Path, notes: tuple[str, ...]) -> Volume:
    turn, _, back = np.linalg.svd(poses[:, :2].mean(axis=0), full_matrices=False)
    right, down = turn @ back
    steps_mm = np.array([SLICE_MM * np.cross(right, down), PIXEL_MM * down, PIXEL_MM * right])
    to_voxels = poses @ np.linalg.inv(steps_mm)
    rows, columns = np.indices(frames.shape[1:]).reshape(2, -1)
    pixels = np.column_stack([columns, rows, np.ones(len(rows))])
    corners = pixels[[0, frames.shape[2] - 1, -frames.shape[2], -1]] @ to_voxels
    low = np.floor(corners.min(axis=(0, 1)))
    shape = tuple((corners.max(axis=(0, 1)) - low + 2).astype(int).tolist())
    check_shape(shape, path)
    if np.ptp(corners[..., 0], axis=0).max() * SLICE_MM < SHORTEST_SWEEP_MM:
        raise InputError(
            f"The probe in {path} hardly moves across its plane, so there is no volume. "
            "Sweep it along the needles, or use `needletrace track`."
        )
    if np.prod(shape) > MOST_VOXELS:
        raise InputError(f"{path} sweeps over too large a space. Check its poses, or shorten it.")
    sums, weights = np.zeros((2, np.prod(shape)), np.float32)
    for frame, matrix in zip(frames, to_voxels, strict=True):
        depth, row, column = (pixels @ matrix - low).T
        below = depth.astype(int)
        at = np.ravel_multi_index((below, *np.rint([row, column]).astype(int)), shape)
        above = (depth - below).astype(np.float32)
        for places, shares in (at, 1 - above), (at + shape[1] * shape[2], above):
            np.add.at(sums, places, shares * frame.ravel())
            np.add.at(weights, places, shares)
    # Frames further off count for so little that they matter only where no frame passed.
    wide = FILLED_WITHIN_MM / SLICE_MM / 2
    sums, weights = (
        each + 0.05 * blurred_through(each, wide, reach_sigmas=2)
        for each in (sums.reshape(shape), weights.reshape(shape))
    )
    voxels = (sums / np.maximum(weights, 1e-6) + 0.5).astype(np.uint8)
    origins_mm = (low + np.outer(np.arange(shape[0]), [1, 0, 0])) @ steps_mm
    return Volume(voxels, origins_mm, steps_mm[2], steps_mm[1], warnings=notes)
