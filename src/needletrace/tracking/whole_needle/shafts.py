"""Gives each tip its shaft, from the image's ridge, the network's map and the tip's trail."""

import cmath
import math
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.core.curve import distances_to_path
from needletrace.detection.evidence import Ridge
from needletrace.detection.layout import INPUT_PX
from needletrace.detection.shaft import trace_shaft
from needletrace.tracking.bend import Bend, fit_bend
from needletrace.tracking.whole_needle.hypotheses import Observation

# In the view's units.
_STUB, _SAME_NEEDLE = 8.0, 25.0
_RIDGE_SD, _MAP_SD = 0.08, 0.7
_TRAIL_STEP, _TRAIL_WEIGHT, _ON_SHAFT = 4.0, 0.02, 2.0
_ENTRY_LAG_S, _BEND_LAG_S, _LONGEST_CARRY_S = 0.3, 0.5, 0.25


class Shafts:
    """Takes the frames in order. Works on square pixels, as a circle is one only there."""

    def __init__(self, pixel_aspect: float) -> None:
        self._aspect = pixel_aspect
        self._last: Bend | None = None
        self._fitted_s = -math.inf
        self._trail: deque[complex] = deque(maxlen=64)

    def lose(self) -> None:
        self._last = None

    def at(
        self, now: Observation, tip_px: complex, heading: complex, length: float, is_seen: bool
    ) -> tuple[Polyline, float]:
        """The shaft, and the error of its curvature. `length` stands in where none of it shows."""
        unit_px, tip = now.evidence.view.unit_px, self._squared(tip_px)
        last = (
            self._last.moved_to(tip)
            if self._last and abs(tip - self._last.tip) < _SAME_NEEDLE * unit_px
            else None
        )
        if last is None:
            self._trail.clear()
        age_s, measured = now.time_s - self._fitted_s, now.evidence.shaft
        if measured and abs(measured[0][0] - tip_px) > _STUB * unit_px:
            measured = None
        bend = last
        if measured or last is None or age_s > _LONGEST_CARRY_S:
            rough_px, ridge = measured or (trace_shaft(now.evidence, tip_px, heading), None)
            if rough_px is not None:
                bend, self._fitted_s = (
                    self._fitted(tip, rough_px, ridge, unit_px, is_seen),
                    now.time_s,
                )
                bend = _steadied(bend, last, age_s) if last else bend
        if bend is None:
            heading = self._squared(heading)
            bend = Bend(tip, heading / abs(heading), max(length, _STUB) * unit_px)
        if is_seen and (not self._trail or abs(tip - self._trail[-1]) > _TRAIL_STEP * unit_px):
            self._trail.append(tip)
        self._last = bend = replace(bend, length=max(bend.length, _STUB / 2 * unit_px))
        return bend.points()[:, None].view(float) / (self._aspect, 1), bend.curvature_sd

    def _fitted(
        self, tip: complex, rough_px: Array, ridge: Ridge | None, unit_px: float, is_seen: bool
    ) -> Bend:
        rough = self._squared(rough_px)
        points, weights = (
            (self._squared(ridge.points_px), ridge.weights)
            if ridge
            else (rough, np.full(len(rough), 0.3))
        )
        if len(self._trail) > 2:
            # A flexible needle follows its tip, unless the probe or the tissue has moved since.
            trail = np.array(self._trail)
            on_shaft = (
                distances_to_path(trail[:, None].view(float), rough[:, None].view(float))
                < _ON_SHAFT * unit_px
            )
            points = np.append(points, trail)
            weights = np.append(weights, on_shaft * _TRAIL_WEIGHT * (1 if ridge else 10))
        least_sd = (_RIDGE_SD if ridge else _MAP_SD) * unit_px
        bend = fit_bend(rough, points, weights, least_sd, INPUT_PX * unit_px)
        # The echo tells a seen tip's place across the shaft better than the network, and sooner.
        aside = ((bend.tip - tip) / bend.heading).imag
        is_sharper = is_seen and ridge and abs(aside) < _ON_SHAFT * unit_px
        return bend.moved_to(tip + 1j * bend.heading * aside if is_sharper else tip)

    def _squared(self, points: Any) -> Any:
        return points.real * self._aspect + 1j * points.imag


def _steadied(new: Bend, old: Bend, elapsed_s: float) -> Bend:
    """The entry flickers where the shaft fades. Bends that agree are averaged."""
    length = new.length + (old.length - new.length) * math.exp(-elapsed_s / _ENTRY_LAG_S)
    change = old.curvature - new.curvature
    if abs(change) > 2.5 * math.hypot(new.curvature_sd, old.curvature_sd) or math.isfinite(
        new.break_at
    ) != math.isfinite(old.break_at):
        return replace(new, length=length)
    kept = math.exp(-elapsed_s / _BEND_LAG_S)
    share = kept / (kept + (1 - kept) * (old.curvature_sd / new.curvature_sd) ** 2)
    # The arc turns about its middle, so that its entry stays in place.
    heading = new.heading * cmath.exp(0.5j * share * change * min(new.break_at, new.length))
    return replace(new, length=length, heading=heading, curvature=new.curvature + share * change)
