"""The default method: a network scores echoes, and geometry decides which of them are needles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.curve import path_length
from needletrace.core.needle import Flag, Needle
from needletrace.core.paths import common_heading
from needletrace.locating.linked_echoes.echoes import Echoes
from needletrace.locating.linked_echoes.ends import odds_from_reach
from needletrace.locating.linked_echoes.linking import Linker
from needletrace.locating.linked_echoes.lookalikes import leading, needle_odds
from needletrace.locating.linked_echoes.needles import describe
from needletrace.locating.linked_echoes.profiles import Profile, profile_along
from needletrace.locating.stack import EntryEnd, Stack

PLANNED_WITHIN_MM = 3.5
EXPECTED_ODDS = 3.0
"""Added to the log odds of a path that the plan or the count gives reason to expect."""
FAINTEST_ODDS = -8.0
CUSTOM_ODDS = 2.0
"""For needles going the way of the plan or, without one, towards the head."""
DOUBTFUL_ENTRY_ODDS = 1.0
TOWARDS_HEAD = np.array([0.0, 0.0, 1.0])


def trace_needles(
    echoes: Echoes, plan: Sequence[Needle], count: int | None, entry_end: EntryEnd | None
) -> list[Needle]:
    """The needles among the echoes, unnamed and best first, down to faint ones."""
    stack, linker = echoes.stack, Linker(echoes)
    lines = [profile_along(path, echoes, linker.weights) for path in linker.link()]
    if not lines:
        return []
    planned = [places for needle in plan if (places := stack.crossings(needle.path_mm)) is not None]
    if entry_end is None:
        entry_odds = odds_of_entering_first(leading(lines), stack, plan)
    else:
        entry_odds = np.inf if entry_end == "first" else -np.inf
    depths_mm = stack.depths_mm
    if entry_odds < 0:
        lines, planned = [line.reversed() for line in lines], [places[::-1] for places in planned]
        depths_mm = depths_mm[::-1]

    odds = needle_odds(lines, np.abs(depths_mm - depths_mm[0]))
    odds += EXPECTED_ODDS * _expected(lines, odds, planned, count)
    kept = [at for at in np.argsort(-odds) if odds[at] > FAINTEST_ODDS]
    if odds.max() <= 0:
        return []
    needles = describe([lines[at] for at in kept], odds[kept], stack, depths_mm)
    return needles if abs(entry_odds) > DOUBTFUL_ENTRY_ODDS else [*map(_either_end, needles)]


def odds_of_entering_first(
    lines: Sequence[Profile], stack: Stack, known: Sequence[Needle]
) -> float:
    """Log odds for the first slice. Known needles, or else custom, break a tie."""
    inwards = common_heading(needle.path_mm for needle in known) if known else TOWARDS_HEAD
    return odds_from_reach(lines, stack.thicknesses_mm) + CUSTOM_ODDS * stack.basis[2] @ inwards


def _either_end(needle: Needle) -> Needle:
    """The needle, with a radius that allows for its tip being at its other end."""
    flags: tuple[Flag, ...] = tuple(dict.fromkeys((*needle.flags, "tip-uncertain")))
    radius_mm = max(round(path_length(needle.path_mm), 2), needle.tip_r95_mm or 0)
    return replace(needle, tip_r95_mm=radius_mm, flags=flags, tip_range_mm=None)


def _expected(
    lines: Sequence[Profile], odds: Array, planned: Sequence[Array], count: int | None
) -> Array:
    """Which paths the plan or the count speaks for. Each must be half borne out to be heard."""
    expected = np.zeros(len(lines), bool)
    by_plan = _planned_among(lines, odds, planned)
    if 2 * np.count_nonzero(odds[by_plan] > 0) >= len(planned):
        expected[by_plan] = True
    if count is not None and 2 * np.count_nonzero(odds > 0) >= count:
        expected[np.argsort(-odds - EXPECTED_ODDS * expected)[:count]] = True
    return expected


def _planned_among(lines: Sequence[Profile], odds: Array, planned: Sequence[Array]) -> list[int]:
    """The likeliest path near each planned needle."""
    best = set()
    for places in planned:
        apart_mm = np.array([np.abs(line.places - places)[line.span].mean() for line in lines])
        if (near := np.flatnonzero(apart_mm < PLANNED_WITHIN_MM)).size:
            best.add(int(near[odds[near].argmax()]))
    return sorted(best)
