"""Finds the spots in one image that could be a needle's cross-section.

Filters find the image's peaks, and a small network judges the patch round each. Nothing here
assumes whether the probe is at the top or the bottom.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from needletrace.core.arrays import Array, Pixels, Points
from needletrace.detection.runner import WEIGHTS, Model
from needletrace.detection.sector import Sector

SHIPPED_SPOTS = WEIGHTS / "spots.onnx"
# Lengths are in cells, of which the sector's longer side has this many.
CELLS = 240
PATCH_CELLS = 48
_PEAKS = 32
JUDGED_PEAKS = 14
"""The network learns tissue from these alone. Teaching it the rest finds no more needles."""
_ECHO_REACH = np.array([28, 14])
_GREY_NOISE = 14.0
_EDGE_CELLS = 5
_ORDINARY_STANDING, _ODDS_A_STANDING = 2.6, 4.0
LEAST_LOG_ODDS = -5.0
"""A spot that is being followed, or was pointed at, is kept down to this."""


@dataclass(frozen=True, slots=True)
class Spot:
    """One bright spot, in the image's pixels."""

    centre_px: Points
    radius_px: float
    """The needle lies this near: within the spread of the bright core, and a little blur."""
    log_odds: float
    """That it is a needle. Few needle-free images have a spot above 0."""


def find_spots(pixels: Pixels, sector: Sector, network: Model, count: int) -> list[Spot]:
    """The `count` likeliest spots, best first."""
    left, top, right, bottom = sector.box
    shape = np.array([right - left, bottom - top])
    size = np.maximum(np.rint(shape * CELLS / shape.max()), 1).astype(int)
    cell_px = shape / size
    inside = cv2.resize(sector.mask[top:bottom, left:right].view(np.uint8), size.tolist())
    cells = _in_cells(pixels[top:bottom, left:right], size) * inside
    grey, peaks, patches, rises = peaks_and_patches(cells, inside)
    if not len(peaks):
        return []
    log_odds = network.run(patches=patches.astype(np.float32), rises=rises)[0]
    # In water or gel any speck looks like a needle, and only its strength tells it from one.
    # In tissue strength is no credit, as bone and vessel walls outshine the rest too.
    standing = (rises[:, 0] / (rises[:, 1] + _GREY_NOISE) - _ORDINARY_STANDING).clip(0)
    is_empty = rises[0, 1] < _GREY_NOISE
    log_odds = log_odds + _ODDS_A_STANDING * (standing * (1 + is_empty) - standing.max())
    log_odds[JUDGED_PEAKS:] = -np.inf
    peaks_px = ((peaks + 0.5) * cell_px + (left, top)).astype(int)
    spots = []
    for index in _separate(peaks, log_odds)[:count]:
        if log_odds[index] > LEAST_LOG_ODDS and not _is_drawn(pixels, peaks_px[index], cell_px):
            centre, spread = _core(grey, peaks[index], rises[index, 1])
            centre_px = (centre + 0.5) * cell_px - 0.5 + (left, top)
            radius_px = (spread + 2) * float(cell_px.mean())
            spots.append(Spot(centre_px, radius_px, float(log_odds[index])))
    return spots


def peaks_and_patches(cells: Pixels, inside: Array) -> tuple[Array, Array, Pixels, Array]:
    """The smoothed image, its peaks as (x, y), and the network's two inputs for each.

    A patch cannot show how ordinary its peak is, so `rises` has its own and the lesser peaks'.
    """
    grey = cv2.GaussianBlur(cells.astype(np.float32), (0, 0), 1.0)
    peaks, own = _peaks(grey, inside)
    rises = np.column_stack([own, np.full_like(own, own[8:].sum() / (_PEAKS - 8))])
    windows = sliding_window_view(np.pad(cells, PATCH_CELLS // 2), (PATCH_CELLS, PATCH_CELLS))
    return grey, peaks, windows[peaks[:, 1], peaks[:, 0], None], rises


def _in_cells(crop: Array, size: Array) -> Array:
    while crop.shape[1] >= 2 * size[0]:
        crop = cv2.pyrDown(crop, dstsize=(crop.shape[1] // 2, crop.shape[0] // 2))
    return cv2.resize(crop, size.tolist())


def _peaks(grey: Array, inside: Array) -> tuple[Array, Array]:
    """The local maxima that rise most above the tissue round them, as (x, y), and their rises."""
    rise = grey - cv2.blur(grey, (31, 17)) / (cv2.blur(inside.astype(np.float32), (31, 17)) + 1e-3)
    # The probe's own face rings brightly along the sector's edge.
    square = np.ones((2 * _EDGE_CELLS + 1,) * 2, np.uint8)
    interior = cv2.erode(inside, square, borderValue=(0,))
    is_peak = (grey == cv2.dilate(grey, square[:7, :7])) & (rise > _GREY_NOISE / 2) & (interior > 0)
    places = np.flatnonzero(is_peak)
    places = places[np.argsort(-rise.ravel()[places])[:_PEAKS]]
    return np.column_stack(np.divmod(places, grey.shape[1])[::-1]), rise.ravel()[places]


def _is_drawn(pixels: Pixels, at_px: Array, cell_px: Array) -> bool:
    """A marker goes from dark to bright in one pixel. The beam is too wide for an echo to."""
    reach = np.ceil(3 * cell_px).astype(int)
    (left, top), (right, bottom) = np.maximum(at_px - reach, 0), at_px + reach + 1
    patch = pixels[top:bottom, left:right].astype(np.int16)
    return bool(np.abs(np.diff(patch)).max() > 0.75 * np.ptp(patch))


def _separate(peaks: Array, log_odds: Array) -> list[int]:
    """Peaks by falling odds, less those that are side lobes or the tail of a stronger one."""
    is_near = (np.abs(peaks[:, None] - peaks) <= _ECHO_REACH).all(axis=2)
    kept: list[int] = []
    for index in np.argsort(-log_odds).tolist():
        if not is_near[index, kept].any():
            kept.append(index)
    return kept


def _core(grey: Array, peak: Array, tissue_rise: float) -> tuple[Array, float]:
    """The centre and spread of the echo's energy. Its brightest pixel jumps about with speckle."""
    left, top = np.maximum(peak - _ECHO_REACH, 0)
    right, bottom = peak + _ECHO_REACH + 1
    patch = grey[top:bottom, left:right]
    seed, level = (peak[1] - top, peak[0] - left), np.median(patch)
    # Tissue that touches the spot must not drag it away.
    level += min(max(tissue_rise - _GREY_NOISE, 0), 0.7 * max(patch[seed] - level, 0))
    height = (patch - level).clip(0) / max(patch[seed] - level, 1)
    _, parts = cv2.connectedComponents((height > 0.3).view(np.uint8))
    # Grey levels are log-compressed, so a high power of them is closer to the echo's energy.
    moments = cv2.moments(np.minimum(height, 1) ** 4 * (parts == parts[seed]))
    if moments["m00"] <= 0:
        return peak.astype(float), 1.0
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (left, top)
    return centre, math.sqrt(max(moments["mu20"] + moments["mu02"], 0) / (2 * moments["m00"]))
