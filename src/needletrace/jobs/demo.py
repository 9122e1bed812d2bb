"""A simulated clip and volume, run through both jobs and scored."""

from dataclasses import dataclass
from pathlib import Path

from needletrace.core.errors import InputError
from needletrace.evaluation.tracks import TrackScore, score_track
from needletrace.evaluation.volumes import VolumeScore, score_needles
from needletrace.io.labels import read_labels
from needletrace.io.plans.needles_json import read_needles
from needletrace.io.track_files import read_track
from needletrace.jobs import simulate
from needletrace.jobs.locate import locate
from needletrace.jobs.track import Progress, track_to_folder
from needletrace.simulation.clip import ClipSettings
from needletrace.simulation.volume import VolumeSettings

CLIP_SEED, CLIP_SETTINGS = 1, ClipSettings(probe="convex", probe_at="top", contrast_db=26)
VOLUME_SEED, VOLUME_SETTINGS = 1, VolumeSettings(needle_count=14)
_FOLDERS = ("clip", "track", "volume", "locate")


@dataclass(frozen=True)
class Demo:
    track: TrackScore
    locate: VolumeScore


def run_demo(out: Path, *, overwrite: bool = False, progress: Progress | None = None) -> Demo:
    """Fill four folders in `out`: each input with its labels, and each result."""
    clip, tracked, volume, located = (out / name for name in _FOLDERS)
    if not overwrite and any((out / name).exists() for name in _FOLDERS):
        raise InputError(f"{out} already holds a demo. Choose another --out, or add --overwrite.")

    simulate.save_simulated_clip(clip, CLIP_SEED, CLIP_SETTINGS, overwrite=overwrite)
    track_to_folder(clip / simulate.CLIP, tracked, overwrite=overwrite, progress=progress)
    header, estimates = read_track(tracked)
    labels = read_labels(clip / simulate.CLIP_LABELS)

    simulate.save_simulated_volume(volume, VOLUME_SEED, VOLUME_SETTINGS, overwrite=overwrite)
    template = volume / simulate.TEMPLATE
    result = locate(volume / simulate.VOLUME, out=located, template=template, overwrite=overwrite)
    return Demo(
        score_track(estimates, labels, header.settings.spacing_mm),
        score_needles(result.needles, read_needles(volume / simulate.VOLUME_LABELS)),
    )
