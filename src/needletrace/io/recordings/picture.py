"""Ordinary image files: one picture, the pages of a TIFF, or an animation."""

import io
import mmap
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from needletrace.core.arrays import Array, Pixels
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import MAX_PIXELS, check_size
from needletrace.io.jpeg import check_jpeg

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "JPEG2000")
_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F"}
_NEXT_JPEG = re.compile(rb"\xff\xd9[\0\xff\r\n]{0,4096}?(?=\xff\xd8\xff)")
_EXIF_ORIENTATION = 0x112
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError, struct.error)


def open_picture(path: Path) -> Clip:
    with _opened(path) as image:
        # A camera's JPEG may carry a preview as a second picture.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        aspect, is_jpeg = _pixel_aspect(image), image.format in ("JPEG", "MPO")
        if image.format == "JPEG" and len(spans := _jpeg_spans(path, image.size)) > 1:
            return Clip(partial(_jpeg_stream, path, spans), None, len(spans), pixel_aspect=aspect)

    def read_frames() -> Iterator[Frame]:
        elapsed_s = 0.0
        if is_jpeg:
            check_jpeg(path.read_bytes(), path)
        with _opened(path) as image:
            for index in range(count):
                image.seek(index)
                pixels = _pixels(image, path)
                duration_ms = image.info.get("duration") if count > 1 else None
                yield Frame(pixels, elapsed_s if duration_ms or elapsed_s else None)
                elapsed_s += (duration_ms or 0) / 1000

    return Clip(read_frames, expected_frames=count, pixel_aspect=aspect)


def _pixel_aspect(image: Image.Image) -> float:
    """From the pixels to the inch, whose size means nothing but whose ratio does."""
    names = "dpi", "aspect", "jfif_density", "resolution"
    across, down = next((image.info[name] for name in names if name in image.info), (1, 1))
    aspect = float(down / across) if across > 0 and down > 0 else 1.0
    return 1 / aspect if image.getexif().get(_EXIF_ORIENTATION, 1) in (5, 6, 7, 8) else aspect


def _jpeg_spans(path: Path, size: tuple[int, int]) -> list[tuple[int, int]]:
    """Where each image lies in a raw MJPEG stream, which is one JPEG after another."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        starts = [0, *(match.end() for match in _NEXT_JPEG.finditer(data))]
        spans = list(pairwise([*starts, len(data)]))
        # A phone may append a depth map or a preview.
        is_stream = len(spans) > 1 and Image.open(io.BytesIO(data[slice(*spans[1])])).size == size
    return spans if is_stream else []


def _jpeg_stream(path: Path, spans: list[tuple[int, int]]) -> Iterator[Frame]:
    with path.open("rb") as stream:
        for start, stop in spans:
            yield Frame(decoded_picture(stream.read(stop - start), path))


def decoded_picture(data: bytes, path: Path) -> Pixels:
    """One of the pictures that a file of another kind holds."""
    check_jpeg(data, path)
    with _opened(path, data) as image:
        return _pixels(image, path)


@contextmanager
def _opened(path: Path, part: bytes | None = None) -> Iterator[Image.Image]:
    with io.BytesIO(part) if part else path.open("rb") as stream:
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


def _pixels(image: Image.Image, path: Path) -> Array:
    check_size(*image.size, path)
    image = ImageOps.exif_transpose(image)
    if image.mode not in _PLAIN_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)
