"""Turns a shaft in pixels into the angle, length, speed and bend that users read."""

import cmath
import math
from collections import deque
from dataclasses import replace
from itertools import pairwise

from needletrace.core.arrays import Pair
from needletrace.core.clip import Frame
from needletrace.core.track import Estimate
from needletrace.tracking.method import Sighting

SPEED_WINDOW_S = 0.2
SHORTEST_BENT_MM, _VAGUEST_PER_MM = 12.0, 1 / 60
_SDS_IN_95 = 1.96


def describe(
    sighting: Sighting,
    index: int,
    frame: Frame,
    spacing_mm: Pair | None,
    speed_mm_s: float | None = None,
    aspect: float = 1.0,
) -> Estimate:
    """Everything that follows from one sighting."""
    shaft_px, pose = sighting.shaft_px, frame.pose
    if shaft_px is None:
        reason = sighting.reason or "no-needle"
        return Estimate(
            index, "absent", sighting.confidence, frame.source, frame.time_s, reason=reason
        )
    x_scale, y_scale = spacing_mm or (aspect, 1.0)
    # Plain numbers are several times quicker than arrays this small.
    points = shaft_px.tolist()
    x_px, y_px = points[0]
    steps_px = [complex(x - back_x, y - back_y) for (x, y), (back_x, back_y) in pairwise(points)]
    steps = [complex(each.real * x_scale + 1e-12, each.imag * y_scale) for each in steps_px]
    heading, curvature, deflection = _shape_of(steps) if steps else (None, None, None)
    length_mm = sum(map(abs, steps)) if steps and spacing_mm else None
    radius_px, sd_per_px = sighting.tip_r95_px, sighting.curvature_sd_per_px
    doubt = None if sd_per_px is None else _SDS_IN_95 * sd_per_px / y_scale
    if (length_mm or 0) < SHORTEST_BENT_MM or (doubt or 0) > _VAGUEST_PER_MM:
        curvature = deflection = doubt = None
    return Estimate(
        frame=index,
        status=sighting.status,
        confidence=sighting.confidence,
        source=frame.source,
        time_s=frame.time_s,
        tip_px=(float(x_px), float(y_px)),
        tip_mm=(x_px * x_scale, y_px * y_scale) if spacing_mm else None,
        tip_r95_px=radius_px,
        angle_deg=heading,
        length_px=sum(map(abs, steps_px)) if steps else None,
        length_mm=length_mm,
        speed_mm_s=speed_mm_s,
        curvature_per_mm=curvature,
        shaft_px=shaft_px if steps else None,
        reason=sighting.reason,
        tip_r95_mm=radius_px * max(spacing_mm) if radius_px and spacing_mm else None,
        curvature_r95_per_mm=doubt,
        deflection_mm=deflection,
        world_mm=None if pose is None else tuple((pose @ (x_px, y_px, 0, 1)).tolist()),
    )


def _shape_of(steps: list[complex]) -> tuple[float, float, float]:
    """The tip's direction in degrees, its turn per length, and its offset from the entry line."""

    def end(outer: complex, inner: complex) -> tuple[complex, float]:
        """A segment's direction is that of its middle, half a segment short of the end."""
        turn = cmath.phase(outer / inner) / ((abs(outer) + abs(inner)) / 2)
        return outer / abs(outer) * cmath.exp(0.5j * turn * abs(outer)), turn

    heading, curvature = end(steps[0], steps[:2][-1])
    entering, _ = end(steps[-1], steps[-2:][0])
    return math.degrees(cmath.phase(heading)), curvature, (sum(steps) / entering).imag


def scaled(point_px: Pair, spacing_mm: Pair) -> complex:
    return complex(point_px[0] * spacing_mm[0], point_px[1] * spacing_mm[1])


def aimed(estimate: Estimate, target_px: Pair | None, spacing_mm: Pair | None) -> Estimate:
    """The estimate with its distance from a target, and the miss that its bend predicts."""
    if not (target_px and spacing_mm and estimate.tip_mm):
        return estimate
    way = scaled(target_px, spacing_mm) - complex(*estimate.tip_mm)
    miss_mm = None
    if estimate.angle_deg is not None:
        ahead = way / cmath.rect(1, math.radians(estimate.angle_deg))
        curvature = estimate.curvature_per_mm or 0
        # The distance from the circle, in a form that holds for a straight needle too.
        miss_mm = (curvature * abs(ahead) ** 2 - 2 * ahead.imag) / (1 + abs(1j - curvature * ahead))
    return replace(estimate, target_distance_mm=abs(way), target_miss_mm=miss_mm)


class Speedometer:
    """The tip's recent speed along its own shaft.

    The visible length would do as well, but its entry end flickers where the shaft fades.
    """

    def __init__(self, spacing_mm: Pair | None) -> None:
        self._spacing_mm = spacing_mm
        self._recent: deque[tuple[float, complex]] = deque(maxlen=256)

    def read(self, sighting: Sighting, time_s: float | None) -> float | None:
        """Millimetres a second, or None without spacing, times or an earlier tip."""
        shaft_px = sighting.shaft_px
        if self._spacing_mm is None or time_s is None or shaft_px is None or len(shaft_px) < 2:
            self._recent.clear()
            return None
        tip_mm, behind_mm = (scaled(each, self._spacing_mm) for each in shaft_px[:2].tolist())
        self._recent.append((time_s, tip_mm))
        while len(self._recent) > 2 and time_s - self._recent[1][0] >= SPEED_WINDOW_S:
            self._recent.popleft()
        then_s, then_mm = self._recent[0]
        heading = tip_mm - behind_mm
        scale = abs(heading) * (time_s - then_s)
        return ((tip_mm - then_mm) * heading.conjugate()).real / scale if scale > 0 else None
