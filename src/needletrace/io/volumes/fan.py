"""Rebuilds a rotational scan, whose frames fan out from one axis, as slices across that axis."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels, Points
from needletrace.core.paths import across
from needletrace.core.volume import Volume
from needletrace.io.volumes.checks import check_shape

FEWEST_FRAMES = 8
LEAST_TURN_DEG = 5.0
OFF_AXIS_MM = 0.5
SLICE_MM, FINEST_PIXEL_MM = 0.5, 0.15
WIDEST_GAP_DEG = 6.0
"""Nothing is made up between frames that are further apart."""


@dataclass(frozen=True)
class Fan:
    """Frames with the line that all their planes hold. Arrays have a row for each frame."""

    origins_mm: Points
    steps_mm: Array
    """(frames, 2, 3): the moves from one column and from one row to the next."""
    pivot_mm: Points
    axis: Array


def fan_of(origins_mm: Points, steps_mm: Array) -> Fan | None:
    """None unless the frames turn about one line."""
    normals = np.cross(steps_mm[:, 0], steps_mm[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    if len(normals) < FEWEST_FRAMES:
        return None
    axis = np.linalg.svd(normals, full_matrices=False)[2][-1]
    axis *= np.sign(axis[np.abs(axis).argmax()])
    plane, heights_mm = across(axis), (normals * origins_mm).sum(axis=1)
    pivot_mm = plane @ np.linalg.lstsq(normals @ plane, heights_mm)[0]
    turns = np.abs(normals @ normals[0]).min() < np.cos(np.radians(LEAST_TURN_DEG))
    is_hinged = np.abs(normals @ axis).max() < 0.01
    is_hinged &= np.abs(normals @ pivot_mm - heights_mm).max() < OFF_AXIS_MM
    return Fan(origins_mm, steps_mm, pivot_mm, axis) if turns and is_hinged else None


def fan_volume(frames: Pixels, fan: Fan, source: Path) -> Volume:
    """`frames` are 8-bit. Each voxel lies between the two frames that are nearest in angle."""
    # As a viewer shows an axial slice, wherever the axis allows that.
    right = np.eye(3)[0 if abs(fan.axis[0]) < 0.8 else 1]
    right = right - (right @ fan.axis) * fan.axis
    basis = np.stack([right, np.cross(fan.axis, right), fan.axis * np.linalg.norm(right)])
    basis /= np.linalg.norm(right)
    origins, steps = (fan.origins_mm - fan.pivot_mm) @ basis.T, fan.steps_mm @ basis.T
    last = np.array(frames.shape[:0:-1]) - 1
    corners = origins[:, None] + ([[0, 0], [0, 1], [1, 0], [1, 1]] * last) @ steps
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    finest_mm = float(np.linalg.norm(steps[0], axis=1).min())
    pixel_mm = max(finest_mm, FINEST_PIXEL_MM)
    x, y, z = map(np.arange, low, high + 1e-6, (pixel_mm, pixel_mm, SLICE_MM), strict=True)
    check_shape((len(z), len(y), len(x)), source)

    places = x + 1j * y[:, None]
    radii = int(np.abs(places).max() / pixel_mm) + 2
    halves: dict[float, Pixels] = {}
    for frame, origin, step, ends in zip(frames, origins, steps, corners, strict=True):
        flat = step[:, :2] @ [1, 1j]
        way = np.exp(1j * np.angle(flat[np.abs(flat).argmax()]))
        smooth = cv2.GaussianBlur(frame, (0, 0), 0.3 * pixel_mm / finest_mm)
        # A frame may reach past the axis, and then shows two opposite angles.
        for out in (out for out in (way, -way) if (ends[:, :2] @ [1, 1j] / out).real.max() > 3):
            moves = [[out.real * pixel_mm, out.imag * pixel_mm, 0], [0, 0, SLICE_MM]]
            to_frame = np.vstack([moves, [0, 0, z[0]] - origin]) @ np.linalg.pinv(step)
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            half = cv2.warpAffine(smooth, to_frame.T, (radii, len(z)), flags=flags)
            halves[round(float(np.angle(out, deg=True)), 3)] = half
    angles_deg = np.array(sorted(halves))
    polar = np.stack([halves[angle] for angle in (angles_deg[-1], *angles_deg, angles_deg[0])], 1)
    round_deg = np.array([angles_deg[-1] - 360, *angles_deg, angles_deg[0] + 360])
    rows = np.interp(np.angle(places, deg=True), round_deg, np.arange(len(round_deg)))
    gaps_deg = np.diff(round_deg)
    is_gap = gaps_deg > WIDEST_GAP_DEG
    rows[is_gap[rows.astype(int).clip(0, len(is_gap) - 1)]] = -9
    maps = (np.abs(places) / pixel_mm).astype(np.float32), rows.astype(np.float32)
    notes = [f"The {len(frames)} frames of a rotational scan were rebuilt as parallel slices."]
    if np.count_nonzero(is_gap[1:]) > len(halves) // len(frames):
        notes.append(f"Some frames are over {WIDEST_GAP_DEG:g}° apart. Those gaps are left black.")
    return Volume(
        np.stack([cv2.remap(plane, *maps, cv2.INTER_LINEAR) for plane in polar]),
        fan.pivot_mm + np.column_stack([0 * z + x[0], 0 * z + y[0], z]) @ basis,
        pixel_mm * basis[0],
        pixel_mm * basis[1],
        warnings=tuple(notes),
    )
