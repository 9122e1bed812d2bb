"""Unrolls slices into beam space, where every echo lies level with its artefacts below it."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels

RANGE_STEP_MM = 0.2
BEAM_PITCH_MM = 0.38
"""Between neighbouring beams, at the usual depth of a needle."""
USUAL_DEPTH_MM = 25.0
INSIDE_PROBE_MM = 9.0
TRANSRECTAL_RADIUS_MM = 20.0
TRANSRECTAL_REACH_MM = 95.0
"""Well past a template's top row, which is about 75 mm from the probe's axis."""
WIDEST_HALF_ANGLE_RAD = np.radians(76)
SIZE_MULTIPLE = 8


@dataclass(frozen=True)
class BeamGrid:
    """Rows are distances from the probe, and columns are beams. Places are x + iy, in mm."""

    probe_mm: complex
    first_range_mm: float
    first_angle_rad: float
    angle_step_rad: float
    shape: tuple[int, int]

    @classmethod
    def covering(cls, imaged: Array, pixel_mm: Pair, probe_mm: Pair) -> BeamGrid:
        """A grid over those pixels of the mask `imaged` in which a needle could lie."""
        stride = max(round(0.8 / max(pixel_mm)), 1)
        rows, columns = np.nonzero(imaged[::stride, ::stride])
        probe = complex(*probe_mm)
        beams = stride * (columns * pixel_mm[0] + 1j * rows * pixel_mm[1]) - probe
        near_mm, far_mm = max(np.abs(beams).min(), INSIDE_PROBE_MM), np.abs(beams).max()
        if near_mm < TRANSRECTAL_RADIUS_MM:
            far_mm = min(far_mm, TRANSRECTAL_REACH_MM)
        heading = np.exp(1j * np.angle(beams)).mean()
        aside = np.angle(beams * heading.conjugate())
        left, right = np.clip(
            [aside.min(), aside.max()], -WIDEST_HALF_ANGLE_RAD, WIDEST_HALF_ANGLE_RAD
        )
        step_rad = BEAM_PITCH_MM / (near_mm + USUAL_DEPTH_MM)
        counts = np.array([(far_mm - near_mm) / RANGE_STEP_MM, (right - left) / step_rad])
        height, width = (
            (SIZE_MULTIPLE * np.ceil(counts / SIZE_MULTIPLE).clip(2)).astype(int).tolist()
        )
        return cls(
            probe, float(near_mm), float(np.angle(heading) + left), step_rad, (height, width)
        )

    def places(self, rows: Array, columns: Array) -> Array:
        """Where in the slice each fractional cell lies."""
        angles = self.first_angle_rad + columns * self.angle_step_rad
        return self.probe_mm + (self.first_range_mm + rows * RANGE_STEP_MM) * np.exp(1j * angles)

    def cells(self, places: Array) -> tuple[Array, Array]:
        """The fractional (rows, columns) of places in the slice."""
        beams = places - self.probe_mm
        middle = self.shape[1] / 2
        aside = np.angle(
            beams * np.exp(-1j * (self.first_angle_rad + middle * self.angle_step_rad))
        )
        rows = (np.abs(beams) - self.first_range_mm) / RANGE_STEP_MM
        return rows, middle + aside / self.angle_step_rad

    def unroll(self, slices: Iterable[Pixels], pixel_mm: Pair) -> Array:
        """The slices as (slice, range, beam), still 8-bit."""
        places = self.places(np.arange(self.shape[0])[:, None], np.arange(self.shape[1]))
        columns = (places.real / pixel_mm[0]).astype(np.float32)
        rows = (places.imag / pixel_mm[1]).astype(np.float32)
        # Pixels much finer than the grid are averaged first, or their noise would alias.
        box = tuple(2 * int(0.125 / step) + 1 for step in pixel_mm)
        images = slices if max(box) == 1 else (cv2.GaussianBlur(image, box, 0) for image in slices)
        return np.stack([cv2.remap(image, columns, rows, cv2.INTER_LINEAR) for image in images])


def grey_table(unrolled: Array) -> Array:
    """What the network sees for each grey: 0 for usual tissue and 2 for the brightest echoes."""
    counts = np.bincount(unrolled[:, ::3, ::3].ravel(), minlength=256)
    counts[0] //= 20  # Black is mostly outside the sector, but a water bath is black too.
    shares = counts.cumsum() / max(int(counts.sum()), 1)
    usual, brightest = map(int, np.searchsorted(shares, [0.5, 0.9995]))
    return (
        (2 * (np.arange(256) - usual) / max(brightest - usual, 12)).clip(-3, 3).astype(np.float32)
    )
