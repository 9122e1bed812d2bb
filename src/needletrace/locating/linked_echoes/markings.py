"""Removes what is burnt into every slice alike: template dots, grid lines, rulers and text.

A template dot lies where a needle is expected and runs through the whole stack, so it would
pass for a perfect needle. But tissue and needles flicker from slice to slice, and it does not.
"""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels

WIDEST_MARK_MM = 2.5
LEAST_CONTRAST = 12
SAMPLED_SLICES = 16
ACROSS_BEAM_WEIGHT = 8.0
"""Echoes are drawn out across the beam, so that is the best way to fill a hole."""


def unrest_of(voxels: Pixels) -> Array:
    """How much each pixel changes between slices. It is 0 outside the imaged sector."""
    sample = [voxels[at] for at in spread_over(len(voxels), SAMPLED_SLICES)]
    total = np.zeros(voxels.shape[1:], np.float32)
    for index, image in enumerate(sample):
        cv2.accumulate(cv2.absdiff(image, sample[index - len(sample) // 3 - 1]), total)
    return total / len(sample)


def spread_over(length: int, count: int) -> Array:
    """At most `count` indices, evenly spread."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(int)


def find_marks(voxels: Pixels, unrest: Array, pixel_mm: Pair) -> Array:
    """A mask of thin things that stand out in every slice, and are stiller than what is near."""
    size = tuple(2 * round(WIDEST_MARK_MM / 2 / step) + 3 for step in pixel_mm)
    window = cv2.getStructuringElement(cv2.MORPH_RECT, size)
    bright = cv2.morphologyEx(voxels.min(axis=0), cv2.MORPH_TOPHAT, window) > LEAST_CONTRAST
    dark = cv2.morphologyEx(voxels.max(axis=0), cv2.MORPH_BLACKHAT, window) > LEAST_CONTRAST
    usual = cv2.blur(unrest, size)
    cores = bright & (unrest <= 0.55 * usual) | dark & (unrest < 0.15 * usual)
    # Smoothing and compression give a mark a half-transparent rim.
    rims = cv2.dilate(cores.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    return cores | rims & bright


def without_marks(
    slices: Iterable[Pixels], marks: Array, pixel_mm: Pair, probe_mm: Pair
) -> Iterator[Pixels]:
    """Each slice with its marked pixels filled in from the nearest clean ones round them."""
    rows, columns = np.nonzero(marks)
    beams = columns * pixel_mm[0] - probe_mm[0] + 1j * (rows * pixel_mm[1] - probe_mm[1])
    turns, trusts = (1, -1, 1j, -1j), (1, 1, ACROSS_BEAM_WEIGHT, ACROSS_BEAM_WEIGHT)
    sources, distances_mm = zip(
        *(
            _first_clean(marks, rows, columns, np.exp(1j * np.angle(beams * turn)), pixel_mm)
            for turn in turns
        ),
        strict=True,
    )
    weights = (np.array(trusts)[:, None] / distances_mm).astype(np.float32)
    total, places = weights.sum(axis=0) + 1e-9, np.array(sources)
    for image in slices:
        cleaned = image.copy()
        cleaned[rows, columns] = (image.take(places) * weights).sum(axis=0) / total + 0.5
        yield cleaned


def _first_clean(
    marks: Array, rows: Array, columns: Array, headings: Array, pixel_mm: Pair
) -> tuple[Array, Array]:
    """The flat index of the first unmarked pixel along each heading, and how far away it is."""
    sources, distances_mm = np.zeros(len(rows), int), np.full(len(rows), np.inf)
    waiting = np.arange(len(rows))
    step_mm = min(pixel_mm)
    for distance_mm in np.arange(step_mm, WIDEST_MARK_MM + 2 * max(pixel_mm), step_mm):
        moves = headings[waiting] * distance_mm
        row = np.rint(rows[waiting] + moves.imag / pixel_mm[1]).astype(int)
        column = np.rint(columns[waiting] + moves.real / pixel_mm[0]).astype(int)
        reached = np.ravel_multi_index((row, column), marks.shape, mode="clip")
        clean = ~marks.ravel()[reached]
        sources[waiting[clean]], distances_mm[waiting[clean]] = reached[clean], distance_mm
        waiting = waiting[~clean]
    return sources, distances_mm
