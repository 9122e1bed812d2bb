"""One placed tip mends the frames round it. The old tracks are made up, to be wrong at will."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import pairwise, product

import cv2
import numpy as np
import pytest

from needletrace.core.clip import Clip, Frame
from needletrace.core.corrections import ClipCorrections
from needletrace.core.settings import TrackSettings
from needletrace.reviewing.frame_store import FrameStore
from needletrace.reviewing.mending.best_path import AWAY, Hand, best_path
from needletrace.reviewing.retracking import Retracker
from needletrace.tracking.measures import describe
from needletrace.tracking.method import Sighting

COUNT, FPS, SPACING_MM = 90, 15, (0.2, 0.2)
BAD = range(30, 60)
WAY = np.array([0.8, 0.6])
VIEWS = ("in-plane", "out-of-plane")


def true_tip(frame):
    """It goes in at 7.5 mm/s, rests from frame 40 to 50, and goes on."""
    return tuple(
        (np.array([0, 20]) + WAY * (30 + 2.5 * (frame - min(max(frame - 40, 0), 10)))).tolist()
    )


def film(view, count=COUNT):
    rng = np.random.default_rng(0)
    tissue = rng.rayleigh(40, (240, 260))
    for at in range(count):
        echo, tip = np.zeros_like(tissue), np.rint(true_tip(at)).astype(int).tolist()
        if view == "in-plane":
            cv2.line(echo, (0, 20), tip, 110, 2)
        cv2.circle(echo, tip, 3, 190, -1)
        pixels = cv2.GaussianBlur(tissue + echo + rng.normal(0, 6, echo.shape), (0, 0), 1.3)
        yield Frame(pixels.clip(0, 255).astype(np.uint8), at / FPS)


def answer(frame, tip, status="seen", view="in-plane"):
    shaft = tip and np.linspace(tip, (0, 20), 9 if view == "in-plane" else 1)
    sighting = Sighting(status, 0.9 if status == "seen" else 0.4, shaft, tip and 5.0)
    return describe(sighting, frame, Frame(np.empty(0), frame / FPS), SPACING_MM, 7.5)


def track(wrong, view="in-plane", bad=BAD):
    """Right but in the bad stretch, where `wrong(frame)` gives its tip and status."""
    return [
        answer(at, *(wrong(at) if at in bad else (true_tip(at), "seen")), view)
        for at in range(COUNT)
    ]


def lost(frame):
    return None, "absent"


def stuck(frame):
    return true_tip(22), "uncertain"


def short(frame):
    return tuple((true_tip(frame) - 25 * WAY).tolist()), "predicted"


def rival(frame):
    return (220.0, 40.0), "seen"


@pytest.fixture(scope="module")
def films():
    return {view: list(film(view)) for view in VIEWS}


@pytest.fixture
def mender(films):
    """Makes a function from corrections to the track that they lead to."""
    with ExitStack() as stores:

        def make(automatic, frames=None, **options):
            settings = TrackSettings(spacing_mm=SPACING_MM, **options)
            clip = Clip(lambda: iter(frames or films[settings.view]))
            store = stores.enter_context(closing(FrameStore(clip, settings)))
            retracker = Retracker(automatic, store, settings)
            return lambda *args, **own: retracker.apply(
                ClipCorrections(*args), replace(settings, **own)
            )

        yield make


def moved(new, old):
    return [each.frame for each in new if each.tip_px != old[each.frame].tip_px]


def worst_mm(estimates, frames):
    return max(math.dist(estimates[at].tip_px or (1e9, 0), true_tip(at)) for at in frames) * 0.2


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("wrong", [lost, stuck, short, rival])
def test_one_tip_mends_the_frames_on_both_sides_and_no_others(mender, view, wrong):
    automatic = track(wrong, view)
    mended = mender(automatic, view=view)({47: true_tip(47)})
    assert moved(mended, automatic) == list(BAD)
    assert worst_mm(mended, BAD) < 3
    assert (mended[47].status, mended[47].tip_px) == ("corrected", true_tip(47))
    assert {(mended[at].status, mended[at].reason) for at in BAD if at != 47} == {
        ("uncertain", "follows-hand")
    }
    if view == "in-plane":
        assert mended[35].angle_deg == pytest.approx(36.9, abs=5)
        assert np.median([each.speed_mm_s for each in mended[33:39]]) == pytest.approx(7.5, abs=3)


def test_a_tip_no_brighter_than_the_swaying_tissue_is_followed_where_nothing_was_found(mender):
    rng = np.random.default_rng(0)
    tissue = cv2.GaussianBlur(rng.rayleigh(60, (240, 260)), (0, 0), 1.5) * 3 - 130
    sways = [(3 * math.sin(at / 3), 2 * math.cos(at / 4)) for at in range(COUNT)]
    tips = [tuple(np.add(true_tip(at), sway)) for at, sway in enumerate(sways)]

    def frame(at):
        y, x = np.mgrid[:240, :260] - np.array(true_tip(at))[::-1, None, None]
        pixels = tissue + 25 * np.exp(-(x**2 + y**2) / 10) + rng.normal(0, 2, x.shape)
        pixels = cv2.warpAffine(pixels, np.column_stack([np.eye(2), sways[at]]), (260, 240))
        return Frame(pixels.clip(0, 255).astype(np.uint8), at / FPS)

    mended = mender(track(lost, bad=range(COUNT)), [*map(frame, range(COUNT))])({25: tips[25]})
    assert max(math.dist(x.tip_px or (1e9, 0), tips[x.frame]) for x in mended) * 0.2 < 3


def test_a_stretch_longer_than_the_first_look_is_followed_to_its_end(mender):
    automatic = track(rival, bad=range(5, 85))
    mended = mender(automatic)({10: true_tip(10)})
    assert moved(mended, automatic) == list(range(5, 85)) and worst_mm(mended, range(COUNT)) < 3


@pytest.mark.parametrize("slip_px", [(40, -50), (-18, -13)])
def test_a_slip_in_a_doubtful_stretch_moves_no_seen_frame(mender, slip_px):
    automatic = track(lambda at: (true_tip(at), "uncertain"))
    mended = mender(automatic)({45: tuple(np.add(true_tip(45), slip_px))})
    assert set(moved(mended, automatic)) <= set(BAD)


def test_a_tip_that_agrees_changes_no_other(mender):
    automatic = track(lost, bad=())
    assert moved(mender(automatic)({45: tuple(np.add(true_tip(45), 0.7))}), automatic) == [45]


def test_a_tip_far_from_any_shaft_does_not_borrow_one(mender):
    placed = mender(track(stuck))({10: (200.0, 30.0)})[10]
    assert (placed.tip_px, placed.shaft_px, placed.angle_deg) == ((200.0, 30.0), None, None)


def test_a_stub_in_another_frame_is_not_taken_for_the_shaft(mender, films):
    blank = [replace(each, pixels=np.full_like(each.pixels, 50)) for each in films["in-plane"]]
    automatic = track(lost, bad=range(COUNT))
    stub = np.array([true_tip(45), true_tip(45) - 8 * WAY])
    automatic[45] = replace(answer(45, true_tip(45), "uncertain"), shaft_px=stub)
    assert mender(automatic, blank)({46: true_tip(46)})[46].length_mm is None


def test_the_published_method_changes_only_the_corrected_frame(mender):
    automatic = track(stuck)
    tips = {40: None, 50: true_tip(50)}
    assert moved(mender(automatic, method="mlp-kalman")(tips), automatic) == [40, 50]


@pytest.mark.parametrize(
    ("wrong", "denied", "cleared"),
    [(stuck, 45, BAD), (rival, 45, BAD), (stuck, 10, range(4, 17)), (lost, 45, ())],
)
def test_no_needle_clears_the_frames_with_the_same_false_tip(mender, wrong, denied, cleared):
    automatic = track(wrong)
    assert moved(mender(automatic)({denied: None}), automatic) == list(cleared)


def test_a_confirmed_frame_ends_a_stretch_that_contradicts_it(mender):
    automatic = track(rival)
    mended = mender(automatic)({35: true_tip(35)}, {45: automatic[45]})
    assert worst_mm(mended, range(30, 41)) < 3
    assert max(moved(mended, automatic)) < 45


def test_confirming_what_is_shown_changes_nothing(mender):
    apply, tips = mender(track(stuck)), {47: true_tip(47)}
    shown = apply(tips)
    assert apply(tips, {at: shown[at] for at in (29, 35, 47, 48)}) == shown


def test_the_order_of_edits_does_not_matter(mender):
    automatic, tips = track(stuck), {}
    stepwise = mender(automatic)
    for frame, tip in {50: true_tip(50), 0: true_tip(0), 51: None, 33: true_tip(33)}.items():
        tips[frame] = tip
        stepwise(dict(tips))
    assert stepwise(tips) == mender(automatic)(tips)
    assert all(stepwise(tips)[frame].tip_px == tip for frame, tip in tips.items())
    assert stepwise() == automatic


def test_a_scale_gives_a_track_in_pixels_the_figures_that_it_would_have_had(films):
    bare = [replace(each, tip_mm=None, speed_mm_s=None) for each in track(lost, bad=())]
    with closing(FrameStore(Clip(lambda: iter(films["in-plane"])), TrackSettings())) as store:
        scaled = Retracker(bare, store, TrackSettings()).apply(
            ClipCorrections(), TrackSettings(spacing_mm=0.4)
        )[20]
    assert (scaled.length_mm, scaled.speed_mm_s, scaled.tip_r95_mm) == pytest.approx((32, 15, 2))


def test_a_new_scale_moves_no_tip_and_takes_seen_from_those_it_makes_too_vague(mender):
    automatic = track(lost, bad=())
    fine, coarse = (mender(automatic)(spacing_mm=size) for size in (0.4, 0.8))
    assert moved(coarse, automatic) == []
    assert fine[20].tip_mm == pytest.approx(np.multiply(true_tip(20), 0.4))
    assert (fine[20].length_mm, fine[20].speed_mm_s) == pytest.approx((32, 15))
    assert (fine[20].status, coarse[20].status, coarse[20].reason) == ("seen", "uncertain", "vague")


def test_corrected_frames_keep_their_place_in_the_world_until_the_zoom_changes(mender, films):
    def posed(at, frame):
        zoom = np.diag([0.7, 0.7, 1])[:2] if at >= 70 else np.eye(3)[:2]
        blobs = cv2.resize(np.random.default_rng(1).integers(0, 99, (14, 14), "u1"), (260, 240))
        pose = np.array([[0.2, 0, 0, 100], [0, 0.2, 0, 0], [0, 0, 1, at]])
        pixels = cv2.warpAffine(cv2.add(frame.pixels, blobs), zoom, (260, 240))
        return replace(frame, pixels=pixels, pose=pose)

    frames = [posed(*each) for each in enumerate(films["in-plane"])]
    mended = mender(track(lost), frames)({47: true_tip(47), 80: (50.0, 60.0)})
    for each in mended[47], mended[40]:
        assert each.world_mm == pytest.approx((100 + each.tip_mm[0], each.tip_mm[1], each.frame))
    assert (mended[80].tip_px, mended[80].tip_mm, mended[80].world_mm) == ((50, 60), None, None)


@pytest.mark.parametrize("seed", range(12))
def test_the_search_finds_the_best_of_all_paths(seed):
    rng, hand = np.random.default_rng(seed), Hand(2, 0.1, 0.6, 1.5, 3.0)
    rewards, swept = rng.normal(0, 2, (4, 5)).astype("f"), rng.normal(0, 1, (3, 5)).astype("f")
    away = np.column_stack([rng.normal(0, 2, 4), rng.uniform(1, 3, 4)])

    def worth(path):
        by_pace = dict.fromkeys(range(-2, 3), 0.0)
        for at, (start, end) in enumerate(pairwise(path)):
            best, pace = max(by_pace.values()), end - start
            cost = hand.leap_cost if AWAY not in (start, end) else away[at + (end == AWAY), 1]
            onward = dict.fromkeys(by_pace, best - cost * (not start == end == AWAY))
            if AWAY not in (start, end) and pace in by_pace:
                eased = max(own - min(0.6 * abs(pace - old), 1.5) for old, own in by_pace.items())
                gain = swept[at, end] - swept[at, start] - 0.1 * abs(pace)
                onward[pace] = max(onward[pace], eased + gain)
            by_pace = onward
        places = (away[at, 0] if x == AWAY else rewards[at, x] for at, x in enumerate(path))
        return max(by_pace.values()) + sum(places)

    best = max(map(worth, product(range(-1, 5), repeat=4)))
    assert worth(best_path(rewards, hand, away, swept).tolist()) == pytest.approx(best, abs=1e-4)
