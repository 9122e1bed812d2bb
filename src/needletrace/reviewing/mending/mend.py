"""Carries one placed tip to the frames on both sides, as far as it contradicts them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.cpu import on_all_cores
from needletrace.core.track import SEEN_RADIUS_MM, SEEN_SHARE_OF_SECTOR, Estimate
from needletrace.detection.layout import INPUT_PX
from needletrace.reviewing.mending.course import Course, best_course
from needletrace.reviewing.mending.footage import Footage
from needletrace.reviewing.mending.search import best_track
from needletrace.reviewing.mending.shafts import heading_votes, in_line, shaft_to
from needletrace.reviewing.mending.strip import Strip
from needletrace.tracking.method import Sighting

REACHES_S = (1.2, 4.0, 18.0)
"""How far each way a tip is followed at each try, until the old track is rejoined."""
REJOINED_S, ESTABLISHED_S = 0.16, 0.3
# Shares of the distance at which two tips contradict each other: the least to which a small
# correction lowers it, the most that a doubtful tip within it is moved, and what still differs.
_LEAST_CONTRADICTION, _NUDGE, _DIFFERING = 0.15, 0.3, 0.6
# In the view's units, at the placed tip and for each second from it.
_RADIUS, _RADIUS_GROWTH, _WIDEST_RADIUS = 8.0, 30.0, 60.0
_STRIP_REACH = {True: (14, 90), False: (45, 60)}
_STRIP_GROWTH = 2
"""A tip that is followed for longer may cross the whole image."""


class Mend:
    """The frames round one placed tip.

    Parameters
    ----------
    old
        The track without any placed tip.
    limits
        A person's nearest answers before and after it, where there are any, by frame.
    """

    def __init__(
        self,
        footage: Footage,
        old: Sequence[Estimate],
        frame: int,
        tip_px: Pair,
        limits: Mapping[int, Pair | None],
        spacing_mm: Pair | None,
    ) -> None:
        self._footage, self._old, self._frame, self._limits = footage, old, frame, limits
        tip, self._unit_px = complex(*tip_px), footage.view.unit_px
        self._ends = {
            -1: max((at for at in limits if at < frame), default=0),
            1: min((at for at in limits if at > frame), default=len(old) - 1),
        }
        around = self._frames(-1, 3.0)[:0:-1], self._frames(1, 3.0)
        nearby = sorted((old[at] for side in around for at in side), key=self._apart_s)
        self._course = Course(tip, self._unit_px)
        if footage.is_in_plane:
            votes = ((each, self._apart_s(each)) for each in nearby)
            self._votes = heading_votes(tip, footage.evidence(frame), votes)
            self._course = best_course(footage, [frame], tip, self._votes)
        shafts = (each.shaft_px for each in nearby)
        self._shafts = [each for each in shafts if in_line(each, tip, self._unit_px)][:8]
        widest_px = SEEN_SHARE_OF_SECTOR * INPUT_PX * self._unit_px
        widest_px = SEEN_RADIUS_MM / max(spacing_mm) if spacing_mm else widest_px
        self._widest_px = self._apart_px = widest_px
        # Someone who moves a tip a little cares about so small a difference.
        moved_px = self._gap_px(frame, tip)
        if moved_px < widest_px:
            self._apart_px = max(_DIFFERING * moved_px, _LEAST_CONTRADICTION * widest_px)

    def placed(self) -> Sighting:
        shaft_px = self._shaft(self._frame, self._course.tip_px)
        return Sighting("corrected", 1.0, shaft_px, None, "by-hand")

    def followers(self) -> dict[int, Sighting]:
        """New answers for the other frames that the tip changes."""
        is_room = any(abs(end - self._frame) > (end in self._limits) for end in self._ends.values())
        if not is_room:
            return {}
        tries = {-1: 0, 1: 0}
        while True:
            sides = {way: self._frames(way, REACHES_S[tries[way]]) for way in tries}
            tips = self._tips(sides, _STRIP_GROWTH if any(tries.values()) else 1)
            stretches = {way: self._stretch(sides[way], tips) for way in tries}
            unfinished = [
                way
                for way, (_, has_ended) in stretches.items()
                if not has_ended and sides[way][-1] != self._ends[way]
                if tries[way] + 1 < len(REACHES_S)
            ]
            if not unfinished:
                break
            tries |= {way: tries[way] + 1 for way in unfinished}
        answers = {at: self._answer(at, tips[at]) for own, _ in stretches.values() for at in own}
        return {at: answer for at, answer in answers.items() if answer}

    def _apart_s(self, estimate: Estimate) -> float:
        return abs(estimate.frame - self._frame) * self._footage.interval_s

    def _frames(self, way: int, reach_s: float) -> range:
        """Outwards from the placed tip's own."""
        steps = min(
            math.ceil(reach_s / self._footage.interval_s), abs(self._ends[way] - self._frame)
        )
        return range(self._frame, self._frame + way * (steps + 1), way)

    def _tips(self, sides: Mapping[int, range], growth: int) -> dict[int, complex]:
        stride = self._footage.stride
        moments = sorted({at for side in sides.values() for at in (*side[::stride], side[-1])})
        pins = {moments.index(at): tip for at, tip in self._limits.items() if at in moments}
        old = [self._old[at] for at in moments]
        footage, tip = self._footage, self._course.tip_px
        on_all_cores(footage.steadied, moments)
        if footage.is_in_plane:
            self._course = best_course(footage, moments, tip, self._votes)
        across, along = _STRIP_REACH[footage.is_in_plane]
        strip = Strip(footage, moments, self._course, (across, along * growth))
        found, is_in_view = best_track(footage, strip, old, moments.index(self._frame), tip, pins)
        frames = range(moments[0], moments[-1] + 1)
        tips = np.interp(frames, moments, found)
        tips[np.interp(frames, moments, is_in_view) < 0.25] = np.nan
        return dict(zip(frames, tips.tolist(), strict=True))

    def _gap_px(self, frame: int, tip: complex) -> float:
        old_px = self._old[frame].tip_px
        return abs(tip - complex(*old_px)) if old_px else math.inf

    def _stretch(self, side: range, tips: Mapping[int, complex]) -> tuple[range, bool]:
        """The frames until the new track ends or rejoins the old, and whether it does either."""
        settle, last = math.ceil(REJOINED_S / self._footage.interval_s), 0
        # Whether the old track here is the very one that the person took from `seen`.
        is_denied = self._is_seen(self._frame)
        for steps, frame in enumerate(side[1:], 1):
            if math.isnan(tips[frame].real) or frame in self._limits:
                return side[1:steps], True
            gap_px = self._gap_px(frame, tips[frame])
            was_px = self._old[frame - side.step].tip_px
            if was_px is None or self._gap_px(frame, complex(*was_px)) > self._widest_px:
                is_denied = False
            if not is_denied and self._is_established(frame, side.step):
                return side[1 : last + 1], True
            if gap_px > self._bar_px(frame) * (1 if self._is_seen(frame) else _DIFFERING):
                last = steps
            elif self._is_seen(frame) or steps - last >= settle:
                return side[1 : last + 1], True
        return side[1 : last + 1], False

    def _is_seen(self, frame: int) -> bool:
        return self._old[frame].status == "seen"

    def _is_established(self, frame: int, way: int) -> bool:
        """Whether a run of seen frames starts here that is too long to be a passing mistake."""
        steps = range(math.ceil(ESTABLISHED_S / self._footage.interval_s) + 1)
        frames = (frame + way * step for step in steps)
        return all(self._is_seen(at) for at in frames if 0 <= at < len(self._old))

    def _bar_px(self, frame: int) -> float:
        """The gap that contradicts a frame. Correcting a guess says little against a seen tip."""
        is_spared = self._is_seen(frame) and not self._is_seen(self._frame)
        return self._widest_px if is_spared else self._apart_px

    def _answer(self, frame: int, tip: complex) -> Sighting | None:
        old, gap_px = self._old[frame], self._gap_px(frame, tip)
        # The new tip has an error too, so it replaces only one that no nudge brings within the bar.
        if old.tip_px is None or gap_px > (1 + _NUDGE) * self._bar_px(frame):
            radius = min(_RADIUS + _RADIUS_GROWTH * self._apart_s(old), _WIDEST_RADIUS)
            shaft_px = self._shaft(frame, tip)
            return Sighting("uncertain", 0.5, shaft_px, radius * self._unit_px, "follows-hand")
        nudge_px, is_seen = _NUDGE * self._apart_px, self._is_seen(frame)
        if gap_px < (self._bar_px(frame) if is_seen else nudge_px):
            return None
        # The old tip may be as right as the new one, so it gives way only a little.
        was = complex(*old.tip_px)
        shaft_px = self._shaft(frame, was + (tip - was) * nudge_px / gap_px)
        kept = Sighting(old.status, old.confidence, shaft_px, max(old.tip_r95_px or 0, gap_px))
        if is_seen:
            return replace(kept, status="uncertain", reason="follows-hand")
        return replace(kept, reason=old.reason)

    def _shaft(self, frame: int, tip: complex) -> Array:
        if not self._footage.is_in_plane:
            return np.array([[tip.real, tip.imag]])
        stride = self._footage.stride
        moment = self._frame + int((frame - self._frame) / stride) * stride
        known = [self._old[frame].shaft_px, *self._shafts]
        return shaft_to(tip, self._course.heading, self._footage.evidence(moment), known)
