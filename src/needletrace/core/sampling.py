"""A volume's greys at any places."""

import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.volume import Volume


def greys_at(volume: Volume, points_mm: Points) -> Array:
    """Interpolated at points of any shape, (..., 3). NaN outside the volume."""
    from scipy.ndimage import map_coordinates

    indices = volume.mm_to_index(points_mm.reshape(-1, 3))
    greys = map_coordinates(volume.voxels, indices.T, np.float32, order=1, mode="nearest")
    greys[((indices < -0.01) | (indices > np.subtract(volume.voxels.shape, 0.99))).any(axis=1)] = (
        np.nan
    )
    return greys.reshape(points_mm.shape[:-1])
