"""The one way in to every 3D method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from needletrace.core.curve import path_length
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.volume import Volume
from needletrace.locating.em_quadratic.method import fit_planned_needles
from needletrace.locating.linked_echoes.echoes import echo_network, find_echoes
from needletrace.locating.linked_echoes.ends import tip_network
from needletrace.locating.linked_echoes.method import trace_needles
from needletrace.locating.stack import AXES, Axis, EntryEnd, check_extent, likely_axes, stack_across

METHODS = ("default", "em-quadratic")
CONVINCING_MM = 120.0
"""With this much needle found along one axis, no other is tried."""


def find_needles(
    volume: Volume,
    *,
    method: str = "default",
    plan: Sequence[Needle] = (),
    count: int | None = None,
    axis: Axis | None = None,
    entry_end: EntryEnd | None = None,
    model: str | None = None,
    with_faint: bool = False,
    warnings: list[str] | None = None,
) -> list[Needle]:
    """Every needle in a volume, numbered from the patient's right to left.

    Parameters
    ----------
    method
        "default", or the published "em-quadratic", which searches a box round each planned needle.
    plan
        Planned needles, tip first. They never make a needle appear where the image shows none.
    count
        How many needles there are. At most this many are returned, and none is invented.
    axis
        The array axis along which the needles run, if it is not to be worked out.
    entry_end
        The end of that axis at which they enter, if it is not to be worked out.
    model
        An echo network in place of the shipped one.
    with_faint
        Also gives the paths that are likelier to be clutter. They change none of the others.
    warnings
        Gains a note of any clear needles that `count` leaves out.

    Raises
    ------
    InputError
        For an unknown choice, a count below 1, a volume over 400 mm a side, or "em-quadratic"
        without a plan.
    """
    _check_choice("method", method, METHODS)
    _check_choice("axis", axis or AXES[0], AXES)
    _check_choice("entry end", entry_end or "first", get_args(EntryEnd))
    if count is not None and count < 1:
        raise InputError(f"The count is {count}. Give the number of needles, or leave it out.")
    check_extent(volume)
    if method == "em-quadratic":
        needles = fit_planned_needles(volume, plan)
    else:
        needles = _along_best_axis(
            volume, [axis] if axis else likely_axes(volume), plan, count, entry_end, model
        )
        needles = [each for each in needles if with_faint or not each.is_faint]
        needles.sort(key=lambda needle: -_convincing_mm([needle]) * (needle.confidence or 0))
        needles, extra = needles[:count], needles[count or len(needles) :]
        if extra and warnings is not None:
            tips = "; ".join("({:.1f}, {:.1f}, {:.1f})".format(*each.path_mm[0]) for each in extra)
            warnings.append(
                f"--count is {count}, so {len(extra)} more were left out, with tips at {tips}."
            )
    needles.sort(key=lambda needle: tuple(np.median(needle.path_mm, axis=0)))
    return [replace(needle, id=str(number)) for number, needle in enumerate(needles, 1)]


def network_versions(model: str | None) -> dict[str, str]:
    """Those that the default method uses."""
    return {"echoes": echo_network(model).version, "tips": tip_network().version}


def _along_best_axis(
    volume: Volume,
    axes: Sequence[Axis],
    plan: Sequence[Needle],
    count: int | None,
    entry_end: EntryEnd | None,
    model: str | None,
) -> list[Needle]:
    best: list[Needle] = []
    for axis in axes:
        stack = stack_across(volume, axis)
        if echoes := stack and find_echoes(stack, model):
            best = max(best, trace_needles(echoes, plan, count, entry_end), key=_convincing_mm)
        if _convincing_mm(best) >= CONVINCING_MM:
            break
    return best


def _convincing_mm(needles: Sequence[Needle]) -> float:
    return sum(path_length(e.path_mm) * (e.confidence or 0) for e in needles if not e.is_faint)


def _check_choice(name: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise InputError(f"There is no {name} '{given}'. Use one of: {', '.join(choices)}.")
