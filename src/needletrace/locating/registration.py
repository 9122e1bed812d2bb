"""Lays one scan of an implant on another, whatever their frames of reference.

Needles slip along their own tracks, so their shafts fix every move but that along them. That one
is taken from the anatomy, with the needles and what they cast blanked out.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.filters import blurred_through
from needletrace.core.needle import Needle
from needletrace.core.paths import across, common_heading, points_at_depths, volume_corners
from needletrace.core.sampling import greys_at
from needletrace.core.turns import best_turn, least_turn, turn_about
from needletrace.core.volume import Volume
from needletrace.locating.linked_echoes.probe import likely_probes
from needletrace.locating.naming.names import offsets_across
from needletrace.locating.naming.pairing import CLOSE_MM, FEWEST_TO_SHIFT, NEAR_MM, pair_up
from needletrace.locating.stack import axis_along, stack_across

ROLL_STEP_DEG = 3
PATTERN_BEHIND_TIPS_MM = 20.0
STEP_MM = 1.0
MARGIN_MM = 16.0
"""Of anatomy round the needles."""
NEEDLE_MM, TAIL_MM, TIP_MM = 3.0, 2.5, 5.0
"""Blanked: round a needle, to each side of the beam behind it, and before and after its tip."""
FINE_MM, COARSE_MM = 1.0, 6.0
"""Only changes along the needles of these sizes count, as what the probe brings is constant."""
LEAST_OVERLAP_MM = 15.0
BLOCKS_A_SIDE = 5
LEAST_CORRELATION = 0.25
LEAST_DOUBT_MM, MOST_DOUBT_MM = 0.5, 3.0


@dataclass(frozen=True)
class Scan:
    volume: Volume
    needles: tuple[Needle, ...]


@dataclass(frozen=True)
class Alignment:
    matrix: Array
    """(4, 4): from the later scan's millimetres to the earlier one's."""
    pairs: tuple[tuple[int, int], ...] = ()
    """Each needle's place in the earlier scan's list and in the later one's."""
    correlation: float = 0.0
    doubt_mm: float | None = None
    """Along the needles, for 95 times in 100. None where the anatomy does not fix that."""

    def moved(self, needle: Needle) -> Needle:
        return replace(needle, path_mm=_applied(self.matrix, needle.path_mm))


def align(before: Scan, after: Scan) -> Alignment | None:
    """None unless most needles of one scan make the same pattern in the other."""
    fewer = min(len(before.needles), len(after.needles))
    if fewer < FEWEST_TO_SHIFT:
        return None
    axis = common_heading(each.path_mm for each in before.needles)
    by_tips = _on_shafts(before, after, Alignment(_by_pattern(before, after)), axis)
    alignment = by_tips
    for _ in range(2):  # Bent needles fit better once the depth is right, and then so does that.
        if alignment is None:
            return None
        deeper_mm, correlation, doubt_mm = _by_anatomy(before, after, alignment.matrix, axis)
        is_fixed = correlation >= LEAST_CORRELATION and doubt_mm <= MOST_DOUBT_MM
        if not is_fixed:
            return by_tips and replace(by_tips, correlation=correlation)
        matrix = _rigid(np.eye(3), deeper_mm * axis) @ alignment.matrix
        alignment = _on_shafts(before, after, Alignment(matrix, (), correlation, doubt_mm), axis)
    return alignment


def _rigid(rotation: Array, shift_mm: Array) -> Array:
    return np.vstack([np.column_stack([rotation, shift_mm]), [0, 0, 0, 1]])


def _applied(matrix: Array, points_mm: Points) -> Points:
    return points_mm @ matrix[:3, :3].T + matrix[:3, 3]


def _by_pattern(before: Scan, after: Scan) -> Array:
    """The move that lays most needles on one another, with their middle tips level."""

    def pattern(scan: Scan) -> tuple[Array, Points]:
        paths = [each.path_mm for each in scan.needles]
        axis = common_heading(paths)
        depth_mm = np.median([path[0] @ axis for path in paths]) - PATTERN_BEHIND_TIPS_MM
        return axis, np.vstack([points_at_depths(p, axis, np.array([depth_mm])) for p in paths])

    (axis, fixed), (own_axis, moving) = pattern(before), pattern(after)
    upright = least_turn(own_axis, axis)
    best, most = np.eye(4), -np.inf
    for roll_deg in range(-180, 180, ROLL_STEP_DEG):
        rotation = turn_about(axis, np.radians(roll_deg)) @ upright
        shifts = (fixed[:, None] - moving @ rotation.T).reshape(-1, 3)
        points = shifts.astype(np.float32)
        gaps, _ = cv2.batchDistance(points, points, cv2.CV_32F, K=len(moving))
        # A symmetric implant fits upside down too, so the smaller turn is preferred.
        votes = np.exp(-((gaps / CLOSE_MM) ** 2)).sum(axis=1, where=gaps < 2 * CLOSE_MM)
        votes -= abs(roll_deg) / 90
        if votes.max() > most:
            best, most = _rigid(rotation, shifts[votes.argmax()]), votes.max()
    return best


def _on_shafts(before: Scan, after: Scan, start: Alignment, axis: Array) -> Alignment | None:
    """Pairs the needles, and fits their shafts without sliding along them."""
    alignment = start
    for _ in range(3):
        moved = [*map(alignment.moved, after.needles)]
        places = pair_up(offsets_across(moved, before.needles), np.full(len(moved), NEAR_MM))
        pairs = [(int(own), at) for at, own in enumerate(places) if own < len(before.needles)]
        if len(pairs) < FEWEST_TO_SHIFT:
            return None
        shared = [_level_points(before.needles[a], moved[b], axis) for a, b in pairs]
        fixed, moving = (np.concatenate(side) for side in zip(*shared, strict=True))
        weights = 1 / (1 + ((fixed - moving) ** 2).sum(axis=1))
        matrix = _rigid(*best_turn(moving, fixed, weights)) @ alignment.matrix
        alignment = replace(alignment, matrix=matrix, pairs=tuple(sorted(pairs)))
    # Any two implants share the template's grid, but not each needle's own lean and bend.
    close = sum(np.linalg.norm(a - b, axis=1).max() < CLOSE_MM for a, b in shared)
    fewer = min(len(before.needles), len(after.needles))
    return alignment if close >= max(FEWEST_TO_SHIFT, 0.6 * fewer) else None


def _level_points(one: Needle, other: Needle, axis: Array) -> tuple[Points, Points]:
    ends = np.array([each.path_mm[[0, -1]] @ axis for each in (one, other)])
    depths_mm = np.linspace(ends[:, 0].min(), ends[:, 1].max(), 10)
    return (
        points_at_depths(one.path_mm, axis, depths_mm),
        points_at_depths(other.path_mm, axis, depths_mm),
    )


def _by_anatomy(
    before: Scan, after: Scan, matrix: Array, axis: Array
) -> tuple[float, float, float]:
    """How much deeper the later scan must go, how well it then fits, and the doubt of that."""
    plane = across(axis)
    places = np.concatenate([each.path_mm for each in before.needles]) @ plane
    ends = places.min(axis=0) - MARGIN_MM, places.max(axis=0) + MARGIN_MM
    sheet = (
        np.stack(np.meshgrid(*map(np.arange, *ends, [STEP_MM] * 2, strict=True)), axis=-1) @ plane.T
    )
    (first_mm, fixed), (start_mm, moving) = (
        _changes(scan, own, sheet, axis) for scan, own in ((before, np.eye(4)), (after, matrix))
    )
    # Each block of the cross-section gives its own evidence, so that their agreement can be told.
    rows, columns = (np.indices(sheet.shape[:2]).T * BLOCKS_A_SIDE // sheet.shape[:2]).T
    shifts = (np.arange(len(fixed))[:, None] - np.arange(len(moving)) + len(moving) - 1).ravel()
    sums = np.zeros((BLOCKS_A_SIDE**2, 3, shifts.max() + 1))
    for block, own in enumerate(sums):
        a, b = (each[:, rows * BLOCKS_A_SIDE + columns == block] for each in (fixed, moving))
        products = a @ b.T, a**2 @ (b != 0).T, (a != 0) @ (b**2).T
        own[:] = [np.bincount(shifts, each.ravel()) for each in products]
    overlaps_mm = np.bincount(shifts) * STEP_MM

    def peak(weights: Array) -> tuple[float, float]:
        both, one, other = np.tensordot(weights, sums, 1)
        correlations = both / np.sqrt(one * other + 1e-9)
        # Chance alone fits a short overlap well.
        worth = correlations * np.sqrt(one / (one.max() + 1e-9)) * (overlaps_mm >= LEAST_OVERLAP_MM)
        at = int(np.clip(worth.argmax(), 1, len(worth) - 2))
        left, middle, right = correlations[at - 1 : at + 2]
        part = np.clip((right - left) / (2 * max(2 * middle - left - right, 1e-9)), -1, 1)
        return float((at + part - len(moving) + 1) * STEP_MM + first_mm - start_mm), float(middle)

    deeper_mm, correlation = peak(np.ones(len(sums)))
    draws = np.random.default_rng(0).exponential(size=(100, len(sums)))
    spread_mm = np.quantile([abs(peak(weights)[0] - deeper_mm) for weights in draws], 0.95)
    return deeper_mm, correlation, float(np.hypot(spread_mm, LEAST_DOUBT_MM))


def _changes(scan: Scan, matrix: Array, sheet: Points, axis: Array) -> tuple[float, Array]:
    """The first depth, and how the anatomy changes from there on: (depths, *sheet), 0 if unseen."""
    reach_mm = _applied(matrix, volume_corners(scan.volume)) @ axis
    depths_mm = np.arange(reach_mm.min(), reach_mm.max() + 1e-6, STEP_MM)
    points_mm = _applied(np.linalg.inv(matrix), sheet + depths_mm[:, None, None, None] * axis)
    greys = greys_at(_smoothed(scan.volume), points_mm)
    seen = (greys > 1) & ~_cast_by_needles(scan, points_mm)
    roots, shown = np.sqrt(np.where(seen, greys, 0)), seen.astype(np.float32)
    fine, coarse = (
        blurred_through(roots, mm / STEP_MM) / blurred_through(shown, mm / STEP_MM).clip(1e-6)
        for mm in (FINE_MM, COARSE_MM)
    )
    changes = (fine - coarse) * shown
    # A whole slice's brightness comes from the gain and the probe's contact.
    changes -= shown * (changes.sum((1, 2)) / shown.sum((1, 2)).clip(1))[:, None, None]
    limit = 2.5 * np.sqrt((changes**2).sum() / max(shown.sum(), 1))
    return float(depths_mm[0]), changes.clip(-limit, limit)


def _smoothed(volume: Volume) -> Volume:
    """Speckle differs between scans, so it is averaged out."""
    x_px, y_px = (int(1.2 * STEP_MM / mm) | 1 for mm in volume.pixel_spacing_mm)
    blurred = (cv2.blur(cv2.blur(image, (x_px, y_px)), (x_px, y_px)) for image in volume.voxels)
    return replace(volume, voxels=np.stack([*blurred]))


def _cast_by_needles(scan: Scan, points_mm: Points) -> Array:
    """The needles, and their tails and shadows where those end with the tip."""
    axis = common_heading(each.path_mm for each in scan.needles)
    cast = np.zeros(points_mm.shape[:-1], bool)
    if (stack := stack_across(scan.volume, axis_along(scan.volume, axis))) is None:
        return cast
    probe = complex(*likely_probes(stack.voxels, stack.pixel_mm)[0]) + stack.corners_mm.mean()
    places, depths_mm = (
        e.reshape(cast.shape) for e in stack.from_patient(points_mm.reshape(-1, 3))
    )
    places, levels_mm = places.astype(np.complex64), depths_mm.mean(axis=(1, 2))
    inwards = np.sign(stack.basis[2] @ axis)
    for needle in scan.needles:
        if (crossings := stack.crossings(needle.path_mm)) is None:
            continue
        course = np.interp(levels_mm, stack.depths_mm, crossings)[:, None, None]
        to_beam = np.exp(-1j * np.angle(course - probe)).astype(np.complex64)
        offsets = (places - course.astype(np.complex64)) * to_beam
        past_mm = (depths_mm - stack.from_patient(needle.path_mm[:1])[1]) * inwards
        is_behind = (offsets.real > 0) & (np.abs(offsets.imag) < TAIL_MM + 0.04 * offsets.real)
        cast |= (past_mm < TIP_MM) & (
            (np.abs(offsets) < NEEDLE_MM) | is_behind & (past_mm > -TIP_MM)
        )
    return cast
