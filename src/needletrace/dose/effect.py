"""What the found needles do to the dose that each structure gets."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.check import DoseEffect, StructureDose
from needletrace.core.cpu import on_all_cores
from needletrace.core.treatment import Dwells, Export, Treatment
from needletrace.dose.field import doses_by_case
from needletrace.dose.moving import MovedChannel
from needletrace.dose.reproduction import LEAST_SHARE, reproduce
from needletrace.dose.source import Source, shipped_sources
from needletrace.dose.structures import fill, histogram, measures

HISTOGRAM_STEPS = 100
HISTOGRAM_PRESCRIPTIONS = 2.5
MIXTURES = 24
"""Random draws of which tips are shallow and which deep, besides all one way and all the other."""
LARGEST_CC = 1000
"""Anything larger is the body's outline or a helper's box."""


class NoDose(Exception):
    """Why a dose would not be worth trusting. The words follow "There is no dose, as"."""


def choose_source(export: Export, given: Source | None) -> tuple[Source, float | None]:
    """The source, and the share of the stored dose that it reproduces. Raises `NoDose`."""
    treatment, shipped = export.treatment, [*shipped_sources().values()]
    if treatment is None:
        raise NoDose(export.no_treatment)
    stored = export.stored_dose
    best = reproduce(treatment, stored, [given] if given else shipped) if stored else None
    if best is None:
        if given is None:
            raise NoDose(
                f"{_why_unconfirmed(export)}, so the source is unknown. Name it with --source: "
                f"{', '.join(shipped_sources())}, or a file of your own"
            )
        _check_fits(given, treatment)
        return given, None
    if best.holds:
        return best.source, best.share_within
    other = reproduce(treatment, stored, shipped) if given and stored else None
    remedy = "If the plan uses another source, give its tables with --source FILE"
    if other and other.holds:
        remedy = f"{other.source.name} does reproduce it: leave --source out"
    elif abs(best.median_ratio - 1) > 0.03:
        remedy = f"The plan's times give {best.median_ratio:.2f} times the stored dose. {remedy}"
    subject = (
        f"{given.name} does not reproduce" if given else "the source is unknown: none reproduces"
    )
    raise NoDose(
        f"{subject} the RTDOSE. With {best.source.name}, {best.share_within:.0%} of its voxels "
        f"are within 2%, and {LEAST_SHARE:.0%} are needed. {remedy}"
    )


def _why_unconfirmed(export: Export) -> str:
    if export.stored_dose:
        return "the RTDOSE has too few voxels to compare"
    return export.no_stored_dose


def _check_fits(source: Source, treatment: Treatment) -> None:
    """Without a stored dose, only the plan's own words can show that a source is the wrong one."""
    for what, own, planned, unit, slack in (
        ("half-life", source.half_life_days, treatment.half_life_days, "days", 0.05),
        ("active length", 10 * source.active_length_cm, treatment.active_length_mm, "mm", 0.15),
    ):
        if own and planned and abs(planned / own - 1) > slack:
            raise NoDose(
                f"the plan's source has a {what} of {planned:g} {unit}, and {source.name} one of "
                f"{own:g}. Give the right --source"
            )


def dose_effect(
    export: Export, channels: Sequence[MovedChannel], source: Source, share_within: float | None
) -> tuple[DoseEffect, list[str]]:
    """Each structure's measures before and after the move, and warnings. Raises `NoDose`."""
    treatment = export.treatment
    assert treatment is not None
    unmoved = tuple(each.planned.needle_id for each in channels if not each.is_moved)
    if 2 * len(unmoved) > len(channels):
        raise NoDose("the image does not place most of the plan's needles")
    prescription_gy = treatment.prescription_gy
    filled = zip(export.structures, on_all_cores(fill, export.structures), strict=True)
    kept = [(each, points) for each, points in filled if points and points.volume_cc < LARGEST_CC]
    dosed = partial(doses_by_case, source, *_cases(channels))
    doses = on_all_cores(dosed, [points.points_mm for _, points in kept])
    typical_gy = prescription_gy or max((float(np.median(each[0])) for each in doses), default=1.0)
    step_gy = round(HISTOGRAM_PRESCRIPTIONS * typical_gy / HISTOGRAM_STEPS, 4)
    levels_gy = step_gy * np.arange(HISTOGRAM_STEPS + 1)
    structures = {}
    for (structure, points), (before, *after) in zip(kept, doses, strict=True):
        figures = [measures(each, points.volume_cc, prescription_gy) for each in after]
        spreads = {
            name: [v for each in figures if (v := each[name]) is not None] for name in figures[0]
        }
        structures[structure.name] = StructureDose(
            "target" if structure.is_target else "organ",
            round(points.volume_cc, 2),
            measures(before, points.volume_cc, prescription_gy),
            figures[0],
            {name: (min(all_), max(all_)) if all_ else None for name, all_ in spreads.items()},
            *(histogram(np.sort(each), levels_gy) for each in (before, after[0])),
        )
    share = share_within and math.floor(share_within * 1e4) / 1e4
    effect = DoseEffect(
        source.name, share, prescription_gy, treatment.fractions, unmoved, step_gy, structures
    )
    return effect, _warnings(export, channels, effect)


def found_dwells(channels: Sequence[MovedChannel]) -> Dwells:
    return Dwells.joined([channel.likeliest for channel in channels])


def _cases(channels: Sequence[MovedChannel]) -> tuple[Dwells, Array]:
    """All dwells, and those of each case: planned, likeliest, and others that the tips allow."""
    places = [(e.planned.dwells, e.likeliest, e.shallowest, e.deepest) for e in channels]
    mixtures = np.random.default_rng(0).integers(3, size=(MIXTURES + 3, len(channels)))
    mixtures[:3] = np.arange(3)[:, None]
    choices = np.vstack([np.zeros(len(channels), int), 1 + mixtures])
    parts = [dwells for own in places for dwells in own]
    is_chosen = np.eye(4, dtype=bool)[choices].reshape(len(choices), -1)
    return Dwells.joined(parts), is_chosen.repeat([len(e.positions_mm) for e in parts], axis=1)


def _warnings(export: Export, channels: Sequence[MovedChannel], effect: DoseEffect) -> list[str]:
    off = ", ".join(each.planned.needle_id for each in channels if each.is_off_contour)
    left_out = ", ".join(e.name for e in export.structures if e.name not in effect.structures)
    notes = {
        f"The plan's dwells do not lie on the contours of {off}, so the plan was made on other "
        "contours. They were placed on the found needles by the plan's own distances.": off,
        f"The dwells of {', '.join(effect.unmoved)} stay as planned in the found dose and its "
        "range, as the image does not place them.": effect.unmoved,
        f"There is no dose for {left_out}: each is flat or over {LARGEST_CC} cc.": left_out,
        "The export outlines no target or organ, so there are no dose figures.": (
            not export.structures
        ),
        "The plan gives no prescription, so there is no V100. Give --prescription GY.": (
            not effect.prescription_gy
        ),
        f"Nothing confirms the source or the dose, as {_why_unconfirmed(export)}.": (
            effect.rtdose_within_2_percent is None
        ),
    }
    return [note for note, holds in notes.items() if holds]
