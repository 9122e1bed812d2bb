"""Steers a simulated bevel-tip needle to a target. It moves on `seen` tips, and stops otherwise."""

import math

from needletrace.core.arrays import Pair
from needletrace.simulation.steering import NeedleTruth, SteerableNeedle
from needletrace.tracking.tracker import Tracker

STEP_MM = 0.5
PATIENCE_FRAMES = 10
ANGLE_TRUST = 0.08
"""An image shows a flip only some millimetres later, so the loop mostly reckons its own angle."""


def steer(needle: SteerableNeedle, target_mm: Pair) -> tuple[NeedleTruth, str]:
    """Gives the truth about where the tip ended, and why it did."""
    spacing_mm = needle.settings.spacing_mm
    tracker = Tracker(spacing_mm=spacing_mm)
    insert_mm, rotate_deg, bends_clockwise, waited = 0.0, 0.0, True, 0
    angle_rad, turn_rad = None, STEP_MM / needle.settings.radius_mm
    while waited < PATIENCE_FRAMES:
        frame, truth = needle.step(insert_mm, rotate_deg)
        tip = tracker.update(frame.pixels, frame.time_s, depth_mm=frame.depth_mm)
        if tip.reason in ("shadow", "left-plane", "depth-disagrees"):
            break
        if tip.status != "seen" or tip.tip_mm is None or tip.angle_deg is None:
            insert_mm, rotate_deg, waited = 0.0, 0.0, waited + 1
            continue
        right_mm, down_mm = target_mm[0] - tip.tip_mm[0], target_mm[1] - tip.tip_mm[1]
        shown_rad = math.radians(tip.angle_deg)
        if angle_rad is None:
            angle_rad = shown_rad
        angle_rad += ANGLE_TRUST * math.remainder(shown_rad - angle_rad, math.tau)
        cos, sin = math.cos(angle_rad), math.sin(angle_rad)
        ahead_mm, clockwise_mm = right_mm * cos + down_mm * sin, down_mm * cos - right_mm * sin
        if ahead_mm < STEP_MM / 2:
            return truth, "arrived"
        # Keep the bevel facing the target's side of the tip's line.
        rotate_deg = 0.0 if (clockwise_mm > 0) == bends_clockwise else 180.0
        insert_mm, bends_clockwise, waited = STEP_MM, clockwise_mm > 0, 0
        angle_rad += turn_rad if bends_clockwise else -turn_rad
    return truth, f"stopped: {tip.reason}"
