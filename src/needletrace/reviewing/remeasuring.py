"""Works out the millimetres, angles and speeds of frames that a correction or a scale changes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.settings import TrackSettings
from needletrace.core.track import SEEN_RADIUS_MM, Estimate
from needletrace.reviewing.frame_store import FrameStore
from needletrace.tracking.measures import SPEED_WINDOW_S, Speedometer, aimed, describe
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
    """`settings` are those that the old estimates were measured with."""

    def __init__(self, frames: FrameStore, settings: TrackSettings) -> None:
        self._frames, self._settings = frames, settings
        self._old: Sequence[Estimate] = ()
        self._rescaled = lru_cache(2)(self._rescaled_afresh)

    def measured(
        self, old: Sequence[Estimate], answers: Mapping[int, Sighting], in_force: TrackSettings
    ) -> list[Estimate]:
        """The old estimates with these answers among them, all at the spacing in force."""
        if old is not self._old:
            self._old = old
            self._rescaled.cache_clear()
        spacing_mm, target_px = in_force.spacing_mm, in_force.target_px
        estimates = list(self._rescaled(spacing_mm, target_px))
        for frame, answer in answers.items():
            # A shaft that was slid to a new tip has lost the fine shape that gives its bend.
            answer = replace(answer, curvature_sd_per_px=math.inf)
            estimate = self._described(answer, old[frame], spacing_mm)
            estimates[frame] = aimed(estimate, target_px, spacing_mm)
        if not in_force.stills:
            _update_speeds(estimates, sorted(answers), spacing_mm)
        return estimates

    def _rescaled_afresh(
        self, spacing_mm: Pair | None, target_px: Pair | None
    ) -> Sequence[Estimate]:
        estimates, was = self._old, self._settings
        if spacing_mm != was.spacing_mm:
            estimates = [self._at_spacing(each, spacing_mm) for each in estimates]
            if not was.stills:
                _update_speeds(estimates, range(len(estimates)), spacing_mm)
        elif target_px == was.target_px:
            return estimates
        return [aimed(each, target_px, spacing_mm) for each in estimates]

    def _at_spacing(self, old: Estimate, spacing_mm: Pair | None) -> Estimate:
        estimate, was_mm = (
            self._described(sighting_of(old), old, spacing_mm),
            self._settings.spacing_mm,
        )
        if not (estimate.tip_mm and spacing_mm and was_mm):
            return estimate
        # The tracker knew the bend, and how far to trust it, better than a stored shaft tells.
        growth = spacing_mm[1] / was_mm[1]
        return replace(
            estimate,
            curvature_per_mm=old.curvature_per_mm and old.curvature_per_mm / growth,
            curvature_r95_per_mm=old.curvature_r95_per_mm and old.curvature_r95_per_mm / growth,
            deflection_mm=old.deflection_mm and old.deflection_mm * growth,
        )

    def _described(self, answer: Sighting, old: Estimate, spacing_mm: Pair | None) -> Estimate:
        facts = self._frames.facts(old.frame)
        spacing_mm = None if facts.is_zoomed else spacing_mm
        radius_mm = (answer.tip_r95_px or 0) * max(spacing_mm or (0,))
        if answer.status == "seen" and radius_mm > SEEN_RADIUS_MM:
            answer = replace(answer, status="uncertain", reason="vague")
        frame = replace(facts.frame, time_s=old.time_s, source=old.source)
        return describe(answer, old.frame, frame, spacing_mm, aspect=self._settings.pixel_aspect)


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
