"""Spreads a person's corrections to the frames round them.

Corrected frames cut a recording into stretches. From each end of a stretch, the needle is tracked
again until it rejoins the automatic track. A stretch depends only on its two ends, so an edit
redoes two stretches, and the outcome never depends on the order of the edits.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from needletrace.core.arrays import Array, Pair, Points, Polyline
from needletrace.core.clip import Frame
from needletrace.core.corrections import ClipCorrections
from needletrace.core.curve import distances_to_path
from needletrace.core.track import Estimate
from needletrace.tracking.measures import describe
from needletrace.tracking.method import Sighting
from needletrace.tracking.tracker import Tracker

# Frames tracked from a correction at each try, until the old track is rejoined.
REACHES = (60, 240, 960)
LEAD_IN = 8
REJOINED_AFTER = 10
SAME_TIP_PX = 3.0
# A shaft that passes further than this from a person's point belongs to something else.
SAME_SHAFT_PX = 15.0


@dataclass(frozen=True)
class _Stretch:
    """Frames [start, stop), with the corrections at `start` and at `stop`, where there are any."""

    start: int
    stop: int
    anchors: tuple[tuple[int, Pair | None], ...]
    entry_px: Pair | None


class Retracker:
    """Gives the track that a set of corrections leads to.

    Parameters
    ----------
    read_frames
        The frames [start, stop) of the recording.
    tracker_for
        A tracker like the one that made `automatic`, with a person's entry if there is one.
    spreads
        False for a method that cannot start from a given tip. Only corrected frames change then.
    """

    def __init__(
        self,
        automatic: Sequence[Estimate],
        read_frames: Callable[[int, int], Iterable[Frame]],
        tracker_for: Callable[[Pair | None], Tracker],
        *,
        spacing_mm: Pair | None = None,
        stills: bool = False,
        causal: bool = False,
        spreads: bool = True,
    ) -> None:
        self._automatic, self._read_frames = automatic, read_frames
        self._spacing_mm, self._stills = spacing_mm, stills
        self._causal, self._spreads = causal, spreads
        self._tracker_for = lru_cache(2)(tracker_for)
        self._unanchored = lru_cache(2)(self._track_all)
        self._mended: dict[_Stretch, Sequence[Estimate]] = {}

    def remember(self, corrections: ClipCorrections, estimates: Sequence[Estimate]) -> None:
        """Take an earlier outcome of `apply` on trust, so that it is not worked out again."""
        for stretch in self._stretches(corrections):
            if stretch.anchors or stretch.entry_px:
                self._mended[stretch] = estimates[stretch.start : stretch.stop]

    def apply(self, corrections: ClipCorrections) -> list[Estimate]:
        """One estimate a frame. Those that no correction affects are the automatic ones."""
        estimates: list[Estimate] = []
        for stretch in self._stretches(corrections):
            if stretch not in self._mended:
                mend = self._mend_still if self._stills else self._mend
                self._mended[stretch] = mend(stretch)
            estimates += self._mended[stretch]
        for index, kept in corrections.confirmed.items():
            if (kept.status, kept.tip_px) != (estimates[index].status, estimates[index].tip_px):
                shaft_px, radius_px = _shaft(kept), kept.tip_r95_px
                sighting = Sighting(kept.status, kept.confidence, shaft_px, radius_px, kept.reason)
                estimates[index] = self._described(sighting, estimates[index])
        return estimates

    def _stretches(self, corrections: ClipCorrections) -> Iterator[_Stretch]:
        tips, count = corrections.tips, len(self._automatic)
        cuts = range(count + 1) if self._stills else sorted({0, count, *tips})
        for start, stop in pairwise(cuts):
            ends = [start] if self._stills else [start, stop]
            anchors = tuple((end, tips[end]) for end in ends if end in tips)
            entry_px = (
                corrections.still_entries.get(start) if self._stills else corrections.entry_px
            )
            yield _Stretch(start, stop, anchors, entry_px)

    def _track_all(self, entry_px: Pair | None) -> Sequence[Estimate]:
        if entry_px is None:
            return self._automatic
        frames = self._read_frames(0, len(self._automatic))
        return list(self._tracker_for(entry_px).follow(frames, causal=self._causal))

    def _mend_still(self, stretch: _Stretch) -> list[Estimate]:
        index, anchors = stretch.start, dict(stretch.anchors)
        estimate = self._automatic[index]
        if anchors or stretch.entry_px:
            tracker, still = (
                self._tracker_for(stretch.entry_px),
                self._read_frames(index, index + 1),
            )
            [found] = (
                tracker.follow(still, anchors={0: anchors[index]})
                if anchors
                else tracker.examine(still)
            )
            estimate = replace(found, frame=index)
        return [self._placed(estimate, anchors[index], stretch.entry_px) if anchors else estimate]

    def _mend(self, stretch: _Stretch) -> list[Estimate]:
        before, anchors = self._unanchored(stretch.entry_px), dict(stretch.anchors)

        @cache
        def follow(first: int, last: int) -> dict[int, Estimate]:
            start, stop = max(first - LEAD_IN, 0), min(last + LEAD_IN + 1, len(before))
            placed = {at - start: tip for at, tip in anchors.items() if start <= at < stop}
            tracker = self._tracker_for(stretch.entry_px)
            found = tracker.follow(self._read_frames(start, stop), anchors=placed)
            return {at: replace(each, frame=at) for at, each in enumerate(found, start)}

        changed: dict[int, Estimate] = {}
        for anchor in anchors if self._spreads else ():
            limit = min(stretch.stop, len(before) - 1) if anchor == stretch.start else stretch.start
            if anchors[anchor] is None:
                limit = _reach_of_denial(before, anchor, limit)
            if limit != anchor and limit not in changed:
                changed |= _until_rejoined(follow, before, anchor, limit)
        estimates = [changed.get(at, before[at]) for at in range(stretch.start, stretch.stop)]
        if stretch.start in anchors:
            estimates[0] = self._placed(estimates[0], anchors[stretch.start], None)
        return estimates

    def _placed(self, found: Estimate, tip_px: Pair | None, entry_px: Pair | None) -> Estimate:
        """The estimate with exactly the person's tip, whatever the method made of it."""
        if tip_px is None:
            return self._described(Sighting("absent"), replace(found, speed_mm_s=None))
        points = np.array([tip_px] if entry_px is None else [tip_px, entry_px])
        shaft = found.shaft_px
        if shaft is not None and _ends_near(shaft, points):
            # The whole shaft gives a little, so that its last segment gets no kink.
            points = shaft + np.linspace(1, 0, len(shaft))[:, None] * (tip_px - shaft[0])
            points[0] = tip_px
        radius = found.tip_r95_px if found.status == "corrected" else None
        return self._described(Sighting("corrected", 1.0, points, radius, "by-hand"), found)

    def _described(self, sighting: Sighting, old: Estimate) -> Estimate:
        frame = Frame(np.empty((0, 0), np.uint8), old.time_s, old.source)
        return describe(sighting, old.frame, frame, self._spacing_mm, old.speed_mm_s)


def _reach_of_denial(before: Sequence[Estimate], anchor: int, limit: int) -> int:
    """The furthest frame that "no needle" may change.

    Denying a sure sighting denies that whole track. Denying a doubtful one, such as the tail after
    a withdrawal, says nothing against the sure frames beyond it.
    """
    if _is_sure(before[anchor]):
        return limit
    direction, end = (1 if limit >= anchor else -1), anchor
    while end != limit and before[end].tip_px and not _is_sure(before[end + direction]):
        end += direction
    return end


def _is_sure(estimate: Estimate) -> bool:
    return estimate.status == "seen" and not estimate.is_doubtful()


def _until_rejoined(
    follow: Callable[[int, int], dict[int, Estimate]],
    before: Sequence[Estimate],
    anchor: int,
    limit: int,
) -> dict[int, Estimate]:
    """New estimates from the anchor towards the limit, as far as they differ from the old."""
    direction = 1 if limit >= anchor else -1
    for reach in REACHES:
        end = anchor + direction * min(reach, abs(limit - anchor))
        found = follow(min(anchor, end), max(anchor, end))
        outwards = range(anchor, end + direction, direction)
        differing = 1
        for steps, index in enumerate(outwards, 1):
            if not _agree(found[index], before[index]):
                differing = steps
            if steps - differing >= REJOINED_AFTER or index == limit:
                return {at: found[at] for at in outwards[:differing]}
    return {at: found[at] for at in outwards}


def _agree(new: Estimate, old: Estimate) -> bool:
    if new.tip_px is None or old.tip_px is None:
        return new.tip_px == old.tip_px
    is_as_sure = new.status == old.status and new.confidence < old.confidence + 0.2
    return is_as_sure and math.dist(new.tip_px, old.tip_px) <= SAME_TIP_PX


def _ends_near(shaft: Polyline, points: Points) -> bool:
    is_same_tip = math.dist(shaft[0], points[0]) <= SAME_SHAFT_PX
    return is_same_tip and distances_to_path(points, shaft).max() <= SAME_SHAFT_PX


def _shaft(estimate: Estimate) -> Array | None:
    if estimate.shaft_px is None and estimate.tip_px is not None:
        return np.array([estimate.tip_px])
    return estimate.shaft_px
