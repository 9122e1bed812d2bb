from itertools import product
from statistics import NormalDist

import numpy as np
import pytest

from needletrace.core.needle import Needle
from needletrace.evaluation.volumes import score_needles
from needletrace.io.plans.needles_json import read_needles
from needletrace.io.volumes.opening import read_volume
from needletrace.locating.em_quadratic.mixture import START, Mixture, fit_mixture
from needletrace.locating.em_quadratic.quadratic import (
    along_principal_direction,
    best_quadratic,
    squared_distances,
)
from needletrace.locating.locator import find_needles


def test_the_starting_mixture_classifies_as_worked_by_hand():
    # 0.03 N(g; 255, 7) against 0.97 N(g; 165, 60). At 255 that is 0.0042857 to 0.0052485.
    assert START.needle_chances()[255] == pytest.approx(0.44951, abs=1e-5)
    # At 241 it is 0.0042857 e^-2 = 0.00058001 to 0.0161667 e^-0.80222 = 0.0072480.
    assert START.needle_chances()[241] == pytest.approx(0.07409, abs=1e-5)


def test_one_step_matches_the_update_written_out_voxel_by_voxel():
    greys = [20, 20, 90, 140, 200, 235, 250, 255]
    needle, background = NormalDist(240, 15), NormalDist(100, 50)
    chances = [0.2 * needle.pdf(g) / (0.2 * needle.pdf(g) + 0.8 * background.pdf(g)) for g in greys]
    start = Mixture(np.array([0.2, 0.8]), np.array([240.0, 100]), np.array([15.0, 50]))
    stepped = start.improved(np.bincount(greys, minlength=256))
    for side, weights in enumerate((chances, [1 - chance for chance in chances])):
        pairs = list(zip(weights, greys, strict=True))
        mean = sum(w * g for w, g in pairs) / sum(weights)
        variance = sum(w * (g - mean) ** 2 for w, g in pairs) / sum(weights)
        assert stepped.shares[side] == pytest.approx(sum(weights) / 8)
        assert stepped.means[side] == pytest.approx(mean)
        assert stepped.deviations[side] == pytest.approx(variance**0.5)


def test_the_fit_recovers_a_known_mixture():
    needle, background = NormalDist(230, 6), NormalDist(90, 20)
    counts = np.array([5e2 * needle.pdf(g) + 95e2 * background.pdf(g) for g in range(256)])
    mixture = fit_mixture(counts)
    assert mixture.shares == pytest.approx([0.05, 0.95], abs=1e-3)
    assert mixture.means == pytest.approx([230, 90], abs=0.05)
    assert mixture.deviations == pytest.approx([6, 20], abs=0.05)


def test_positions_along_the_principal_direction_grow_towards_the_tip():
    points = np.outer([0, 1, 2, 5], [0, 0.6, 0.8]) + 7
    assert along_principal_direction(points, np.array([0, 0, -1])) == pytest.approx([2, 1, 0, -3])


def test_the_cost_of_a_curve_as_worked_by_hand():
    # c(t) = (t², 1, t) is (1, 1, -1), (0, 1, 0) and (4, 1, 2), which the points miss by 1, 2 and 5.
    curve = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0.0]])
    points = np.array([[2, 1, -1], [0, 3, 0], [1, 5, 2.0]])
    powers = np.vander([-1, 0, 2], 3, increasing=True)
    assert squared_distances(curve[None], powers, points) == pytest.approx([30])


def test_the_best_curve_is_the_one_that_a_search_of_every_triplet_finds():
    along = np.linspace(-20, 20, 40)
    noise = np.random.default_rng(0).normal(0, 0.3, (40, 3))
    points = np.column_stack([0.01 * along**2, 0.1 * along, along]) + noise
    curves = [
        np.polyfit(along[list(triplet)], points[list(triplet)], 2)
        for triplet in product(range(4), range(18, 22), range(36, 40))
    ]
    best = min(curves, key=lambda curve: ((np.vander(along, 3) @ curve - points) ** 2).sum())
    assert best_quadratic(points, along) == pytest.approx(best[::-1])


def test_voxels_at_one_depth_fix_no_curve():
    assert best_quadratic(np.zeros((30, 3)), np.zeros(30)) is None


def rough(labels):
    shifts = [1.5 * np.array([np.cos(turn), np.sin(turn), 0]) for turn in range(len(labels))]
    return [
        Needle(label.id, label.path_mm[[0, -1]] + shift)
        for label, shift in zip(labels, shifts, strict=True)
    ]


def test_clear_needles_are_found_from_a_rough_plan(tubes):
    volume, labels = tubes((-10, 15, 40, (0, 0)), (-5, 15, 31, (0, 0)))
    outside = Needle("outside", labels[0].path_mm + 500)
    found = find_needles(volume, method="em-quadratic", plan=[*rough(labels), outside])
    summary = score_needles(found, labels).to_dict()
    assert (summary["found"], summary["false"]) == (2, 0)
    assert summary["all"]["shaft_error_mm"] < 0.5
    assert summary["all"]["tip_error_mm"] < 4  # One bright speck past a tip moves it.


def test_the_real_implant_from_a_rough_plan(shared_data):
    folder = shared_data / "needles" / "prostate-hdr"
    labels = read_needles(folder / "needles.json")
    found = find_needles(read_volume(folder / "export"), method="em-quadratic", plan=rough(labels))
    summary = score_needles(found, labels).to_dict()
    assert summary["found"] >= 9
    assert summary["all"]["shaft_error_mm"] < 1
