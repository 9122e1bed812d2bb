"""Rotations in space, as 3 x 3 matrices that turn column vectors."""

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.paths import across


def turn_about(axis: Array, angle_rad: float) -> Array:
    """`axis` is a unit vector."""
    return cv2.Rodrigues(axis * float(angle_rad))[0]


def least_turn(start: Array, end: Array) -> Array:
    """The smallest rotation that takes one unit vector to another."""
    normal = np.cross(start, end)
    sine = float(np.linalg.norm(normal))
    axis = normal / sine if sine > 1e-9 else across(start)[:, 0]
    return turn_about(axis, np.arctan2(sine, start @ end))


def best_turn(moving: Points, fixed: Points, weights: Array | None = None) -> tuple[Array, Array]:
    """The rotation, and the shift after it, that lay points on others by least squares."""
    here, there = (np.average(points, 0, weights) for points in (fixed, moving))
    weighted = (fixed - here).T * (1 if weights is None else weights)
    left, _, right = np.linalg.svd(weighted @ (moving - there))
    rotation = left * (1, 1, np.linalg.det(left @ right)) @ right
    return rotation, here - rotation @ there
