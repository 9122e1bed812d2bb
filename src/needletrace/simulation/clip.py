"""Labelled 2D insertions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.choices import Script
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.track import Estimate
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.moment import Moment
from needletrace.simulation.insertion.obstacle import Obstacle
from needletrace.simulation.insertion.probe import Sway
from needletrace.simulation.insertion.scene import FAINTEST_TIP, Scene
from needletrace.simulation.insertion.scripts import Motion, plan_motion
from needletrace.tracking.measures import describe
from needletrace.tracking.method import Sighting

_SIDE_LIMITS_PX = (64, 4096)
_MOST_FRAMES = 1_000_000


@dataclass(frozen=True)
class ClipSettings:
    """Whatever is None is drawn from the seed."""

    frames: int = 150
    fps: float = 30.0
    size_px: tuple[int, int] = (580, 400)
    """Width and height."""
    script: Script = "free"
    """What happens: "free" is pushes, pauses and withdrawals."""
    probe: Literal["linear", "convex"] | None = None
    probe_at: Literal["top", "bottom"] | None = None
    depth_mm: float | None = None
    """The image's height."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height."""
    contrast_db: float | None = None
    """The needle's echo above the tissue's: 10 is faint and 30 is clear."""

    def __post_init__(self) -> None:
        low, high = _SIDE_LIMITS_PX
        aspect = self.size_px[0] * self.pixel_aspect / max(self.size_px[1], 1)
        for holds, rule in (
            (1 <= self.frames <= _MOST_FRAMES, f"from 1 to {_MOST_FRAMES:,} frames"),
            (0.1 <= self.fps <= 1000, "from 0.1 to 1000 frames a second"),
            (low <= min(self.size_px) <= max(self.size_px) <= high, f"sides of {low} to {high} px"),
            (0.5 <= aspect <= 3, "a width of 0.5 to 3 times its height"),
            (self.depth_mm is None or 5 <= self.depth_mm <= 500, "a depth of 5 to 500 mm"),
            (self.contrast_db is None or 5 <= self.contrast_db <= 60, "a contrast of 5 to 60 dB"),
        ):
            if not holds:
                raise InputError(f"A simulated clip needs {rule}. Change that setting.")


@dataclass(frozen=True)
class SimulatedClip:
    clip: Clip
    truth: list[Estimate]
    """`predicted` where an obstacle hides the tip. `absent` also while it is out of the plane."""
    depths_mm: Array
    """The inserted length in each frame, as a robot would know it."""


def simulate_clip(
    seed: int,
    settings: ClipSettings = ClipSettings(),
    backgrounds: Sequence[Background] = (),
) -> SimulatedClip:
    """An insertion on one of the backgrounds, or on simulated tissue if there are none.

    Frames are rendered as they are read, and are the same every time.
    """
    if seed < 0:
        raise InputError(f"The seed {seed} is negative. Give 0 or more.")
    # Three numbers, so that no clip shares its draws with a training sample.
    draw = Draws(seed, 0, 2)
    scene = _draw_scene(draw, settings, backgrounds)
    convex = scene.probe.fan.convex
    depth_mm = settings.depth_mm or (draw.between(60, 110) if convex else draw.between(30, 65))
    upside_down = settings.probe_at == "bottom" if settings.probe_at else draw.chance(0.15)
    times_s = np.arange(settings.frames) / settings.fps
    path = scene.needles[0].path
    motion = plan_motion(draw, settings.script, times_s, path.length * depth_mm)
    if motion.shadow:
        start, end = (share * path.length for share in motion.shadow)
        scene.obstacle = Obstacle(draw, scene.probe, path, start, end)
    moments = plan_moments(draw, times_s, motion, [each.path.length for each in scene.needles])

    def render(index: int) -> Array:
        pixels = scene.render(moments[index], Draws(seed, index, 3)).pixels
        return pixels[::-1].copy() if upside_down else pixels

    def shaft_px(moment: Moment) -> Array:
        points_px = scene.shaft_px(moment)
        return points_px * (1, -1) + (0, height - 1) if upside_down else points_px

    height = settings.size_px[1]
    spacing_mm = (depth_mm / height * settings.pixel_aspect, depth_mm / height)
    return filmed(render, shaft_px, scene.hides, times_s, moments, motion, spacing_mm, depth_mm)


def filmed(
    render: Callable[[int], Array],
    shaft_px: Callable[[Moment], Array],
    hides: Callable[[Moment], bool],
    times_s: Array,
    moments: Sequence[Moment],
    motion: Motion,
    spacing_mm: Pair,
    depth_mm: float,
) -> SimulatedClip:
    """A clip of the moments, with what is true of each."""

    def read_frames() -> Iterator[Frame]:
        return (Frame(render(index), time_s) for index, time_s in enumerate(times_s.tolist()))

    truth = []
    for index, (moment, time_s) in enumerate(zip(moments, times_s.tolist(), strict=True)):
        sighting = Sighting("absent")
        if moment.inserted > 0 and not motion.out_of_plane[index]:
            sighting = Sighting("predicted" if hides(moment) else "seen", 1.0, shaft_px(moment))
        truth.append(describe(sighting, index, Frame(np.empty(0), time_s), spacing_mm))
    depths_mm = np.array([moment.inserted * depth_mm for moment in moments])
    return SimulatedClip(Clip(read_frames, spacing_mm, len(moments)), truth, depths_mm)


def _draw_scene(draw: Draws, settings: ClipSettings, backgrounds: Sequence[Background]) -> Scene:
    """Draws until every needle's tip shows, however faintly, all along its path."""
    width, height = settings.size_px
    convex = None if settings.probe is None else settings.probe == "convex"
    aspect = width * settings.pixel_aspect / height
    for _ in range(200):
        scene = Scene(draw, settings.size_px, aspect, backgrounds, convex)
        scene.contrast_db = settings.contrast_db or scene.contrast_db
        wanted = 2 if settings.script == "reinsert" else 1
        for _ in range(wanted):
            scene.draw_needle(shortest=0.45 * min(aspect, 1))
        if draw.chance(0.3):
            scene.add_old_track(beside_needle=settings.script != "no-needle")
        scene.finish()
        shown = [_shows_throughout(scene, which, draw) for which in range(len(scene.needles))]
        if sum(shown) == wanted:
            return scene
    raise InputError("No needle shows on these backgrounds. Give darker ones, or more contrast.")


def _shows_throughout(scene: Scene, needle: int, draw: Draws) -> bool:
    length = scene.needles[needle].path.length
    return all(
        scene.render(Moment(needle, share * length), draw).tip_contrast >= FAINTEST_TIP
        for share in np.linspace(0.08, 1, 9).tolist()
    )


def plan_moments(
    draw: Draws,
    times_s: Array,
    motion: Motion,
    lengths: Sequence[float],
    unrests: Pair = (0.1, 1.0),
) -> list[Moment]:
    """`lengths` are those of the needle's first path, and of its second if it has one."""
    unrest = draw.scale(*unrests)
    sway = [
        draw.wave(times_s, draw.between(1, 3)) * size * unrest for size in (0.025, 0.012, 0.012)
    ]
    drift_rad = (draw.wave(times_s, 1.5) + times_s * 0.5) * unrest
    strain = draw.wave(times_s, 3) * draw.between(0, 0.004) + motion.share * draw.between(0, 0.015)
    moments = []
    for index, share in enumerate(motion.share.tolist()):
        which = int(motion.second_pass[index])
        moments.append(
            Moment(
                which,
                share * lengths[which],
                float(motion.gain_db[index]),
                Sway(*(float(axis[index]) for axis in sway)),
                float(drift_rad[index]),
                float(strain[index]),
            )
        )
    return moments
