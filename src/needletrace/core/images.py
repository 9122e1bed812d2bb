"""Brings a caller's image to the 8-bit grey that the algorithms see."""

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError


def to_grey(image: Array) -> Array:
    """An 8-bit image, grey or RGB, as (row, column) grey."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or not (image.ndim == 2 or image.shape[2:] == (3,)):
        raise InputError(
            f"A frame is {image.dtype} with shape {image.shape}. "
            "Pass 8-bit (rows, columns) grey or (rows, columns, 3) RGB."
        )
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
