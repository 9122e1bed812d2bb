"""A recording's frames as they were tracked, from the file and a result's own settings."""

from collections.abc import Sequence
from pathlib import Path

from needletrace.core.clip import Clip
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.io.inputs import fingerprint
from needletrace.io.record import is_named
from needletrace.io.recordings.depths import with_depths
from needletrace.io.recordings.opening import open_clip, overridden
from needletrace.io.track_files import TrackHeader


def reopen(
    header: TrackHeader, input_path: str | Path | None = None, order: Sequence[str] = ()
) -> Clip:
    """The frames that a result was made from, which are at `input_path` if they have moved."""
    path = input_path or header.input_path
    if path is None or not Path(path).exists():
        raise InputError("The result's recording cannot be found. Give its path with --input.")
    if header.input_fingerprint not in (None, fingerprint(Path(path))):
        raise InputError(
            f"{path} is not the recording that this result was made from, or has changed. "
            "Give the original with --input, or track it again."
        )
    settings = header.settings
    if settings.pose_config and not is_named(settings.pose_config):
        raise InputError(
            "The result's --pose-config file cannot be found. Put it back, or track again."
        )
    return as_tracked(open_for(settings, path, order), settings)


def open_for(settings: TrackSettings, path: str | Path, order: Sequence[str] = ()) -> Clip:
    return open_clip(
        path,
        pose_frame=settings.pose_frame,
        pose_config=settings.pose_config,
        order=order,
        topic=settings.topic,
    )


def as_tracked(clip: Clip, settings: TrackSettings) -> Clip:
    clip = overridden(clip, spacing_mm=settings.spacing_mm, fps=settings.fps)
    return (
        with_depths(clip, Path(settings.depths), settings.depths_zero_s)
        if settings.depths and is_named(settings.depths)
        else clip
    )
