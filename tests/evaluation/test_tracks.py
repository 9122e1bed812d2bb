import json
import math
from dataclasses import replace

import pytest

from needletrace import Estimate, InputError
from needletrace.evaluation.tracks import score_track
from needletrace.io.labels import Label

TRUTH = (100.0, 100.0)


def estimate(frame, status, off=None, radius_px=10.0, angle_deg=None):
    tip_px = None if off is None else (TRUTH[0] + off[0], TRUTH[1] + off[1])
    return Estimate(frame, status, 1.0, tip_px=tip_px, tip_r95_px=radius_px, angle_deg=angle_deg)


def test_every_measure_on_frames_worked_out_by_hand():
    estimates = [
        estimate(0, "seen", (3, 4), angle_deg=-178),
        estimate(1, "seen", (0, 12), angle_deg=176),  # near enough, but beyond its radius
        estimate(2, "seen", (0, 20), radius_px=25),  # far, but it says so
        estimate(3, "seen", (0, 40)),  # a confident error
        replace(estimate(4, "uncertain", (0, 43)), reason="rival"),  # as far off, but not confident
        estimate(5, "seen", (0, 0)),  # a false alarm, so a confident error too
        estimate(6, "absent"),
        estimate(7, "seen", (0, 99)),  # not labelled
    ]
    labels = [Label(frame, TRUTH, (150, 100)) for frame in range(5)]
    assert score_track(estimates, [*labels, Label(5, None), Label(6, None)]).to_dict() == {
        "units": "px",
        "tolerance": 15,
        "labelled_frames": 7,
        "needle_frames": 5,
        "missed_frames": 0,
        "within_tolerance": 0.4,
        "tip_error_mean": 24,
        "tip_error_median": 20,
        "tip_error_p95": pytest.approx(42.4),
        "found_tip_error_mean": 24,
        "angle_error_mean_deg": 3,
        "angle_error_median_deg": 3,
        "needle_free_frames": 2,
        "false_alarms": 1,
        "false_alarm_share": 0.5,
        "radius_holds": 0.4,
        "radius_median_px": 10,
        "confident_errors": 2,
        "confident_error_share": 0.4,
        "seen_share": 0.8,
        "uncertain_frames": 1,
        "seen_wrong": 3,
        "seen_wrong_share": 0.6,
        "seen_false_alarms": 1,
        "reasons": {"rival": 1},
    }


def test_a_needle_called_absent_is_a_miss_in_every_error():
    estimates = [estimate(0, "seen", (1, 0)), estimate(1, "seen", (2, 0)), estimate(2, "absent")]
    score = score_track(estimates, [Label(frame, TRUTH) for frame in range(3)])
    assert (score.missed_frames, score.within_tolerance) == (1, 2 / 3)
    assert (score.tip_error_mean, score.tip_error_median) == (math.inf, 2)
    assert (score.tip_error_p95, score.found_tip_error_mean) == (math.inf, 1.5)
    assert json.loads(json.dumps(score.to_dict(), allow_nan=False))["tip_error_mean"] is None


def test_distances_and_angles_are_physical_when_pixels_are_not_square():
    estimates = [estimate(0, "seen", (20, 0), angle_deg=45), estimate(1, "seen", (0, 20))]
    labels = [Label(frame, TRUTH, (80, 90)) for frame in range(2)]
    score = score_track(estimates, labels, spacing_mm=(0.1, 0.2))
    assert (score.units, score.within_tolerance, score.confident_errors) == ("mm", 0.5, 1)
    assert (score.tip_error_mean, score.angle_error_mean_deg) == pytest.approx((3, 0))


def test_labels_find_their_images_by_name_or_say_that_they_cannot():
    estimates = [Estimate(0, "absent", 0, "a.png"), Estimate(1, "seen", 1, "b.png", tip_px=TRUTH)]
    assert score_track(estimates, [Label(0, TRUTH, source="images\\b.png")]).tip_error_mean == 0
    for stray in (Label(None, TRUTH, source="c.png"), Label(2, TRUTH)):
        with pytest.raises(InputError, match="same recording"):
            score_track(estimates, [stray])
