"""Painted insertions."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.clip import ClipSettings, SimulatedClip, filmed, plan_moments
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.moment import Moment
from needletrace.simulation.insertion.scripts import plan_motion
from needletrace.simulation.painting.brush import SIZE_PX
from needletrace.simulation.painting.grounds import draw_ground, real_ground
from needletrace.simulation.painting.painting import Painting

# Two needles from one place could not be told apart by their entry.
_RIVAL_APART = 0.25
_UNRESTS = 0.1, 2.5
# Breathing, a muscle or a sweep slides layers along themselves, just as a needle slides.
_SLIDING_UNRESTS = 2.5, 10.0


def paint_clip(
    seed: int,
    settings: ClipSettings,
    backgrounds: Sequence[Background] = (),
    *,
    rival: bool = False,
) -> SimulatedClip:
    """Uses the settings' frames, rate, script, depth and height. The ground decides the width.

    With `rival`, a second needle lies in the image throughout, and is no part of the truth.
    """
    draw = Draws(seed, 0, 8)
    wanted = 1 + (settings.script == "reinsert") + rival
    # Real tissue by itself is what a needle-free recording shows.
    bare = settings.script == "no-needle" and bool(backgrounds) and draw.chance(0.7)
    while True:
        ground = (real_ground if bare else draw_ground)(draw, backgrounds)
        painting = Painting(draw, ground, backgrounds, bare=bare)
        if all(painting.draw_needle(shortest=0.35, throughout=True) for _ in range(wanted)):
            entries = [needle.path.points(np.zeros(1)) for needle in painting.needles]
            if not rival or np.linalg.norm(entries[0] - entries[-1]) > _RIVAL_APART:
                break
    lengths = [needle.path.length for needle in painting.needles]
    if not bare and draw.chance(0.2) and (track := painting.draw_needle(shortest=0.2)):
        painting.add_old_track(
            track, draw.between(0.1, 0.25 if settings.script == "no-needle" else 1)
        )
    depth_mm = settings.depth_mm or draw.scale(30, 120)
    times_s = np.arange(settings.frames) / settings.fps
    motion = plan_motion(draw, settings.script, times_s, lengths[0] * depth_mm)
    if motion.shadow:
        painting.add_obstacle(painting.needles[0], *(share * lengths[0] for share in motion.shadow))
    slides = settings.script == "no-needle" and draw.chance(0.6)
    moments = plan_moments(draw, times_s, motion, lengths, _SLIDING_UNRESTS if slides else _UNRESTS)

    height = settings.size_px[1]
    size_px = round(height * ground.brush.fan.aspect), height

    def render(index: int) -> Array:
        now = moments[index]
        other = replace(now, needle=wanted - 1, inserted=lengths[-1], needle_gain_db=0)
        return cv2.resize(painting.render(now, *[other] * rival), size_px)

    def shaft_px(moment: Moment) -> Array:
        return (painting.shaft_px(moment) + 0.5) * size_px / SIZE_PX - 0.5

    spacing_mm = (depth_mm / height,) * 2
    return filmed(render, shaft_px, painting.hides, times_s, moments, motion, spacing_mm, depth_mm)
