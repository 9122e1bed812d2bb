"""Turns one or two clicks into a needle that follows its echoes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.curve import distances_to_path, path_length, resample
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.paths import common_heading, heading, move_tip, points_at_depths
from needletrace.core.volume import Volume
from needletrace.locating.linked_echoes.echoes import Echoes, find_echoes
from needletrace.locating.linked_echoes.linking import LEAST_SCORE, SAME_ECHO_MM, Chain, Linker
from needletrace.locating.linked_echoes.method import odds_of_entering_first
from needletrace.locating.linked_echoes.needles import describe
from needletrace.locating.linked_echoes.profiles import Profile, profile_along
from needletrace.locating.stack import Stack, axis_along, likely_axes, stack_across

REACH_MM = 2.0
"""How far a click may miss its needle."""
CLICK_LOOSENESS = 6.0
LEAST_SPAN_MM = 4.0
"""Two clicks any closer in depth give no direction."""
SHORTEST_MM = 2.0


def snap_needle(
    volume: Volume,
    points_mm: Points,
    others: Sequence[Needle] = (),
    needle_id: str = "",
    *,
    found: Sequence[Needle] = (),
    model: str | None = None,
) -> Needle:
    """The needle through one or two points, (points, 3), anywhere on its shaft.

    It takes no echo from `others`, and enters from their side. Its tip is where its echoes end,
    judged beside theirs, but never short of a click. Where there are no echoes it is straight, ends
    at the deeper click, and is flagged `tip-uncertain`. `found` is what `find_needles` gives for
    this volume: if the clicks point at one of those, that is the answer.
    """
    free = [each for each in found if not any(_is_along(each, other) for other in others)]
    misses_mm = [distances_to_path(points_mm, each.path_mm).max() for each in free]
    if min(misses_mm, default=np.inf) < REACH_MM:
        needle = free[int(np.argmin(misses_mm))]
    else:
        needle = _traced(volume, points_mm, others, model)
    short_mm = float(((points_mm - needle.path_mm[0]) @ heading(needle.path_mm[:2])).max())
    path_mm = move_tip(needle.path_mm, short_mm) if short_mm > 0 else needle.path_mm
    return replace(needle, id=needle_id, path_mm=path_mm)


def _is_along(one: Needle, other: Needle) -> bool:
    """Whether half of one lies on the other, which a person may have bent or shortened."""
    shorter, longer = sorted((one.path_mm, other.path_mm), key=path_length)
    return bool(np.median(distances_to_path(resample(shorter, 9), longer)) < SAME_ECHO_MM)


def _traced(
    volume: Volume, points_mm: Points, others: Sequence[Needle], model: str | None
) -> Needle:
    inwards = common_heading(other.path_mm for other in others) if others else None
    axis = likely_axes(volume)[0] if inwards is None else axis_along(volume, inwards)
    stack = stack_across(volume, axis)
    if stack is None:
        raise InputError("The volume is blank, so there is nothing to add a needle to.")
    echoes = find_echoes(stack, model)
    lines = _lines_through(echoes, points_mm, others) if echoes else []
    forwards = odds_of_entering_first([] if others else lines, stack, others) >= 0
    if not lines:
        normal = stack.basis[2] * (1 if forwards else -1)
        points_mm = points_mm[np.argsort(-points_mm @ normal)]
        path_mm = _straight(stack, points_mm, normal, normal if inwards is None else inwards)
        return Needle("", path_mm, flags=("tip-uncertain",))
    lines = lines if forwards else [line.reversed() for line in lines]
    depths_mm = stack.depths_mm if forwards else stack.depths_mm[::-1]
    return describe(lines, np.full(len(lines), np.inf), stack, depths_mm)[0]


def _lines_through(echoes: Echoes, points_mm: Points, others: Sequence[Needle]) -> list[Profile]:
    """The clicked needle's line, if it has echoes, and then those of the others."""
    stack, linker = echoes.stack, Linker(echoes)
    linked, peers = Linker(echoes).link(), []
    for other in others:
        if (crossings := stack.crossings(other.path_mm)) is not None:
            _, own_mm = stack.from_patient(other.path_mm)
            [slices] = np.nonzero(
                (stack.depths_mm > own_mm.min() - 1) & (stack.depths_mm < own_mm.max() + 1)
            )
            linker.take(slices, crossings[slices])
            gaps_mm = [np.median(np.abs(x.course.places - crossings)[x.slices]) for x in linked]
            if min(gaps_mm, default=np.inf) < SAME_ECHO_MM:
                peers.append(linked.pop(int(np.argmin(gaps_mm))))
    places, depths_mm = stack.from_patient(points_mm)
    slices = np.abs(stack.depths_mm - depths_mm[:, None]).argmin(axis=1)
    clicked = linker.courses.through(slices, places, np.full(len(slices), CLICK_LOOSENESS))
    # A faint needle may be found only from the clicks, and a clear one is better found without.
    paths = [path for path in (linker.follow(clicked), *linker.link()) if path]

    def miss_mm(path: Chain) -> float:
        return np.abs(path.course.places[slices] - places).max()

    near = [path for path in paths if path.score >= LEAST_SCORE and miss_mm(path) < REACH_MM]
    best = max(near, key=lambda path: path.score / (1 + miss_mm(path) ** 2), default=None)
    return [profile_along(path, echoes, linker.weights) for path in (best, *peers) if best and path]


def _straight(stack: Stack, points_mm: Points, normal: Array, inwards: Array) -> Array:
    """From the first point back to the entry end, through the second if it is far enough."""
    tip_mm = points_mm[0]
    if (tip_mm - points_mm[-1]) @ normal >= LEAST_SPAN_MM:
        inwards = heading(points_mm)
    ends_mm = stack.to_patient(np.zeros(2, complex), stack.depths_mm[[0, -1]]) @ normal
    entry_mm = min(ends_mm.min(), tip_mm @ normal - SHORTEST_MM)
    depths_mm = np.linspace(tip_mm @ normal, entry_mm, 5)
    return points_at_depths(np.stack([tip_mm, tip_mm - inwards]), normal, depths_mm)
