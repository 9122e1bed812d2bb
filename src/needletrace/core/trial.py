"""Sums up an insertion from its frames, as they stream past."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from needletrace.core.track import Estimate

STEP_MM = 1.0
"""A tip must move this far to count as moving, as jitter would otherwise add to every length."""
PULL_BACK_MM = 5.0
"""A withdrawal of this much ends a pass."""
_SETTLING_FRAMES = 5


@dataclass(frozen=True)
class Trial:
    """From the tips that are `seen` or `corrected`. None without any, or without millimetres."""

    final_error_mm: float | None = None
    """From the target to the deepest point of the last pass."""
    depth_mm: float | None = None
    """The shaft's length in the image at that point."""
    radius_mm: float | None = None
    """Of its bend there. None also where that cannot be told from straight."""
    path_length_mm: float | None = None
    """All of the tip's travel, in and out."""
    insertion_time_s: float | None = None
    """From the first advance to the last."""
    passes: int | None = None
    unseen_advance_mm: float | None = None
    """How far the tip went in between one such tip and the next, with other frames between."""


class TrialLog:
    def __init__(self) -> None:
        self._mark: Estimate | None = None
        self._last: Estimate | None = None
        self._deepest: list[Estimate] = []
        self._path_mm = self._unseen_mm = self._in_mm = self._turn_mm = 0.0
        self._passes, self._is_going_in = 0, False
        self._advances_s: list[float | None] = []

    def add(self, now: Estimate) -> None:
        if not now.is_sure or now.tip_mm is None:
            return
        last, mark, self._last = self._last or now, self._mark or now, now
        self._mark, self._deepest = mark, self._deepest or [now]
        if now.frame > last.frame + 1:
            self._unseen_mm += max(_advance_mm(last, now), 0)
        if abs(advance_mm := _advance_mm(mark, now)) >= STEP_MM:
            self._mark, self._in_mm = now, self._in_mm + advance_mm
            self._path_mm += abs(advance_mm)
            self._turn(now, last)
        elif self._in_mm == self._turn_mm and (self._is_going_in or not self._passes):
            self._deepest = (
                [*self._deepest[1 - _SETTLING_FRAMES :], now]
                if advance_mm > -STEP_MM / 3
                else self._deepest
            )

    def _turn(self, now: Estimate, last: Estimate) -> None:
        """`_turn_mm` is the deepest point of a push, or the shallowest of a withdrawal."""
        beyond_mm = (self._in_mm - self._turn_mm) * (1 if self._is_going_in else -1)
        if beyond_mm <= -(PULL_BACK_MM if self._passes else STEP_MM):
            self._is_going_in = not self._is_going_in
            self._passes += self._is_going_in
        elif beyond_mm <= 0:
            return
        self._turn_mm = self._in_mm
        if self._is_going_in:
            self._deepest, self._advances_s = (
                [now],
                [(self._advances_s or [last.time_s])[0], now.time_s],
            )

    def trial(self) -> Trial:
        if not self._deepest or not self._mark or not self._last:
            return Trial()
        end, (first_s, last_s) = self._deepest[-1], self._advances_s or (None, None)
        errors_mm = [
            each.target_distance_mm for each in self._deepest if each.target_distance_mm is not None
        ]
        bend = abs(end.curvature_per_mm or 0)
        return Trial(
            median(errors_mm) if errors_mm else None,
            end.length_mm,
            1 / bend if bend > (end.curvature_r95_per_mm or 0) else None,
            self._path_mm + abs(_advance_mm(self._mark, self._last)),
            None if first_s is None or last_s is None else last_s - first_s,
            self._passes,
            self._unseen_mm,
        )


def _advance_mm(start: Estimate, end: Estimate) -> float:
    """Along the needle. Its sideways moves are the probe's or the tissue's."""
    assert start.tip_mm and end.tip_mm
    angles = (each.angle_deg for each in (start, end) if each.angle_deg is not None)
    heading = sum(cmath.exp(1j * math.radians(angle)) for angle in angles)
    return (
        ((complex(*end.tip_mm) - complex(*start.tip_mm)) / heading * abs(heading)).real
        if heading
        else 0.0
    )


def trial_of(estimates: Iterable[Estimate]) -> Trial:
    log = TrialLog()
    for estimate in estimates:
        log.add(estimate)
    return log.trial()
