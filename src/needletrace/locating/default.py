"""The default method: a network scores echoes, and geometry decides which of them are needles."""

from collections.abc import Sequence

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.needle import Needle
from needletrace.core.paths import common_heading
from needletrace.locating.describing import describe
from needletrace.locating.echoes import Echoes
from needletrace.locating.ends import odds_of_entry_first
from needletrace.locating.judging import leading, needle_odds
from needletrace.locating.linking import Linker
from needletrace.locating.sightlines import Sightline, sightline
from needletrace.locating.stack import EntryEnd, Stack

PLANNED_WITHIN_MM = 3.5
PLANNED_ODDS = 2.5
"""Added to the log odds of the best path by a planned needle."""
LEAST_ODDS_TO_FILL_COUNT = -4.0
CUSTOM_ODDS = 1.5
"""For needles going the way of the plan or, without one, towards the head."""
TOWARDS_HEAD = np.array([0.0, 0.0, 1.0])


def trace_needles(
    echoes: Echoes, plan: Sequence[Needle], count: int | None, entry_end: EntryEnd | None
) -> list[Needle]:
    """The needles among the echoes, unnamed. Plan and count only tip the balance for faint ones."""
    stack, linker = echoes.stack, Linker(echoes)
    planned = [places for needle in plan if (places := stack.crossings(needle.path_mm)) is not None]
    lines = [sightline(path, echoes, linker.weights) for path in linker.link()]
    if not lines:
        return []
    depths_mm = stack.depths_mm
    if (entry_end or likely_entry_end(leading(lines), stack, plan)) == "last":
        lines, planned = [line.reversed() for line in lines], [places[::-1] for places in planned]
        depths_mm = depths_mm[::-1]

    odds = needle_odds(lines, np.abs(depths_mm - depths_mm[0]))
    odds[_planned_among(lines, odds, planned)] += PLANNED_ODDS
    kept = np.argsort(-odds)[:count]
    kept = kept[odds[kept] > (0 if count is None else LEAST_ODDS_TO_FILL_COUNT)]
    return describe([lines[at] for at in kept], odds[kept], stack, depths_mm) if len(kept) else []


def likely_entry_end(lines: Sequence[Sightline], stack: Stack, known: Sequence[Needle]) -> EntryEnd:
    """From where the paths reach the stack's ends. Known needles, or else custom, break a tie."""
    inwards = common_heading(needle.path_mm for needle in known) if known else TOWARDS_HEAD
    odds = odds_of_entry_first(lines, stack.thicknesses_mm) + CUSTOM_ODDS * stack.basis[2] @ inwards
    return "first" if odds >= 0 else "last"


def _planned_among(lines: Sequence[Sightline], odds: Array, planned: Sequence[Array]) -> list[int]:
    """The likeliest path near each planned needle."""
    best = set()
    for places in planned:
        apart_mm = np.array([np.abs(line.places - places)[line.span].mean() for line in lines])
        if (near := np.flatnonzero(apart_mm < PLANNED_WITHIN_MM)).size:
            best.add(int(near[odds[near].argmax()]))
    return sorted(best)
