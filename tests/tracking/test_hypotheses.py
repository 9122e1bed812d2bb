"""The tracker's reasoning over time, with the shipped scorer, on made-up maps."""

import math

import numpy as np
import pytest

from needletrace.core.curve import distances_to_path
from needletrace.detection.evidence import read_maps
from needletrace.detection.layout import CELLS, Map, cells_to_px, px_to_cells
from needletrace.detection.view import View
from needletrace.tracking.whole_needle.hypotheses import Observation
from needletrace.tracking.whole_needle.proposals import Proposer
from needletrace.tracking.whole_needle.scorer import shipped_scorer
from needletrace.tracking.whole_needle.sightings import Reporter

FPS = 30
HEADING = np.array([0.8, 0.6])
ENTRY = np.array([0.0, 20.0])
SPACING_MM = 0.25
CELL_INDICES = np.indices((CELLS, CELLS))[::-1].transpose(1, 2, 0)
CENTRES_PX = cells_to_px(CELL_INDICES.reshape(-1, 2))
both_ways = pytest.mark.parametrize("causal", [True, False])


def at(length_px):
    return ENTRY + HEADING * length_px


def needle(length_px, odds=300, shows=True):
    return at(length_px), ENTRY, odds, shows


def streak(odds):
    return np.array([200.0, 60]), np.array([255.0, 30]), odds, True


def evidence_of(*lines):
    maps = np.zeros((len(Map), CELLS, CELLS), np.float32)
    maps[[Map.TIP, Map.SHAFT]], maps[Map.LOG_ERROR], maps[Map.TIP_SHOWS] = -14, -1.2, 4
    for tip_px, entry_px, odds, shows in lines:
        off_px = distances_to_path(CENTRES_PX, np.array([tip_px, entry_px])).reshape(CELLS, CELLS)
        maps[Map.SHAFT] = np.maximum(maps[Map.SHAFT], min(math.log(odds), 3) - off_px**2 / 3)
        maps[Map.HEADING_X : Map.HEADING_Y + 1, off_px < 12] = (
            (tip_px - entry_px) / math.dist(tip_px, entry_px)
        )[:, None]
        offsets = px_to_cells(tip_px) - CELL_INDICES
        near = (squared := np.square(offsets).sum(axis=2)) < 9
        maps[Map.TIP, near] = math.log(odds / math.pi) - squared[near]
        maps[Map.OFFSET_X : Map.OFFSET_Y + 1, near] = offsets[near].T
        maps[Map.TIP_SHOWS, near], maps[Map.LOG_ERROR, near] = (4, -1.2) if shows else (-4, 0.5)
    return read_maps(maps, View((0, 0, 256, 256)))


def follow(frames, causal):
    scorer = shipped_scorer()
    observations = [Observation(at / FPS, evidence_of(*lines)) for at, lines in enumerate(frames)]
    proposer = Proposer(scorer)
    stream = proposer.forwards(observations)
    report = Reporter(scorer.calibration).sighting
    return [*map(report, stream if causal else proposer.with_hindsight(stream))]


def still(*lines):
    scorer = shipped_scorer()
    proposals = Proposer(scorer).after(None, Observation(0, evidence_of(*lines)), still=True)
    return Reporter(scorer.calibration).sighting(proposals)


def errors_px(sightings, lengths_px):
    return np.array(
        [
            math.inf if each.shaft_px is None else math.dist(each.shaft_px[0], at(length_px))
            for each, length_px in zip(sightings, lengths_px, strict=True)
        ]
    )


def statuses(sightings):
    return {each.status for each in sightings}


def behind_a_shadow(lengths_px):
    return [
        [needle(110, 5, shows=False) if 90 < each < 130 else needle(each)] for each in lengths_px
    ]


@both_ways
def test_a_clear_still_needle_is_seen_from_the_first_frame(causal):
    sightings = follow([[needle(100)]] * 5, causal)
    assert statuses(sightings) == {"seen"}
    assert errors_px(sightings, [100] * 5).max() < 0.05


@both_ways
def test_a_doubtful_streak_never_becomes_seen_by_staying(causal):
    assert "seen" not in statuses(follow([[streak(0.3)]] * 200, causal))


@both_ways
def test_a_sliding_needle_is_kept_though_a_still_streak_outshines_it_for_a_while(causal):
    lengths_px = np.linspace(30, 150, 90)
    frames = [[needle(length), streak(0.3)] for length in lengths_px]
    frames[50:60] = [[needle(length, 3), streak(6)] for length in lengths_px[50:60]]
    assert errors_px(follow(frames, causal), lengths_px).max() < 2


@both_ways
def test_a_steady_tip_is_carried_through_a_shadow(causal):
    lengths_px = 30 + np.arange(110) * 40 / FPS
    sightings = np.array(follow(behind_a_shadow(lengths_px), causal))
    hidden = (lengths_px > 90) & (lengths_px < 130)
    assert {(each.status, each.reason) for each in sightings[hidden]} == {("predicted", "shadow")}
    assert statuses(sightings[~hidden]) == {"seen"}
    assert errors_px(sightings, lengths_px).max() < 3


@both_ways
@pytest.mark.parametrize("last_px", [110, 50])
def test_the_radius_holds_a_hand_that_stops_or_pulls_back_unseen(causal, last_px):
    lengths_px = np.interp(np.arange(120), [0, 60, 105], [30, 110, last_px])
    sightings = follow(behind_a_shadow(lengths_px), causal)
    holds = errors_px(sightings, lengths_px) <= [each.tip_r95_px or 0 for each in sightings]
    assert holds.mean() >= 0.9


def test_an_old_track_is_not_seen_before_the_needle_comes_in():
    lengths_px = np.linspace(15, 120, 45)
    frames = [[streak(2)]] * 30 + [[needle(length), streak(1)] for length in lengths_px]
    sightings = follow(frames, False)
    assert "seen" not in statuses(sightings[:30])
    assert errors_px(sightings[30:], lengths_px).max() < 2


@both_ways
def test_an_old_track_does_not_take_over_when_the_needle_is_gone(causal):
    frames = [[needle(length), streak(1)] for length in np.linspace(20, 120, 45)]
    assert "seen" not in statuses(follow(frames + [[streak(1)]] * 90, causal)[45:])


@both_ways
def test_the_status_is_steady_where_mirrored_looks_disagree(causal):
    frames = [[needle(100)]] * 10 + [[needle(100, odds)] for odds in [200, 10] * 15]
    assert statuses(follow(frames, causal)) == {"seen"}


@both_ways
def test_a_needle_that_vanishes_is_never_seen_and_is_found_again_elsewhere(causal):
    sightings = follow([[needle(100)]] * 20 + [[]] * 120 + [[streak(300)]] * 20, causal)
    assert "seen" not in statuses(sightings[20:140])
    assert (sightings[100].status, sightings[100].reason) == ("absent", "left-plane")
    assert all(math.dist(each.shaft_px[0], (200, 60)) < 1 for each in sightings[143:])


def test_hindsight_holds_few_frames_back_and_loses_none():
    proposer, evidence, given = Proposer(shipped_scorer()), evidence_of(needle(80)), []

    def observations():
        for index in range(900):
            given.append(index)
            yield Observation(index / FPS, evidence)

    stream = proposer.with_hindsight(proposer.forwards(observations()))
    answers = [(each.observation.time_s * FPS, len(given)) for each in stream]
    assert [round(index) for index, _ in answers] == given
    assert max(count - index for index, count in answers) < 16 * FPS


def test_a_serious_rival_makes_a_still_uncertain_and_its_radius_takes_it_in():
    torn, clear = still(needle(100, 60), streak(40)), still(needle(100), streak(0.03))
    assert (torn.status, torn.reason) == ("uncertain", "rival")
    assert torn.tip_r95_px > math.dist(at(100), (200, 60))
    assert (clear.status, clear.tip_r95_px < 8) == ("seen", True)
    assert still(needle(100, 0.02)).status == "absent"
