"""The default method with the shipped weights, through `Tracker`."""

import math
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from needletrace import InputError, Tracker, track
from needletrace.core.clip import Frame
from needletrace.core.track import ADVICE
from needletrace.evaluation.tracks import score_frame, score_track
from needletrace.io.labels import label_from, read_labels
from needletrace.io.recordings.opening import open_clip
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.tracking.measures import Speedometer, describe
from needletrace.tracking.method import Sighting


def clear_clip(seed, **settings):
    made = simulate_clip(seed, ClipSettings(frames=60, fps=15, contrast_db=30, **settings))
    return list(made.clip), made.clip.spacing_mm, made.truth


@pytest.fixture(scope="module")
def insertion():
    return clear_clip(11, probe="linear", probe_at="top")


@pytest.mark.parametrize(
    ("seed", "settings", "least_seen"),
    [
        (11, {"probe": "linear", "probe_at": "top"}, 0.8),
        (12, {"probe": "convex", "probe_at": "bottom"}, 0.8),
        (13, {"probe": "convex", "size_px": (400, 500), "pixel_aspect": 1.6}, 0.2),
    ],
)
def test_clear_insertions_are_followed(seed, settings, least_seen):
    frames, spacing_mm, truth = clear_clip(seed, **settings)
    estimates = list(Tracker(spacing_mm=spacing_mm).follow(frames))
    score = score_track(estimates, map(label_from, truth), spacing_mm)
    assert score.seen_false_alarms == score.seen_wrong == 0
    assert score.seen_share > least_seen
    assert score.within_tolerance > 0.85
    assert score.tip_error_median < 1.5
    assert score.angle_error_median_deg < 3


def test_update_gives_what_a_causal_run_gives(insertion):
    frames, spacing_mm, _ = insertion
    tracker = Tracker(spacing_mm=spacing_mm)
    live = [tracker.update(frame.pixels, frame.time_s) for frame in frames[:30]]
    filed = list(tracker.follow(frames[:30], causal=True))
    assert [(each.status, each.tip_px) for each in live] == [(e.status, e.tip_px) for e in filed]
    assert live[-1].status == "seen"


@pytest.mark.parametrize("flip", [0, 1])
def test_a_flipped_still_gives_the_flipped_tip(insertion, flip):
    pixels = insertion[0][45].pixels
    plain, flipped = Tracker().examine([Frame(pixels), Frame(cv2.flip(pixels, flip))])
    x, y = flipped.tip_px
    assert math.dist(plain.tip_px, (579 - x, y) if flip else (x, 399 - y)) < 1


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_the_probe_may_be_on_any_side(quarter_turns):
    frames, _, truth = clear_clip(12, probe="convex", probe_at="top")
    turned = [Frame(np.rot90(each.pixels, quarter_turns).copy(), each.time_s) for each in frames]
    x, y = truth[-1].tip_px
    tip_px = [(y, 579 - x), (579 - x, 399 - y), (399 - y, x)][quarter_turns - 1]
    *_, followed = Tracker().follow(turned)
    for estimate in followed, *Tracker().examine(turned[-1:]):
        assert math.dist(estimate.tip_px, tip_px) < 8


@pytest.mark.parametrize("causal", [True, False])
def test_the_entry_picks_one_of_two_needles_and_holds_it(insertion, causal):
    frames, _, truth = insertion
    # One needle goes in while its mirror image, which is as clear, lies still.
    mirrored = frames[-1].pixels[:, ::-1]
    both = [Frame(np.maximum(each.pixels, mirrored), each.time_s) for each in frames[20:]]
    (x, y), (tip_x, tip_y) = truth[-1].shaft_px[[-1, 0]]
    for entry_px, tips_px in (
        ((x, y), [each.tip_px for each in truth[20:]]),
        ((579 - x, y), [(579 - tip_x, tip_y)] * len(both)),
    ):
        tracker = Tracker(entry_px=tuple(np.clip(entry_px, 0, (579, 399))))
        pairs = zip(tracker.follow(both, causal=causal), tips_px, strict=True)
        assert np.mean([math.dist(e.tip_px or (0, 0), tip) < 15 for e, tip in pairs]) > 0.9


def test_a_tip_whose_radius_is_over_3_mm_is_uncertain_with_advice(insertion):
    pixels = insertion[0][45].pixels
    fine, coarse = (track(pixels, spacing_mm=spacing_mm) for spacing_mm in (0.1, 2))
    assert (fine.status[0], fine.reason[0], fine.warnings) == ("seen", "", ())
    assert coarse.status[0] == "uncertain" and coarse.reason[0] in ("vague", "rival")
    assert (coarse[0].tip_px, coarse[0].tip_r95_px) == (fine[0].tip_px, fine[0].tip_r95_px)
    assert coarse.warnings == (f"More tips are uncertain than seen. {ADVICE[coarse.reason[0]]}",)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_image_has_no_needle(grey):
    [still] = Tracker().examine([Frame(np.full((300, 400), grey, np.uint8))])
    assert still.status == "absent"
    assert Tracker().update(np.full((300, 400), grey, np.uint8)).status == "absent"


def test_frames_must_keep_their_size_and_order():
    tracker = Tracker()
    tracker.update(np.zeros((100, 120), np.uint8), 1.0)
    with pytest.raises(InputError, match="is 90 x 100, but earlier frames are 120 x 100"):
        tracker.update(np.zeros((100, 90), np.uint8), 2.0)
    with pytest.raises(InputError, match="in order"):
        tracker.update(np.zeros((100, 120), np.uint8), 0.5)


def test_a_file_that_is_not_a_model_is_refused(tmp_path):
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(InputError, match="not an ONNX model"):
        Tracker(model=tmp_path / "model.onnx")


def test_angle_length_and_bend_are_physical():
    # A quarter circle of radius 20 mm that starts out heading right, and ends heading down.
    turns = np.linspace(math.pi / 2, 0, 33)
    shaft_mm = 20 * np.column_stack([np.sin(turns), 1 - np.cos(turns)])
    estimate = describe(
        Sighting("seen", 1, shaft_mm / (0.5, 0.1)), 0, Frame(np.empty(0)), (0.5, 0.1)
    )
    assert estimate.angle_deg == pytest.approx(90, abs=0.01)
    assert estimate.length_mm == pytest.approx(10 * math.pi, rel=1e-3)
    assert estimate.curvature_per_mm == pytest.approx(1 / 20, rel=1e-3)


def test_speed_is_negative_while_pulling_back():
    speedometer = Speedometer((0.5, 0.1))
    speeds = [
        speedometer.read(Sighting("seen", 1, np.array([[x, 5.0], [0, 5]])), time_s)
        for time_s, x in [(0, 100), (0.1, 96), (0.3, 88)]
    ]
    assert speeds == [None, pytest.approx(-20), pytest.approx(-20)]


def test_real_stills_are_found_as_often_as_the_readme_says(shared_data):
    found, seen, wrong = [], [], 0
    for labels in sorted((shared_data / "needles").glob("*/labels.csv")):
        if not (images := labels.with_name("images")).is_dir():
            continue
        tolerances_px = {each.source: 0.05 * each.pixels.size**0.5 for each in open_clip(images)}
        estimates = {each.source: each for each in track(images, stills=True).estimates}
        tips = []
        for label in read_labels(labels):
            score = score_frame(estimates[label.source], label)
            is_right, is_seen = score.error <= tolerances_px[label.source], score.status == "seen"
            wrong += is_seen and not is_right
            tips += [(is_right, is_seen)] * score.has_needle
        found.append(np.mean(tips, axis=0)[0])
        seen.append(np.mean(tips, axis=0)[1])
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    claims = re.search(r"(\d+)% found, (\d+)% `seen`, and (\d+) of", readme).groups()
    assert len(found) == 6
    # One tip of a set of six may fall either way on another processor.
    assert 100 * np.mean(found) == pytest.approx(int(claims[0]), abs=3.5)
    assert 100 * np.mean(seen) == pytest.approx(int(claims[1]), abs=3.5)
    assert wrong <= int(claims[2])


def test_the_faint_needle_in_meat_is_followed_and_never_the_bright_line(shared_data):
    estimates = track(shared_data / "needles" / "linear-meat" / "video.mp4").estimates
    assert all(each.tip_px and each.shaft_px[:, 1].max() < 330 for each in estimates)
    assert np.mean([each.status == "seen" for each in estimates[:70]]) > 0.5
