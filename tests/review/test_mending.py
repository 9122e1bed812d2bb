from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace.core.clip import Frame
from needletrace.core.corrections import ClipCorrections
from needletrace.core.track import Estimate
from needletrace.reviewing.retracking import Retracker

COUNT = 1000
BAD = range(300, 620)


def true_tip(frame):
    return 50.0 + frame / 10, 80.0


def estimate(frame, tip):
    shaft = np.array([tip, (0.0, tip[1])])
    return Estimate(frame, "seen", 0.9, time_s=float(frame), tip_px=tip, shaft_px=shaft)


class RightTracker:
    """Finds the true needle, which it knows from a frame's time, and notes what it was given."""

    def __init__(self):
        self.frames_read, self.anchor_times = 0, []

    def follow(self, frames, *, anchors=None, causal=False):
        frames = list(frames)
        self.frames_read += len(frames)
        self.anchor_times += [frames[place].time_s for place in anchors or ()]
        return [estimate(int(frame.time_s), true_tip(frame.time_s)) for frame in frames]


AUTOMATIC = [estimate(at, (200.0, 10.0) if at in BAD else true_tip(at)) for at in range(COUNT)]


def mender(tracker=None, **options):
    tracker = tracker or RightTracker()

    def frames(start, stop):
        return [Frame(np.zeros((1, 1), np.uint8), float(at)) for at in range(start, stop)]

    return Retracker(AUTOMATIC, frames, lambda entry_px: tracker, spacing_mm=(0.2, 0.1), **options)


def changed(estimates):
    return [at for at, each in enumerate(estimates) if each is not AUTOMATIC[at]]


def test_one_tip_mends_a_long_bad_stretch_and_nothing_else():
    tracker = RightTracker()
    estimates = mender(tracker).apply(ClipCorrections({400: (91.0, 81.0)}))
    assert changed(estimates) == list(BAD)
    assert all(each.tip_px == true_tip(each.frame) for each in estimates if each.frame != 400)
    assert set(tracker.anchor_times) == {400.0}
    placed = estimates[400]
    assert (placed.status, placed.tip_px, placed.time_s) == ("corrected", (91.0, 81.0), 400.0)
    assert placed.tip_mm == pytest.approx((18.2, 8.1))
    assert placed.shaft_px.tolist() == [[91.0, 81.0], [0.0, 80.0]]


def test_a_tip_far_from_any_shaft_does_not_borrow_one():
    placed = mender().apply(ClipCorrections({10: (51.0, 200.0)}))[10]
    assert (placed.tip_px, placed.shaft_px, placed.angle_deg) == ((51.0, 200.0), None, None)


def test_a_method_that_cannot_start_from_a_tip_changes_only_that_frame():
    assert changed(mender(spreads=False).apply(ClipCorrections({400: None}))) == [400]


@pytest.mark.parametrize(("denied", "cleared"), [(45, range(40, 50)), (20, range(50))])
def test_no_needle_clears_sure_frames_only_when_said_of_a_sure_frame(denied, cleared):
    class Blind:
        def follow(self, frames, anchors):
            return [Estimate(0, "absent", 0.0) for _ in frames]

    automatic = AUTOMATIC[:40] + [replace(each, status="predicted") for each in AUTOMATIC[40:50]]
    estimates = Retracker(automatic, range, lambda _: Blind()).apply(
        ClipCorrections({denied: None})
    )
    assert [each.frame for each in estimates if each.status == "absent"] == list(cleared)


def test_a_confirmed_frame_withstands_a_correction_beside_it():
    corrections = ClipCorrections({400: true_tip(400)}, confirmed={401: AUTOMATIC[401]})
    assert mender().apply(corrections)[401].tip_px == (200.0, 10.0)


def test_a_remembered_outcome_is_not_tracked_again():
    corrections, tracker = ClipCorrections({400: true_tip(400)}), RightTracker()
    resumed = mender(tracker)
    resumed.remember(corrections, mender().apply(corrections))
    assert changed(resumed.apply(corrections)) == list(BAD)
    assert tracker.frames_read == 0


@given(st.lists(st.sampled_from([0, 1, 299, 300, 400, 401, 700, 999]), max_size=4), st.booleans())
def test_the_order_of_edits_does_not_matter(frames, is_absent):
    tips, stepwise = {}, mender()
    for frame in frames:
        tips[frame] = None if is_absent else true_tip(frame)
        stepwise.apply(ClipCorrections(dict(tips)))
    one, other = (each.apply(ClipCorrections(tips)) for each in (stepwise, mender()))
    assert [(each.frame, each.tip_px) for each in one] == [
        (at, each.tip_px) for at, each in enumerate(other)
    ]
    assert all(one[frame].tip_px == tip for frame, tip in tips.items())
    assert changed(stepwise.apply(ClipCorrections())) == []
