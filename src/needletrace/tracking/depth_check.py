"""Holds a robot's depths against the image. They place a hidden tip, and can deny a seen one.

They never move a tip that is `seen`, so a wrong log cannot make a confident error. A log is
judged by strides of the tip that the image shows: if it does not match those, it is not used.
"""

from collections import deque
from dataclasses import replace
from statistics import median
from typing import NamedTuple, Self

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.curve import resample
from needletrace.core.paths import move_tip
from needletrace.core.search import best_of
from needletrace.core.track import SEEN_RADIUS_MM, SURE_CONFIDENCE
from needletrace.tracking.method import Sighting

STRIDE_MM, STRIDE_SLACK_MM = 4.0, 1.6
MOST_APART_MM = 2.5
_FEWEST_TO_CONDEMN = 2
_MARKS, _MARK_STEP_MM = 9, 1.0
_LEAST_RADIUS_MM, _RADIUS_GROWTH = 1.5, 0.1


class _Mark(NamedTuple):
    """A tip, as x + iy in millimetres, with the depth that the log gave it."""

    tip_mm: complex
    heading: complex
    depth_mm: float
    shaft_mm: Array


class DepthCheck:
    def __init__(self, spacing_mm: Pair) -> None:
        self._spacing_mm = np.array(spacing_mm)
        self.agreed = self.disagreed = 0
        """Strides so far."""
        self._last: _Mark | None = None
        self._step_start: _Mark | None = None
        self._stride_start: _Mark | None = None
        self._marks: deque[_Mark] = deque(maxlen=_MARKS)
        """The ends of the last few steps that tip and log took together."""

    @property
    def is_wrong(self) -> bool:
        return self.disagreed >= _FEWEST_TO_CONDEMN and 2 * self.disagreed > self.agreed

    @property
    def is_borne_out(self) -> bool:
        return self.agreed > 2 * self.disagreed

    def judged(self, sighting: Sighting, depth_mm: float | None, verdict: Self) -> Sighting:
        """`verdict` is this check, or one that has looked further ahead."""
        if sighting.shaft_px is None or len(sighting.shaft_px) < 2 or depth_mm is None:
            if sighting.shaft_px is None:
                self._stride_start = None
            return sighting
        shaft_mm = sighting.shaft_px * self._spacing_mm
        tip_mm, behind_mm = (complex(*point) for point in shaft_mm[:2].tolist())
        heading = (tip_mm - behind_mm) / (abs(tip_mm - behind_mm) or 1)
        now = _Mark(tip_mm, heading, depth_mm, shaft_mm)
        if sighting.status in ("seen", "uncertain") and sighting.confidence >= SURE_CONFIDENCE:
            self._note(now)
        # Before any step there is only the first tip, which may still deny a seen one.
        first = [self._step_start] if self._step_start and sighting.status == "seen" else []
        marks = self._marks or first
        if not marks or verdict.is_wrong or sighting.status == "corrected":
            return sighting
        is_hidden = sighting.status == "predicted"
        is_placed = is_hidden and verdict.is_borne_out
        moved_mm = _moved_mm(marks[-1], now)
        if abs(moved_mm.imag) > SEEN_RADIUS_MM + 0.1 * abs(moved_mm.real):
            if not is_placed:
                return sighting
            now = marks[-1]  # The guess has strayed to something else.
        # Any one tip may be wrong, so several say how far this one falls short.
        short_mm = median(depth_mm - each.depth_mm - _moved_mm(each, now).real for each in marks)
        if not is_hidden and abs(short_mm) <= MOST_APART_MM:
            return sighting
        radius_mm = _LEAST_RADIUS_MM + _RADIUS_GROWTH * abs(depth_mm - marks[0].depth_mm)
        if not is_placed:  # Either may be right, so the radius takes in both.
            radius_mm += abs(short_mm)
        sighting = replace(sighting, tip_r95_px=radius_mm / self._spacing_mm.min())
        if not is_hidden:
            sighting = replace(sighting, status="uncertain", reason="depth-disagrees")
            if not verdict.is_borne_out:
                return sighting
        shaft_px = resample(move_tip(now.shaft_mm, short_mm), len(shaft_mm)) / self._spacing_mm
        return replace(sighting, status="predicted", shaft_px=shaft_px)

    def _note(self, now: _Mark) -> None:
        if self._marks and abs(_moved_mm(self._marks[-1], now).imag) > 3 * STRIDE_MM:
            self._marks.clear()
            self._step_start = self._stride_start = None
        last, self._last = self._last or now, now
        self._step_start = self._step_start or now
        if abs(step_mm := _moved_mm(self._step_start, now).real) >= _MARK_STEP_MM:
            if abs(now.depth_mm - self._step_start.depth_mm - step_mm) < STRIDE_SLACK_MM:
                self._marks.append(now)
            self._step_start = now
        start = self._stride_start = self._stride_start or now
        moved_mm = _moved_mm(start, now).real
        if abs(moved_mm) >= STRIDE_MM:
            miss_mm = now.depth_mm - start.depth_mm - moved_mm
            if abs(miss_mm) <= STRIDE_SLACK_MM + 0.1 * (abs(moved_mm) - STRIDE_MM):
                self.agreed += 1
            elif abs(_moved_mm(last, now)) < STRIDE_MM:  # A tip that leaps is no witness.
                self.disagreed += 1
            self._stride_start = now


def _moved_mm(start: _Mark, end: _Mark) -> complex:
    """Along the needle, plus i times across it."""
    heading = start.heading + end.heading + 1e-9
    return (end.tip_mm - start.tip_mm) / heading * abs(heading)


def matching_zero_s(tips: Array, times_s: Array, depths_mm: Array) -> float:
    """The time in a log at which a recording starts. `tips` has rows of time, x, y and angle."""
    if len(tips) < 3 or not np.isfinite(tips).all():
        return float(times_s[0])
    frame_times_s, x_mm, y_mm, angles_deg = tips[:: len(tips) // 400 + 1].T
    moves = np.diff(x_mm + 1j * y_mm) * np.exp(-1j * np.radians(angles_deg[1:]))
    inserted_mm = np.append(0, moves.real.cumsum())

    def misfit_mm(zero_s: float) -> float:
        misses_mm = np.interp(frame_times_s + zero_s, times_s, depths_mm) - inserted_mm
        return float(np.abs(misses_mm - misses_mm.mean()).mean())

    earliest_s = times_s[0] - frame_times_s[-1] / 2
    return best_of(
        misfit_mm, earliest_s, max(times_s[-1] - frame_times_s[-1] / 2, times_s[0]), 0.05
    )
