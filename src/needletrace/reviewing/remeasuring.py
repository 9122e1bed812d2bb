"""Works out the millimetres, angles and speeds of frames that a correction or a scale changes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.settings import TrackSettings
from needletrace.core.track import SEEN_RADIUS_MM, Estimate
from needletrace.reviewing.frame_store import FRAMES_AHEAD, FrameStore
from needletrace.tracking.measures import (
    SHORTEST_BENT_MM,
    SPEED_WINDOW_S,
    Speedometer,
    aimed,
    describe,
)
from needletrace.tracking.method import Sighting


def sighting_of(estimate: Estimate) -> Sighting:
    shaft_px = estimate.shaft_px
    if estimate.tip_px is None:
        shaft_px = None
    else:  # Files hold the tip more exactly than the shaft.
        shaft_px = np.vstack([estimate.tip_px, *(() if shaft_px is None else shaft_px[1:])])
    return Sighting(
        estimate.status, estimate.confidence, shaft_px, estimate.tip_r95_px, estimate.reason
    )


class Measurer:
    """`settings` are those that the `old` estimates were measured with."""

    def __init__(
        self, old: Sequence[Estimate], frames: FrameStore, settings: TrackSettings
    ) -> None:
        self.old, self._frames, self._settings = old, frames, settings
        self._aimed, self._rescaled = lru_cache(2)(self._aim), lru_cache(2)(self._rescale)
        self._in_rows = lru_cache(2)(self._measure_in_rows)

    def prepare(self) -> None:
        """The slow half of a first scale."""
        if not self._settings.spacing_mm and len(self.old) <= FRAMES_AHEAD:
            self._frames.facts(len(self.old) - 1)  # The reader must not be held up.
            self._in_rows(_shape_of((self._settings.pixel_aspect, 1)))

    def measured(self, answers: Mapping[int, Sighting], in_force: TrackSettings) -> list[Estimate]:
        """The old estimates with these answers among them, all at the spacing in force."""
        spacing_mm, target_px = in_force.spacing_mm, in_force.target_px
        estimates = list(self._aimed(spacing_mm, target_px))
        for frame, answer in answers.items():
            # A shaft that was slid to a new tip has lost the fine shape that gives its bend.
            answer = replace(answer, curvature_sd_per_px=math.inf)
            estimate = _vetted(self._described(answer, self.old[frame], spacing_mm))
            estimates[frame] = aimed(estimate, target_px, spacing_mm)
        if not in_force.stills:
            _update_speeds(estimates, sorted(answers), spacing_mm)
        return estimates

    def _aim(self, spacing_mm: Pair | None, target_px: Pair | None) -> Sequence[Estimate]:
        if (spacing_mm, target_px) == (self._settings.spacing_mm, self._settings.target_px):
            return self.old
        return [aimed(each, target_px, spacing_mm) for each in self._rescaled(spacing_mm)]

    def _rescale(self, spacing_mm: Pair | None) -> Sequence[Estimate]:
        was_mm = self._settings.spacing_mm
        if spacing_mm == was_mm:
            return self.old
        if spacing_mm is None:
            return self._in_rows(None)
        # The tracker knew the bend, and how far to trust it, better than a stored shaft tells.
        if was_mm and _shape_of(was_mm) == _shape_of(spacing_mm):
            return [_grown(each, spacing_mm, was_mm[1]) for each in self.old]
        return [_grown(each, spacing_mm, 1) for each in self._in_rows(_shape_of(spacing_mm))]

    def _measure_in_rows(self, shape: Pair | None) -> Sequence[Estimate]:
        """The old estimates as if rows were 1 mm apart, or without millimetres."""
        estimates = [self._described(sighting_of(each), each, shape) for each in self.old]
        if not self._settings.stills:
            _update_speeds(estimates, range(len(estimates)), shape)
        return estimates

    def _described(self, answer: Sighting, old: Estimate, spacing_mm: Pair | None) -> Estimate:
        facts = self._frames.facts(old.frame)
        frame = replace(facts.frame, time_s=old.time_s, source=old.source)
        spacing_mm = None if facts.is_zoomed else spacing_mm
        return describe(answer, old.frame, frame, spacing_mm, aspect=self._settings.pixel_aspect)


def _shape_of(spacing: Pair) -> Pair:
    return round(spacing[0] / spacing[1], 4), 1.0


def _grown(old: Estimate, spacing_mm: Pair, was_row_mm: float) -> Estimate:
    """At another spacing of the same shape, which is far quicker than measuring again."""
    if not (old.tip_px and old.tip_mm):
        return old
    growth = spacing_mm[1] / was_row_mm
    length_mm = old.length_mm and old.length_mm * growth
    is_bent = length_mm is None or length_mm >= SHORTEST_BENT_MM
    bend = old.curvature_per_mm, old.curvature_r95_per_mm, old.deflection_mm
    curvature, doubt, deflection = bend if is_bent else (None,) * 3
    grown = replace(
        old,
        tip_mm=(old.tip_px[0] * spacing_mm[0], old.tip_px[1] * spacing_mm[1]),
        tip_r95_mm=old.tip_r95_px and old.tip_r95_px * max(spacing_mm),
        length_mm=length_mm,
        speed_mm_s=old.speed_mm_s and old.speed_mm_s * growth,
        curvature_per_mm=curvature and curvature / growth,
        curvature_r95_per_mm=doubt and doubt / growth,
        deflection_mm=deflection and deflection * growth,
    )
    return _vetted(grown)


def _vetted(estimate: Estimate) -> Estimate:
    is_vague = estimate.status == "seen" and (estimate.tip_r95_mm or 0) > SEEN_RADIUS_MM
    return replace(estimate, status="uncertain", reason="vague") if is_vague else estimate


def _update_speeds(
    estimates: list[Estimate], changed: Sequence[int], spacing_mm: Pair | None
) -> None:
    """A speed is read over the last moment, so it changes for a moment after a tip does."""
    done = -1
    speedometer = Speedometer(spacing_mm)

    def read(frame: int) -> float | None:
        each = estimates[frame]
        shaft_px = each.shaft_px if each.tip_mm else None
        return speedometer.read(Sighting(each.status, shaft_px=shaft_px), each.time_s)

    def is_recent(earlier: int, later: int) -> bool:
        start_s, end_s = estimates[earlier].time_s, estimates[later].time_s
        return start_s is not None and end_s is not None and end_s - start_s < SPEED_WINDOW_S

    for frame in changed if spacing_mm else ():
        if frame > done + 1:
            start, speedometer = frame, Speedometer(spacing_mm)
            while start > 0 and is_recent(start, frame):
                start -= 1
            for earlier in range(start, frame):
                read(earlier)
            done = frame - 1
        while done + 1 < len(estimates) and (done < frame or is_recent(frame, done)):
            done += 1
            estimates[done] = replace(estimates[done], speed_mm_s=read(done))
