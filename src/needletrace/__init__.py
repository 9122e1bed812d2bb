"""Finds needles in ultrasound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from needletrace.core.version import __version__

if TYPE_CHECKING:
    from needletrace.core.clip import Clip, Frame
    from needletrace.core.errors import InputError
    from needletrace.core.needle import Needle
    from needletrace.core.plan import Plan
    from needletrace.core.settings import TrackSettings
    from needletrace.core.track import Estimate
    from needletrace.core.treatment import Export
    from needletrace.core.trial import Trial
    from needletrace.core.volume import Volume
    from needletrace.evaluation.sensor import SensorScore
    from needletrace.evaluation.tracks import TrackScore
    from needletrace.evaluation.volumes import VolumeScore
    from needletrace.io.dicom.export import read_export
    from needletrace.io.labels import Label
    from needletrace.io.plans.opening import read_plan
    from needletrace.io.recordings.opening import open_clip
    from needletrace.io.volumes.opening import read_volume
    from needletrace.jobs.adapt import Adapted, adapt
    from needletrace.jobs.batch import BatchRow, batch
    from needletrace.jobs.check import check
    from needletrace.jobs.compare import compare
    from needletrace.jobs.evaluate import evaluate
    from needletrace.jobs.export import export
    from needletrace.jobs.live import track_live
    from needletrace.jobs.locate import locate
    from needletrace.jobs.review import review
    from needletrace.jobs.track import TrackSummary, track, track_to_folder
    from needletrace.jobs.train import train
    from needletrace.live.updates import LiveUpdate
    from needletrace.results.check import CheckResult
    from needletrace.results.comparison import CompareResult
    from needletrace.results.implant import LocateResult
    from needletrace.results.track import Track
    from needletrace.simulation.clip import ClipSettings, SimulatedClip, simulate_clip
    from needletrace.simulation.steering import NeedleTruth, SteerableNeedle, SteeringSettings
    from needletrace.simulation.volume import SimulatedVolume, VolumeSettings, simulate_volume
    from needletrace.tracking.tracker import Tracker

# Loaded on first use, so that `needletrace --help` does not wait for numpy.
_NAMES_BY_HOME = {
    "jobs.adapt": ["Adapted", "adapt"],
    "jobs.batch": ["BatchRow", "batch"],
    "jobs.check": ["check"],
    "results.check": ["CheckResult"],
    "core.treatment": ["Export"],
    "io.dicom.export": ["read_export"],
    "jobs.compare": ["compare"],
    "results.comparison": ["CompareResult"],
    "jobs.evaluate": ["evaluate"],
    "jobs.live": ["track_live"],
    "jobs.locate": ["locate"],
    "jobs.review": ["review"],
    "jobs.track": ["TrackSummary", "track", "track_to_folder"],
    "results.track": ["Track"],
    "jobs.train": ["train"],
    "core.clip": ["Clip", "Frame"],
    "core.errors": ["InputError"],
    "core.needle": ["Needle"],
    "core.plan": ["Plan"],
    "core.settings": ["TrackSettings"],
    "core.track": ["Estimate"],
    "core.volume": ["Volume"],
    "evaluation.tracks": ["TrackScore"],
    "evaluation.volumes": ["VolumeScore"],
    "io.labels": ["Label"],
    "results.implant": ["LocateResult"],
    "io.plans.opening": ["read_plan"],
    "io.recordings.opening": ["open_clip"],
    "io.volumes.opening": ["read_volume"],
    "live.updates": ["LiveUpdate"],
    "simulation.clip": ["ClipSettings", "SimulatedClip", "simulate_clip"],
    "simulation.volume": ["SimulatedVolume", "VolumeSettings", "simulate_volume"],
    "jobs.export": ["export"],
    "simulation.steering": ["NeedleTruth", "SteerableNeedle", "SteeringSettings"],
    "evaluation.sensor": ["SensorScore"],
    "core.trial": ["Trial"],
    "tracking.tracker": ["Tracker"],
}

__all__ = [
    "Adapted",
    "BatchRow",
    "CheckResult",
    "Clip",
    "ClipSettings",
    "CompareResult",
    "Estimate",
    "Export",
    "Frame",
    "InputError",
    "Label",
    "LiveUpdate",
    "LocateResult",
    "Needle",
    "NeedleTruth",
    "Plan",
    "SensorScore",
    "SimulatedClip",
    "SimulatedVolume",
    "SteerableNeedle",
    "SteeringSettings",
    "Track",
    "TrackScore",
    "TrackSettings",
    "TrackSummary",
    "Tracker",
    "Trial",
    "Volume",
    "VolumeScore",
    "VolumeSettings",
    "__version__",
    "adapt",
    "batch",
    "check",
    "compare",
    "evaluate",
    "export",
    "locate",
    "open_clip",
    "read_export",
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
