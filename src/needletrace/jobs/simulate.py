"""Saves simulated input with its labels, in files that the other commands read directly."""

from pathlib import Path

from needletrace.core.clip import Clip
from needletrace.io.dicom.clip_writer import write_dicom_clip
from needletrace.io.folder import ResultFolder
from needletrace.io.json_file import write_json
from needletrace.io.kinds import SIMULATED_CLIP, SIMULATED_VOLUME
from needletrace.io.labels import label_from, write_labels
from needletrace.io.plans.needles_json import write_needles
from needletrace.io.tables import write_table
from needletrace.io.volumes.raster import write_nrrd
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.simulation.imaging.backgrounds import load_backgrounds
from needletrace.simulation.volume import VolumeSettings, simulate_volume

CLIP, CLIP_LABELS, DEPTHS = SIMULATED_CLIP.exports
VOLUME, VOLUME_LABELS, TEMPLATE = SIMULATED_VOLUME.exports


def save_simulated_clip(
    out: Path,
    seed: int,
    settings: ClipSettings,
    *,
    backgrounds: Path | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Write an insertion, its labels, and the depths that a robot would have logged."""
    with (folder := ResultFolder(out, SIMULATED_CLIP, overwrite=overwrite)).writing() as staging:
        made = simulate_clip(seed, settings, load_backgrounds(backgrounds) if backgrounds else ())
        write_dicom_clip(
            staging / CLIP, made.clip, settings.fps, f"{seed} {settings} {backgrounds}"
        )
        write_labels(staging / CLIP_LABELS, map(label_from, made.truth))
        write_table(staging / DEPTHS, ("frame", "depth_mm"), enumerate(made.depths_mm.tolist()))
    return folder.notes


def save_film(out: Path, clip: Clip, fps: float, *, overwrite: bool = False) -> None:
    """Write simulated frames that carry their own depths."""
    with ResultFolder(out, SIMULATED_CLIP, overwrite=overwrite).writing() as staging:
        write_dicom_clip(staging / CLIP, clip, fps, f"film {clip.expected_frames}")
        depths_mm = (frame.depth_mm for frame in clip)
        write_table(staging / DEPTHS, ("frame", "depth_mm"), enumerate(depths_mm))


def save_simulated_volume(
    out: Path, seed: int, settings: VolumeSettings, *, overwrite: bool = False
) -> list[str]:
    """Write an implant, its labels, and the template that names its needles."""
    with (folder := ResultFolder(out, SIMULATED_VOLUME, overwrite=overwrite)).writing() as staging:
        made = simulate_volume(seed, settings)
        write_nrrd(staging / VOLUME, made.volume)
        write_needles(staging / VOLUME_LABELS, made.needles)
        write_json(staging / TEMPLATE, {"format_version": 1, "origin_mm": made.template_origin_mm})
    return folder.notes
