from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from needletrace.core import curve
from needletrace.core.paths import move_tip, points_at_depths
from needletrace.core.volume import Volume

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def any_volume(rng):
    """Oblique, perhaps mirrored, sheared from slice to slice, and unevenly spaced."""
    across, down, along = Rotation.from_rotvec(rng.normal(0, 2, 3)).as_matrix()
    steps = rng.uniform(0.5, 5, (7, 1)) * (along * rng.choice([-1, 1]) + 0.2 * across)
    origins = rng.normal(0, 100, 3) + steps.cumsum(axis=0)
    x_mm, y_mm = rng.uniform(0.1, 1, 2)
    return Volume(np.zeros((7, 9, 11), np.uint8), origins, across * x_mm, down * y_mm)


def any_path(rng, dimensions=3):
    """Gently bent and unevenly sampled, with the tip furthest along the last axis."""
    depths = rng.uniform(1, 8, rng.integers(2, 12)).cumsum()[::-1]
    sideways = np.vander(depths / 100, 3) @ rng.normal(0, 10, (3, dimensions - 1))
    return np.column_stack([sideways, depths])


@given(generators)
def test_indices_and_millimetres_undo_each_other(rng):
    volume, indices = any_volume(rng), rng.uniform(-3, 14, (20, 3))
    assert volume.mm_to_index(volume.index_to_mm(indices)) == pytest.approx(indices, abs=1e-8)


@given(generators)
def test_indices_count_slices_rows_and_columns(rng):
    volume = any_volume(rng)
    expected = volume.slice_origins_mm[4] + 2 * volume.row_step_mm + 7 * volume.column_step_mm
    assert volume.index_to_mm(np.array([[4.0, 2, 7]]))[0] == pytest.approx(expected)
    assert (np.diff(volume.slice_positions_mm) > 0).all()


@given(generators, st.sampled_from([2, 3]), st.integers(2, 40))
def test_resampling_keeps_the_ends_and_stays_on_the_path(rng, dimensions, count):
    path = any_path(rng, dimensions)
    points = curve.resample(path, count)
    assert points[[0, -1]] == pytest.approx(path[[0, -1]])
    assert curve.distances_to_path(points, path).max() < 1e-9
    assert curve.path_length(points) <= curve.path_length(path) + 1e-9


@given(generators)
def test_distances_agree_with_a_dense_search(rng):
    path, points = any_path(rng), rng.normal(0, 30, (5, 3))
    dense = np.concatenate([np.linspace(a, b, 400) for a, b in pairwise(path)])
    searched = np.linalg.norm(points[:, None] - dense, axis=2).min(axis=1)
    assert curve.distances_to_path(points, path) == pytest.approx(searched, abs=0.02)


@given(generators)
def test_fitting_recovers_a_polynomial_and_ignores_weightless_points(rng):
    along, truth = np.linspace(-1, 1, 15), rng.normal(0, 5, (4, 2))
    values, weights = np.vander(along, 4, increasing=True) @ truth, rng.uniform(0.5, 2, 15)
    values[3], weights[3] = 1e3, 0
    assert curve.fit_polynomial(along, values, weights, np.zeros(4)) == pytest.approx(
        truth, abs=1e-6
    )
    stiff = curve.fit_polynomial(along, values, weights, np.array([0, 0, 1e12, 1e12]))
    line = np.polyfit(along, values, 1, w=np.sqrt(weights))[::-1]
    assert stiff == pytest.approx(np.vstack([line, np.zeros((2, 2))]), abs=1e-6)


@given(generators, st.floats(-0.9, 2))
def test_moving_a_tip_changes_the_length_by_as_much(rng, share):
    path = any_path(rng)
    length = curve.path_length(path)
    moved = move_tip(path, share * length)
    assert curve.path_length(moved) == pytest.approx((1 + share) * length, abs=0.01)
    assert moved[-1] == pytest.approx(path[-1])


@given(generators)
def test_points_at_depths_lie_at_those_depths(rng):
    path, depths = any_path(rng), rng.uniform(-20, 120, 10)
    points = points_at_depths(path, np.array([0.0, 0, 1]), depths)
    assert points[:, 2] == pytest.approx(depths)
    within = (depths >= path[-1, 2]) & (depths <= path[0, 2])
    assert (curve.distances_to_path(points[within], path) < 1e-9).all()


@pytest.mark.parametrize("count", [2, 3, 4, 8])
@pytest.mark.parametrize("ends", ["natural", "not-a-knot"])
def test_the_spline_is_scipys(count, ends):
    rng = np.random.default_rng(count)
    knots, values = rng.uniform(1, 20, count).cumsum(), rng.normal(size=(count, 3))
    places = np.linspace(knots[0], knots[-1], 30)
    ours = curve.spline_at(knots, values, places, natural=ends == "natural")
    assert ours == pytest.approx(CubicSpline(knots, values, bc_type=ends)(places), abs=1e-8)
