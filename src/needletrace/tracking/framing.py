"""Crops frames and turns their probe to the top for any method, and maps its answers back."""

from dataclasses import replace

import numpy as np

from needletrace.core.arrays import Array, Box, Pair, Pixels
from needletrace.core.choices import Side
from needletrace.core.errors import InputError
from needletrace.core.images import MIN_SIDE_PX
from needletrace.tracking.method import Sighting


class Framing:
    """For frames of one size."""

    def __init__(self, shape: tuple[int, ...], crop_px: Box | None, probe_at: Side | None) -> None:
        rows, columns = shape
        left, top, right, bottom = crop_px or (0, 0, columns, rows)
        right, bottom = min(right, columns), min(bottom, rows)
        if min(right - left, bottom - top) < MIN_SIDE_PX:
            raise InputError(
                f"--crop lies outside the image, which is {columns} x {rows}. "
                "Give LEFT,TOP,RIGHT,BOTTOM in pixels from its top left."
            )
        self._is_plain = not crop_px and probe_at in (None, "top")
        self._box = slice(top, bottom), slice(left, right)
        self._is_sideways = probe_at in ("left", "right")
        self._is_flipped = probe_at in ("bottom", "right")
        axes = np.diag([1, -1 if self._is_flipped else 1])
        self._axes = axes[:, ::-1] if self._is_sideways else axes
        self._origin_px = np.array(
            [
                right - 1 if probe_at == "right" else left,
                bottom - 1 if probe_at == "bottom" else top,
            ]
        )

    def pixels(self, whole: Pixels) -> Pixels:
        part = whole[self._box].T if self._is_sideways else whole[self._box]
        return np.ascontiguousarray(part[::-1] if self._is_flipped else part)

    def inwards(self, point_px: Pair | None) -> Pair | None:
        return point_px and tuple((self._axes @ (point_px - self._origin_px)).tolist())

    def pose(self, pose: Array) -> Array:
        """The same pose, for framed pixels."""
        if self._is_plain:
            return pose
        axes = pose[:, :2]
        return np.column_stack(
            [axes @ self._axes.T, pose[:, 2], axes @ self._origin_px + pose[:, 3]]
        )

    def spacing(self, spacing_mm: Pair | None) -> Pair | None:
        return spacing_mm[::-1] if spacing_mm and self._is_sideways else spacing_mm

    def outwards(self, sighting: Sighting) -> Sighting:
        if sighting.shaft_px is None or self._is_plain:
            return sighting
        return replace(sighting, shaft_px=sighting.shaft_px @ self._axes + self._origin_px)
