"""Finds needles in ultrasound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from needletrace.core.version import __version__

if TYPE_CHECKING:
    from needletrace.api.batch import batch
    from needletrace.api.evaluate import evaluate
    from needletrace.api.live import track_live
    from needletrace.api.locate import locate
    from needletrace.api.review import review
    from needletrace.api.track import track, track_to_folder
    from needletrace.api.track_result import Track
    from needletrace.core.errors import InputError
    from needletrace.core.needle import Needle
    from needletrace.core.track import Estimate
    from needletrace.core.volume import Volume
    from needletrace.formats.locate_result import LocateResult
    from needletrace.formats.track_files import TrackSettings
    from needletrace.live.updates import LiveUpdate
    from needletrace.tracking.tracker import Tracker

# Loaded on first use, so that `needletrace --help` does not wait for numpy.
_HOMES = {
    "Estimate": "core.track",
    "InputError": "core.errors",
    "LiveUpdate": "live.updates",
    "LocateResult": "formats.locate_result",
    "Needle": "core.needle",
    "Track": "api.track_result",
    "TrackSettings": "formats.track_files",
    "Tracker": "tracking.tracker",
    "Volume": "core.volume",
    "locate": "api.locate",
    "batch": "api.batch",
    "evaluate": "api.evaluate",
    "review": "api.review",
    "track": "api.track",
    "track_live": "api.live",
    "track_to_folder": "api.track",
}

__all__ = [
    "Estimate",
    "InputError",
    "LiveUpdate",
    "LocateResult",
    "Needle",
    "Track",
    "TrackSettings",
    "Tracker",
    "Volume",
    "__version__",
    "batch",
    "evaluate",
    "locate",
    "review",
    "track",
    "track_live",
    "track_to_folder",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'needletrace' has no attribute {name!r}")
    return getattr(import_module(f"needletrace.{_HOMES[name]}"), name)
