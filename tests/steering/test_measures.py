import math

import numpy as np
import pytest

from needletrace import Estimate, InputError, SteerableNeedle, SteeringSettings, Track, Tracker
from needletrace.core.trial import trial_of
from needletrace.simulation.steering_loop import steer
from needletrace.tracking.bend import Bend, fit_bend
from needletrace.tracking.measures import aimed


@pytest.mark.parametrize("seed", range(12))
def test_any_two_arcs_are_fitted_back(seed):
    rng = np.random.default_rng(seed)
    curvature, heading = rng.choice([-1, 1]) / rng.uniform(300, 900), np.exp(1j * rng.uniform(0, 7))
    break_at = rng.uniform(110, 250) if seed % 2 else math.inf
    true = Bend(300 + 200j, heading, 380, curvature, 0, break_at, -curvature)
    dense = np.concatenate(
        [
            Bend(true.tip, heading, end, curvature, 0, break_at, -curvature).points()
            for end in (330, 355, 380)
        ]
    )
    noise = rng.normal(0, 0.1, (len(dense), 2)).view(complex)[:, 0]
    rough = true.points() + 1j * heading * np.sin(np.arange(13) / 2)
    found = fit_bend(rough, dense + noise, np.ones(len(dense)), 0.1, 500)
    assert found.curvature == pytest.approx(curvature, rel=0.2 if seed % 2 else 0.02)
    assert abs(found.heading - heading) < math.radians(1)
    assert abs(found.tip - true.tip) < 0.5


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
        Estimate(at, status, 1, time_s=at / 10, tip_mm=(at, 0), angle_deg=0)
        for at, status in enumerate(statuses)
    )
    assert (trial.unseen_advance_mm, trial.path_length_mm, trial.passes) == (7, 15, 1)


def test_the_example_reaches_its_target():
    truth, outcome = steer(SteerableNeedle(2, SteeringSettings(inserted_mm=20)), (55, 29))
    assert outcome == "arrived"
    assert math.dist(truth.tip_mm, (55, 29, 0)) < 1.5


def test_the_example_does_not_move_without_a_seen_tip():
    needle = SteerableNeedle(2, SteeringSettings(contrast_db=-30))
    truth, outcome = steer(needle, (55, 27))
    assert (truth.inserted_mm, outcome) == (10, "stopped: no-needle")
