"""How an image is cropped, stretched and turned for the network, and back again."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from needletrace.core.arrays import Array, Box, Pixels, Points, box_size
from needletrace.core.choices import Side
from needletrace.detection.layout import INPUT_PX


@dataclass(frozen=True)
class View:
    """A box of an image, seen as the network's square with the probe at its top."""

    box: Box
    probe_at: Side = "top"

    @cached_property
    def axes_px(self) -> Array:
        """As rows, the steps in the image for one pixel right and one pixel down in the square."""
        left, top, right, bottom = self.box
        axes = np.diag([right - left, bottom - top]) / INPUT_PX
        across, down = axes[::-1] if self.probe_at in ("left", "right") else axes
        return np.array([across, -down if self.probe_at in ("bottom", "right") else down])

    @cached_property
    def unit_px(self) -> float:
        """About one pixel of the square. Distances in it do not depend on the image's size."""
        return box_size(self.box) / INPUT_PX

    @cached_property
    def _origin_px(self) -> Array:
        centre_px = np.reshape(self.box, (2, 2)).mean(axis=0) - 0.5
        return centre_px - (INPUT_PX - 1) / 2 * self.axes_px.sum(axis=0)

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.axes_px)

    def holds(self, point_px: Points) -> bool:
        left, top, right, bottom = self.box
        return bool(left <= point_px[0] + 0.5 <= right and top <= point_px[1] + 0.5 <= bottom)

    def square(self, pixels: Pixels) -> Array:
        left, top, right, bottom = self.box
        square = pixels[top:bottom, left:right]
        # A bilinear step of up to a half misses no pixel, and is much quicker than an area resize.
        while max(square.shape) > 4 * INPUT_PX:
            sides = [side // 2 if side >= 4 * INPUT_PX else side for side in square.shape[::-1]]
            square = cv2.resize(square, sides)
        sides = [INPUT_PX * (1 + (side >= 2 * INPUT_PX)) for side in square.shape[::-1]]
        square = cv2.resize(cv2.resize(square, sides), (INPUT_PX, INPUT_PX))
        if self.probe_at in ("left", "right"):
            square = cv2.transpose(square)
        return cv2.flip(square, 0) if self.probe_at in ("bottom", "right") else square

    def square_to_image(self, points_px: Points) -> Array:
        return points_px @ self.axes_px + self._origin_px

    def image_to_square(self, points_px: Points) -> Array:
        return (points_px - self._origin_px) @ self._inverse
