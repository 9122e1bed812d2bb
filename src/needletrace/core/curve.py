"""Curves in 2D or 3D, held as polylines of shape (points, dimensions)."""

import numpy as np

from needletrace.core.arrays import Array, Points, Polyline


def arc_lengths(path: Polyline) -> Array:
    """The distance along the path from its first point to each point."""
    steps = path[1:] - path[:-1]
    return np.concatenate([[0.0], np.sqrt((steps * steps).sum(axis=1)).cumsum()])


def path_length(path: Polyline) -> float:
    """The length of the path from end to end."""
    return float(arc_lengths(path)[-1])


def points_at(path: Polyline, distances: Array) -> Array:
    """The points at given distances along the path, which runs straight on past either end."""
    along = arc_lengths(path)
    segment = np.clip(np.searchsorted(along, distances) - 1, 0, len(path) - 2)
    share = (distances - along[segment]) / np.maximum(along[segment + 1] - along[segment], 1e-12)
    return path[segment] + share[:, None] * (path[segment + 1] - path[segment])


def resample(path: Polyline, count: int) -> Array:
    """`count` evenly spaced points from one end of the path to the other."""
    return points_at(path, np.linspace(0, path_length(path), count))


def distances_to_path(points: Points, path: Polyline) -> Array:
    """Each point's distance from the nearest place on the path."""
    return _nearest_on_segments(points, path)[1].min(axis=1)


def distances_along(points: Points, path: Polyline) -> Array:
    """How far along the path the place nearest to each point lies."""
    shares, gaps = _nearest_on_segments(points, path)
    segment, along = gaps.argmin(axis=1), arc_lengths(path)
    return along[segment] + shares[np.arange(len(points)), segment] * np.diff(along)[segment]


def _nearest_on_segments(points: Points, path: Polyline) -> tuple[Array, Array]:
    """(points, segments): the nearest place as a share of the segment, and the gap to it."""
    steps = path[1:] - path[:-1]
    offsets = points[:, None] - path[:-1]
    shares = (offsets * steps).sum(axis=2) / np.maximum((steps * steps).sum(axis=1), 1e-12)
    shares = shares.clip(0, 1)
    return shares, np.linalg.norm(offsets - shares[..., None] * steps, axis=2)


def spline_at(knots: Array, values: Array, places: Array, *, natural: bool = True) -> Array:
    """The cubic spline through values at rising knots. It is written out, as SciPy loads slowly.

    A natural one ends straight. The other kind is a single cubic over the three knots at each end.
    """
    knots, places = ((each - knots[0]) / np.ptp(knots) for each in (knots, places))

    def basis(at: Array) -> Array:
        if not natural:
            cubes = (at[:, None] - knots[2:-2]).clip(0) ** 3
            return np.hstack([np.vander(at, min(len(knots), 4)), cubes])
        cubes = (at[:, None] - knots).clip(0) ** 3
        cubes = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
        return np.hstack([np.vander(at, 2), cubes[:, :-1] - cubes[:, -1:]])

    return basis(places) @ np.linalg.solve(basis(knots), values)


def fit_polynomial(along: Array, values: Array, weights: Array, stiffness: Array) -> Array:
    """Weighted least-squares coefficients, lowest power first.

    `stiffness` has one entry for each power, and pulls that coefficient towards zero, so that a
    short or noisy stretch stays straight. `values` is (points,) or (points, dimensions).
    """
    powers = np.vander(along, len(stiffness), increasing=True)
    weighted = powers.T * weights
    return np.linalg.solve(weighted @ powers + np.diag(stiffness + 1e-12), weighted @ values)
