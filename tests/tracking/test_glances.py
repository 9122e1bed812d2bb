"""Frames between clear ones skip the network, and lose nothing by it."""

import math

import cv2
import numpy as np
import pytest

from needletrace import Tracker
from needletrace.core.clip import Frame
from needletrace.detection.looks import Look
from needletrace.tracking.method import Sighting
from needletrace.tracking.whole_needle import pacing
from needletrace.tracking.whole_needle.glances import Glance

FPS = 30
HEADING = np.array([math.cos(0.5), math.sin(0.5)])
ENTRY_PX = np.array([0.0, 30.0])


def picture(length_px, seed):
    """Still tissue with a little flicker, and a needle unless its length is None."""
    tissue, flicker = (np.random.default_rng(each).normal(size=(256, 320)) for each in (0, seed))
    grey = 60 + 60 * cv2.GaussianBlur(tissue + 0.3 * flicker, (0, 0), 1.6, sigmaY=0.8)
    shaft = np.zeros(grey.shape, np.uint8)
    if length_px is not None:
        ends = np.rint(16 * (ENTRY_PX + np.outer([0, length_px], HEADING))).astype(int).tolist()
        cv2.line(shaft, *ends, 255, 2, cv2.LINE_AA, 4)
    return (grey + 0.7 * cv2.GaussianBlur(shaft, (0, 0), 1)).clip(0, 255).astype(np.uint8)


@pytest.fixture
def follow(monkeypatch):
    """Gives the estimates, and the share of the frames that the network saw."""
    looked, evidence = [], Look.evidence
    monkeypatch.setattr(Look, "evidence", lambda *given: looked.append(1) or evidence(*given))

    def followed(lengths_px, **options):
        looked.clear()
        frames = [Frame(picture(each, at + 1), at / FPS) for at, each in enumerate(lengths_px)]
        return list(Tracker().follow(frames, **options)), len(looked) / len(frames)

    return followed


def along_px(estimates):
    return np.array([(each.tip_px - ENTRY_PX) @ HEADING for each in estimates])


def test_a_clear_needle_needs_the_network_in_few_frames_unless_causal(follow):
    lengths_px = np.linspace(100, 180, 41)
    estimates, share = follow(lengths_px)
    assert share < 0.4
    assert {each.status for each in estimates[4:]} == {"seen"}
    assert np.abs(along_px(estimates) - lengths_px).max() < 4
    assert follow(lengths_px, causal=True)[1] == 1


@pytest.mark.parametrize("at", range(20, 24))
def test_a_jab_of_one_frame_is_followed_as_well_as_by_the_network(follow, monkeypatch, at):
    lengths_px = np.full(40, 150.0)
    lengths_px[at] += 6
    found_px = along_px(follow(lengths_px)[0])
    assert found_px[at] - np.median(found_px) > 1.5
    monkeypatch.setattr(pacing, "glances", lambda *_: None)
    errors_px = np.array([found_px, along_px(follow(lengths_px)[0])]) - lengths_px
    glanced_px, networks_px = np.abs(errors_px - np.median(errors_px[1]))
    assert (glanced_px - networks_px).max() < 1.5


@pytest.mark.parametrize("at", range(20, 24))
def test_frames_without_the_needle_are_not_seen(follow, at):
    estimates, _ = follow([None if each in (at, at + 1) else 150 for each in range(40)])
    is_seen = [estimates[each].status == "seen" for each in (10, at, at + 1, 35)]
    assert is_seen == [True, False, False, True]


@pytest.mark.parametrize("at", range(20, 24))
def test_a_gun_fires_in_its_own_frame(follow, at):
    lengths_px = np.where(np.arange(40) < at, 100, 190)
    assert np.abs(along_px(follow(lengths_px)[0]) - lengths_px).max() < 5


@pytest.mark.parametrize("count", [1, 2, 3, 5, 6, 7])
def test_every_frame_is_answered_in_order_among_repeats_and_equal_times(count):
    frames = [Frame(picture(100 + at // 2, at // 2), at // 3 / FPS) for at in range(5 * count)]
    assert [each.frame for each in Tracker().follow(frames)] == [*range(len(frames))]


def sighting(status, tip_px, radius_px=2.0):
    return Sighting(status, 0.9, np.array([tip_px, (0.0, 0.0)]), radius_px)


def test_a_glance_lies_between_its_key_frames_and_is_no_surer_than_either():
    glance = Glance(0.25, 1.0, steady_px=102 + 50j, lead_px=1 - 0.5j)
    found = glance.sighting(sighting("seen", (100, 50)), sighting("seen", (108, 50), 3.0))
    assert (found.status, found.tip_r95_px, *found.shaft_px[0]) == ("seen", 3.0, 103, 49.5)
    for after in (sighting("uncertain", (108, 50)), sighting("seen", (9, 50)), Sighting("absent")):
        assert glance.sighting(sighting("seen", (100, 50)), after).status == "uncertain"


@pytest.mark.parametrize("steady_px", [None, 200 + 50j])
def test_a_tip_whose_strip_was_not_matched_is_not_seen_or_moved(steady_px):
    both = sighting("seen", (100, 50))
    found = Glance(0.5, 1.0, steady_px, 2j).sighting(both, both)
    assert (found.status, *found.shaft_px[0]) == ("uncertain", 100, 50)
