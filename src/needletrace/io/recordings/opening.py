"""Opens any 2D recording, choosing its reader by what the file holds rather than by its name."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from needletrace.core.arrays import Array, Pair
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import GreyScale, to_grey
from needletrace.core.settings import RowSpacing, checked_fps, checked_spacing
from needletrace.io.readers import STREAMS, kind_of, open_file
from needletrace.io.recordings.image_folder import open_image_folder
from needletrace.io.recordings.ros_bag import open_bag
from needletrace.io.recordings.sequence import open_sequence


def open_clip(
    path: str | Path,
    *,
    spacing_mm: float | Pair | None = None,
    fps: float | None = None,
    pose_frame: str | None = None,
    pose_config: str | Path | None = None,
    topic: str | None = None,
    order: Sequence[str] = (),
) -> Clip:
    """A video, a DICOM file, a sequence, a ROS bag, an image or a folder of them, as a stream.

    `spacing_mm` and `fps` take the place of what the file says. `order` lists a folder's images,
    if that is not to be worked out. The other options are as for `track`. Headers are
    checked now, and damage further in raises `InputError` when the stream reaches it.
    """
    path = Path(path)
    if not path.exists():
        is_stream = str(path).partition(":")[0] in STREAMS
        remedy = "For a stream, use `needletrace live`" if is_stream else "Check the path"
        raise InputError(f"{path} does not exist. {remedy}.")
    is_bag = (path / "metadata.yaml").is_file() or (path.is_file() and kind_of(path) == "bag")
    if topic and not is_bag:
        raise InputError(f"{path} is not a ROS bag. Leave --topic out.")
    if is_bag and not pose_frame:
        clip = open_bag(path, topic)
    elif not pose_frame:
        clip = open_image_folder(path, order) if path.is_dir() else open_file(path)
    elif path.is_file() and kind_of(path) == "raster":
        clip = open_sequence(path, pose_frame, str(pose_config) if pose_config else None)
    else:
        raise InputError(f"{path} has no transforms. --pose-frame needs a PLUS sequence.")
    return overridden(_in_grey(clip, path, can_reread=True), spacing_mm=spacing_mm, fps=fps)


def clip_from_arrays(images: Array | Iterable[Array]) -> Clip:
    """One image, a stack of them or any series of them, as a clip without times or spacing."""
    if isinstance(images, np.ndarray) and (images.ndim < 3 or images.shape[2:] in [(3,), (4,)]):
        images = [images]
    count = len(images) if isinstance(images, Sized) else None
    clip = Clip(lambda: (Frame(np.asarray(image)) for image in images), expected_frames=count)
    return _in_grey(clip, None, can_reread=count is not None)


def _in_grey(clip: Clip, path: Path | None, *, can_reread: bool) -> Clip:
    """All frames of one size and depth share one grey scale, which is settled before the first."""
    scales: dict[object, GreyScale] = defaultdict(GreyScale)

    def read_frames() -> Iterator[Frame]:
        for index, frame in enumerate(clip):
            kind, is_deep = (frame.pixels.shape, frame.pixels.dtype), frame.pixels.dtype != np.uint8
            if is_deep and can_reread and not scales:
                for pixels in (each.pixels for each in clip if each.pixels.dtype.kind in "uif"):
                    colours = pixels[..., :-1] if pixels.shape[2:] in [(2,), (4,)] else pixels
                    scales[pixels.shape, pixels.dtype].hold(colours)
            scale = scales[kind] if is_deep else None
            yield replace(frame, pixels=to_grey(frame.pixels, path or f"Frame {index}", scale))

    return replace(clip, read_frames=read_frames)


def overridden(clip: Clip, *, spacing_mm: float | Pair | None, fps: float | None) -> Clip:
    """The clip with the user's spacing and frame rate, where they gave them."""
    if (given_mm := checked_spacing(spacing_mm)) is not None:
        clip = replace(clip, spacing_mm=spacing_for(clip, given_mm))
    if (rate := checked_fps(fps)) is None:
        return clip

    def read_frames() -> Iterator[Frame]:
        for index, frame in enumerate(clip):
            yield replace(frame, time_s=(clip.counts[index] if clip.counts else index) / rate)

    return replace(clip, read_frames=read_frames)


def spacing_for(clip: Clip, given_mm: Pair) -> Pair:
    """One number is the rows' spacing, and the file says how wide a pixel is beside that."""
    if not isinstance(given_mm, RowSpacing):
        return given_mm
    aspect = clip.spacing_mm[0] / clip.spacing_mm[1] if clip.spacing_mm else clip.pixel_aspect
    return given_mm[1] * (1 if math.isclose(aspect, 1, rel_tol=0.005) else aspect), given_mm[1]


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
