"""Brings any image to the 8-bit grey that the algorithms see."""

import math

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.core.errors import InputError

MIN_SIDE_PX = 16
MAX_SIDE_PX = 8192
MAX_PIXELS = 4096 * 4096
_SAMPLED = {False: 20_000, True: 2_000_000}
_FEWEST_TO_JUDGE = 100
_FURTHEST_SPREADS = 6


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


class GreyScale:
    """One way to bring the images of a recording, or the slices of a volume, to 8 bits.

    It widens to hold each image that it is shown. Padding, overlays and stray pixels do not count.
    """

    def __init__(self, *, stretched: bool = False) -> None:
        """Deep images keep the top 8 of the bits that they use, unless they are `stretched`."""
        self._is_stretched = stretched
        self._low, self._high = math.inf, -math.inf

    def hold(self, image: Pixels) -> None:
        sample = image.ravel()[:: max(1, image.size // _SAMPLED[self._is_stretched]) | 1]
        sample = sample[np.isfinite(sample)].astype(float)
        if not sample.size or image.dtype.kind == "b":
            self._low, self._high = min(self._low, 0), max(self._high, 1)
            return
        sample = _without_sentinels(sample, image.dtype)
        stray = 1e-5 if self._is_stretched else 1e-3
        low, high = np.quantile(sample, [stray, 1 - stray]).tolist()
        self._low, self._high = min(self._low, low), max(self._high, high)

    def __call__(self, image: Pixels) -> Pixels:
        low, high, is_whole = self._low, self._high, image.dtype.kind in "iu"
        if is_whole and low >= 0 and high < 256:
            values = image
        # Decibels, signed samples or an offset. Resampling's slight undershoot is merely clipped.
        elif self._is_stretched or low < -0.25 * high or high > low > max(0.5 * high, 255):
            values = (image.clip(low, high) - low) * (255 / (high - low) if high > low else 0) + 0.5
        elif not is_whole and high < 2:
            values = image * np.float32(255) + 0.5
        else:  # Containers overstate their depth: 16 bits often hold 10, 12 or 14.
            bits = max(int(high).bit_length(), 8)
            values = image * np.float32(2.0 ** (8 - bits - bits % 2))
        return np.nan_to_num(values, posinf=0, neginf=0).clip(0, 255).astype(np.uint8)


def _without_sentinels(sample: Array, dtype: np.dtype) -> Array:
    """Less padding and overlays: a lone value far from all others, or the type's own limit."""
    least, most = sample.min(), sample.max()
    inner = sample[(sample > least) & (sample < most)]
    if len(inner) < _FEWEST_TO_JUDGE or not np.ptp(inner):
        return sample
    limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
    # Resampling and smoothing give those at a limit a rim of values in between.
    rim = 0.02 if most == limits.max or least == limits.min < 0 else 0
    low, high = np.quantile(inner, [rim, 1 - rim])
    reach = _FURTHEST_SPREADS * max(high - low, 32 * (dtype.kind != "f"))
    return sample[(sample >= low - reach) & (sample <= high + reach)]


def to_grey(image: Pixels, name: object = "A frame", scale: GreyScale | None = None) -> Pixels:
    """A grey or RGB image of any depth, with or without alpha, as 8-bit (row, column) grey.

    Transparent pixels turn black. `scale` is that of the image's recording.
    """
    image = np.asarray(image)
    has_channels = image.ndim == 3 and 1 <= image.shape[2] <= 4
    if image.dtype.kind not in "buif" or not (image.ndim == 2 or has_channels):
        raise InputError(
            f"{name} is {image.dtype} with shape {image.shape}. "
            "Pass numbers as (rows, columns) grey or (rows, columns, 3) RGB."
        )
    check_size(image.shape[1], image.shape[0], name)
    if has_channels and image.shape[2] in (2, 4):
        grey, alpha = to_grey(image[..., :-1], name, scale), to_grey(image[..., -1])
        # Frame grabbers leave an unused fourth byte at zero.
        return cv2.multiply(grey, alpha, scale=1 / 255) if alpha.any() else grey
    if image.dtype != np.uint8:
        scale = scale or GreyScale()
        scale.hold(image)
        image = scale(image)
    if has_channels:
        image = image[..., 0] if image.shape[2] == 1 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return np.ascontiguousarray(image)


def narrowed(values: Pixels) -> Pixels:
    """As 8 bits, if that loses nothing."""
    is_wide = values.dtype.kind in "iu" and values.dtype != np.uint8
    return (
        values.astype(np.uint8) if is_wide and 0 <= values.min() <= values.max() < 256 else values
    )


def volume_to_grey(values: Pixels) -> Pixels:
    """(slice, row, column) values as 8-bit grey. Those that already fit are kept as they are."""
    if (values := narrowed(values)).dtype == np.uint8:
        return values
    scale, grey = GreyScale(stretched=True), np.empty(values.shape, np.uint8)
    scale.hold(values)
    for index, plane in enumerate(values):  # A slice at a time, to keep floats out of memory.
        grey[index] = scale(plane)
    return grey


def inverted(values: Pixels, bits: int = 0) -> Pixels:
    """Dark for bright. `bits` is how many an unsigned sample uses, if not all."""
    if values.dtype.kind == "f":
        return -values
    return ~values & (2**bits - 1) if bits and values.dtype.kind == "u" else ~values
