"""Puts a person's needles among the automatic ones, and names and sharpens them all alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from needletrace.core.corrections import PERSON, NeedleCorrection, VolumeCorrections
from needletrace.core.curve import path_length
from needletrace.core.errors import InputError
from needletrace.core.implant import Implant
from needletrace.core.needle import Flag, Needle
from needletrace.core.volume import Volume
from needletrace.io.plans.opening import read_free_lengths, read_plan
from needletrace.io.plans.template_json import read_template
from needletrace.io.record import is_named
from needletrace.locating.free_lengths import apply_free_lengths, known_reach
from needletrace.locating.locator import find_needles
from needletrace.locating.naming.grid import on_burnt_grid
from needletrace.locating.naming.names import UNANCHORED
from needletrace.reviewing.naming import Namer, Shift, without_clashes
from needletrace.reviewing.needle_edits import SAME_TIP_MM, flagged, paired

_OF_NAME: tuple[Flag, ...] = ("name-ambiguous", "unplanned", "free-length-mismatch")
_WORKED_OUT: tuple[Flag, ...] = (*_OF_NAME, "tip-by-free-length", "too-short")


@dataclass(frozen=True)
class Standing:
    """One needle of a corrected result, and where it comes from."""

    needle: Needle
    automatic: Needle | None
    correction: NeedleCorrection | None
    is_pinned: bool = False
    """Whether a person vouches for its name."""


class Reviser:
    """Gives the result that a set of corrections leads to.

    An untouched needle stays exactly as it was stored, unless the corrections make a difference to
    it. So a newer release, or a file that has gone, cannot change it unasked.
    """

    def __init__(self, automatic: Implant, volume: Volume) -> None:
        self._automatic, self._volume = automatic, volume
        self.warnings: list[str] = []
        settings, plan = automatic.settings, automatic.plan
        template = self._read(settings.template, read_template, "--template", "names")
        template = template and on_burnt_grid(template, volume)[0]
        if plan and settings.plan:  # A result keeps no channels, nor whether its plan was of holes.
            with suppress(InputError, OSError):
                whole = read_plan(settings.plan, volume, template)
                plan = replace(plan, by_holes=whole.by_holes, channels=whole.channels)
        self._lengths_mm = self._read(
            settings.free_lengths, partial(read_free_lengths, plan=plan), "--free-lengths", "depths"
        )
        self._reach = None
        with suppress(InputError):  # The template has gone, which is told already.
            self._reach = known_reach(settings.needle_length_mm, template, settings.free_lengths)
        self.namer = Namer(plan, template, list(self._lengths_mm or ()))
        self.is_unanchored = template is not None and UNANCHORED in automatic.warnings
        self._has_lost_lengths = bool(settings.free_lengths) and not self._lengths_mm
        self._has_lost_template = bool(settings.template) and template is None

    @cached_property
    def found(self) -> list[Needle]:
        """The needles as the image alone gives them."""
        settings, plan = self._automatic.settings, self._automatic.plan
        choices: dict[str, Any] = {"axis": settings.axis, "entry_end": settings.entry_end}
        return find_needles(
            self._volume,
            method=settings.method,
            plan=plan.needles if plan else (),
            count=settings.count,
            model=self.model,
            **choices,
        )

    @property
    def model(self) -> str | None:
        model = self._automatic.settings.model
        return model if is_named(model) else None

    def unsharpened(self, standing: Standing) -> Needle:
        """The needle before its name, and its free length, had a say."""
        if correction := standing.correction:
            needle = correction.unsharpened or correction.after or correction.before
            needle = replace(needle, id=standing.needle.id)
        else:
            assert standing.automatic is not None
            needle = self._unsharpened[standing.automatic.id]
        return flagged(needle, less=_WORKED_OUT)

    def revised(self, corrections: VolumeCorrections) -> tuple[Implant, list[Standing]]:
        standings = self._placed(corrections)
        if not corrections:
            return self._automatic, standings
        places = {each.correction: at for at, each in enumerate(standings) if each.is_pinned}
        oldest_first = (places[each] for each in corrections if each in places)
        pinned = {at: standings[at].needle.id for at in oldest_first}
        outcomes, notes, shift = self._worked_out(standings, pinned)
        needles = [self._settled(*each) for each in zip(standings, outcomes, strict=True)]
        untouched = [at for at, each in enumerate(standings) if needles[at] is each.automatic]
        needles = without_clashes(needles, [*pinned, *untouched])
        approved = [
            needle.id
            for needle, each in zip(needles, standings, strict=True)
            if each.correction
            and each.correction.approved
            and (needle.id == each.needle.id or not set(needle.flags) & set(_OF_NAME))
        ]
        _, usual_notes = self._usual
        stale = {*usual_notes} - {*notes} | ({UNANCHORED} if shift is not None else set())
        warnings = [each for each in self._automatic.warnings if each not in stale]
        warnings += [each for each in notes if each not in usual_notes]
        if self.is_unanchored and shift and any(shift):
            warnings.append(
                f"By the names given in review, the template is off by {shift[0]} column(s) and "
                f"{shift[1]} row(s). All names follow that. Check its origin_mm."
            )
        result = replace(self._automatic.edited(needles, approved), warnings=tuple(warnings))
        pairs = zip(standings, result.needles, strict=True)
        return result, [replace(each, needle=needle) for each, needle in pairs]

    def _placed(self, corrections: VolumeCorrections) -> list[Standing]:
        """The automatic needles, with the person's in place of those that lie where theirs did."""
        automatic = self._automatic.needles
        pairs = paired(automatic, [each.before for each in corrections])
        slots: list[tuple[Needle | None, NeedleCorrection | None]] = [
            (needle, corrections[pairs[at]] if at in pairs else None)
            for at, needle in enumerate(automatic)
        ]
        slots += [(None, each) for at, each in enumerate(corrections) if at not in pairs.values()]
        return [
            Standing(needle, own, correction, bool(correction and self._pins(correction)))
            for own, correction in slots
            if (needle := correction.after if correction else own)
        ]

    def _pins(self, correction: NeedleCorrection) -> bool:
        """A name that was only approved gives way to those of a new plan or template."""
        if not self.namer.known or (self._has_lost_template and correction.named_by):
            return True
        return correction.named_by in (PERSON, self.namer.scheme)

    def _worked_out(
        self, standings: Sequence[Standing], pinned: Mapping[int, str]
    ) -> tuple[list[Needle], list[str], Shift | None]:
        needles = [*map(self.unsharpened, standings)]
        if not needles:
            return [], [], None
        trusted = {
            at: each.automatic.id
            for at, each in enumerate(standings)
            if each.automatic and not self.is_unanchored
        }
        shift = self.namer.shift(needles, {**trusted, **pinned})
        needles = without_clashes(self.namer.named(needles, pinned, shift), [*pinned])
        if not self._lengths_mm:
            return needles, [], shift
        try:
            sharpened = apply_free_lengths(
                needles, self._lengths_mm, self.namer.known, "--free-lengths", self._reach
            )
        except InputError as error:
            return needles, [str(error)], shift
        return *sharpened, shift

    def _settled(self, standing: Standing, outcome: Needle) -> Needle:
        kept, correction = standing.needle, standing.correction
        usual = standing.automatic and self._usual[0][standing.automatic.id]
        if correction is None:
            assert usual is not None
            if _is_same(outcome, usual):
                return kept
        elif correction.approved or kept.tip_r95_mm is None:  # No length moves a person's tip.
            of_name = (flag for flag in outcome.flags if flag in _OF_NAME)
            outcome = flagged(replace(kept, id=outcome.id), *of_name, less=[*_OF_NAME, "too-short"])
        elif self._has_lost_lengths and outcome.id != correction.before.id:
            outcome = flagged(outcome, "tip-uncertain")  # It may have another needle's depth.
        if usual and standing.automatic and not standing.is_pinned and outcome.id == usual.id:
            outcome = replace(outcome, id=standing.automatic.id)
        is_short = path_length(outcome.path_mm) < (self._automatic.settings.dead_space_mm or 0) + 1
        return flagged(outcome, "too-short") if is_short else outcome

    @cached_property
    def _usual(self) -> tuple[dict[str, Needle], list[str]]:
        """What is worked out for the automatic needles without any correction, by their names."""
        needles, notes, _ = self._worked_out(self._placed(()), {})
        names = (each.id for each in self._automatic.needles)
        return dict(zip(names, needles, strict=True)), notes

    @cached_property
    def _unsharpened(self) -> dict[str, Needle]:
        automatic = self._automatic.needles
        pairs = paired(automatic, self.found) if self._lengths_mm else {}
        return {
            needle.id: replace(self.found[pairs[at]], id=needle.id) if at in pairs else needle
            for at, needle in enumerate(automatic)
        }

    def _read[Content](
        self, path: str | None, read: Callable[[str], Content], option: str, gives: str
    ) -> Content | None:
        try:
            return read(path) if path else None
        except InputError, OSError:
            self.warnings.append(
                f"The {option} file cannot be read where it was, so {gives} do not follow your "
                "edits. Put it back, or run `needletrace locate` again with --overwrite."
            )
            return None


def _is_same(one: Needle, other: Needle) -> bool:
    is_same_tip = math.dist(one.path_mm[0], other.path_mm[0]) <= SAME_TIP_MM
    return is_same_tip and (one.id, set(one.flags)) == (other.id, set(other.flags))
