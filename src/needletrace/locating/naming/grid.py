"""Finds a template's grid of dots where a scanner has burnt it into the slices."""

from dataclasses import replace

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.template import Template
from needletrace.core.volume import Volume
from needletrace.locating.linked_echoes.markings import WIDEST_MARK_MM, find_marks, unrest_of
from needletrace.locating.stack import Stack, axis_along, stack_across

ON_GRID_MM = 0.45
FEWEST_DOTS, FEWEST_ON_TISSUE = 25, 4
FILLED, STRAY = 0.6, 0.25
"""The share of its places that have dots: in a line of the grid, and at most by chance."""
NOTABLE_MOVE_MM = 1.0


def on_burnt_grid(template: Template, volume: Volume) -> tuple[Template, list[str]]:
    """The template, moved on to the grid that the slices show, if any, and warnings.

    The dots' pitch fixes it only up to whole holes. It is anchored if the grid's edges show too.
    """
    stack = stack_across(volume, axis_along(volume, template.insertion_direction))
    if stack is None or abs(stack.basis[2] @ template.insertion_direction) < 0.99:
        return template, []
    steps_mm = np.stack([template.column_step_mm, template.row_step_mm])
    unrest = unrest_of(stack.voxels)
    to_holes = _pixels_to_holes(stack, template, steps_mm)
    holes = _dots_px(stack, unrest) @ to_holes[:2] + to_holes[2]
    slack = ON_GRID_MM / np.linalg.norm(steps_mm, axis=1)
    misses = (holes[:, None] - holes + 0.5) % 1 - 0.5
    fellows = (np.abs(misses) < slack).all(axis=2)
    if fellows.sum(axis=1).max(initial=0) < FEWEST_DOTS:
        return template, []
    seed = fellows.sum(axis=1).argmax()
    phase = (holes[seed] - misses[seed, fellows[seed]].mean(axis=0) + 0.5) % 1 - 0.5
    cells = np.unique(np.rint(holes[fellows[seed]] - phase).astype(int), axis=0)
    spans = [_longest_run(cells[:, axis]) for axis in (0, 1)]
    is_within = np.column_stack([np.isin(cells[:, axis], spans[axis]) for axis in (0, 1)])
    if is_within.all(axis=1).sum() < max(FEWEST_DOTS, FILLED * len(spans[0]) * len(spans[1])):
        return template, []

    def is_edge(axis: int, line: int) -> bool | None:
        """Whether the grid stops before a line. None where dots would not show if it went on."""
        if np.sum(is_within[:, 1 - axis] & (cells[:, axis] == line)) > STRAY * len(spans[1 - axis]):
            return False
        places = np.zeros((len(spans[1 - axis]), 2))
        places[:, axis], places[:, 1 - axis] = line, spans[1 - axis]
        pixels = np.rint((places + phase - to_holes[2]) @ np.linalg.inv(to_holes[:2])).astype(int)
        pixels = pixels[((pixels >= 3) & (pixels < np.subtract(unrest.shape[::-1], 3))).all(axis=1)]
        on_tissue = cv2.erode(unrest, np.ones((7, 7), np.uint8))[pixels[:, 1], pixels[:, 0]] > 0.5
        return True if np.count_nonzero(on_tissue) >= FEWEST_ON_TISSUE else None

    firsts = [
        _first_line(span, len(labels), is_edge(axis, span[0] - 1), is_edge(axis, span[-1] + 1))
        for axis, (span, labels) in enumerate(
            zip(spans, (template.columns, template.rows), strict=True)
        )
    ]
    is_anchored = None not in firsts
    move_mm = (phase + (np.array(firsts) if is_anchored else 0)) @ steps_mm
    warnings = []
    if template.is_placed and (far_mm := np.linalg.norm(move_mm)) >= NOTABLE_MOVE_MM:
        warnings.append(
            f"The grid in the image lies {far_mm:.1f} mm from the template's origin_mm. "
            "Needles were named by the grid in the image."
        )
    return replace(
        template, origin_mm=template.origin_mm + move_mm, is_anchored=is_anchored
    ), warnings


def _pixels_to_holes(stack: Stack, template: Template, steps_mm: Array) -> Array:
    """(3, 2): what a pixel right and a pixel down add to (column, row), and the first pixel's."""
    first_mm = stack.to_patient(stack.corners_mm[:1], stack.depths_mm[:1]) - template.origin_mm
    moves_mm = stack.basis[:2] * np.array(stack.pixel_mm)[:, None]
    return np.vstack([moves_mm, first_mm]) @ np.linalg.pinv(steps_mm)


def _dots_px(stack: Stack, unrest: Array) -> Array:
    """(dots, 2): the (x, y) of each small mark."""
    marks = find_marks(stack.voxels, unrest, stack.pixel_mm)
    _, _, boxes, centres = cv2.connectedComponentsWithStats(marks.view(np.uint8))
    is_small = (boxes[:, 2:4] * stack.pixel_mm <= WIDEST_MARK_MM).all(axis=1)
    return centres[is_small][:1500]


def _longest_run(lines: Array) -> Array:
    """Of neighbouring lines that are well filled. A ruler's ticks lie apart from it."""
    values, counts = np.unique(lines, return_counts=True)
    values = values[counts >= FILLED * counts.max()]
    return max(np.split(values, np.flatnonzero(np.diff(values) > 1) + 1), key=len)


def _first_line(span: Array, count: int, starts: bool | None, ends: bool | None) -> int | None:
    """Which line is the template's first, or None if the grid would also fit one further along."""
    if len(span) == count and False not in (starts, ends):
        return int(span[0])
    if len(span) >= count or bool(starts) == bool(ends):
        return None
    return int(span[0] if starts else span[-1] - count + 1)
