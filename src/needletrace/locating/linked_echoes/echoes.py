"""Scores needle echoes in every slice of a stack."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels
from needletrace.core.cpu import on_all_cores
from needletrace.core.errors import InputError
from needletrace.detection.runner import WEIGHTS, Model, load_model
from needletrace.locating.linked_echoes.beams import BeamGrid, grey_table
from needletrace.locating.linked_echoes.markings import (
    find_marks,
    spread_over,
    unrest_of,
    without_marks,
)
from needletrace.locating.linked_echoes.probe import likely_probes
from needletrace.locating.stack import Stack

ECHO_NETWORK = WEIGHTS / "echoes.onnx"
FAINTEST_LOGIT = -4.5
MOST_ECHOES_A_SLICE = 120
NOWHERE = 1e6 + 0j
TRIAL_SLICES = 5
LIKELIEST_PROBE_BONUS = 1.25


@dataclass(frozen=True)
class Echoes:
    """Every spot that might be a needle. Arrays are (slice, echo), padded with `NOWHERE`."""

    stack: Stack
    grid: BeamGrid
    unrolled: Array
    """The slices in beam space, without markings."""
    places: Array
    logits: Array

    def beam_at(self, places: Array) -> Array:
        """The unit direction away from the probe."""
        return np.exp(1j * np.angle(places - self.stack.corners_mm.mean() - self.grid.probe_mm))

    def cells(self, places: Array) -> tuple[Array, Array]:
        """The fractional (rows, columns) of `unrolled`, for one place in each slice."""
        return self.grid.cells(places - self.stack.corners_mm)


def echo_network(path: str | Path | None = None) -> Model:
    """The shipped network, or a user's."""
    network = load_model(Path(path or ECHO_NETWORK))
    if network.shapes.keys() != {"slices", "logits"}:
        raise InputError(
            f"{path} is not a model for locate. "
            "Give one that `needletrace train --method echoes` wrote."
        )
    return network


def find_echoes(stack: Stack, model: str | Path | None = None) -> Echoes | None:
    """None where nothing in the stack changes from slice to slice, so that nothing is imaged."""
    voxels, pixel_mm = stack.voxels, stack.pixel_mm
    unrest = unrest_of(voxels)
    # Compression makes the margins flicker a little too.
    imaged = cv2.blur(unrest, (5, 5)) > 0.02 * unrest.mean()
    if not imaged.any():
        return None
    network, marks = echo_network(model), find_marks(voxels, unrest, pixel_mm)

    def unrolled_from(probe_mm: Pair, slices: Array) -> tuple[BeamGrid, Array]:
        grid = BeamGrid.covering(imaged, pixel_mm, probe_mm)
        return grid, grid.unroll(without_marks(slices, marks, pixel_mm, probe_mm), pixel_mm)

    def clarity(probe_mm: Pair) -> float:
        trial = voxels[spread_over(len(voxels), TRIAL_SLICES)]
        _, logits = _peaks(network, *unrolled_from(probe_mm, trial))
        return float(np.logaddexp(0, logits + 1).sum())

    probes = likely_probes(voxels, pixel_mm)
    best = 0
    if len(probes) > 1:
        clarities = [clarity(probe_mm) for probe_mm in probes]
        best = int(np.argmax([LIKELIEST_PROBE_BONUS * clarities[0], *clarities[1:]]))
    grid, unrolled = unrolled_from(probes[best], voxels)
    places, logits = _peaks(network, grid, unrolled)
    return Echoes(stack, grid, unrolled, places + stack.corners_mm[:, None], logits)


def _peaks(network: Model, grid: BeamGrid, unrolled: Array) -> tuple[Array, Array]:
    table = grey_table(unrolled)

    def peaks_of(image: Pixels) -> tuple[Array, Array, Array]:
        [[planes]] = network.run(slices=cv2.LUT(image, table)[None, None])
        return _local_maxima(*planes)

    found = on_all_cores(peaks_of, unrolled)
    shape = len(found), max(1, *(len(values) for _, _, values in found))
    places, logits = np.full(shape, NOWHERE), np.full(shape, -20.0)
    for index, (rows, columns, values) in enumerate(found):
        places[index, : len(values)] = grid.places(2 * rows + 0.5, columns)
        logits[index, : len(values)] = values
    return places, logits


def _local_maxima(logits: Array, scores: Array) -> tuple[Array, Array, Array]:
    """The fractional rows and columns of the highest peaks, and their heights."""
    is_peak = (scores > FAINTEST_LOGIT) & (logits >= cv2.dilate(logits, np.ones((3, 5), np.uint8)))
    rows, columns = np.array(np.nonzero(is_peak[1:-1, 1:-1])) + 1
    best = np.argsort(-scores[rows, columns])[:MOST_ECHOES_A_SLICE]
    rows, columns = rows[best], columns[best]

    def shift(down: int, across: int) -> Array:
        # The network draws Gaussian bumps, whose logarithms are parabolas.
        before, at, after = (
            -np.logaddexp(0, -logits[rows + step * down, columns + step * across])
            for step in (-1, 0, 1)
        )
        return (after - before) / (2 * (2 * at - before - after) + 1e-9)

    return rows + shift(1, 0), columns + shift(0, 1), scores[rows, columns]
