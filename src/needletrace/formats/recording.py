"""Opens any 2D recording, choosing its reader by what the file holds rather than by its name."""

import math
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import to_grey
from needletrace.formats.image_folder import open_image_folder
from needletrace.formats.single_file import open_single_file


def open_clip(
    path: str | Path, *, spacing_mm: Pair | None = None, fps: float | None = None
) -> Clip:
    """A video, a DICOM file, a PLUS sequence, an image or a folder of images, as a stream.

    `spacing_mm` and `fps` take the place of what the file says. Headers are checked now, and
    damage further in raises `InputError` when the stream reaches it.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    clip = open_image_folder(path) if path.is_dir() else open_single_file(path)
    return overridden(clip, spacing_mm=spacing_mm, fps=fps)


def clip_from_arrays(images: Array | Iterable[Array]) -> Clip:
    """One image, a stack of them or any series of them, as a clip without times or spacing."""
    if isinstance(images, np.ndarray) and (images.ndim < 3 or images.shape[2:] in [(3,), (4,)]):
        images = [images]

    def read_frames() -> Iterator[Frame]:
        return (Frame(to_grey(image, f"Frame {index}")) for index, image in enumerate(images))

    return Clip(read_frames, expected_frames=len(images) if isinstance(images, Sized) else None)


def overridden(clip: Clip, *, spacing_mm: Pair | None, fps: float | None) -> Clip:
    """The clip with the user's spacing and frame rate, where they gave them."""
    if spacing_mm is not None:
        clip = replace(clip, spacing_mm=spacing_mm)
    if fps is None:
        return clip
    if not 1e-6 < fps < math.inf:
        raise InputError(f"--fps {fps:g} is not a frame rate. Give a positive one, as in --fps 30.")

    def read_frames() -> Iterator[Frame]:
        return (replace(frame, time_s=index / fps) for index, frame in enumerate(clip))

    return replace(clip, read_frames=read_frames)
