"""Names found needles after a plan or after their template holes. It never adds or moves one."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count, filterfalse

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.paths import across, common_heading, heading, points_at_depths, volume_corners
from needletrace.core.plan import SHAFT_SAMPLES, Plan, frame_digest, shaft_offsets
from needletrace.core.template import Template, find_name
from needletrace.core.volume import Volume
from needletrace.locating.naming.assignment import REACH_SDS, assign

# Standard deviations: of one needle about its place, and of all needles together.
PLAN_SCATTER_MM, PLAN_SHIFT_MM = 1.0, 2.0
HOLE_SCATTERS_MM, HOLE_SHIFT_MM = (0.8, 1.5), 1.3
"""Real needles can stray so far on their way from the template that no grid shows among them."""
UNLISTED_HOLE_COST = 4.0
SAME_MIDDLE_MM = 3.0
WHOLE_LIST = 0.8
"""A list of holes is taken for the whole implant's if it has this share of the needles' number."""
FANNED_OVER_MM, SLOPE_OVER_MM = (0.0, 8.0, 16.0, 24.0, 36.0, 48.0), 20.0
NOTABLE_SHIFT_MM = 2.0
SHALLOW_WEIGHTS = np.linspace(0.3, 1.7, SHAFT_SAMPLES)
"""Needles start where they were put and stray as they go deeper, even across one another."""

UNANCHORED = (
    "Nothing confirms the template's place. If it is off by a whole pitch, every name is wrong, so "
    "all are flagged. Give a plan or free lengths by hole, or confirm a name in review."
)

type Name = tuple[str | None, bool]
"""A needle's name, if any fits, and whether that is in doubt."""


def check_plan_fits(plan: Plan, volume: Volume, source: str) -> None:
    """Refuse a plan that was made on other images."""
    images = frame_digest(volume.frame_of_reference)
    if plan.frame_digest and images and plan.frame_digest != images:
        raise InputError(
            f"{source} is in another frame of reference than the images, so its millimetres mean "
            "other places. Give the plan that was made on these images, or register it to them."
        )
    shares = np.linspace(0, 1, 200)[:, None]
    chords = [n.path_mm[0] + shares * (n.path_mm[-1] - n.path_mm[0]) for n in plan.needles]
    indices = volume.mm_to_index(np.concatenate(chords))
    if not ((indices > -1) & (indices < volume.voxels.shape)).all(axis=1).any():
        raise InputError(
            f"No needle of {source} passes through the volume, so it is in another frame of "
            "reference. Give the plan that was made on these images, in LPS millimetres."
        )


def check_template_fits(template: Template, volume: Volume, source: str) -> None:
    """Refuse a template from whose holes no needle could reach the volume."""
    if not (template.is_placed or template.is_anchored):
        raise InputError(
            f'{source} gives origin_mm as "image", but the slices show no grid of its pitch whose '
            "edges place it. Give origin_mm in millimetres."
        )
    plane = across(template.insertion_direction)
    corners, holes = volume_corners(volume) @ plane, template.holes_mm @ plane
    if not ((holes >= corners.min(axis=0)) & (holes <= corners.max(axis=0))).all(axis=1).any():
        raise InputError(
            f"No hole of {source} lines up with the volume. "
            "Give origin_mm as the first hole's place in the images' own LPS millimetres."
        )


def name_needles(
    needles: Sequence[Needle],
    plan: Plan | None,
    template: Template | None,
    listed: Sequence[str] = (),
) -> tuple[list[Needle], list[str]]:
    """The needles under their names and in the plan's or the template's order, and warnings.

    `listed` are names that the user has given needles elsewhere, as with their free lengths.
    """
    warnings: list[str] = []
    planned = [needle.id for needle in plan.needles] if plan else []
    if not needles or not (plan or template):
        return list(needles), warnings
    names: list[Name] = [(None, False)] * len(needles)
    if template:
        used = {find_name(name, template.names) for name in (*planned, *listed)} - {None}
        # A plan of paths is held against the holes, which must not lean on it.
        is_whole = plan.by_holes if plan else len(used) >= WHOLE_LIST * len(needles)
        names = _by_holes(needles, template, used if is_whole else (), warnings)
        is_anchored = template.is_anchored or _is_anchored({n for n, _ in names}, used, template)
        if (not plan or plan.by_holes) and not is_anchored:
            warnings.append(UNANCHORED)
            names = [(name, True) for name, _ in names]
    if plan and not plan.by_holes:
        names = _merged(_by_plan(needles, plan, warnings), names, planned, template)

    known = planned + (template.names if template else [])
    prefix = "unplanned" if plan else "no-hole"
    spare = filterfalse(known.__contains__, (f"{prefix}-{number}" for number in count(1)))
    named = []
    for needle, (name, is_doubtful) in zip(needles, names, strict=True):
        if is_doubtful or not (name or plan):
            needle = replace(needle, flags=(*needle.flags, "name-ambiguous"))
        needle = replace(needle, id=name or next(spare))
        named.append(plan.flagged(needle) if plan else needle)
    named.sort(key=lambda needle: known.index(needle.id) if needle.id in known else len(known))
    return named, warnings


def offsets_across(needles: Sequence[Needle], others: Sequence[Needle]) -> Array:
    """(needles, others, samples, 2): from each of the others to each needle, deep first."""
    axis = common_heading(needle.path_mm for needle in needles)
    offsets = [[shaft_offsets(n.path_mm, o.path_mm, axis) for o in others] for n in needles]
    return np.array(offsets) @ across(axis)


def _by_plan(needles: Sequence[Needle], plan: Plan, warnings: list[str]) -> list[Name]:
    axis = common_heading(needle.path_mm for needle in needles)
    offsets, weights = offsets_across(needles, plan.needles), SHALLOW_WEIGHTS
    means = np.average(offsets, axis=2, weights=weights)
    misfits = np.average(((offsets - means[:, :, None]) ** 2).sum(axis=3), axis=2, weights=weights)
    choices, shift = assign(
        means[None], scatters_mm=[PLAN_SCATTER_MM], shift_sd_mm=PLAN_SHIFT_MM, misfits_mm2=misfits
    )
    if (shift_mm := np.linalg.norm(shift)) >= NOTABLE_SHIFT_MM:
        warnings.append(f"The needles lie about {shift_mm:.0f} mm to one side of the plan.")
    if any(heading(needle.path_mm) @ axis < 0 for needle in plan.needles):
        warnings.append(
            "Some planned needles point against the found ones, so their depths are not compared. "
            "List planned paths tip first, or set --entry-end if the found tips are wrong."
        )
    return [
        (None if choice.place is None else plan.needles[choice.place].id, choice.is_doubtful)
        for choice in choices
    ]


def _by_holes(
    needles: Sequence[Needle],
    template: Template,
    whole_list: Collection[str | None],
    warnings: list[str],
) -> list[Name]:
    plane, names = across(template.insertion_direction), template.names
    starts, doubts = zip(*(_at_template(n.path_mm, template) for n in needles), strict=True)
    offsets = (
        _converged(np.array(starts), needles, template)[:, :, None] - template.holes_mm
    ) @ plane
    is_listed = np.array([name in whole_list for name in names])
    choices, shift = assign(
        offsets,
        scatters_mm=[np.hypot(mm, doubts)[:, None] for mm in HOLE_SCATTERS_MM],
        shift_sd_mm=HOLE_SHIFT_MM,
        place_costs=UNLISTED_HOLE_COST * ~is_listed * is_listed.any(),
    )
    # Listed holes draw needles to them, so their middle must confirm the shift that was found.
    middle = offsets[0][:, is_listed].mean(axis=(0, 1)) if is_listed.any() else shift
    if math.dist(middle, shift) > SAME_MIDDLE_MM or math.hypot(*middle) > REACH_SDS * HOLE_SHIFT_MM:
        choices, shift = [replace(choice, is_doubtful=True) for choice in choices], middle
    if (shift_mm := np.linalg.norm(shift)) >= NOTABLE_SHIFT_MM:
        warnings.append(
            f"The needles lie about {shift_mm:.0f} mm to one side of the template's holes. "
            "Check its origin_mm."
        )
    if common_heading(needle.path_mm for needle in needles) @ template.insertion_direction < 0:
        warnings.append(
            "The needles point towards the template, so every name is in doubt. "
            "Check its insertion_direction, or set --entry-end."
        )
        choices = [replace(choice, is_doubtful=True) for choice in choices]
    return [(None if c.place is None else names[c.place], c.is_doubtful) for c in choices]


def _converged(starts_mm: Array, needles: Sequence[Needle], template: Template) -> Array:
    """(guesses, needles, 3): the starts, and then as if the needles had fanned out for longer.

    Real needles fan out from the template, so the pattern in the image is wider than its holes.
    """
    inwards, slopes = template.insertion_direction, []
    for needle in needles:
        depths_mm = (needle.path_mm @ inwards).min() + np.array([0.0, SLOPE_OVER_MM])
        [move_mm] = np.diff(points_at_depths(needle.path_mm, inwards, depths_mm), axis=0)
        slopes.append(move_mm / SLOPE_OVER_MM)
    backs_mm = np.array(FANNED_OVER_MM)
    if template.is_face_known:  # The starts are traced halfway back already.
        backs_mm = backs_mm[
            backs_mm <= max(np.median((starts_mm - template.origin_mm) @ inwards), 0)
        ]
    return starts_mm - backs_mm[:, None, None] * (slopes - np.mean(slopes, axis=0))


def _is_anchored(found: set[str | None], used: set[str | None], template: Template) -> bool:
    """Whether the holes that the user names match the found ones better than at any shift."""

    def grid(names: set[str | None]) -> Array:
        holes = np.array([name in names for name in template.names], int).reshape(
            len(template.rows), -1
        )
        return np.hstack([holes, 0 * holes]).ravel()  # Padded, so that no shift wraps round.

    overlaps = np.correlate(grid(found), grid(used), "full")
    unmoved = overlaps[len(overlaps) // 2]
    return bool(unmoved >= 0.6 * len(used) and np.count_nonzero(overlaps >= unmoved) == 1)


def _at_template(path_mm: Polyline, template: Template) -> tuple[Array, float]:
    """Where the needle left the template, and the doubt that tracing it back that far adds."""
    inwards = template.insertion_direction
    shallow_end = path_mm[(path_mm @ inwards).argmin()]
    if not template.is_face_known:
        return shallow_end, 0.0
    [straight_back] = points_at_depths(path_mm, inwards, np.array([template.origin_mm @ inwards]))
    if straight_back @ inwards > shallow_end @ inwards:
        return straight_back, 0.0
    # A hole holds its needle square to the template. The needle gained its slant either at once,
    # at the skin, or only just before the volume: halfway between them is the best guess.
    sideways_mm = np.linalg.norm((straight_back - shallow_end) @ across(inwards))
    return (shallow_end + straight_back) / 2, 0.3 * float(sideways_mm)


def _merged(
    by_plan: list[Name], by_holes: list[Name], planned: list[str], template: Template | None
) -> list[Name]:
    """The plan's names, with holes for the unplanned. Doubtful where the two disagree."""
    holes = template.names if template else []
    merged: list[Name] = []
    for (name, is_doubtful), (hole, is_hole_doubtful) in zip(by_plan, by_holes, strict=True):
        if name is not None:
            planned_hole = find_name(name, holes)
            disagrees = bool(
                hole and planned_hole and hole != planned_hole and not is_hole_doubtful
            )
            merged.append((name, is_doubtful or disagrees))
        elif hole is None or find_name(hole, planned):
            merged.append((None, is_doubtful or hole is not None))
        else:
            merged.append((hole, is_doubtful or is_hole_doubtful))
    return merged
