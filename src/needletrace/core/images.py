"""Brings any image to the 8-bit grey that the algorithms see."""

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError

MIN_SIDE_PX = 16
MAX_SIDE_PX = 8192
MAX_PIXELS = 4096 * 4096


def check_size(columns: int, rows: int, name: object) -> None:
    """Refuse an image that is too small or too large. Readers call this on the header's word."""
    if min(columns, rows) < MIN_SIDE_PX:
        raise InputError(
            f"{name} is {columns} x {rows} pixels, too small to show a needle. "
            f"Images need at least {MIN_SIDE_PX} pixels a side."
        )
    if max(columns, rows) > MAX_SIDE_PX or columns * rows > MAX_PIXELS:
        raise InputError(
            f"{name} is {columns} x {rows} pixels, over the limit of {MAX_SIDE_PX} a side and "
            f"{MAX_PIXELS / 1e6:.1f} million in all. Crop it or scale it down."
        )


def to_grey(image: Array, name: object = "A frame") -> Array:
    """A grey or RGB image, with or without alpha, as 8-bit (row, column) grey.

    Transparent pixels turn black. Deeper images keep their top 8 bits in use, and floats run from
    0 to 1 unless they exceed that.
    """
    image = np.asarray(image)
    has_channels = image.ndim == 3 and 1 <= image.shape[2] <= 4
    if image.dtype.kind not in "buif" or not (image.ndim == 2 or has_channels):
        raise InputError(
            f"{name} is {image.dtype} with shape {image.shape}. "
            "Pass numbers as (rows, columns) grey or (rows, columns, 3) RGB."
        )
    check_size(image.shape[1], image.shape[0], name)
    if not has_channels:
        return _to_8_bits(image)
    if image.shape[2] in (2, 4):
        grey, alpha = to_grey(image[..., :-1]), _to_8_bits(image[..., -1])
        # Frame grabbers leave an unused fourth byte at zero.
        return cv2.multiply(grey, alpha, scale=1 / 255) if alpha.any() else grey
    image = _to_8_bits(image)
    return image[..., 0] if image.shape[2] == 1 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _to_8_bits(image: Array) -> Array:
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    values = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low < -0.25 * high:
        # Decibels or signed samples. Resampling's slight undershoot is merely clipped.
        values = np.rint((values - low) * (255 / (high - low or 1)))
    elif image.dtype.kind in "bf" and high < 2:
        values = np.rint(values * 255)
    elif high >= 256:
        # Containers overstate their depth: 16 bits often hold 10, 12 or 14.
        bits = int(high).bit_length()
        values /= 2 ** (bits + bits % 2 - 8)
    return values.clip(0, 255).astype(np.uint8)


def volume_to_grey(values: Array) -> Array:
    """(slice, row, column) values as uint8. Those that already fit are kept as they are.

    Others are stretched over 0 to 255, all slices alike. A few stray voxels do not set the range.
    """
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind in "iub" and values.min() >= 0 and values.max() <= 255:
        return values.astype(np.uint8)
    sample = values.ravel()[:: max(1, values.size // 2_000_000) | 1]
    sample = sample[np.isfinite(sample)]
    low, high = np.quantile(sample, [1e-5, 1 - 1e-5]) if sample.size else (0.0, 0.0)
    gain = 255 / (high - low) if high > low else 0.0
    grey = np.empty(values.shape, np.uint8)
    for index, plane in enumerate(values):  # A slice at a time, to keep floats out of memory.
        grey[index] = np.nan_to_num((plane.clip(low, high) - low) * gain + 0.5)
    return grey
