"""How an image is cropped, stretched and turned for the network, and back again."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from needletrace.core.arrays import Array, Box
from needletrace.detection.layout import INPUT_PX


@dataclass(frozen=True)
class View:
    """A box of an image, seen as the network's square."""

    box: Box
    upside_down: bool = False

    @cached_property
    def step_px(self) -> Array:
        """The image pixels in one step across the square, as (x, y). Negative if turned over."""
        left, top, right, bottom = self.box
        return (
            np.array([right - left, top - bottom if self.upside_down else bottom - top]) / INPUT_PX
        )

    @cached_property
    def unit_px(self) -> float:
        """About one pixel of the square. Distances in it do not depend on the image's size."""
        return float(np.sqrt(np.abs(self.step_px.prod())))

    @cached_property
    def _origin_px(self) -> Array:
        left, top, _, bottom = self.box
        return np.array([left, bottom if self.upside_down else top]) + self.step_px / 2 - 0.5

    def holds(self, point_px: Array) -> bool:
        left, top, right, bottom = self.box
        return bool(left <= point_px[0] + 0.5 <= right and top <= point_px[1] + 0.5 <= bottom)

    def square(self, pixels: Array) -> Array:
        left, top, right, bottom = self.box
        crop = pixels[top:bottom, left:right]
        # Whole-number averaging and then a bilinear step is much quicker than one area resize.
        across, down = (max(side // INPUT_PX, 1) for side in crop.shape[::-1])
        crop = cv2.resize(crop, (INPUT_PX * across, INPUT_PX * down))
        # Halving bilinearly is averaging too, and quicker still.
        averaging = cv2.INTER_AREA if max(across, down) > 2 else cv2.INTER_LINEAR
        square = cv2.resize(crop, (INPUT_PX, INPUT_PX), interpolation=averaging)
        return cv2.flip(square, 0) if self.upside_down else square

    def square_to_image(self, points_px: Array) -> Array:
        return points_px * self.step_px + self._origin_px

    def image_to_square(self, points_px: Array) -> Array:
        return (points_px - self._origin_px) / self.step_px
