"""The dose of many dwells at many points.

Each source's dose rate is tabulated once, finely, by log distance and angle. With the inverse
square taken out it is smooth, so that a dwell costs one look-up a point.
"""

from functools import lru_cache

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.treatment import Dwells
from needletrace.dose.source import CAPSULE_RADIUS_CM, Source

NEAREST_MM, FURTHEST_MM = 10 * CAPSULE_RADIUS_CM, 400.0
_DISTANCES, _ANGLES = 400, 361
_BLOCK_SIZE = 2**17
"""Pairs of a dwell and a point at a time, so that the work stays in the processor's cache."""
_MOST_POINTS = 2**14


def dose_gy(source: Source, dwells: Dwells, points_mm: Points) -> Array:
    """The dose to water at each of the points, (points, 3)."""
    return doses_by_case(source, dwells, np.ones((1, len(dwells.positions_mm)), bool), points_mm)[0]


def doses_by_case(source: Source, dwells: Dwells, in_case: Array, points_mm: Points) -> Array:
    """(cases, points), where `in_case`, (cases, dwells), says which dwells each case has."""
    doses = np.zeros((len(in_case), len(points_mm)), np.float32)
    used = dwells.strengths_u_h > 0
    if not used.any():
        return doses
    # Single precision is enough once the numbers are small.
    middle = dwells.positions_mm[used].mean(axis=0)
    centres = (dwells.positions_mm[used] - middle).astype(np.float32)
    directions = dwells.directions[used].astype(np.float32)
    strengths = (in_case * dwells.strengths_u_h)[:, used].astype(np.float32)
    points = np.ascontiguousarray((points_mm - middle).T, np.float32)
    table, step = _table(source), min(max(_BLOCK_SIZE // len(centres), 1), _MOST_POINTS)
    per_log = (_DISTANCES - 1) / float(2 * np.log(FURTHEST_MM / NEAREST_MM))
    # One product gives each pair's squared distance, and one its distance along the source.
    points = np.vstack([points, np.ones_like(points[0]), (points**2).sum(axis=0)])
    to_squares = np.column_stack(
        [-2 * centres, (centres**2).sum(axis=1), np.ones_like(centres[:, 0])]
    )
    to_along = np.column_stack([directions, -(directions * centres).sum(axis=1)])
    for start in range(0, len(points_mm), step):
        block = points[:, start : start + step]
        squares, along = to_squares @ block, to_along @ block[:4]
        squares.clip(NEAREST_MM**2, np.inf, out=squares)
        away = np.sqrt((squares - along * along).clip(0, np.inf))
        # OpenCV's angle, good to 0.01 degrees, and its logarithm take a tenth of NumPy's time.
        columns = cv2.phase(along, away) * ((_ANGLES - 1) / np.pi)
        rows = cv2.log(squares / NEAREST_MM**2) * per_log
        rates = cv2.remap(table, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        doses[:, start : start + step] = strengths @ (rates / squares)
    return doses


@lru_cache(8)
def _table(source: Source) -> Array:
    """Gy mm² for each U h."""
    radii_mm = np.geomspace(NEAREST_MM, FURTHEST_MM, _DISTANCES)[:, None]
    rates = source.polar_dose_rate(radii_mm / 10, np.linspace(0, 180, _ANGLES))
    return (rates / 100 * radii_mm**2).astype(np.float32)
