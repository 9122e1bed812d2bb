"""The default install does without SciPy, for its size. What stands in for it gives the same."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from needletrace.core.filters import blurred_through
from needletrace.core.turns import best_turn, least_turn, turn_about


@pytest.mark.parametrize(("slices", "sigma", "reach"), [(30, 1.5, 4), (5, 8, 4), (20, 2.6, 2)])
def test_blurring_through_slices(slices, sigma, reach):
    stack = np.random.default_rng(0).random((slices, 200, 210), np.float32)
    expected = gaussian_filter1d(stack, sigma, 0, mode="constant", truncate=reach)
    assert np.allclose(blurred_through(stack, sigma, reach), expected, atol=1e-5)


def test_turns():
    rng = np.random.default_rng(0)
    moving, fixed, weights = rng.normal(size=(9, 3)), rng.normal(size=(9, 3)), rng.random(9)
    start, end = (each / np.linalg.norm(each) for each in fixed[:2])
    assert np.allclose(turn_about(start, 2), Rotation.from_rotvec(2 * start).as_matrix())
    assert np.allclose(least_turn(start, end), Rotation.align_vectors(end, start)[0].as_matrix())
    for sign in 1, -1:
        assert np.allclose(least_turn(start, sign * start) @ start, sign * start)
    here, there = (np.average(points, 0, weights) for points in (fixed, moving))
    expected = Rotation.align_vectors(fixed - here, moving - there, weights)[0]
    rotation, shift = best_turn(moving, fixed, weights)
    assert np.allclose(rotation, expected.as_matrix())
    assert np.allclose(rotation @ there + shift, here)
