"""The courses of painted needles, and of the lines that look like them."""

import math
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.painting.brush import PX
from needletrace.simulation.painting.grounds import Ground

STEP = 0.7 * PX
_BEHIND, _AHEAD = 3.0, 0.3
_CLEAR_AHEAD = 0.04
# A radius of 50 mm, in an image that is 110 mm deep.
_TIGHTEST_CURVATURE = 2.2


@dataclass(frozen=True)
class Curve:
    """A curve that runs on some way before its start and past its end."""

    along: Array
    """The distance of each of `course` from the start, in steps of `STEP`."""
    course: Array
    length: float

    def points(self, along: Array) -> Array:
        return np.column_stack([np.interp(along, self.along, axis) for axis in self.course.T])

    def heading(self, along: float) -> Array:
        behind, ahead = self.points(np.array([along - PX, along + PX]))
        return (ahead - behind) / (2 * PX)


def curve(through: Array, along: Array, headings_rad: Array) -> Array:
    """Points at steps of `STEP`, which reach `through` where `along` is 0."""
    course = np.column_stack([np.cos(headings_rad), np.sin(headings_rad)]).cumsum(axis=0) * STEP
    return course + (through - course[np.argmin(np.abs(along))])


def point_in(draw: Draws, ground: Ground) -> Array:
    """Anywhere in the sector, or its middle if that has no room."""
    points = draw.rng.uniform(0.03, 0.97, (12, 2)) * (ground.brush.fan.aspect, 1)
    inside = points[ground.brush.sample(ground.mask, points)]
    return inside[0] if len(inside) else points.mean(axis=0)


def draw_needle_path(draw: Draws, ground: Ground, shortest: float) -> Curve | None:
    """From where a needle enters the sector to where its tip comes to rest."""
    along = np.arange(-_BEHIND, _AHEAD, STEP)
    is_level = draw.chance(0.03 if ground.brush.fan.convex else 0.27)
    for _ in range(20):
        tip = point_in(draw, ground)
        # Few tips come to rest at the image's floor or sides, or in the skin.
        beam = abs(float(ground.brush.fan.to_beam(*tip)[0]))
        if draw.chance(max((tip[1] - 0.5) * 1.8, (0.2 - tip[1]) * 7, (beam - 0.6) * 1.6)):
            continue
        chord = tip - _draw_entry(draw, ground, tip, is_level)
        span = math.hypot(*chord)
        if chord[1] > 0.8 * span and draw.chance(0.4):  # Steep needles are the rarer ones.
            continue
        turn_rad = _draw_turn(draw, along, span)
        turn_rad -= turn_rad[(along >= -span - STEP) & (along <= 0)].mean()
        course = curve(tip, along, math.atan2(chord[1], chord[0]) + turn_rad)
        outside = along[~ground.brush.sample(ground.mask, course) & (along < _CLEAR_AHEAD)]
        if len(outside) and (length := -float(outside[-1])) >= shortest:
            kept = along > -length - 0.1
            return Curve(along[kept] + length, course[kept], length)
    return None


def _draw_entry(draw: Draws, ground: Ground, tip: Array, is_level: bool) -> Array:
    """A point that the shaft passes. Mostly beside the probe, but any edge is possible."""
    fan, kind = ground.brush.fan, draw.between(0, 1)
    if is_level or kind < 0.02:
        # Only a needle that runs beside an inner probe can come nearer to it as it goes in.
        dip_rad = draw.between(0, 0.25 if is_level else math.pi / 2)
        dip_rad *= -1 if draw.chance(0.2) else 1
        return tip - 0.6 * np.array([draw.sign() * math.cos(dip_rad), math.sin(dip_rad)])
    if kind < 0.08:  # Straight down a beam, as through a hole in the probe.
        return tip - tip[1] * (ground.brush.beams_at(tip) + draw.rng.normal(0, 0.06, 2))
    if kind < 0.18:
        beam, depth = draw.sign() * draw.between(0, 1) ** 0.5, 0.0
    else:
        beam, depth = draw.sign(), min(tip[1], 0.5) * draw.between(0, 1) ** 1.6
    x, y = fan.from_beam(np.array(beam), np.array(depth))
    return np.array([np.clip(x, 0, fan.aspect), y])


def _draw_turn(draw: Draws, along: Array, span: float) -> Array:
    """The change of heading along a needle: none, a flex, a steered arc or an S."""
    kind = draw.between(0, 1)
    if kind < 0.62:
        return np.zeros_like(along)
    if kind < 0.85:
        return along * draw.around(0.3)
    curvature = draw.sign() * min(draw.scale(0.3, _TIGHTEST_CURVATURE), 1.3 / (span + PX))
    if kind < 0.95:
        return along * curvature
    return np.abs(along + span * draw.between(0.25, 0.7)) * curvature
