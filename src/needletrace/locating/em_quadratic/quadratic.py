"""Fits a quadratic curve through three of a needle's voxels."""

import numpy as np

from needletrace.core.arrays import Array, Points

SUBSET_SIZE = 24
"""Open in the paper. It gives 13,824 triplets."""
SUBSET_SHARE = 0.1
"""Open too: each subset is spread over this share of the voxels, in order along the needle."""


def along_principal_direction(points: Points, towards: Array) -> Array:
    """Each point's position t along the cloud's longest axis, growing roughly `towards`."""
    centred = points - points.mean(axis=0)
    direction = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    return centred @ (direction if direction @ towards >= 0 else -direction)


def best_quadratic(points: Points, along: Array) -> Array | None:
    """The (3 powers, 3 coordinates) of c(t), lowest power first. None if no triplet fixes one."""
    order = np.argsort(along)
    width = max(round(SUBSET_SHARE * len(order)), 1)
    spread = np.unique(np.linspace(0, width - 1, SUBSET_SIZE).round().astype(int))
    subsets = [
        order[start + spread] for start in (0, (len(order) - width) // 2, len(order) - width)
    ]
    triplets = np.stack(np.meshgrid(*subsets), axis=-1).reshape(-1, 3)
    triplets = triplets[(np.diff(along[triplets]) > 1e-3).all(axis=1)]
    if not len(triplets):
        return None
    powers = np.vander(along, 3, increasing=True)
    curves = np.linalg.solve(powers[triplets], points[triplets])
    return curves[squared_distances(curves, powers, points).argmin()]


def squared_distances(curves: Array, powers: Array, points: Points) -> Array:
    """For each curve, the sum over all points x of |x - c(t(x))|².

    Expanded into moments of the points, so that a curve's cost does not grow with their number.
    """
    linear = (powers.T @ powers) @ curves - 2 * (powers.T @ points)
    return (curves * linear).sum(axis=(1, 2)) + (points * points).sum()
