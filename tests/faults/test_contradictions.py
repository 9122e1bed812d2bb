"""Input that changes, and outside evidence that the image contradicts."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from needletrace import (
    ClipSettings,
    InputError,
    Needle,
    Tracker,
    Volume,
    locate,
    simulate_clip,
    track,
)
from needletrace.core.clip import Frame
from needletrace.core.implant import Implant, LocateSettings
from needletrace.locating.free_lengths import apply_free_lengths
from needletrace.tracking.depth_check import DepthCheck
from needletrace.tracking.method import Sighting


@pytest.fixture(scope="module")
def insertion():
    made = simulate_clip(12, ClipSettings(45, 10, (290, 200), contrast_db=32))
    images = np.stack([frame.pixels for frame in made.clip])
    options = {"spacing_mm": made.clip.spacing_mm, "fps": 10}
    return images, made.depths_mm, options, track(images, **options)


@pytest.mark.parametrize("scale", [0.7, 0.8, 1.25])
def test_no_millimetres_after_the_zoom_changes(insertion, scale):
    images, _, options, steady = insertion
    zoom = cv2.getRotationMatrix2D((145, 0), 0, scale)
    zoomed = [cv2.warpAffine(image, zoom, (290, 200)) for image in images[30:]]
    result = track([*images[:29], 0 * images[29], *zoomed], **options)
    assert np.isfinite(result.tip_mm[25]).all() and np.isnan(result.tip_mm[30:]).all()
    assert np.isfinite(result.tip_px[-1]).all() and "zoom changed at frame 30" in result.warnings[0]
    assert not any("zoom" in warning for warning in steady.warnings)


def test_a_needle_is_found_on_a_desktop_and_in_inverted_greys(known):
    wallpaper = cv2.resize(
        np.random.default_rng(0).integers(60, 200, (20, 30), np.uint8), (1100, 700)
    )
    screens = np.stack([wallpaper] * 12)
    screens[:, 280:530, 380:710] = 0
    screens[:, 300:508, 400:688] = known.images
    cropped = track(screens, fps=10, crop_px=(400, 300, 688, 508))
    assert cropped.tip_px == pytest.approx(known.tips_px + np.array([400, 300]))
    assert math.dist(track(screens, fps=10).tip_px[-1], cropped.tip_px[-1]) < 6
    assert track(255 - known.images, fps=10).tip_px[-1] == pytest.approx(known.tips_px[-1], abs=2)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"spacing_mm": 6.67}, "1.9 m across"),
        ({"spacing_mm": 2e-4}, "m across"),
        ({"crop_px": (300, 0, 400, 90)}, "outside the image"),
    ],
)
def test_impossible_options_are_refused(known, option, cause):
    with pytest.raises(InputError, match=cause):
        track(known.images, **option)


def test_a_lone_spot_gets_advice_to_change_the_view(speckle):
    spot = cv2.GaussianBlur(
        cv2.ellipse(np.zeros((208, 288), np.uint8), ((140, 90), (12, 6), 0), 200, -1), (0, 0), 1.5
    )
    assert "--view out-of-plane" in str(
        track([spot + speckle(seed) // 5 for seed in range(8)]).warnings
    )


@pytest.mark.parametrize(
    "wrong", [np.negative, np.flip, lambda log: log / 10, lambda log: log * 2.54, np.zeros_like]
)
def test_a_wrong_depth_log_is_named_and_not_used(insertion, wrong):
    images, depths_mm, options, unaided = insertion
    result = track(images, depths=wrong(depths_mm), **options)
    assert result.estimates == unaided.estimates and "depth log is wrong" in result.warnings[0]


def test_a_right_depth_log_moves_no_seen_tip(insertion):
    images, depths_mm, options, unaided = insertion
    result = track(images, depths=depths_mm + 100, **options)
    seen = result.status == "seen"
    assert seen.sum() >= 0.9 * (unaided.status == "seen").sum() > 10
    assert (result.tip_px[seen] == unaided.tip_px[seen]).all()


@pytest.mark.parametrize(
    ("status", "reason"), [("seen", "depth-disagrees"), ("predicted", "shadow")]
)
def test_a_tip_that_stalls_while_the_robot_goes_on_is_placed_by_its_depth(status, reason):
    check = DepthCheck((0.5, 0.5))
    for depth_mm in range(5, 61):
        shaft_px = np.array([[2.0 * min(depth_mm, 25), 40], [0, 40]])
        shown = Sighting(status if depth_mm > 25 else "seen", 0.9, shaft_px, 2.0, "shadow")
        judged = check.judged(shown, depth_mm + 7, check)
        assert (judged.status == "seen") == (depth_mm <= (27 if status == "seen" else 25))
    assert (judged.status, judged.reason) == ("predicted", reason)
    assert judged.shaft_px[0] == pytest.approx([120, 40])


def test_neither_one_wrong_tip_nor_a_stray_guess_misplaces_a_hidden_tip():
    check = DepthCheck((1, 1))
    tips = [("seen", x, 40) for x in (*range(5, 25), 27)] + [("predicted", 20, 55)] * 5
    for depth_mm, (status, x, y) in enumerate(tips, 5):
        sighting = Sighting(status, 0.9, np.array([[x, y], [0.0, y]]), 2.0)
        judged = check.judged(sighting, depth_mm, check)
    assert judged.shaft_px[0] == pytest.approx([30, 40])


@pytest.mark.parametrize("noise", [0, 1, 3])
def test_a_frozen_sector_is_not_seen_though_a_clock_ticks(known, noise):
    tracker, rng, reasons = Tracker(), np.random.default_rng(0), []
    for at, image in enumerate([*known.images, *[known.images[-1]] * 28, *known.images[::-1][1:3]]):
        screen = cv2.putText(np.pad(image, 40), f"12:{at:02}", (250, 22), 0, 0.5, 230)
        screen = (screen + rng.normal(0, noise, screen.shape)).clip(0, 255).astype(np.uint8)
        reasons.append(tracker.update(screen, at / 10).reason)
    assert "frozen" not in reasons[:30] + reasons[-2:] and set(reasons[35:40]) == {"frozen"}


@pytest.mark.parametrize("doubt", ["frozen", "pose-invalid"])
def test_a_robot_s_depths_hide_no_fault_of_the_frame(insertion, doubt):
    """The live link goes by the reason, to send no transform."""
    images, depths_mm, options, _ = insertion
    tracker = Tracker(spacing_mm=options["spacing_mm"])
    for at, image in enumerate(images):
        tracker.update(image, at / 10, depth_mm=depths_mm[at])
    stuck = Frame(images[-1], len(images) / 10, depth_mm=depths_mm[-1] + 8, doubt=doubt)
    assert tracker.step(stuck).reason == doubt


def test_a_pose_that_leaps_metres_is_not_believed(known):
    tracker, poses = Tracker(spacing_mm=0.2), np.stack([np.diag([0.2, 0.2, 1, 1])] * 12)
    poses[6:9, 2, 3] = 2000
    found = [
        tracker.update(image, at / 10, pose=poses[at]) for at, image in enumerate(known.images)
    ]
    assert [(each.reason, each.world_mm) for each in found[6:9]] == [("pose-invalid", None)] * 3
    assert found[-1].world_mm == pytest.approx((*found[-1].tip_mm, 0))


@pytest.mark.parametrize("typed_mm", [41.5, 6.15])
def test_a_mistyped_free_length_moves_no_tip_past_the_scan(typed_mm):
    needles = [
        Needle(str(x), np.array([[5.0 * x, 0, 20], [5.0 * x, 0, 0]]), 1.5, 0.99) for x in range(5)
    ]
    needles[0] = replace(needles[0], flags=("tip-beyond-volume",))
    lengths_mm = {needle.id: 63.0 for needle in needles}
    [right, *_], _ = apply_free_lengths(needles, lengths_mm | {"0": 61.5}, [], "")
    [wrong, *_], _ = apply_free_lengths(needles, lengths_mm | {"0": typed_mm}, [], "")
    assert (right.path_mm[0, 2], wrong.path_mm[0, 2]) == pytest.approx((21.5, 20))
    assert "free-length-mismatch" in wrong.flags
    assert [bool(Implant((each,), LocateSettings()).uncontoured) for each in (right, wrong)] == [
        False,
        True,
    ]


def test_a_scan_that_stops_short_gives_no_contour(tmp_path, implant, write_series, cli):
    volume, tips_mm = implant
    kept = volume.slice_origins_mm[:, 2] < tips_mm[:, 2].min() - 6
    write_series(
        tmp_path / "in",
        Volume(
            volume.voxels[kept],
            volume.slice_origins_mm[kept],
            volume.column_step_mm,
            volume.row_step_mm,
        ),
    )
    outcome = cli("locate", tmp_path / "in", "--out", tmp_path / "out", "--dead-space", 5)
    assert (
        "no needle's tip is known" in outcome.out and not (tmp_path / "out/rtstruct.dcm").exists()
    )


def test_needles_that_a_count_leaves_out_are_named(implant):
    volume, tips_mm = implant
    result = locate(volume, count=4)
    [left_out] = [
        tip for tip in tips_mm if all(math.dist(tip, n.path_mm[0]) > 2 for n in result.needles)
    ]
    assert "({:.1f}, {:.1f}, {:.1f})".format(*left_out) in result.warnings[0]
