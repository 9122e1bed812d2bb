"""Scores a saved result, 2D or 3D, against a file of labels."""

from collections.abc import Sequence
from pathlib import Path

from needletrace.core.arrays import Pair
from needletrace.core.errors import InputError
from needletrace.core.track import Estimate
from needletrace.evaluation.tracks import TrackScore, score_track
from needletrace.evaluation.volumes import VolumeScore, score_needles
from needletrace.formats.labels import read_labels
from needletrace.formats.needles_json import NEEDLES_JSON, read_needles
from needletrace.formats.track_files import TRACK_CSV, read_track


def evaluate(result: str | Path, labels: str | Path) -> TrackScore | VolumeScore:
    """Compare the folder that `track` or `locate` wrote with `labels.csv` or `needles.json`.

    Raises
    ------
    InputError
        If either cannot be read, or a label names a frame that the result lacks.
    """
    folder, labels = Path(result), Path(labels)
    has_track, has_needles = ((folder / name).is_file() for name in (TRACK_CSV, NEEDLES_JSON))
    if has_needles and (not has_track or labels.suffix.lower() == ".json"):
        return score_needles(read_needles(folder / NEEDLES_JSON), read_needles(labels))
    if not has_track:
        raise InputError(
            f"{folder} holds neither {TRACK_CSV} nor {NEEDLES_JSON}. "
            "Name the --out folder of `track` or `locate`."
        )
    header, estimates = read_track(folder)
    spacing_mm, truth = header.settings.spacing_mm or _spacing_shown(estimates), read_labels(labels)
    try:
        return score_track(estimates, truth, spacing_mm)
    except InputError as error:
        raise InputError(f"{labels} does not fit {folder}. {error}") from None


def _spacing_shown(estimates: Sequence[Estimate]) -> Pair | None:
    """The spacing that the millimetre columns imply, for a track.csv without its track.json."""
    tips = [(*each.tip_px, *each.tip_mm) for each in estimates if each.tip_px and each.tip_mm]
    sums = [sum(map(abs, column)) for column in zip(*tips, strict=True)]
    return (sums[2] / sums[0], sums[3] / sums[1]) if sums and all(sums) else None
