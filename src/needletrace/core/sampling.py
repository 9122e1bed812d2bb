"""A volume's greys at any places."""

import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.volume import Volume


def greys_at(volume: Volume, points_mm: Points) -> Array:
    """Interpolated at points of any shape, (..., 3). NaN outside the volume."""
    indices, last = (
        volume.mm_to_index(points_mm.reshape(-1, 3)),
        np.subtract(volume.voxels.shape, 1),
    )
    below = indices.clip(0, last - 1).astype(int)
    shares = (indices - below).clip(0, 1).astype(np.float32).T
    greys = np.stack([volume.voxels[*(below + corner).T] for corner in np.ndindex(2, 2, 2)])
    for share in shares:
        near, far = np.split(greys, 2)
        greys = near * (1 - share) + far * share
    greys[0, ((indices < -0.01) | (indices > last + 0.01)).any(axis=1)] = np.nan
    return greys.reshape(points_mm.shape[:-1])
