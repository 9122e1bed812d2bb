"""Turns a shaft in pixels into the angle, length, speed and bend that users read."""

import math
from collections import deque

import numpy as np

from needletrace.core.arrays import Array, Pair, Polyline
from needletrace.core.clip import Frame
from needletrace.core.curve import path_length
from needletrace.core.track import Estimate
from needletrace.tracking.method import Sighting

SPEED_WINDOW_S = 0.2


def describe(
    sighting: Sighting,
    index: int,
    frame: Frame,
    spacing_mm: Pair | None,
    speed_mm_s: float | None = None,
    aspect: float = 1.0,
) -> Estimate:
    """Everything that follows from one sighting."""
    shaft_px = sighting.shaft_px
    if shaft_px is None:
        reason = sighting.reason or "no-needle"
        return Estimate(
            index, "absent", sighting.confidence, frame.source, frame.time_s, reason=reason
        )
    scaled = shaft_px * (spacing_mm or (aspect, 1.0))
    has_shaft = len(shaft_px) > 1
    heading, curvature = _heading_and_curvature(scaled) if has_shaft else (None, None)
    return Estimate(
        frame=index,
        status=sighting.status,
        confidence=sighting.confidence,
        source=frame.source,
        time_s=frame.time_s,
        tip_px=(float(shaft_px[0, 0]), float(shaft_px[0, 1])),
        tip_mm=(float(scaled[0, 0]), float(scaled[0, 1])) if spacing_mm else None,
        tip_r95_px=sighting.tip_r95_px,
        angle_deg=heading,
        length_px=path_length(shaft_px) if has_shaft else None,
        length_mm=path_length(scaled) if has_shaft and spacing_mm else None,
        speed_mm_s=speed_mm_s,
        curvature_per_mm=curvature if spacing_mm else None,
        shaft_px=shaft_px if has_shaft else None,
        reason=sighting.reason,
        world_mm=None
        if frame.pose is None
        else tuple((frame.pose @ [*shaft_px[0], 0, 1]).tolist()),
    )


def _heading_and_curvature(shaft: Polyline) -> tuple[float, float]:
    """The direction at the tip in degrees, and the mean turn per unit length."""
    last, first = complex(*(shaft[0] - shaft[1])), complex(*(shaft[-2] - shaft[-1]))
    between_middles = path_length(shaft) - (abs(last) + abs(first)) / 2
    turn = float(np.angle(last * first.conjugate()))
    curvature = turn / between_middles if between_middles > 1e-9 else 0.0
    # The last segment's direction is that of its middle, half a segment short of the tip.
    heading = np.angle(last * np.exp(0.5j * curvature * abs(last)))
    return math.degrees(heading), curvature


class Speedometer:
    """The tip's recent speed along its own shaft.

    The visible length would do as well, but its entry end flickers where the shaft fades.
    """

    def __init__(self, spacing_mm: Pair | None) -> None:
        self._spacing_mm = spacing_mm
        self._recent: deque[tuple[float, Array]] = deque(maxlen=256)

    def read(self, sighting: Sighting, time_s: float | None) -> float | None:
        """Millimetres a second, or None without spacing, times or an earlier tip."""
        shaft_px = sighting.shaft_px
        if self._spacing_mm is None or time_s is None or shaft_px is None or len(shaft_px) < 2:
            self._recent.clear()
            return None
        tip_mm, behind_mm = shaft_px[:2] * self._spacing_mm
        self._recent.append((time_s, tip_mm))
        while len(self._recent) > 2 and time_s - self._recent[1][0] >= SPEED_WINDOW_S:
            self._recent.popleft()
        then_s, then_mm = self._recent[0]
        heading = tip_mm - behind_mm
        scale = math.hypot(*heading) * (time_s - then_s)
        return float((tip_mm - then_mm) @ heading / scale) if scale > 0 else None
