"""A volume seen as a stack of slices that the needles cross, whichever array axis that takes."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels, Points, Polyline
from needletrace.core.errors import InputError
from needletrace.core.paths import heading, points_at_depths
from needletrace.core.volume import Volume

Axis = Literal["slices", "rows", "columns"]
AXES: tuple[Axis, ...] = ("slices", "rows", "columns")
EntryEnd = Literal["first", "last"]

WORKING_SLICE_MM = 1.0
"""Slices much thinner than the beam add time and no information, so they are averaged."""
LONGEST_SIDE_MM = 400
SURVEY_VOXEL_MM = 0.7
SURVEY_RUN_MM = 14.0


@dataclass(frozen=True)
class Stack:
    """A place is complex: millimetres right, plus i times millimetres down, within a slice."""

    voxels: Pixels
    pixel_mm: Pair
    depths_mm: Array
    """Rising, along the stack."""
    corners_mm: Array
    """The place of each slice's first pixel. They differ where the stack is sheared."""
    origin_mm: Points
    basis: Array
    """The patient directions of right, down and depth, as rows."""

    @property
    def thicknesses_mm(self) -> Array:
        """The stretch of depth for which each slice stands."""
        return np.gradient(self.depths_mm)

    def to_patient(self, places: Array, depths_mm: Array) -> Array:
        return self.origin_mm + np.column_stack([places.real, places.imag, depths_mm]) @ self.basis

    def from_patient(self, points_mm: Points) -> tuple[Array, Array]:
        """The places and depths of points in the patient."""
        right, down, depths_mm = np.linalg.solve(self.basis.T, (points_mm - self.origin_mm).T)
        return right + 1j * down, depths_mm

    def holds(self, points_mm: Points) -> Array:
        """Whether each point lies within the picture of its slice."""
        places, depths_mm = self.from_patient(points_mm)
        places = places - np.interp(depths_mm, self.depths_mm, self.corners_mm)
        pixels = np.column_stack([places.real, places.imag]) / self.pixel_mm + 0.5
        return ((pixels >= 0) & (pixels <= self.voxels.shape[:0:-1])).all(axis=1)

    def crossings(self, path_mm: Polyline) -> Array | None:
        """Where a path, carried straight on past its ends, crosses each slice.

        None for a path that lies more along the slices than across them.
        """
        normal = self.basis[2]
        if abs(heading(path_mm) @ normal) < 0.7:
            return None
        points_mm = points_at_depths(path_mm, normal, self.origin_mm @ normal + self.depths_mm)
        return self.from_patient(points_mm)[0]


def stack_across(volume: Volume, axis: Axis) -> Stack | None:
    """The slices across an array axis. None if fewer than two of them show anything."""
    voxels, origins_mm, right_mm, down_mm = _resliced(volume, axis)
    normal = np.cross(right_mm, down_mm)
    normal *= np.sign(normal @ (origins_mm[-1] - origins_mm[0]))
    basis = np.stack([step / np.linalg.norm(step) for step in (right_mm, down_mm, normal)])
    offsets_mm = np.linalg.solve(basis.T, (origins_mm - origins_mm[0]).T).T

    group = int(WORKING_SLICE_MM / np.median(np.diff(offsets_mm[:, 2])) + 0.3)
    if group > 1:
        starts = range(0, len(voxels), group)
        voxels = np.stack([_averaged(voxels[at : at + group]) for at in starts])
        offsets_mm = np.stack([offsets_mm[at : at + group].mean(axis=0) for at in starts])
    shown = voxels.max(axis=(1, 2)) > voxels.min(axis=(1, 2))
    if shown.sum() < 2:
        return None
    if not shown.all():
        voxels, offsets_mm = voxels[shown], offsets_mm[shown]
    pixel_mm = float(np.linalg.norm(right_mm)), float(np.linalg.norm(down_mm))
    corners_mm = offsets_mm[:, 0] + 1j * offsets_mm[:, 1]
    voxels = np.ascontiguousarray(voxels)
    return Stack(voxels, pixel_mm, offsets_mm[:, 2], corners_mm, origins_mm[0], basis)


def check_extent(volume: Volume) -> None:
    """Work grows with millimetres, not with voxels, so a wrong spacing could make it endless."""
    width_mm, height_mm = np.multiply(volume.voxels.shape[:0:-1], volume.pixel_spacing_mm)
    sides_mm = width_mm, height_mm, volume.slice_positions_mm[-1]
    if max(sides_mm) > LONGEST_SIDE_MM:
        size = " x ".join(f"{side_mm:.0f}" for side_mm in sides_mm)
        raise InputError(
            f"The volume measures {size} mm, and the limit is {LONGEST_SIDE_MM} mm a side. "
            "Its spacing is probably wrong: give the right one with --spacing X,Y,Z, or crop it."
        )


def axis_along(volume: Volume, direction: Array) -> Axis:
    """The array axis that is nearest to a direction in the patient."""
    steps = np.stack([volume.normal, volume.row_step_mm, volume.column_step_mm])
    return AXES[np.argmax(np.abs(steps @ direction) / np.linalg.norm(steps, axis=1))]


def likely_axes(volume: Volume) -> list[Axis]:
    """The array axes along which thin bright things persist best, the likeliest first."""
    count, rows, columns = volume.voxels.shape
    size = np.array([columns, rows]) * volume.pixel_spacing_mm / SURVEY_VOXEL_MM
    width, height = size.round().clip(1).astype(int).tolist()
    positions_mm = volume.slice_positions_mm
    depths_mm = np.arange(0, positions_mm[-1] + 1e-6, SURVEY_VOXEL_MM)
    nearest = np.interp(depths_mm, positions_mm, np.arange(count)).round().astype(int)
    shrunk = {at: _shrunk(volume.voxels[at], width, height) for at in set(nearest.tolist())}
    coarse = np.stack([shrunk[at] for at in nearest])
    scores = np.array([_persistence(np.moveaxis(coarse, axis, 0)) for axis in range(3)])
    order = np.argsort(-scores, kind="stable")
    return [AXES[axis] for axis in order if scores[axis] >= 0.6 * scores.max()]


def _shrunk(image: Pixels, width: int, height: int) -> Array:
    # Two halving steps are several times faster than one area resize by an odd factor.
    doubled = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)


def _persistence(coarse: Array) -> float:
    """The brightness of the best spots that stay in place for a whole run of slices."""
    run = round(SURVEY_RUN_MM / SURVEY_VOXEL_MM)
    if len(coarse) < run:
        return 0.0
    coarse = np.ascontiguousarray(coarse[::2])
    level, upright, near = (np.ones(size, np.uint8) for size in ((1, 11), (11, 1), (3, 3)))

    def spots(image: Pixels) -> Array:
        lines = [cv2.morphologyEx(image, cv2.MORPH_OPEN, bar) for bar in (level, upright)]
        return cv2.dilate(cv2.subtract(image, cv2.max(*lines)), near)

    found = np.stack([spots(image) for image in coarse])
    pieces = np.stack(
        [found[at : at + run // 2].min(axis=0) for at in range(len(found) - run // 2 + 1)]
    )
    # What never changes is drawn on the screen, and says nothing about needles.
    best = pieces.max(axis=0)[cv2.erode(np.ptp(coarse, axis=0), near) > 0]
    return float(np.sort(best)[-60:].sum()) / 60


def _averaged(slices: Array) -> Array:
    return (slices.sum(axis=0, dtype=np.uint32) // len(slices)).astype(np.uint8)


def _resliced(volume: Volume, axis: Axis) -> tuple[Array, Array, Array, Array]:
    """The voxels, slice origins, column step and row step of slices across `axis`."""
    origins_mm = volume.slice_origins_mm
    if axis == "slices":
        return volume.voxels, origins_mm, volume.column_step_mm, volume.row_step_mm
    # The old slices become rows, which have to be evenly spaced.
    positions_mm = volume.slice_positions_mm
    steps = round(positions_mm[-1] / np.median(np.diff(positions_mm)))
    even = np.interp(
        np.linspace(0, positions_mm[-1], steps + 1), positions_mm, range(len(origins_mm))
    )
    voxels = np.moveaxis(volume.voxels[even.round().astype(int)], AXES.index(axis), 0)
    along_mm, right_mm = volume.row_step_mm, volume.column_step_mm
    if axis == "columns":
        along_mm, right_mm = right_mm, along_mm
    new_origins_mm = origins_mm[0] + np.outer(np.arange(len(voxels)), along_mm)
    return voxels, new_origins_mm, right_mm, (origins_mm[-1] - origins_mm[0]) / steps
