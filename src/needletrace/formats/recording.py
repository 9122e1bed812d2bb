"""Opens any 2D recording, choosing its reader by what the file holds rather than by its name."""

from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from needletrace.core.arrays import Array, Pair
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import to_grey
from needletrace.core.settings import checked_fps, checked_spacing
from needletrace.formats.image_folder import open_image_folder
from needletrace.formats.single_file import open_single_file


def open_clip(
    path: str | Path, *, spacing_mm: float | Pair | None = None, fps: float | None = None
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


def overridden(clip: Clip, *, spacing_mm: float | Pair | None, fps: float | None) -> Clip:
    """The clip with the user's spacing and frame rate, where they gave them."""
    if spacing_mm is not None:
        clip = replace(clip, spacing_mm=checked_spacing(spacing_mm))
    if (rate := checked_fps(fps)) is None:
        return clip

    def read_frames() -> Iterator[Frame]:
        return (replace(frame, time_s=index / rate) for index, frame in enumerate(clip))

    return replace(clip, read_frames=read_frames)


def with_series(clip: Clip, times_s: ArrayLike | None, depths_mm: ArrayLike | None) -> Clip:
    """The clip with a time, a depth or both for each of its frames. Times are counted from 0."""
    series = {
        name: _series(values, title)
        for name, title, values in (
            ("time_s", "times_s", times_s),
            ("depth_mm", "depths", depths_mm),
        )
        if values is not None
    }
    if not series:
        return clip
    if "time_s" in series:
        if not (np.isfinite(series["time_s"]).all() and (np.diff(series["time_s"]) >= 0).all()):
            raise InputError("times_s must be finite, and never fall. Give frames in order.")
        series["time_s"] = series["time_s"] - series["time_s"][0]
    lengths = [len(values) for values in series.values()]

    def read_frames() -> Iterator[Frame]:
        count = 0
        for count, frame in enumerate(clip, 1):
            if count <= min(lengths):
                own: dict[str, Any] = {
                    name: float(each[count - 1]) for name, each in series.items()
                }
                yield replace(frame, **own)
        if set(lengths) != {count}:
            raise InputError(
                f"The recording has {count} frames, but {' and '.join(map(str, lengths))} times "
                "or depths were given. Give one for each frame."
            )

    return replace(clip, read_frames=read_frames)


def _series(values: ArrayLike, name: str) -> Array:
    series = np.asarray(values)
    if series.ndim != 1 or not len(series) or series.dtype.kind not in "uif":
        raise InputError(f"{name} is not a list of numbers. Give one number for each frame.")
    return series.astype(float)
