import math

import cv2
import numpy as np
import pytest

import needletrace
from needletrace import Tracker
from needletrace.core.clip import Frame
from needletrace.io.labels import read_labels


def follow(images, entry_px=None, **options):
    frames = [Frame(pixels, index / 30) for index, pixels in enumerate(images)]
    return list(Tracker(view="out-of-plane", entry_px=entry_px).follow(frames, **options))


@pytest.mark.parametrize("causal", [True, False])
def test_a_swaying_spot_is_followed(picture, causal):
    places = [(100 + 30 * math.sin(index / 6), 50 + index) for index in range(40)]
    estimates = follow([picture(place, seed) for seed, place in enumerate(places)], causal=causal)
    assert {each.status for each in estimates} == {"seen"}
    for estimate, place in zip(estimates, places, strict=True):
        assert math.dist(estimate.tip_px, place) < min(2, estimate.tip_r95_px)
        assert estimate.angle_deg is None


def test_a_spot_that_goes_is_predicted_then_absent_then_found_again(picture):
    places = [None] * 2 + [(100, 60)] * 3 + [None] * 20 + [(40, 110)] * 2
    estimates = follow([picture(place, seed) for seed, place in enumerate(places)])
    statuses = "".join(each.status[0] for each in estimates)
    assert statuses.startswith("aasssppp")
    assert statuses.endswith("aaass")
    assert estimates[4].tip_r95_px < estimates[5].tip_r95_px < estimates[10].tip_r95_px
    assert estimates[-1].tip_px == pytest.approx((40, 110), abs=1)


def test_lines_and_markers_are_no_needles(picture):
    line = cv2.GaussianBlur(cv2.line(picture(None), (10, 60), (190, 90), 250, 3), (0, 0), 1)
    marker = cv2.circle(picture(None), (60, 60), 3, 255, -1)
    for image in line, marker, np.zeros((16, 300), np.uint8):
        assert follow([image])[0].status == "absent"


@pytest.mark.parametrize("turn", [lambda image: image, np.flipud])
def test_a_tail_does_not_drag_the_spot_along(picture, turn):
    rows, columns = np.indices((160, 200))
    tail = (rows > 60) * 100 * np.exp(-(((columns - 100) / 4) ** 2) - abs(rows - 60) / 25)
    [estimate] = follow([turn(np.maximum(picture(), 50 + tail).astype(np.uint8)).copy()])
    assert estimate.tip_px == pytest.approx((100, 99 if turn is np.flipud else 60), abs=2)


def test_two_like_spots_are_in_doubt_until_one_is_pointed_at(picture):
    images = [np.maximum(picture((50, 60), seed), picture((150, 100), seed)) for seed in range(4)]
    [doubtful] = follow(images[:1])
    assert doubtful.tip_r95_px > 100
    assert doubtful.confidence <= 0.5
    for place in (50, 60), (150, 100):
        *_, last = follow(images, np.add(place, 5))
        assert last.tip_px == pytest.approx(place, abs=1)
        assert last.tip_r95_px < 10


def test_the_real_recording(shared_data):
    folder = shared_data / "needles" / "out-of-plane"
    track = needletrace.track(folder / "video.mp4", view="out-of-plane", spacing_mm=(0.1169, 0.105))
    truth_px = np.array([label.tip_px for label in read_labels(folder / "labels.csv")])
    misses_mm = track.tip_mm - truth_px * (0.1169, 0.105)
    errors_mm = np.hypot(*(misses_mm - np.median(misses_mm, axis=0)).T)
    assert np.median(errors_mm) < 0.4
    # In the first 120 frames the sensor swings by 3 mm while the image stands still.
    assert np.percentile(errors_mm[120:], 90) < 0.8
    assert any("cross-section" in warning for warning in track.warnings)
