"""The published formulas, against values worked out by hand or by another library."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import block_reduce, label, regionprops

import needletrace
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.tracking.mlp_kalman import windows
from needletrace.tracking.mlp_kalman.kalman import Kalman
from needletrace.tracking.mlp_kalman.measurement import (
    SearchWindow,
    enlarge,
    largest_region,
    quality,
    threshold,
)
from needletrace.tracking.mlp_kalman.method import Constants, MlpKalman

RIGHT = np.array([1.0, 0.0])


@given(st.integers(0, 199), st.integers(0, 149))
def test_a_window_is_115_px_averaged_down_to_23(x, y):
    image = np.random.default_rng(0).integers(256, size=(150, 200), dtype=np.uint8)
    [window] = windows.cut([windows.cell_means(image)], np.array([x, y]))
    square = np.pad(image, 57)[y : y + 115, x : x + 115]
    centres_inside = np.pad(np.ones_like(image), 57)[y + 2 : y + 115 : 5, x + 2 : x + 115 : 5]
    assert np.abs(window - block_reduce(square, 5, np.mean) * centres_inside).max() <= 0.51


def test_the_threshold_drops_until_a_region_survives():
    likelihoods = np.array([0.05, 0.21, 0.28, 0.15])
    assert threshold(likelihoods, 0.25).tolist() == [False, False, True, False]
    assert threshold(likelihoods, 0.5).tolist() == [False, True, True, False]


def test_a_bar_by_hand():
    cells = np.zeros((23, 23), bool)
    cells[10:12, 2:12] = cells[20, 20:22] = True
    region = largest_region(enlarge(cells), RIGHT)
    assert (region.area, region.other_area, region.hull_area) == (500, 50, 500)
    assert region.end_px == pytest.approx([59, 54.5])
    assert largest_region(enlarge(cells), -RIGHT).end_px == pytest.approx([10, 54.5])
    # A run of n pixels has the variance (n² - 1) / 12.
    assert quality(region, 0) == pytest.approx((9 / 11) ** 2 * (1 - math.sqrt(99 / 2499)))


def test_a_ragged_region_agrees_with_scikit_image():
    binary = enlarge(np.random.default_rng(3).random((23, 23)) > 0.7)
    ours, theirs = (
        largest_region(binary, RIGHT),
        max(regionprops(label(binary)), key=lambda r: r.area),
    )
    assert (ours.area, ours.major, ours.minor) == pytest.approx(
        (theirs.area, theirs.axis_major_length, theirs.axis_minor_length)
    )
    assert ours.hull_area == pytest.approx(theirs.area_convex, rel=0.02)
    assert math.tan(ours.direction_rad) == pytest.approx(1 / math.tan(theirs.orientation))


def test_quality_multiplies_its_four_terms():
    def region(other_area):
        return SearchWindow(300, other_area, 400, 50, 10, math.radians(170), RIGHT)

    # 0.5² x 0.75 x 0.8 x the root of 0.75, as 170° and -145° are 45° apart.
    assert quality(region(100), math.radians(-145)) == pytest.approx(0.1299038)
    assert quality(region(900), 0) == 0


def test_one_step_of_the_filter_by_hand():
    kalman = Kalman(np.array([10, 20]), position_variance=4, speed_variance=1)
    kalman.predict(process_noise=1)
    noise = Constants(least_noise=1, doubt_noise=8, doubt_power=3).measurement_noise(0.5)
    kalman.correct(np.array([18, 16]), noise)
    # P = [[6, 1], [1, 2]] and R = 2, so the gains are 6/8 and 1/8.
    assert kalman.state == pytest.approx([16, 17, 1, -0.5])
    assert kalman.covariance[::2, ::2] == pytest.approx(np.array([[1.5, 0.25], [0.25, 1.875]]))


@pytest.fixture(scope="module")
def clear_insertion():
    made = simulate_clip(2, ClipSettings(frames=90, contrast_db=30))
    return made, tuple(made.truth[-1].shaft_px[-1])


def test_it_follows_a_clear_insertion_and_searches_wider_only_when_unsure(
    clear_insertion, monkeypatch
):
    (made, entry_px), searches, measure = clear_insertion, [], MlpKalman._measure

    def watched(self, centres_px):
        if self._filter:
            searches.append((len(centres_px), self._filter.uncertainty_px))
        return measure(self, centres_px)

    monkeypatch.setattr(MlpKalman, "_measure", watched)
    track = needletrace.track(made.clip, method="mlp-kalman", entry_px=entry_px)
    assert math.dist(track.tip_mm[-1], made.truth[-1].tip_mm) < 5.68
    limit_px = Constants().search_above_px
    assert {(count, spread > limit_px) for count, spread in searches} == {(1, False), (25, True)}


def test_it_asks_for_the_entry():
    with pytest.raises(needletrace.InputError, match="--entry"):
        needletrace.Tracker(method="mlp-kalman")


def test_a_trained_perceptron_is_seeded_and_runs(tmp_path, clear_insertion):
    pytest.importorskip("torch")
    from needletrace.training.perceptron import train_perceptron

    trained = train_perceptron(steps=20)
    assert trained == train_perceptron(steps=20)
    (tmp_path / "own.onnx").write_bytes(trained)
    made, entry_px = clear_insertion
    own, shipped = (
        needletrace.Tracker(method="mlp-kalman", entry_px=entry_px, model=model)
        for model in (tmp_path / "own.onnx", None)
    )
    assert own.model_version != shipped.model_version
    assert own.update(next(iter(made.clip)).pixels).frame == 0
