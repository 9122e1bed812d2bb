"""How a hand moves a needle and a probe over time."""

from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.choices import Script
from needletrace.simulation.imaging.levels import step
from needletrace.simulation.imaging.random_draws import Draws

HIDDEN_S = 1.0
_TOP_SPEED_MM_S = 120


@dataclass(frozen=True)
class Motion:
    """Each array has a value for each frame."""

    share: Array
    """How much of its path the needle has covered. It is out of the image at 0 and below."""
    gain_db: Array
    out_of_plane: Array
    second_pass: Array
    """Whether the needle is on its second path."""
    shadow: tuple[float, float] | None = None
    """The stretch of the path that an obstacle hides."""


def plan_motion(draw: Draws, script: Script, times_s: Array, path_mm: float) -> Motion:
    """The needle's progress. It starts outside the image."""
    duration_s = max(float(times_s[-1]), 1e-3)
    start_s = min(draw.between(0.3, 0.7), duration_s / 5)
    spare_s = duration_s - start_s
    shadow = None
    out_of_plane = second_pass = np.zeros(len(times_s), bool)
    if script in ("free", "leave-plane"):
        knots = _wander(draw, start_s, duration_s, _TOP_SPEED_MM_S / path_mm)
    elif script == "reinsert":
        shares = [(0, 0), (0.25, 0.9), (0.3, 0.9), (0.48, -0.02), (0.6, -0.02), (0.92, 1)]
        knots = [(start_s + part * spare_s, share) for part, share in shares]
        second_pass = times_s > start_s + 0.54 * spare_s
    elif script == "rest":
        start_s, knots = 0.0, [(0.0, draw.between(0.4, 1))]
    elif script == "gun":
        cocked, fired_s = draw.maybe(0.5, 0.15, 0.5), start_s + spare_s * draw.between(0.2, 0.5)
        out_s = fired_s + draw.between(0.3, 1.5)
        knots = [(start_s, 0), ((start_s + fired_s) / 2, cocked), (fired_s, cocked)]
        knots += [(fired_s + 1e-3, 1), (out_s, 1), (out_s + draw.between(0.2, 1), -0.02)]
    elif script == "no-needle":
        knots = [(start_s, -0.02)]
    else:
        knots, shadow = _pass_an_obstacle(draw, script, start_s, spare_s)

    share = np.interp(times_s, *np.transpose([(start_s - 0.05, -0.02), *knots]))
    # No hand changes speed at once.
    ease_frames = (0.004 if script == "gun" else 0.04) * len(times_s) / duration_s
    share = cv2.GaussianBlur(share[None], (0, 1), ease_frames, borderType=cv2.BORDER_REPLICATE)[0]
    gain_db = (draw.wave(times_s, draw.between(1, 4)) + 0.5) * draw.between(0, 3)
    if script == "leave-plane":
        inside_s = min(HIDDEN_S, spare_s / 3) / 2 - np.abs(times_s - start_s - 0.55 * spare_s)
        gain_db -= 70 * step(inside_s / 0.01)
        out_of_plane = inside_s > 0
    return Motion(share, gain_db, out_of_plane, second_pass, shadow)


def _wander(
    draw: Draws, start_s: float, end_s: float, top_speed: float
) -> list[tuple[float, float]]:
    """Pushes, pauses and withdrawals, as (time, share of the path)."""
    knots = [(start_s, 0.0)]
    while knots[-1][0] < end_s:
        time_s, share = knots[-1]
        if share > 0.2 and draw.chance(0.3):
            knots.append((time_s + draw.between(0.2, 0.9), share))
            continue
        if share > 0.9 or (share > 0.45 and draw.chance(0.25)):
            goal = share - draw.between(0.08, 0.35)
        else:
            goal = min(share + draw.between(0.15, 0.5), 1)
        speed = top_speed if draw.chance(0.05) else min(draw.scale(0.15, 0.9), top_speed)
        knots.append((time_s + abs(goal - share) / speed, goal))
    return knots


def _pass_an_obstacle(
    draw: Draws, script: Script, start_s: float, spare_s: float
) -> tuple[list[tuple[float, float]], tuple[float, float]]:
    """A steady push into a shadow that takes `HIDDEN_S` to cross."""
    width = min(HIDDEN_S / spare_s, 0.4)
    first = draw.between(0.35, 0.85 - width)
    shadow = first, first + width
    if script == "obstacle":
        return [(start_s, 0.0), (start_s + spare_s, 1.0)], shadow
    turn = first + width * draw.between(0.4, 0.8)
    turn_s = start_s + turn * spare_s
    if script == "stop-hidden":
        after = [(turn_s + 1, turn), (turn_s + 1 + (1 - turn) * spare_s, 1.0)]
    else:
        after = [(turn_s + (turn - 0.1) * spare_s * draw.between(0.7, 1.5), 0.1)]
    return [(start_s, 0.0), (turn_s, turn), *after], shadow
