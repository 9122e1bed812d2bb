"""Names needles as `locate` does, round those that a person has named or approved."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from needletrace.core.needle import Needle
from needletrace.core.plan import Plan
from needletrace.core.template import Template, find_name
from needletrace.locating.naming.names import name_needles
from needletrace.reviewing.needle_edits import flagged

type Shift = tuple[int, int]
"""Holes of a template: columns, and rows."""


@dataclass(frozen=True)
class Namer:
    plan: Plan | None
    template: Template | None
    listed: Sequence[str] = ()
    """The names that have a free length."""

    @property
    def known(self) -> list[str]:
        planned = [each.id for each in self.plan.needles] if self.plan else []
        return [*dict.fromkeys([*planned, *(self.template.names if self.template else ())])]

    @property
    def scheme(self) -> str:
        """Tells the names of one plan and template from those of another."""
        parts = [each.path_mm for each in self.plan.needles] if self.plan else []
        parts += [self.template.holes_mm] if self.template else []
        text = repr([self.known, [np.round(part, 3).tolist() for part in parts]])
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def meant(self, typed: str, others: Collection[str]) -> str:
        """The planned name, hole or other needle's name that a person typed, however spelt."""
        names = [*dict.fromkeys([*self.known, *others])]
        # A structure set cannot hold a backslash, and has a slash in its place.
        alike = [name for name in names if name.replace("\\", "/") == typed.replace("\\", "/")]
        if self.template:  # Its holes are all known, so no small letter can mean one that is not.
            alike += [name for name in names if name.casefold() == typed.casefold()]
        return find_name(typed, names) or next(iter(alike), typed)

    def shift(self, needles: Sequence[Needle], names: Mapping[int, str]) -> Shift | None:
        """How far the template is off, by most of the given names, or else by the first."""
        template = self.template
        if template is None:
            return None
        holes_mm = dict(zip(template.names, template.holes_mm, strict=True))
        steps = np.linalg.pinv(np.array([template.column_step_mm, template.row_step_mm]))
        guessed, votes = _in_order(needles, None, template, ()), Counter[Shift]()
        for at, name in names.items():
            if hole := find_name(name, template.names):
                lies_mm = holes_mm.get(guessed[at].id, needles[at].path_mm[-1])
                columns, rows = np.rint((holes_mm[hole] - lies_mm) @ steps).astype(int).tolist()
                votes[columns, rows] += 1
        return max(votes, key=votes.__getitem__, default=None)

    def named(
        self, needles: Sequence[Needle], pinned: Mapping[int, str], shift: Shift | None
    ) -> list[Needle]:
        """The needles in the same order. Those that are `pinned` take that name, beyond doubt."""
        template = self.template
        if template and shift is not None:
            moved_mm = shift[0] * template.column_step_mm + shift[1] * template.row_step_mm
            template = replace(template, origin_mm=template.origin_mm - moved_mm, is_anchored=True)
        named = _in_order(needles, self.plan, template, self.listed)
        for at, name in pinned.items():
            named[at] = flagged(replace(named[at], id=name), less=["name-ambiguous"])
        return named


def without_clashes(needles: Sequence[Needle], first: Sequence[int]) -> list[Needle]:
    """Where two have one name, the needle that is earlier in `first` keeps it."""
    needles, taken = list(needles), set[str]()
    names = {each.id for each in needles}
    for at in dict.fromkeys([*first, *range(len(needles))]):
        if needles[at].id in taken:
            name = free_name(f"{needles[at].id[:50]}?", names | taken)
            needles[at] = flagged(replace(needles[at], id=name), "name-ambiguous")
        taken.add(needles[at].id)
    return needles


def free_name(stem: str, taken: Collection[str]) -> str:
    return next(name for number in count(1) if (name := f"{stem}{number}") not in taken)


def _in_order(
    needles: Sequence[Needle], plan: Plan | None, template: Template | None, listed: Sequence[str]
) -> list[Needle]:
    """`name_needles` sorts its answer, but moves no path."""
    named, _ = name_needles(needles, plan, template, listed)
    by_path = {each.path_mm.tobytes(): each for each in named}
    return [by_path[each.path_mm.tobytes()] for each in needles]
