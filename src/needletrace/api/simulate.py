"""Saves simulated input with its labels, in files that the other commands read directly."""

from pathlib import Path

from needletrace.formats.json_file import write_json
from needletrace.formats.labels import LABELS_CSV, label_from, write_labels
from needletrace.formats.needles_json import NEEDLES_JSON, write_needles
from needletrace.formats.output import result_folder
from needletrace.formats.table import write_table
from needletrace.formats.volume_files import write_volume
from needletrace.simulation.backgrounds import load_backgrounds
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.simulation.volume import VolumeSettings, simulate_volume

CLIP_FILES = CLIP, CLIP_LABELS, DEPTHS = "clip.dcm", LABELS_CSV, "depths.csv"
VOLUME_FILES = VOLUME, VOLUME_LABELS, TEMPLATE = "volume.nrrd", NEEDLES_JSON, "template.json"


def save_simulated_clip(
    out: Path,
    seed: int,
    settings: ClipSettings,
    *,
    backgrounds: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Write an insertion, its labels, and the depths that a robot would have logged."""
    from needletrace.formats.dicom_clip_writer import write_dicom_clip

    with result_folder(out, owns=CLIP_FILES, overwrite=overwrite) as staging:
        made = simulate_clip(seed, settings, load_backgrounds(backgrounds) if backgrounds else ())
        write_dicom_clip(
            staging / CLIP, made.clip, settings.fps, f"{seed} {settings} {backgrounds}"
        )
        write_labels(staging / CLIP_LABELS, map(label_from, made.truth))
        write_table(staging / DEPTHS, ("frame", "depth_mm"), enumerate(made.depths_mm.tolist()))


def save_simulated_volume(
    out: Path, seed: int, settings: VolumeSettings, *, overwrite: bool = False
) -> None:
    """Write an implant, its labels, and the template that names its needles."""
    with result_folder(out, owns=VOLUME_FILES, overwrite=overwrite) as staging:
        made = simulate_volume(seed, settings)
        write_volume(staging / VOLUME, made.volume)
        write_needles(staging / VOLUME_LABELS, made.needles)
        write_json(staging / TEMPLATE, {"format_version": 1, "origin_mm": made.template_origin_mm})
