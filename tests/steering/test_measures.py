import math

import numpy as np
import pytest

from needletrace import Estimate, InputError, SteerableNeedle, SteeringSettings, Track, Tracker
from needletrace.core.trial import trial_of
from needletrace.simulation.steering_loop import steer
from needletrace.tracking.bend import Bend, fit_bend
from needletrace.tracking.measures import aimed
from needletrace.tracking.whole_needle.fading import Fading


def arcs(heading_rad, curvature, earlier, break_at=200.0):
    """Points 380 px back from a tip, with noise, and a rough shaft that weaves round them."""
    behind = np.arange(380) + 0.5
    own = np.minimum(behind, break_at)
    steps = np.exp(1j * (heading_rad - curvature * own - earlier * (behind - own)))
    path = 300 + 200j - np.append(0, steps.cumsum())
    noise = np.random.default_rng(0).normal(0, 0.2, (len(path), 2)).view(complex)[:, 0]
    return path[::20] + 1j * steps[0] * np.sin(np.arange(20) / 3), (path + noise)[5::6]


@pytest.mark.parametrize("seed", range(12))
def test_any_two_arcs_are_fitted_back(seed):
    rng = np.random.default_rng(seed)
    curvature, heading_rad = rng.choice([-1, 1]) / rng.uniform(300, 900), rng.uniform(0, 7)
    earlier = curvature * (1, -1, 0)[seed % 3]
    rough, points = arcs(heading_rad, curvature, earlier, rng.uniform(110, 250))
    found = fit_bend(rough, points, np.ones(len(points)), np.full(len(points), 0.1), 500)
    assert found.curvature == pytest.approx(curvature, rel=0.15 if seed % 3 else 0.02)
    assert abs(found.heading - np.exp(1j * heading_rad)) < math.radians(1)
    assert abs(found.tip - (300 + 200j)) < 0.5


def test_a_straight_shaft_is_not_bent_by_faint_points_that_stray():
    rough, points = arcs(0, 0, 0)
    strays = np.maximum(np.arange(len(points)) - 45, 0)
    found = fit_bend(
        rough, points + 1j * strays, np.where(strays, 0.1, 1), np.full(len(points), 0.1), 500
    )
    assert abs(found.heading - 1) < math.radians(0.2)


@pytest.mark.parametrize("slid", [-30, 30])
def test_a_bend_that_slides_keeps_to_its_circle(slid):
    bend = Bend(0j, np.linspace(0, -0.5, 25), 250)
    moved = bend.moved_to(500j * (1 - np.exp(1j * slid / 500)))
    assert np.abs(moved.points() - 500j) == pytest.approx(500, abs=0.1)
    assert moved.points()[-1] == pytest.approx(bend.points()[-1], abs=0.1)


def test_the_simulator_follows_its_bevel_and_retraces_its_path():
    needle = SteerableNeedle(0, SteeringSettings(100, (0, 10), 0, 0, (64, 64)))
    _, out = needle.step(100 * math.pi / 6)
    assert out.tip_mm == pytest.approx((50, 110 - 100 * math.cos(math.pi / 6), 0), abs=0.05)
    assert out.angle_deg == pytest.approx(30, abs=0.05)
    _, across = needle.step(30, rotate_deg=90)
    assert abs(across.tip_mm[2]) == pytest.approx(100 * (1 - math.cos(0.3)), abs=0.05)
    assert not across.is_in_plane
    assert needle.step(-30)[1].tip_mm == out.tip_mm
    with pytest.raises(InputError, match="finite"):
        needle.step(math.nan)


def test_the_simulators_speckle_lasts():
    needle = SteerableNeedle(0, SteeringSettings(size_px=(96, 96), inserted_mm=0))
    grain = [np.diff(needle.step()[0].pixels.astype(float), axis=0).std() for _ in range(200)]
    assert grain[-1] == pytest.approx(grain[0], rel=0.15)


@pytest.mark.parametrize(("radius_mm", "roll_deg"), [(60, 0), (200, 180), (math.inf, 0)])
def test_bend_angle_and_deflection_are_read(radius_mm, roll_deg):
    needle = SteerableNeedle(3, SteeringSettings(radius_mm, inserted_mm=0))
    needle.step(30, roll_deg)
    tracker = Tracker(spacing_mm=0.18)
    for _ in range(20):
        frame, truth = needle.step(1)
        found = tracker.update(frame.pixels, frame.time_s)
    bend = truth.curvature_per_mm
    assert found.curvature_per_mm == pytest.approx(bend, rel=0.1, abs=1e-3 * (not bend))
    assert 0 < found.curvature_r95_per_mm < 2e-3
    assert found.angle_deg == pytest.approx(truth.angle_deg, abs=1.5)
    assert found.deflection_mm == pytest.approx(bend and (1 - math.cos(50 * bend)) / bend, abs=1.5)


def test_a_stub_has_no_bend():
    needle, tracker = SteerableNeedle(1, SteeringSettings(inserted_mm=5)), Tracker(spacing_mm=0.18)
    found = [tracker.update(needle.step(0.5)[0].pixels) for _ in range(10)][-1]
    assert found.tip_px
    assert found.curvature_per_mm is found.deflection_mm is found.curvature_r95_per_mm is None


@pytest.mark.parametrize(("curvature", "miss_mm"), [(0, -10), (1 / 50, 0), (-1 / 50, -17.08)])
def test_the_miss_is_the_distance_from_the_present_arc(curvature, miss_mm):
    tip = Estimate(0, "seen", 1, tip_mm=(10, 10), angle_deg=0, curvature_per_mm=curvature)
    found = aimed(tip, (80, 40), (0.5, 0.5))
    assert found.target_distance_mm == pytest.approx(math.hypot(30, 10))
    assert found.target_miss_mm == pytest.approx(miss_mm, abs=0.01)


def test_a_trial_is_summed_up_and_stored(tracked, tmp_path):
    trial = tracked.trial
    assert tracked.header.settings.spacing_mm == pytest.approx((0.18, 0.18))
    assert trial.passes == 2
    assert (trial.final_error_mm, trial.depth_mm) == pytest.approx((4, 62), abs=1.5)
    assert trial.radius_mm == pytest.approx(120, rel=0.1)
    assert trial.path_length_mm == pytest.approx(72, abs=8)
    assert trial.insertion_time_s == pytest.approx(4.4, abs=0.6)
    tracked.save(tmp_path, report=False)
    stored = Track.load(tmp_path)
    assert stored.trial.final_error_mm == pytest.approx(trial.final_error_mm, abs=0.01)
    assert stored[70].deflection_mm == pytest.approx(tracked[70].deflection_mm, abs=0.01)


def test_only_an_advance_between_seen_tips_counts_as_unseen():
    statuses = ["seen"] * 5 + ["predicted"] * 6 + ["seen"] * 5
    trial = trial_of(
        Estimate(at, status, 1, time_s=at / 10, tip_px=(at, 0), tip_mm=(at, 0), angle_deg=0)
        for at, status in enumerate(statuses)
    )
    assert (trial.unseen_advance_mm, trial.path_length_mm, trial.passes) == (7, 15, 1)


def test_the_example_reaches_its_target():
    truth, outcome = steer(SteerableNeedle(2, SteeringSettings(inserted_mm=20)), (55, 29))
    assert outcome == "arrived"
    assert math.dist(truth.tip_mm, (55, 29, 0)) < 1.5


def test_a_tip_that_curves_out_of_the_plane_is_soon_not_seen():
    needle, tracker = SteerableNeedle(3, SteeringSettings(inserted_mm=28)), Tracker(spacing_mm=0.18)
    for step in range(41):
        frame, truth = needle.step(0.5, 90 * (step == 4))
        found = tracker.update(frame.pixels, frame.time_s)
        assert found.status == "seen" or not 0.1 < abs(truth.tip_mm[2]) < 0.4
    assert abs(truth.tip_mm[2]) < 1.5
    assert found.status != "seen"


def test_a_needle_that_always_tapers_has_not_faded():
    fading = Fading()
    for fade in [0.4, 0.45, 0.35] * 5:
        fading.see(fade)
        assert not fading.has_faded


def test_the_example_does_not_move_without_a_seen_tip():
    needle = SteerableNeedle(2, SteeringSettings(contrast_db=-30))
    truth, outcome = steer(needle, (55, 27))
    assert (truth.inserted_mm, outcome) == (10, "stopped: no-needle")
