"""Gives the track that a set of corrections leads to.

Each placed tip mends the frames round it, as far as the person's next answer each way. That depends
on nothing else, so the outcome never depends on the order of the edits, or on a restart.
"""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels, box_size
from needletrace.core.clip import UNTIMED_INTERVAL_S
from needletrace.core.corrections import ClipCorrections
from needletrace.core.curve import distances_to_path
from needletrace.core.settings import TrackSettings
from needletrace.core.track import SEEN_SHARE_OF_SECTOR, Estimate
from needletrace.reviewing.frame_store import FrameStore
from needletrace.reviewing.mending.footage import Footage
from needletrace.reviewing.mending.mend import REACHES_S, Mend
from needletrace.reviewing.remeasuring import Measurer, sighting_of
from needletrace.tracking.method import Sighting
from needletrace.tracking.tracker import tracker_for

type Answers = tuple[tuple[int, Pair | None], ...]
"""A person's tips, by frame. None means "no needle"."""

# Shares of the image's size: a denied tip's own place, and a shaft that passes by an entry.
_DENIED_REACH, _SAME_SHAFT = 0.07, 0.03
_LONGEST_GAP_S = 0.5


class Retracker:
    """`settings` are those that `automatic` was tracked with. Any thread may call `apply`."""

    def __init__(
        self, automatic: Sequence[Estimate], frames: FrameStore, settings: TrackSettings
    ) -> None:
        self._automatic, self._frames, self._settings = automatic, frames, settings
        times_s = np.array([each.time_s for each in automatic], float)
        usual_s = float(np.median(np.diff(times_s))) if len(automatic) > 1 else math.nan
        self._interval_s = usual_s if usual_s > 0 else UNTIMED_INTERVAL_S
        self._lock = threading.Lock()
        self._tracked = lru_cache(2)(self._tracked_afresh)
        self._spread = lru_cache(2**14)(self._spread_afresh)
        self._footage = lru_cache(2)(self._footage_afresh)
        self._still = lru_cache(2**14)(self._still_afresh)

    def prepare(self) -> None:
        """Do now what would slow the first tip or scale."""
        self._footage(self._settings, 0, (0, 0))
        self._tracked(self._settings).prepare()

    def apply(self, corrections: ClipCorrections, in_force: TrackSettings) -> list[Estimate]:
        """One estimate a frame. Those that no correction affects are the automatic ones."""
        # A scale or a target changes no tip, so nothing is tracked again for it.
        was = self._settings
        tracked_as = replace(
            in_force, spacing_mm=was.spacing_mm, scale=was.scale, target_px=was.target_px
        )
        with self._lock:
            tracked = self._tracked(tracked_as)
            old = tracked.old
            changes = self._stills if in_force.stills else self._stretches
            answers = changes(corrections, tracked_as)
            for frame, kept in corrections.confirmed.items():
                if not _is_same(sighting_of(kept), answers.get(frame) or sighting_of(old[frame])):
                    answers[frame] = sighting_of(kept)
            for frame, entry_px in corrections.still_entries.items():
                if frame in corrections.checked:
                    answer = answers.get(frame) or sighting_of(old[frame])
                    answers[frame] = self._entering_at(answer, entry_px, frame)
            return tracked.measured(answers, in_force)

    def _tracked_afresh(self, settings: TrackSettings) -> Measurer:
        estimates = self._automatic
        if settings != self._settings:
            tracker, frames = tracker_for(settings), self._frames.frames(0, len(estimates))
            follow = partial(tracker.follow, causal=settings.causal)
            estimates = list(tracker.examine(frames) if settings.stills else follow(frames))
        return Measurer(estimates, self._frames, settings)

    def _stills(self, corrections: ClipCorrections, settings: TrackSettings) -> dict[int, Sighting]:
        tips, entries = corrections.tips, corrections.still_entries
        return {
            frame: Sighting("absent")
            if frame in tips and tips[frame] is None
            else self._still(settings, frame, tips.get(frame), entries.get(frame))
            for frame in {*tips, *entries}
        }

    def _still_afresh(
        self, settings: TrackSettings, frame: int, tip_px: Pair | None, entry_px: Pair | None
    ) -> Sighting:
        found = self._tracked(settings).old[frame]
        if entry_px:
            settings = replace(settings, entry_px=entry_px)
            [found] = tracker_for(settings).examine(self._frames.frames(frame, frame + 1))
        if tip_px is None:
            return sighting_of(found)
        footage = Footage(lambda _: self._pixels(frame), _for_network(settings), 0, tip_px, None)
        return Mend(footage, [replace(found, frame=0)], 0, tip_px, {}, None).placed()

    def _stretches(
        self, corrections: ClipCorrections, settings: TrackSettings
    ) -> dict[int, Sighting]:
        tips, order = corrections.tips, sorted(corrections.tips)
        answers: dict[int, Sighting] = {}
        distances: dict[int, int] = {}
        for place, frame in enumerate(order):
            reach = math.ceil(REACHES_S[-1] / self._interval_s) if tips[frame] else math.inf
            # An answer out of reach is left out, so that it does not make this one be sought again.
            nearest = order[max(place - 1, 0) : place + 2]
            limits = {at: tips[at] for at in nearest if 0 < abs(at - frame) <= reach}
            while True:
                own = self._spread(settings, frame, tips[frame], tuple(limits.items()))
                # Confirming what is shown must change nothing, so a confirmed frame is a limit only
                # where it would be contradicted.
                crossed = self._contradicted(own, corrections.confirmed, frame)
                if not crossed:
                    break
                for at in crossed:
                    same_side = [other for other in limits if (other > frame) == (at > frame)]
                    limits = {key: limits[key] for key in limits if key not in same_side}
                    limits[at] = corrections.confirmed[at].tip_px
            for at, answer in own.items():
                if abs(at - frame) < distances.get(at, math.inf):
                    answers[at], distances[at] = answer, abs(at - frame)
        return answers

    def _contradicted(
        self, answers: Mapping[int, Sighting], confirmed: Mapping[int, Estimate], frame: int
    ) -> list[int]:
        """The nearest confirmed frame on each side that has another answer."""
        crossed = []
        for at in sorted(answers.keys() & confirmed.keys() - {frame}):
            shaft_px, tip_px = answers[at].shaft_px, confirmed[at].tip_px
            if shaft_px is None or tip_px is None:
                crossed += [at] * ((shaft_px is None) != (tip_px is None))
            elif math.dist(shaft_px[0], tip_px) > SEEN_SHARE_OF_SECTOR / 3 * self._size_px(frame):
                crossed.append(at)
        return [at for at in crossed if at < frame][-1:] + [at for at in crossed if at > frame][:1]

    def _spread_afresh(
        self, settings: TrackSettings, frame: int, tip_px: Pair | None, limits: Answers
    ) -> dict[int, Sighting]:
        old, spreads = self._tracked(settings).old, settings.method == "default"
        if tip_px is None:
            cleared = self._denied(old, frame, dict(limits)) if spreads else []
            return dict.fromkeys([frame, *cleared], Sighting("absent"))
        footage = self._footage(settings, frame, tip_px)
        mend = Mend(footage, old, frame, tip_px, dict(limits), settings.spacing_mm)
        return {**(mend.followers() if spreads else {}), frame: mend.placed()}

    def _footage_afresh(self, settings: TrackSettings, frame: int, tip_px: Pair) -> Footage:
        return Footage(self._pixels, _for_network(settings), frame, tip_px, self._interval_s)

    def _denied(
        self, old: Sequence[Estimate], frame: int, limits: Mapping[int, object]
    ) -> list[int]:
        """The frames round one without a needle in which the tip is at the same false place.

        Denying a doubtful tip, such as the tail after a withdrawal, says nothing against sure ones.
        """
        denied, cleared = old[frame], list[int]()
        if denied.tip_px is None:
            return cleared
        reach_px = _DENIED_REACH * self._size_px(frame)
        for side in range(frame + 1, len(old)), range(frame - 1, -1, -1):
            last = frame
            for at in side:
                tip_px, is_late = old[at].tip_px, abs(at - last) * self._interval_s > _LONGEST_GAP_S
                if at in limits or (is_late and abs(at - last) > 1):
                    break
                if tip_px is None:
                    continue
                is_spared = denied.is_doubtful() and not old[at].is_doubtful()
                if is_spared or math.dist(tip_px, denied.tip_px) > reach_px:
                    break
                cleared.append(last := at)
        return cleared

    def _entering_at(self, answer: Sighting, entry_px: Pair, frame: int) -> Sighting:
        """A shaft that does not pass by a person's entry gives way to a straight one."""
        shaft_px = answer.shaft_px
        if shaft_px is None or math.dist(shaft_px[0], entry_px) == 0:
            return answer
        reach_px = _SAME_SHAFT * self._size_px(frame)
        if len(shaft_px) > 1 and distances_to_path(np.array([entry_px]), shaft_px)[0] <= reach_px:
            return answer
        return replace(answer, shaft_px=np.array([shaft_px[0], entry_px]))

    def _pixels(self, frame: int) -> Pixels:
        return next(self._frames.frames(frame, frame + 1)).pixels

    def _size_px(self, frame: int) -> float:
        return box_size((0, 0, *self._frames.facts(frame).size_px))


def _for_network(settings: TrackSettings) -> TrackSettings:
    """Another method's model is no needle detector."""
    return settings if settings.method == "default" else replace(settings, model=None)


def _is_same(one: Sighting, other: Sighting) -> bool:
    def points(sighting: Sighting) -> Array:
        return np.empty((0, 2)) if sighting.shaft_px is None else sighting.shaft_px

    a, b = points(one), points(other)
    return one.status == other.status and a.shape == b.shape and np.allclose(a, b, 0, 0.01)
