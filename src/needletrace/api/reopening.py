"""A recording's frames as they were tracked, from the file and a result's own settings."""

from pathlib import Path

from needletrace.core.clip import Clip
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.formats.depths import with_depths
from needletrace.formats.output import fingerprint
from needletrace.formats.recording import open_clip, overridden
from needletrace.formats.regions import only_region
from needletrace.formats.track_files import TrackHeader


def reopen(header: TrackHeader, input_path: str | Path | None = None) -> Clip:
    """The frames that a result was made from, which are at `input_path` if they have moved."""
    path = input_path or header.input_path
    if path is None or not Path(path).exists():
        raise InputError(
            f"The result's recording{f', {path},' if path else ''} cannot be found. "
            "Give its path with --input."
        )
    if header.input_fingerprint not in (None, fingerprint(Path(path))):
        raise InputError(
            f"{path} is not the recording that this result was made from, or has changed. "
            "Give the original with --input, or track it again."
        )
    return as_tracked(open_clip(path), header.settings)


def as_tracked(clip: Clip, settings: TrackSettings) -> Clip:
    clip = overridden(clip, spacing_mm=settings.spacing_mm, fps=settings.fps)
    if settings.region_px:
        clip = only_region(clip, settings.region_px)
    return with_depths(clip, Path(settings.depths)) if settings.depths else clip
