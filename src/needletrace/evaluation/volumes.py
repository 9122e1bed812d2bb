"""Found needles against labelled ones."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.core.curve import distances_to_path, path_length, points_at
from needletrace.core.needle import Needle
from needletrace.core.plan import TipMeaning

MATCH_MM = 2.0
"""A found needle is a labelled one if their shafts are this close on average."""
LEAST_OVERLAP = 0.5
"""Of the shorter of the two."""
SAMPLES = 60


@dataclass(frozen=True)
class Match:
    """A found needle and the label that it answers to."""

    found: Needle
    label: Needle
    partly_visible: bool
    shaft_error_mm: float
    """The mean distance between the two, over the stretch that they share."""
    axis_error_deg: float
    """The angle between their chords over that stretch."""
    tip_offset_mm: float
    """How much deeper than the label's tip the found one lies."""
    label_tips: TipMeaning = "physical"

    @property
    def tip_error_mm(self) -> float:
        return float(np.linalg.norm(self.found.path_mm[0] - self.label.path_mm[0]))


@dataclass(frozen=True)
class VolumeScore:
    """The outcome for one volume, or for several once `pooled`."""

    matches: tuple[Match, ...]
    missed: tuple[str, ...]
    false: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Counts, and mean errors for all, fully visible and partly visible needles."""
        found = len(self.matches)
        return {
            "labelled": found + len(self.missed),
            "found": found,
            "missed": len(self.missed),
            "false": len(self.false),
            "missed_ids": list(self.missed),
            "false_ids": list(self.false),
            "all": _errors(self.matches),
            "fully_visible": _errors([each for each in self.matches if not each.partly_visible]),
            "partly_visible": _errors([each for each in self.matches if each.partly_visible]),
        }


def score_needles(
    found: Sequence[Needle],
    labels: Sequence[Needle],
    partly_visible: Collection[str] = (),
    tips: TipMeaning = "physical",
) -> VolumeScore:
    """Pair needles with labels by their shafts, closest first, whatever their names.

    A label is partly visible if its id is in `partly_visible` or it is flagged `shadowed`. `tips`
    is what the labels' first points mark: no tip error is given against anything but a real tip.
    """
    pairs = [
        (match.shaft_error_mm, at_found, at_label, match)
        for at_label, label in enumerate(labels)
        for at_found, needle in enumerate(found)
        if (match := _match(needle, label, label.id in partly_visible or "shadowed" in label.flags))
    ]
    matches: dict[int, Match] = {}
    used: set[int] = set()
    for _, at_found, at_label, match in sorted(pairs, key=lambda pair: pair[:3]):
        if at_label not in matches and at_found not in used:
            matches[at_label] = replace(match, label_tips=tips)
            used.add(at_found)
    return VolumeScore(
        tuple(matches[at] for at in sorted(matches)),
        tuple(label.id for at, label in enumerate(labels) if at not in matches),
        tuple(needle.id for at, needle in enumerate(found) if at not in used),
    )


def pooled(scores: Iterable[VolumeScore]) -> VolumeScore:
    """Several volumes' needles as one set."""
    scores = list(scores)
    return VolumeScore(
        tuple(match for score in scores for match in score.matches),
        tuple(name for score in scores for name in score.missed),
        tuple(name for score in scores for name in score.false),
    )


def _match(found: Needle, label: Needle, partly_visible: bool) -> Match | None:
    shorter_mm = min(path_length(found.path_mm), path_length(label.path_mm))
    inwards = label.path_mm[0] - label.path_mm[-1]
    if shorter_mm == 0 or not inwards.any():
        return None
    inwards = inwards / np.linalg.norm(inwards)
    shared = _alongside(found.path_mm, label.path_mm, inwards)
    if len(shared) < 2 or path_length(shared) < LEAST_OVERLAP * shorter_mm:
        return None
    shaft_error_mm = float(distances_to_path(shared, label.path_mm).mean())
    if shaft_error_mm > MATCH_MM:
        return None
    labelled = _alongside(label.path_mm, found.path_mm, inwards)
    chords = [
        part[0] - part[-1] for part in (shared, labelled if len(labelled) > 1 else label.path_mm)
    ]
    angle_rad = math.atan2(np.linalg.norm(np.cross(*chords)), chords[0] @ chords[1])
    tip_offset_mm = float((found.path_mm[0] - label.path_mm[0]) @ inwards)
    return Match(
        found, label, partly_visible, shaft_error_mm, math.degrees(angle_rad), tip_offset_mm
    )


def _alongside(path: Polyline, other: Polyline, inwards: Array) -> Array:
    """Even points on the part of `path` that is neither deeper nor shallower than `other`."""
    points = points_at(path, np.linspace(0, path_length(path), SAMPLES))
    depths, limits = points @ inwards, other @ inwards
    return points[(depths >= limits.min() - 1e-6) & (depths <= limits.max() + 1e-6)]


def _errors(matches: Sequence[Match]) -> dict[str, float | int | None]:
    def mean(values: Iterable[float]) -> float | None:
        values = list(values)
        return float(np.mean(values)) if values else None

    tips = [each for each in matches if each.label_tips == "physical"]
    ends = [each for each in matches if each.label_tips != "unknown"]
    offset_mm = mean(each.tip_offset_mm for each in ends)
    return {
        "needles": len(matches),
        "shaft_error_mm": mean(each.shaft_error_mm for each in matches),
        "axis_error_deg": mean(each.axis_error_deg for each in matches),
        "tip_error_mm": mean(each.tip_error_mm for each in tips),
        "worst_tip_error_mm": max((each.tip_error_mm for each in tips), default=None),
        # Labels may mark the end of the source channel. Then only the spread says anything.
        "tip_offset_mm": offset_mm,
        "tip_spread_mm": mean(abs(each.tip_offset_mm - (offset_mm or 0)) for each in ends),
        "within_radius": mean(
            each.tip_error_mm <= each.found.tip_r95_mm
            for each in tips
            if each.found.tip_r95_mm is not None
        ),
    }
