"""Finds needles in ultrasound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from needletrace.core.version import __version__

if TYPE_CHECKING:
    from needletrace.api.adapt import Adapted, adapt
    from needletrace.api.batch import BatchRow, batch
    from needletrace.api.evaluate import evaluate
    from needletrace.api.live import track_live
    from needletrace.api.locate import locate
    from needletrace.api.review import review
    from needletrace.api.track import TrackSummary, track, track_to_folder
    from needletrace.api.track_result import Track
    from needletrace.api.train import train
    from needletrace.core.clip import Clip, Frame
    from needletrace.core.errors import InputError
    from needletrace.core.needle import Needle
    from needletrace.core.plan import Plan
    from needletrace.core.settings import TrackSettings
    from needletrace.core.track import Estimate
    from needletrace.core.volume import Volume
    from needletrace.evaluation.tracks import TrackScore
    from needletrace.evaluation.volumes import VolumeScore
    from needletrace.formats.labels import Label
    from needletrace.formats.locate_result import LocateResult
    from needletrace.formats.plan_files import read_plan
    from needletrace.formats.recording import open_clip
    from needletrace.formats.volume_files import read_volume
    from needletrace.live.updates import LiveUpdate
    from needletrace.simulation.clip import ClipSettings, SimulatedClip, simulate_clip
    from needletrace.simulation.volume import SimulatedVolume, VolumeSettings, simulate_volume
    from needletrace.tracking.tracker import Tracker

# Loaded on first use, so that `needletrace --help` does not wait for numpy.
_NAMES_BY_HOME = {
    "api.adapt": ["Adapted", "adapt"],
    "api.batch": ["BatchRow", "batch"],
    "api.evaluate": ["evaluate"],
    "api.live": ["track_live"],
    "api.locate": ["locate"],
    "api.review": ["review"],
    "api.track": ["TrackSummary", "track", "track_to_folder"],
    "api.track_result": ["Track"],
    "api.train": ["train"],
    "core.clip": ["Clip", "Frame"],
    "core.errors": ["InputError"],
    "core.needle": ["Needle"],
    "core.plan": ["Plan"],
    "core.settings": ["TrackSettings"],
    "core.track": ["Estimate"],
    "core.volume": ["Volume"],
    "evaluation.tracks": ["TrackScore"],
    "evaluation.volumes": ["VolumeScore"],
    "formats.labels": ["Label"],
    "formats.locate_result": ["LocateResult"],
    "formats.plan_files": ["read_plan"],
    "formats.recording": ["open_clip"],
    "formats.volume_files": ["read_volume"],
    "live.updates": ["LiveUpdate"],
    "simulation.clip": ["ClipSettings", "SimulatedClip", "simulate_clip"],
    "simulation.volume": ["SimulatedVolume", "VolumeSettings", "simulate_volume"],
    "tracking.tracker": ["Tracker"],
}

__all__ = [
    "Adapted",
    "BatchRow",
    "Clip",
    "ClipSettings",
    "Estimate",
    "Frame",
    "InputError",
    "Label",
    "LiveUpdate",
    "LocateResult",
    "Needle",
    "Plan",
    "SimulatedClip",
    "SimulatedVolume",
    "Track",
    "TrackScore",
    "TrackSettings",
    "TrackSummary",
    "Tracker",
    "Volume",
    "VolumeScore",
    "VolumeSettings",
    "__version__",
    "adapt",
    "batch",
    "evaluate",
    "locate",
    "open_clip",
    "read_plan",
    "read_volume",
    "review",
    "simulate_clip",
    "simulate_volume",
    "track",
    "track_live",
    "track_to_folder",
    "train",
]


def __getattr__(name: str) -> Any:
    for home, names in _NAMES_BY_HOME.items():
        if name in names:
            return getattr(import_module(f"needletrace.{home}"), name)
    raise AttributeError(f"module 'needletrace' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
