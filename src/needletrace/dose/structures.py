"""Points that fill a structure evenly, and the measures of the dose at them."""

from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.check import Measures
from needletrace.core.paths import across
from needletrace.core.treatment import Structure

FEWEST_POINTS, MOST_POINTS = 12_000, 60_000
POINTS_PER_CC = 400
"""So that the hottest 0.1 cc still holds tens of points."""
SAME_PLANE_MM = 0.05
WIDEST_GAP = 3
"""In usual gaps. Outlines any further apart belong to separate pieces."""
_MASK_PX = 600
_FRACTION_BITS = 6
# Steps of this sequence fill a cube more evenly than chance, and line up with no row of dwells.
_EVEN_STEPS = 1.22074408460576 ** -np.arange(1.0, 4.0)


@dataclass(frozen=True)
class Filling:
    points_mm: Points
    volume_cc: float


def fill(structure: Structure) -> Filling | None:
    """Each outline holds halfway to the next, and nothing lies past the first or the last.

    None for a structure without a volume.
    """
    outlines = structure.outlines_mm
    widest = max(outlines, key=lambda outline: np.ptp(outline, axis=0).sum())
    normal = np.linalg.svd(widest - widest.mean(axis=0), full_matrices=False)[2][-1]
    basis = np.column_stack([across(normal), normal])
    flat = sorted((outline @ basis for outline in outlines), key=lambda each: each[0, 2])
    heights = np.array([outline[:, 2].mean() for outline in flat])
    plane_of = np.cumsum(np.diff(heights, prepend=heights[0]) > SAME_PLANE_MM)
    planes = np.array([heights[plane_of == at].mean() for at in range(plane_of[-1] + 1)])
    if len(planes) < 2:
        return None
    low, high = (pick(np.concatenate(flat), axis=0) for pick in (np.min, np.max))
    to_px = _MASK_PX / max((high - low)[:2].max(), 1e-6)
    masks = np.zeros((len(planes), _MASK_PX + 1, _MASK_PX + 1), np.uint8)
    for at, outline in zip(plane_of, flat, strict=True):
        corners = np.rint((outline - low)[:, :2] * to_px * 2**_FRACTION_BITS).astype(np.int32)
        masks[at] ^= cv2.fillPoly(np.zeros_like(masks[at]), [corners], 1, shift=_FRACTION_BITS)
    gaps = np.diff(planes)
    halves = np.where(gaps > WIDEST_GAP * np.median(gaps), 0, gaps / 2)
    below, above = np.append(0, halves), np.append(halves, 0)
    volume_cc = float((below + above) @ [*map(cv2.countNonZero, masks)]) / to_px**2 / 1000
    if volume_cc < 1e-3:
        return None

    wanted = np.clip(POINTS_PER_CC * volume_cc, FEWEST_POINTS, MOST_POINTS)
    tries = min(int(wanted * np.prod(high - low) / 1000 / volume_cc), 20 * MOST_POINTS)
    points = low + (np.arange(1, tries + 1)[:, None] * _EVEN_STEPS % 1) * (high - low)
    plane = np.searchsorted(planes[:-1] + gaps / 2, points[:, 2])
    rise = points[:, 2] - planes[plane]
    columns, rows = np.rint((points - low)[:, :2] * to_px).astype(int).T
    inside = (masks[plane, rows, columns] > 0) & (-below[plane] <= rise) & (rise <= above[plane])
    return Filling(points[inside] @ basis.T, volume_cc) if inside.any() else None


def measures(doses_gy: Array, volume_cc: float, prescription_gy: float | None) -> Measures:
    """Dx is the least dose in the hottest x of the volume; Vx the share at x% of prescription."""
    rising = np.sort(doses_gy)

    def hottest(share: float) -> float | None:
        at = min(round((1 - share) * len(rising)), len(rising) - 1)
        return round(float(rising[at]), 2) if share <= 1 else None

    def covered(times: float) -> float | None:
        return prescription_gy and round(histogram(rising, [times * prescription_gy])[0], 1)

    return {
        "D90_gy": hottest(0.9),
        "V100_percent": covered(1),
        "V150_percent": covered(1.5),
        "V200_percent": covered(2),
        "D10_gy": hottest(0.1),
        "D0.1cc_gy": hottest(0.1 / volume_cc),
        "D2cc_gy": hottest(2 / volume_cc),
    }


def histogram(rising_gy: Array, levels_gy: Array | list[float]) -> tuple[float, ...]:
    """The percentage of sorted doses that reach each level."""
    below = np.searchsorted(rising_gy, np.asarray(levels_gy, rising_gy.dtype))
    return tuple((100 - 100 * below / len(rising_gy)).round(2).tolist())
