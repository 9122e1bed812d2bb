"""Carries a plan's dwells from the clinic's contours over to the needles that were found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.core.curve import distances_along, points_at
from needletrace.core.needle import Needle
from needletrace.core.paths import heading
from needletrace.core.treatment import Channel, Dwells, Export
from needletrace.core.verdicts import NeedleVerdict, common_deeper_mm

ON_CONTOUR_MM = 1.5
"""Dwells any further from their contour were not planned on it."""
BEYOND_DOUBT_MM = 3.0


@dataclass(frozen=True)
class MovedChannel:
    planned: Channel
    likeliest: Dwells
    shallowest: Dwells
    deepest: Dwells
    is_moved: bool = True
    is_off_contour: bool = False


def move_channels(
    export: Export, found: Sequence[Needle], verdicts: Sequence[NeedleVerdict], gap_mm: float
) -> list[MovedChannel]:
    """Each dwell keeps its time, and its distance from the point where its contour starts.

    That point lies `gap_mm` behind the found tip.
    """
    contours = {each.id: each.path_mm for each in export.plan.needles}
    needles = {each.id: each for each in found}
    ranges_mm = {each.id: each.depth_range_mm for each in verdicts}
    common_mm = common_deeper_mm(verdicts)
    moved = []
    for channel in export.treatment.channels if export.treatment else ():
        name, planned = channel.needle_id, channel.dwells
        if (range_mm := ranges_mm[name]) is None:
            moved.append(MovedChannel(channel, planned, planned, planned, is_moved=False))
            continue
        needle = needles[name]
        along_mm = distances_along(planned.positions_mm, contours[name])
        misses_mm = np.linalg.norm(
            points_at(contours[name], along_mm) - planned.positions_mm, axis=1
        )
        is_off = bool(misses_mm.max() > ON_CONTOUR_MM)
        behind_mm = gap_mm + (channel.distances_mm if is_off else along_mm)
        least_mm, most_mm = needle.tip_limits_mm
        best_mm = 0.0
        if range_mm[0] is None:
            # The image says only how deep the tip is at least. It is taken to lie as the rest do.
            now_mm = (needle.path_mm[0] - planned.positions_mm[0]) @ heading(needle.path_mm)
            best_mm = max(behind_mm[0] - now_mm + (0 if is_off else common_mm), 0.0)
            most_mm = max(best_mm + BEYOND_DOUBT_MM, needle.tip_r95_mm or 0.0)
        likeliest, shallowest, deepest = (
            _on_path(needle.path_mm, behind_mm - mm, planned) for mm in (best_mm, least_mm, most_mm)
        )
        moved.append(MovedChannel(channel, likeliest, shallowest, deepest, True, is_off))
    return moved


def _on_path(path_mm: Polyline, behind_tip_mm: Array, planned: Dwells) -> Dwells:
    chords = points_at(path_mm, behind_tip_mm - 1.5) - points_at(path_mm, behind_tip_mm + 1.5)
    directions = chords / np.linalg.norm(chords, axis=1, keepdims=True)
    return Dwells(points_at(path_mm, behind_tip_mm), directions, planned.strengths_u_h)
