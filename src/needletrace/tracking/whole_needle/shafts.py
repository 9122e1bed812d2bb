"""Gives each tip its shaft, from the image's ridge, the network's map and the tip's trail."""

import math
from collections import deque
from typing import Any

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.detection.evidence import Ridge
from needletrace.detection.layout import INPUT_PX
from needletrace.detection.shaft import trace_shaft
from needletrace.tracking.bend import Bend, fit_bend
from needletrace.tracking.whole_needle.fading import Fading
from needletrace.tracking.whole_needle.hypotheses import Observation

# In the view's units.
_STUB, _SAME_NEEDLE = 8.0, 25.0
_RIDGE_SD, _MAP_SD, _MAP_WEIGHT = 0.04, 0.7, 0.5
_TRAIL_STEP, _TRAIL_WEIGHT, _ON_SHAFT = 4.0, 0.15, 2.0
_ENTRY_LAG_S, _BEND_LAG_S, _LONGEST_CARRY_S = 0.3, 0.6, 0.25
_SAME_BEND_SDS = 1.5
_BEND_LIFE = 0.15
"""A fitted bend fades as the needle slides by this share of its length."""


class Shafts:
    """Takes the frames in order. Works on square pixels, as a circle is one only there."""

    def __init__(self, pixel_aspect: float) -> None:
        self._aspect = pixel_aspect
        self._last: Bend | None = None
        self._fitted_s, self._fitted_tip = -math.inf, 0j
        self._trail: deque[complex] = deque(maxlen=64)
        self.fading = Fading()

    def lose(self) -> None:
        self._last = None

    def at(
        self, now: Observation, tip_px: complex, heading: complex, length: float, is_seen: bool
    ) -> tuple[Polyline, float]:
        """The shaft, and the error of its curvature. `length` stands in where none of it shows."""
        unit_px, tip, last = now.evidence.view.unit_px, self._squared(tip_px), self._last
        if last is None or abs(tip - last.tip) > _SAME_NEEDLE * unit_px:
            last, self.fading = None, Fading()
            self._trail.clear()
        age_s = now.time_s - self._fitted_s
        rough_px, ridge = now.evidence.shaft or (None, None)
        if rough_px is not None and abs(rough_px[0] - tip_px) > _STUB * unit_px:
            rough_px = ridge = None  # They are another tip's.
        if rough_px is None and (last is None or age_s > _LONGEST_CARRY_S):
            rough_px = trace_shaft(now.evidence, tip_px, heading)
        if ridge and ridge.fade is not None and is_seen:
            self.fading.see(ridge.fade)
        if rough_px is not None:
            bend = self._fitted(self._squared(rough_px), ridge, unit_px)
            # The echo tells a seen tip's place across the shaft better than the network.
            aside = ((bend.tip - tip) / bend.heading).imag
            if is_seen and ridge and abs(aside) < _ON_SHAFT * unit_px:
                tip += 1j * bend.heading * aside
            moved, self._fitted_s, self._fitted_tip = abs(tip - self._fitted_tip), now.time_s, tip
            bend = _steadied(bend, last, tip, age_s, moved) if last else bend.moved_to(tip)
        elif last:
            bend = last.moved_to(tip)
        else:
            bend = Bend.straight(tip, self._squared(heading), max(length, _STUB) * unit_px)
        if is_seen and (not self._trail or abs(tip - self._trail[-1]) > _TRAIL_STEP * unit_px):
            self._trail.append(tip)
        if bend.length < _STUB / 2 * unit_px:
            bend = Bend.straight(tip, bend.heading, _STUB / 2 * unit_px)
        self._last = bend
        return bend.points()[:, None].view(float) / (self._aspect, 1), bend.curvature_sd

    def _fitted(self, rough: Array, ridge: Ridge | None, unit_px: float) -> Bend:
        # A flexible needle follows its tip, unless the probe or the tissue has moved since.
        trail, step = np.array(self._trail, complex), abs(rough[1] - rough[0])
        gaps = np.abs(trail[:, None] - rough).min(axis=1)
        trail = trail[gaps < math.hypot(step / 2, _ON_SHAFT * unit_px)]
        sharp, weights, _ = ridge or Ridge(rough[:0], np.empty(0))
        counts = len(sharp), len(rough) + len(trail)
        return fit_bend(
            rough,
            np.concatenate([self._squared(sharp), rough, trail]),
            np.concatenate([weights, [_MAP_WEIGHT] * len(rough) + [_TRAIL_WEIGHT] * len(trail)]),
            np.array([_RIDGE_SD * unit_px, _MAP_SD * unit_px]).repeat(counts),
            INPUT_PX * unit_px,
        )

    def _squared(self, points: Any) -> Any:
        return points if self._aspect == 1 else points.real * self._aspect + 1j * points.imag


def _steadied(new: Bend, old: Bend, tip: complex, elapsed_s: float, moved: float) -> Bend:
    """The entry flickers where the shaft fades. Shapes that agree are averaged."""
    length, earlier = new.length_to(tip), old.length_to(tip)
    length += (earlier - length) * math.exp(-elapsed_s / _ENTRY_LAG_S)
    new, old = new.moved_to(tip, length), old.moved_to(tip, length)
    apart_sd = math.hypot(new.curvature_sd, old.curvature_sd)
    if not abs(new.curvature - old.curvature) < _SAME_BEND_SDS * apart_sd < math.inf:
        return new
    # A shorter shaft told less of its bend, and was taken for straighter than it is.
    kept = math.exp(-elapsed_s / _BEND_LAG_S - moved / (_BEND_LIFE * length))
    share = kept / (kept + (1 - kept) * (old.curvature_sd / new.curvature_sd) ** 2)
    # A hand can swing the whole needle at once, so only its shape is averaged.
    change = old.angles - new.angles
    swing = change @ np.linspace(2, 0, len(change)) / len(change)
    return new._replace(angles=new.angles + share * (change - swing))
