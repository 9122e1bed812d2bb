"""The tracker's reasoning over time, on made-up evidence, so that no weights are involved."""

import math

import numpy as np
import pytest

from needletrace.core.clip import Frame
from needletrace.core.curve import distances_to_path
from needletrace.detection.evidence import Candidate, Evidence
from needletrace.detection.view import View
from needletrace.tracking.whole_needle.hindsight import Hindsight
from needletrace.tracking.whole_needle.hypotheses import Hypotheses
from needletrace.tracking.whole_needle.present import Present
from needletrace.tracking.whole_needle.sightings import from_still

FPS = 30
HEADING = np.array([0.8, 0.6])
ENTRY = np.array([10.0, 20.0])
SPACING_MM = 0.25
both_ways = pytest.mark.parametrize("causal", [True, False])


def at(length_px):
    return ENTRY + HEADING * length_px


def tip(point, share=0.95, shows=True, heading=HEADING):
    return Candidate(np.array(point, float), np.eye(2), heading, share, shows)


def evidence_of(*candidates, has_shaft=True):
    shaft_logits = np.full((64, 64), -9.0)
    shaft_logits[63, :20] = 9 if has_shaft else -9
    headings = np.broadcast_to(HEADING[:, None, None], (2, 64, 64))
    ranked = sorted(candidates, key=lambda each: -each.share)
    return Evidence(View((0, 0, 256, 256)), ranked, shaft_logits, headings)


def follow(frames, causal, depths_mm=None, anchors=(), has_shaft=True):
    hypotheses, records = Hypotheses((SPACING_MM, SPACING_MM)), []
    for index, candidates in enumerate(frames):
        depth_mm = None if depths_mm is None else depths_mm[index]
        evidence = evidence_of(*candidates, has_shaft=has_shaft)
        given = Frame(np.empty(0), index / FPS, depth_mm=depth_mm), evidence
        if index in anchors:
            records.append(hypotheses.advance_to_anchor(*given, anchors[index]))
        else:
            records.append(hypotheses.advance(*given))
    if causal:
        return list(map(Present().add, records))
    hindsight = Hindsight()
    return [each for record in records for each in hindsight.add(record)] + list(hindsight.finish())


def errors_px(sightings, lengths_px):
    return np.array(
        [
            math.inf if each.shaft_px is None else math.dist(each.shaft_px[0], at(length_px))
            for each, length_px in zip(sightings, lengths_px, strict=True)
        ]
    )


def behind_a_shadow(lengths_px, start_px=90, end_px=130):
    middle = at((start_px + end_px) / 2)
    return [
        [tip(middle, 0.4, shows=False) if start_px < length < end_px else tip(at(length))]
        for length in lengths_px
    ]


@both_ways
def test_a_clear_still_needle_is_seen_from_the_first_frame(causal):
    sightings = follow([[tip(at(100))]] * 5, causal)
    assert [each.status for each in sightings] == ["seen"] * 5
    assert errors_px(sightings, [100] * 5).max() < 0.01


@both_ways
def test_a_doubtful_streak_never_becomes_a_needle_by_staying(causal):
    assert {each.status for each in follow([[tip(at(100), 0.3)]] * 300, causal)} == {"absent"}


@both_ways
def test_a_sliding_needle_is_kept_though_a_still_streak_outshines_it_for_a_while(causal):
    lengths_px = np.linspace(30, 150, 90)
    frames = [[tip(at(length), 0.9), tip((200, 60), 0.05)] for length in lengths_px]
    for index in range(50, 60):
        frames[index] = [tip(at(lengths_px[index]), 0.3), tip((200, 60), 0.65)]
    assert errors_px(follow(frames, causal), lengths_px).max() < 2


@both_ways
def test_a_steady_tip_is_carried_through_a_shadow(causal):
    lengths_px = 30 + np.arange(110) * 40 / FPS
    sightings = follow(behind_a_shadow(lengths_px), causal)
    hidden = (lengths_px > 90) & (lengths_px < 130)
    assert [each.status for each in sightings] == np.where(hidden, "predicted", "seen").tolist()
    assert errors_px(sightings, lengths_px).max() < 2


@both_ways
def test_the_end_of_the_shaft_at_a_shadows_edge_is_not_taken_for_the_tip(causal):
    lengths_px = 30 + np.arange(110) * 40 / FPS
    frames = behind_a_shadow(lengths_px)
    frames[58:66] = [[tip(at(90), 0.8)]] * 8
    sightings = follow(frames, causal)
    assert {each.status for each in sightings[58:66]} == {"predicted"}
    assert errors_px(sightings, lengths_px).max() < 2


@both_ways
@pytest.mark.parametrize("last_px", [110, 50])
def test_the_radius_holds_a_hand_that_stops_or_pulls_back_unseen(causal, last_px):
    lengths_px = np.interp(np.arange(120), [0, 60, 105], [30, 110, last_px])
    sightings = follow(behind_a_shadow(lengths_px), causal)
    assert (errors_px(sightings, lengths_px) <= [each.tip_r95_px for each in sightings]).all()


def test_an_old_track_is_not_reported_before_the_needle_comes_in():
    lengths_px = np.linspace(15, 120, 45)
    frames = [[tip((200, 60), 0.99)]] * 30 + [[tip(at(length))] for length in lengths_px]
    sightings = follow(frames, False)
    assert "seen" not in {each.status for each in sightings[:30]}
    assert errors_px(sightings[30:], lengths_px).max() < 2


@both_ways
def test_a_speck_without_a_shaft_is_no_needle(causal):
    frames = [[tip(at(100), 0.85)]] * 60
    assert follow(frames, causal)[-1].status == "seen"
    assert {each.status for each in follow(frames, causal, has_shaft=False)} == {"absent"}


@both_ways
def test_the_status_is_steady_where_mirrored_looks_disagree(causal):
    frames = [[tip(at(100))]] * 10 + [[tip(at(100), share)] for share in [0.9, 0.15] * 15]
    assert {each.status for each in follow(frames, causal)} == {"seen"}


@both_ways
def test_the_far_edge_of_a_shadow_is_not_taken_for_a_tip_that_stopped_in_it(causal):
    lengths_px = np.interp(np.arange(95), [0, 60], [30, 110])
    frames = behind_a_shadow(lengths_px)
    frames[70:] = [[tip(at(132), 0.75), tip(at(115), 0.2, shows=False)]] * 25
    sightings = follow(frames, causal)
    assert {each.status for each in sightings[50:]} == {"predicted"}
    assert (errors_px(sightings, lengths_px) <= [each.tip_r95_px for each in sightings]).all()


@both_ways
def test_the_radius_takes_in_a_faint_tip_that_slides_ahead_of_a_bright_bead(causal):
    lengths_px = np.linspace(70, 170, 60)
    frames = [[tip(at(length - 45), 0.85), tip(at(length), 0.1)] for length in lengths_px]
    sightings = follow(frames, causal)[15:]
    assert (errors_px(sightings, lengths_px[15:]) <= [each.tip_r95_px for each in sightings]).all()


@both_ways
def test_a_guess_in_a_shadow_does_not_swallow_the_needle_that_comes_towards_it(causal):
    lengths_px = np.linspace(30, 85, 40)
    frames = [[tip(at(100), 0.8, shows=False)]] * 20
    frames += [[tip(at(length), 0.6), tip(at(100), 0.3, shows=False)] for length in lengths_px]
    assert errors_px(follow(frames, causal)[45:], lengths_px[25:]).max() < 2


def test_a_doubtful_tips_radius_reaches_its_rival_and_little_further():
    frames = [[tip(at(100))]] * 2 + [[tip(at(100), 0.3), tip(at(200), 0.3)]] * 5
    assert 100 < follow(frames, True)[-1].tip_r95_px < 105


def test_a_robots_depth_places_a_tip_that_stops_unseen():
    lengths_px = np.interp(np.arange(100), [0, 60], [30, 110])
    frames = behind_a_shadow(lengths_px)
    assert errors_px(follow(frames, True), lengths_px)[-1] > 20
    assert errors_px(follow(frames, True, 7 + lengths_px * SPACING_MM), lengths_px).max() < 2


@both_ways
def test_a_needle_that_vanishes_is_never_seen_and_is_found_again_elsewhere(causal):
    elsewhere = tip((180, 90), heading=HEADING * (-1, 1))
    sightings = follow([[tip(at(100))]] * 20 + [[]] * 90 + [[elsewhere]] * 20, causal)
    assert "seen" not in {each.status for each in sightings[20:110]}
    assert sightings[100].status == "absent"
    assert all(math.dist(each.shaft_px[0], (180, 90)) < 1 for each in sightings[113:])


def test_one_anchor_mends_the_frames_on_both_sides():
    frames = [[tip((200, 60), 0.8), tip(at(100), 0.15)]] * 60
    assert errors_px(follow(frames, False), [100] * 60).min() > 50
    mended = follow(frames, False, anchors={30: tuple(at(100))})
    assert errors_px(mended, [100] * 60).max() < 1


def test_ruling_out_one_frame_rules_out_what_was_followed_there():
    sightings = follow([[tip((200, 60))]] * 40, False, anchors={20: None})
    assert {each.status for each in sightings} == {"absent"}


def test_ruling_out_where_a_needle_came_to_rest_keeps_its_insertion():
    lengths_px = np.interp(np.arange(100), [0, 60], [20, 150])
    sightings = follow([[tip(at(length))] for length in lengths_px], False, anchors={90: None})
    assert errors_px(sightings, lengths_px)[:45].max() < 1
    assert {each.status for each in sightings[60:]} == {"absent"}


@both_ways
def test_an_old_track_does_not_take_over_when_the_needle_is_gone(causal):
    frames = [[tip(at(length))] for length in np.linspace(20, 120, 45)] + [
        [tip((200, 60), 0.8)]
    ] * 90
    assert "seen" not in {each.status for each in follow(frames, causal)[45:]}


def test_the_frames_before_a_needle_is_noticed_are_filled_in_but_none_before_it_enters():
    lengths_px = (np.arange(60) - 10) * 2.0
    hypotheses, hindsight = Hypotheses(None), Hindsight()
    centres_px = np.indices((64, 64))[::-1].reshape(2, -1).T * 4 + 1.5
    for index, length_px in enumerate(lengths_px):
        evidence = evidence_of(*[tip(at(length_px))] * int(length_px > 30))
        off_px = distances_to_path(centres_px, np.array([at(2), at(max(length_px, 3))]))
        evidence.shaft_logits[:] = (3 - off_px**2).reshape(64, 64)
        assert not list(
            hindsight.add(hypotheses.advance(Frame(np.empty(0), index / FPS), evidence))
        )
    sightings = list(hindsight.finish())
    assert {each.status for each in sightings[:11]} == {"absent"}
    assert {each.status for each in sightings[17:26]} == {"predicted"}
    assert errors_px(sightings, lengths_px)[17:].max() < 2


def test_hindsight_holds_few_frames_back_and_loses_none():
    hypotheses, hindsight, released = Hypotheses(None), Hindsight(), 0
    for index in range(900):
        frame = Frame(np.empty(0), index / FPS)
        record = None if index % 3 == 2 else hypotheses.advance(frame, evidence_of(tip(at(80))))
        released += len(list(hindsight.add(record)))
        assert index - released < 10 * FPS
    assert released + len(list(hindsight.finish())) == 900


def test_a_stills_radius_takes_in_a_serious_rival_only():
    def still(*candidates):
        return from_still(evidence_of(*candidates))

    assert still(tip(at(100), 0.6), tip(at(160), 0.35)).tip_r95_px > 60
    assert still(tip(at(100), 0.97), tip(at(160), 0.01)).tip_r95_px < 8
    assert still(tip(at(100), 0.1)).status == "absent"
    assert from_still(evidence_of(tip(at(100), 0.6), has_shaft=False)).status == "absent"
