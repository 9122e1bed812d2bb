"""The usual tools for straight needles: blob detection and RANSAC lines, from scikit-image.

It is told how many needles there are and which way they run, and the screen's margins are masked.
"""

import warnings

import numpy as np
from skimage.feature import peak_local_max
from skimage.filters import difference_of_gaussians
from skimage.measure import LineModelND, ransac

from needletrace.core.arrays import Array
from needletrace.core.needle import Needle
from needletrace.core.volume import Volume

SIGMAS_MM = (0.35, 1.2)
INLIER_MM = 1.0
CLEARED_MM = 2.0
"""Points this close to a found line are removed before the next is sought."""
LEAST_COSINE = np.cos(np.radians(15))
TRIALS = 2000


def ransac_needles(volume: Volume, count: int) -> list[Needle]:
    points = _blobs(volume, 2 * count)
    rng, needles = np.random.default_rng(0), []

    def runs_across_slices(pair: Array) -> bool:
        chord = pair[1] - pair[0]
        return bool(abs(chord @ volume.normal) > LEAST_COSINE * np.linalg.norm(chord))

    while len(needles) < count and len(points) > 2:
        with warnings.catch_warnings(action="ignore"):
            line, inliers = ransac(
                points, LineModelND, 2, INLIER_MM, runs_across_slices, max_trials=TRIALS, rng=rng
            )
        if not line:
            break
        along = (points[inliers] - line.origin) @ line.direction
        ends = line.origin + np.outer([along.min(), along.max()], line.direction)
        needles.append(Needle(str(len(needles)), ends[np.argsort(-ends @ volume.normal)]))
        points = points[line.residuals(points) > CLEARED_MM]
    return needles


def _blobs(volume: Volume, most_a_slice: int) -> Array:
    pixel_mm = volume.pixel_spacing_mm[0]
    changing = np.ptp(volume.voxels, axis=0) > 0
    still = np.where(changing, 0, volume.voxels[0]) > 0
    indices = []
    for index, image in enumerate(volume.voxels):
        image = np.where(still, np.uint8(np.median(image[changing])), image)
        response = difference_of_gaussians(image, *(sigma / pixel_mm for sigma in SIGMAS_MM))
        peaks = peak_local_max(
            response * changing, round(1.5 / pixel_mm), exclude_border=20, num_peaks=most_a_slice
        )
        indices += [(index, *peak) for peak in peaks]
    return volume.index_to_mm(np.array(indices, float))
