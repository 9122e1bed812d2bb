"""Ordinary image files: one picture, the pages of a TIFF, or an animation."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from needletrace.core.arrays import Array
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import MAX_PIXELS, check_size, to_grey

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "JPEG2000")
_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F"}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError, struct.error)


def open_picture(path: Path) -> Clip:
    with _opened(path) as image:
        # A camera's JPEG may carry a preview as a second picture.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)

    def read_frames() -> Iterator[Frame]:
        elapsed_s = 0.0
        with _opened(path) as image:
            for index in range(count):
                image.seek(index)
                pixels = _grey(image, path)
                duration_ms = image.info.get("duration") if count > 1 else None
                yield Frame(pixels, elapsed_s if duration_ms or elapsed_s else None)
                elapsed_s += (duration_ms or 0) / 1000

    return Clip(read_frames, expected_frames=count)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as stream:
        try:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(stream, formats=_FORMATS)
            check_size(*image.size, path)
            yield image
        except InputError:
            raise
        except Image.DecompressionBombError:
            raise InputError(
                f"{path} is over the limit of {MAX_PIXELS / 1e6:.1f} million pixels. "
                "Crop it or scale it down."
            ) from None
        except _DAMAGE:
            raise InputError(f"{path} is cut off or damaged. Copy or export it again.") from None


def _grey(image: Image.Image, path: Path) -> Array:
    check_size(*image.size, path)
    image = ImageOps.exif_transpose(image)
    if image.mode not in _PLAIN_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return to_grey(np.asarray(image), path)
