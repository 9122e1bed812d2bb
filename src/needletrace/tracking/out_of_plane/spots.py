"""Finds the spots in one image that could be a needle's cross-section.

A needle is a strong, small reflector. Its echo is brighter than what lies round it in every
direction, unlike a point on a boundary, and stands out far more than the image's other peaks do,
unlike speckle. It may have side lobes across the beam and a tail along it. Nothing here assumes
which edge of the image the probe is on.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels, Points
from needletrace.detection.sector import Sector

# Lengths are in cells, of which the sector's longer side has this many.
CELLS = 240
_PEAKS = 24
_RAY_RADII = np.linspace(6, 30, 9, dtype=np.float32)
# A tail runs along the beam, so rays within 30 degrees of the vertical are left out.
_RAY_ANGLES = np.radians([side + turn for side in (0, 180) for turn in range(-60, 61, 10)])
_ECHO_REACH = np.array([28, 14])
_GREY_NOISE = 14.0
_EDGE_CELLS = 5


@dataclass(frozen=True, slots=True)
class Spot:
    """One bright spot, in the image's pixels."""

    centre_px: Points
    radius_px: float
    """The needle lies this near: within the spread of the bright core, and a little blur."""
    salience: float
    """Its contrast, in units of that of the image's ordinary peaks."""


def find_spots(pixels: Pixels, sector: Sector, count: int) -> list[Spot]:
    """The `count` most salient spots, best first."""
    left, top, right, bottom = sector.box
    shape = np.array([right - left, bottom - top])
    size = np.maximum(np.rint(shape * CELLS / shape.max()), 1).astype(int)
    cell_px = shape / size
    inside = cv2.resize(sector.mask[top:bottom, left:right].view(np.uint8), size.tolist())
    grey = _in_cells(pixels[top:bottom, left:right], size) * inside
    peaks = _peaks(grey, inside)
    if not len(peaks):
        return []
    contrasts = grey[peaks[:, 1], peaks[:, 0]] - _surroundings(grey, peaks)
    peaks_px = ((peaks + 0.5) * cell_px + (left, top)).astype(int)
    contrasts[[_is_drawn(pixels, at, cell_px) for at in peaks_px]] = 0
    separate = _separate(peaks, contrasts)
    # The best two may be needles, or a needle and its repeat. The next few are ordinary.
    ordinary = contrasts[separate[2:8]].clip(0).sum() / 6
    spots = []
    for index in separate[:count]:
        if contrasts[index] > _GREY_NOISE:
            centre, spread = _core(grey, peaks[index])
            centre_px = (centre + 0.5) * cell_px - 0.5 + (left, top)
            salience = float(contrasts[index] / (ordinary + _GREY_NOISE))
            spots.append(Spot(centre_px, (spread + 2) * float(cell_px.mean()), salience))
    return spots


def _in_cells(crop: Array, size: Array) -> Array:
    while crop.shape[1] >= 2 * size[0]:
        crop = cv2.pyrDown(crop, dstsize=(crop.shape[1] // 2, crop.shape[0] // 2))
    return cv2.GaussianBlur(cv2.resize(crop, size.tolist()).astype(np.float32), (0, 0), 1.0)


def _peaks(grey: Array, inside: Array) -> Array:
    """(peaks, 2) as (x, y): the local maxima that rise most above their neighbourhood."""
    rise = grey - cv2.blur(grey, (41, 21))
    # The probe's own face rings brightly along the sector's edge.
    square = np.ones((2 * _EDGE_CELLS + 1,) * 2, np.uint8)
    interior = cv2.erode(inside, square, borderValue=(0,))
    is_peak = (grey == cv2.dilate(grey, square[:7, :7])) & (rise > _GREY_NOISE / 2) & (interior > 0)
    places = np.flatnonzero(is_peak)
    places = places[np.argsort(-rise.ravel()[places])[:_PEAKS]]
    return np.column_stack(np.divmod(places, grey.shape[1])[::-1])


def _surroundings(grey: Array, peaks: Array) -> Array:
    """For each peak, the mean level along the brightest ray that leaves it."""
    offsets = (np.exp(1j * _RAY_ANGLES)[:, None] * _RAY_RADII).ravel()
    x, y = peaks[:, :1] + offsets.real, peaks[:, 1:] + offsets.imag
    maps = x.astype(np.float32), y.astype(np.float32)
    levels = cv2.remap(grey, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return levels.reshape(len(peaks), len(_RAY_ANGLES), -1).mean(axis=2).max(axis=1)


def _is_drawn(pixels: Pixels, at_px: Array, cell_px: Array) -> bool:
    """A marker goes from dark to bright in one pixel. The beam is too wide for an echo to."""
    reach = np.ceil(3 * cell_px).astype(int)
    (left, top), (right, bottom) = np.maximum(at_px - reach, 0), at_px + reach + 1
    patch = pixels[top:bottom, left:right].astype(np.int16)
    return bool(np.abs(np.diff(patch)).max() > 0.75 * np.ptp(patch))


def _separate(peaks: Array, contrasts: Array) -> list[int]:
    """Peaks by falling contrast, less those that are side lobes or the tail of a stronger one."""
    is_near = (np.abs(peaks[:, None] - peaks) <= _ECHO_REACH).all(axis=2)
    kept: list[int] = []
    for index in np.argsort(-contrasts).tolist():
        if not is_near[index, kept].any():
            kept.append(index)
    return kept


def _core(grey: Array, peak: Array) -> tuple[Array, float]:
    """The centre and spread of the echo's energy. Its brightest pixel jumps about with speckle."""
    left, top = np.maximum(peak - _ECHO_REACH, 0)
    right, bottom = peak + _ECHO_REACH + 1
    patch = grey[top:bottom, left:right]
    level = np.median(patch)
    seed = peak[1] - top, peak[0] - left
    height = (patch - level).clip(0) / max(patch[seed] - level, 1)
    _, parts = cv2.connectedComponents((height > 0.3).view(np.uint8))
    # Grey levels are log-compressed, so a high power of them is closer to the echo's energy.
    moments = cv2.moments(np.minimum(height, 1) ** 4 * (parts == parts[seed]))
    if moments["m00"] <= 0:
        return peak.astype(float), 1.0
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (left, top)
    return centre, math.sqrt((moments["mu20"] + moments["mu02"]) / (2 * moments["m00"]))
