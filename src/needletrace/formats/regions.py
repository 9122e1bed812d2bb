"""Screens that show tissue in more than one place, as a dual display does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Box, Pair
from needletrace.core.clip import Clip, Frame


@dataclass(frozen=True)
class Region:
    """A part of the screen that shows tissue, at a scale of its own."""

    box: Box
    spacing_mm: Pair | None


@dataclass(frozen=True)
class SplitClip(Clip):
    """A clip with several tissue regions. Its own spacing is None unless they all agree."""

    regions: tuple[Region, ...] = ()


def only_region(clip: Clip, box: Box) -> Clip:
    """The clip painted over beyond the box, so that coordinates stay those of the whole screen.

    The paint is a flat grey, like a screen's panels. Black could be tissue without echoes.
    """
    left, top, right, bottom = box

    def read_frames() -> Iterator[Frame]:
        for frame in clip:
            pixels = np.full_like(frame.pixels, 128)
            pixels[top:bottom, left:right] = frame.pixels[top:bottom, left:right]
            yield replace(frame, pixels=pixels)

    return replace(clip, read_frames=read_frames)
