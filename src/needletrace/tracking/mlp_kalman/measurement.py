"""From the perceptron's 23 x 23 likelihoods to a tip and its quality."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.tracking.mlp_kalman.windows import WINDOW_PX

_HISTOGRAM_BINS = 10


@dataclass(frozen=True)
class SearchWindow:
    """The largest region of a binary image."""

    area: float
    other_area: float
    hull_area: float
    major: float
    minor: float
    """The axes of the ellipse with the same second moments."""
    direction_rad: float
    """Along the major axis, towards the leading end."""
    end_px: Array
    """Where the major axis leaves the region at that end."""


def threshold(likelihoods: Array, level: float) -> Array:
    """The cells at or above the level, which drops to the histogram's top bin if none is."""
    top_bin = math.floor(likelihoods.max() * _HISTOGRAM_BINS) / _HISTOGRAM_BINS
    return likelihoods >= (level if likelihoods.max() >= level else min(top_bin, likelihoods.max()))


def enlarge(cells: Array) -> Array:
    size = (WINDOW_PX, WINDOW_PX)
    return cv2.resize(cells.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)


def largest_region(binary: Array, forwards: Array) -> SearchWindow:
    """Open: the leading end is the one further along `forwards`, away from the entry."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(binary)
    areas = stats[1:, cv2.CC_STAT_AREA]
    region = (labels == 1 + areas.argmax()).view(np.uint8)
    moments = cv2.moments(region, binaryImage=True)
    area = moments["m00"]
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    variances, axes = np.linalg.eigh(spread / area)
    minor, major = 4 * np.sqrt(variances.clip(0))
    axis = axes[:, 1] if axes[:, 1] @ forwards >= 0 else -axes[:, 1]
    [outline], _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = cv2.convexHull(outline)
    hull_area = cv2.countNonZero(cv2.fillConvexPoly(region, corners, (1,)))
    centre = np.array([moments["m10"], moments["m01"]]) / area
    end_px = centre + axis * ((corners[:, 0] - centre) @ axis).max()
    direction_rad = math.atan2(axis[1], axis[0])
    other_area = float(areas.sum() - area)
    return SearchWindow(area, other_area, hull_area, major, minor, direction_rad, end_px)


def quality(region: SearchWindow, previous_direction_rad: float) -> float:
    """The paper's phi, from 0 to 1. Open: the change of direction wraps to half a turn at most."""
    dominance = max(2 * region.area / (region.area + region.other_area) - 1, 0)
    convexity = region.area / region.hull_area
    slenderness = 1 - region.minor / region.major
    turn_rad = math.remainder(region.direction_rad - previous_direction_rad, math.tau)
    agreement = 1 - abs(turn_rad) / math.pi
    return float(dominance**2 * convexity * slenderness * math.sqrt(agreement))
