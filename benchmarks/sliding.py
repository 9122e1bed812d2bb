"""Insertions made from a still, by sliding its real needle along its own axis."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from real_sets import Still

from needletrace.core.arrays import Array
from needletrace.core.clip import Frame
from needletrace.core.curve import distances_to_path
from needletrace.io.labels import Label

FPS = 30
SHORTEST_NEEDLE_PX = 170
FIRST_LENGTH_PX = 50
STRIP_PX = 20
"""Half the width of what is cut out, which takes in the haze and the echoes beneath a shaft."""

# Share of the clip, and share of the way in: push, pause, pull back a little, push again.
_HAND = np.array([[0, 0.4, 0.52, 0.66, 1], [0, 0.6, 0.6, 0.45, 1]])


@dataclass(frozen=True)
class Insertion:
    name: str
    frames: list[Frame]
    labels: list[Label]


def insertions(stills: Sequence[Still], count: int, frames: int = 60) -> Iterator[Insertion]:
    """Evenly spaced among the stills whose needles are long enough."""
    usable = [still for still in stills if _length_px(still.label) >= SHORTEST_NEEDLE_PX]
    # The transrectal stills all show one needle, which should not count for much.
    convex = [still for still in usable if still.set_name == "convex-phantom"]
    usable = convex + usable[len(convex) :: 4]
    for index in np.linspace(0, len(usable) - 1, count).round().astype(int):
        yield slide(usable[index], frames, np.random.default_rng(index))


def slide(still: Still, frames: int, rng: Generator) -> Insertion:
    tip, entry = np.array(still.label.tip_px), np.array(still.label.entry_px)
    length_px = _length_px(still.label)
    heading = (tip - entry) / length_px
    normal = np.array([-heading[1], heading[0]])
    offsets = np.indices(still.pixels.shape)[::-1].transpose(1, 2, 0) - entry
    along, across = offsets @ heading, offsets @ normal
    beyond = np.hypot(across, np.maximum(along - length_px, 0))
    imaged = cv2.blur(still.pixels, (5, 5)) > 1
    inside = (_ramp(along + 40, 20) * imaged).astype(np.float32)

    pixels = still.pixels.astype(np.float32)
    tissue = _without_needle(pixels, _ramp(STRIP_PX + 12 - beyond, 8) * inside, normal)
    strip = _ramp(STRIP_PX - beyond, 10)
    peak = np.percentile(pixels[(beyond < 4) & (along > 0)], 90)
    tissue = np.maximum(tissue, peak * imaged * _streaks(tissue, entry, tip, rng))

    made = Insertion(f"{still.set_name}/{still.label.source}", [], [])
    for index, share in enumerate(np.interp(np.linspace(0, 1, frames), *_HAND)):
        back = -heading * (1 - share) * (length_px - FIRST_LENGTH_PX)
        weight = _moved(strip, back) * inside
        shown = tissue + weight * (_moved(pixels, back) - tissue)
        shown *= 1 + 0.03 * rng.standard_normal(shown.shape, np.float32)
        made.frames.append(Frame(shown.clip(0, 255).astype(np.uint8), index / FPS))
        made.labels.append(Label(index, tuple(tip + back), tuple(entry)))
    return made


def with_dropped_frames(insertion: Insertion, rng: Generator) -> Insertion:
    """A quarter of the frames lost at random, and five in a row. The rest keep their times."""
    kept = rng.random(len(insertion.frames)) > 0.25
    kept[(gap := rng.integers(5, len(kept) - 10)) : gap + 5] = False
    return _picked(insertion, np.flatnonzero(kept), np.flatnonzero(kept))


def with_repeated_frames(insertion: Insertion, rng: Generator) -> Insertion:
    """As a screen grabber that outpaces the scanner: 40% of frames show the one before again."""
    slots = np.arange(len(insertion.frames))
    return _picked(insertion, np.maximum.accumulate(slots * (rng.random(len(slots)) > 0.4)), slots)


def _picked(insertion: Insertion, shown: Array, slots: Array) -> Insertion:
    frames = [
        Frame(insertion.frames[old].pixels, slot / FPS)
        for old, slot in zip(shown, slots, strict=True)
    ]
    labels = [replace(insertion.labels[old], frame=new) for new, old in enumerate(shown)]
    return Insertion(insertion.name, frames, labels)


def _length_px(label: Label) -> float:
    return math.dist(label.tip_px, label.entry_px) if label.tip_px and label.entry_px else 0.0


def _ramp(distance_px: Array, width_px: float) -> Array:
    return np.clip(distance_px / width_px, 0, 1).astype(np.float32)


def _moved(image: Array, shift_px: Array) -> Array:
    return cv2.warpAffine(image, np.column_stack([np.eye(2), shift_px]), image.shape[::-1])


def _without_needle(pixels: Array, hole: Array, normal: Array) -> Array:
    """The hole filled with tissue from beside it: the darker side, wherever that is imaged."""
    sides = [_moved(pixels, side * normal * (2 * STRIP_PX + 20)) for side in (1, -1)]
    darker, brighter = sorted(
        sides, key=lambda side: np.average(side, weights=hole * (side > 1) + 1e-9)
    )
    has_tissue = cv2.blur((darker > 1).astype(np.float32), (15, 15)) ** 3
    return pixels + hole * (brighter + has_tissue * (darker - brighter) - pixels)


def _streaks(tissue: Array, entry: Array, tip: Array, rng: Generator) -> Array:
    """Three bright lines in tissue, clear of the needle's way. The first is parallel to it."""
    drawn = np.zeros_like(tissue)
    places = np.argwhere(cv2.blur(tissue, (31, 31)) > 35)[:, ::-1]
    angles = [math.atan2(*(tip - entry)[::-1]), *rng.uniform(-0.7, 0.7, 2)]
    way = np.array([entry, tip + (tip - entry) * 0.15])
    while angles:
        half = rng.uniform(35, 75) * np.array([math.cos(angles[0]), math.sin(angles[0])])
        line = rng.choice(places) + np.linspace(-1, 1, 9)[:, None] * half
        if 35 < distances_to_path(line, way).min() < 150:
            cv2.polylines(
                drawn, [line.round().astype(np.int32)], False, 1.0, int(rng.integers(3, 7))
            )
            angles.pop(0)
    grain = cv2.GaussianBlur(rng.standard_normal(tissue.shape, np.float32), (0, 0), 2.5)
    drawn = cv2.GaussianBlur(drawn, (0, 0), 2.2, sigmaY=1.6)
    return 1.1 * drawn / drawn.max() * (1 + grain)
