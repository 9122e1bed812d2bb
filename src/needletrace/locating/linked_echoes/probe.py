"""Works out where the probe is from the grain of the speckle, which lies across the beams.

The grain shows wherever there is tissue, so this needs neither the sector's outline nor the
probe to be in the picture.
"""

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels
from needletrace.locating.linked_echoes.markings import spread_over

WORKING_PIXEL_MM = 0.25
BLOCK_MM = 4.0
SAMPLED_SLICES = 8
FAR_MM = 3000.0
"""A probe this far away has parallel beams."""
FEWEST_BLOCKS = 12
LEAST_GRAIN = 0.02
LEAST_AGREEMENT = 0.55
NEAR_FIELD_MM = 3.0


def likely_probes(voxels: Pixels, pixel_mm: Pair) -> list[Pair]:
    """The (x, y) from which the beams fan out, or several guesses with the likeliest first."""
    size_mm = np.array(voxels.shape[:0:-1]) * pixel_mm
    middle = complex(*size_mm) / 2
    probes = [middle + FAR_MM * side for side in (-1j, 1j, -1, 1)]
    places, grains = _grain(voxels, size_mm)
    if len(places) >= FEWEST_BLOCKS and np.abs(grains).mean() >= LEAST_GRAIN:
        best, agreement = _best_fit(places, grains, middle, size_mm.max())
        # A best fit far outside the tissue only says that the beams are parallel.
        if abs(best - places.mean()) < 1.2 * np.abs(places - places.mean()).max() + 30:
            probes = [best] if agreement > LEAST_AGREEMENT else [best, *probes]
    return [(probe.real, probe.imag) for probe in probes]


def _grain(voxels: Pixels, size_mm: Array) -> tuple[Array, Array]:
    """Each block's place, and its mean gradient direction as a doubled angle. Both are complex."""
    size = np.maximum(size_mm / WORKING_PIXEL_MM, 4).round().astype(int).tolist()
    sample = [
        cv2.resize(voxels[index], size, interpolation=cv2.INTER_AREA).astype(np.float32)
        for index in spread_over(len(voxels), SAMPLED_SLICES)
    ]
    moments = np.zeros((3, *size[::-1]), np.float32)
    for index, image in enumerate(sample):
        change = cv2.GaussianBlur(image - sample[index - 1], (0, 0), 0.7)  # no static overlay
        right, down = (cv2.Scharr(change, -1, dx, 1 - dx, scale=1 / 32) for dx in (1, 0))
        power = right * right + down * down
        # Every pixel gets about one vote, so that a drawn contour cannot outvote the speckle.
        vote = 1 / (power + cv2.blur(power, (7, 7)) + 0.05)
        moments += np.stack([right * right - down * down, 2 * right * down, power]) * vote
    blocks = np.maximum(size_mm / BLOCK_MM, 1).round().astype(int)
    cosine, sine, activity = (
        cv2.resize(moment, blocks.tolist(), interpolation=cv2.INTER_AREA) / len(sample)
        for moment in moments
    )
    rows, columns = np.nonzero(activity > 0.25)
    places = (columns + 0.5) * size_mm[0] / blocks[0] + 1j * (rows + 0.5) * size_mm[1] / blocks[1]
    return places, (cosine + 1j * sine)[rows, columns]


def _best_fit(
    places: Array, grains: Array, middle: complex, span_mm: float
) -> tuple[complex, float]:
    """The point whose beams agree best with the grain, from a search that narrows four times."""
    weights = np.minimum(np.abs(grains), np.quantile(np.abs(grains), 0.75))
    directions = np.exp(-1j * np.angle(grains)).astype(np.complex64)
    best, reach_mm, steps = middle, 0.5 * span_mm + 60, 31
    for _ in range(4):
        offsets = np.linspace(-reach_mm, reach_mm, steps)
        trials = (best + offsets + 1j * offsets[:, None]).ravel()
        beams = (places - trials[:, None]).astype(np.complex64)
        squared = beams.real**2 + beams.imag**2
        match = (beams * beams * directions).real / (squared + NEAR_FIELD_MM**2)
        # Where the beam is narrow, grain and shadows run along it instead. That counts too.
        agreements = (0.3 * match + 0.7 * (2 * match * match - 1)) @ weights / weights.sum()
        best, reach_mm, steps = trials[agreements.argmax()], 3 * reach_mm / (steps - 1), 9
    return complex(best), float(agreements.max())
