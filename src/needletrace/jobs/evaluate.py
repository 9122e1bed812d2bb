"""Scores a result, 2D or 3D, against labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from needletrace.core.arrays import Pair
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.paths import move_tip
from needletrace.core.plan import Plan
from needletrace.core.track import Estimate
from needletrace.evaluation.sensor import SensorScore, score_against_sensor
from needletrace.evaluation.tracks import TrackScore, score_track
from needletrace.evaluation.volumes import VolumeScore, score_needles
from needletrace.io.implant_files import read_found
from needletrace.io.kinds import NEEDLES_JSON
from needletrace.io.labels import Label, label_from, read_labels
from needletrace.io.plans.opening import read_needle_labels
from needletrace.io.sensor_log import is_sensor_log, read_sensor_log
from needletrace.results.implant import LocateResult
from needletrace.results.opening import types_in
from needletrace.results.track import Track

type Labels = str | Path | Iterable[Label | Estimate] | Iterable[Needle]


def evaluate(
    result: str | Path | Track | LocateResult, labels: Labels
) -> TrackScore | VolumeScore | SensorScore:
    """Compare what `track` or `locate` gave, or the folder that it wrote, with the truth.

    For a track, `labels` is a `labels.csv`, a sensor's log, `Label`s or a simulated clip's `truth`.
    For a volume it is a `needles.json`, an RTSTRUCT, an RTPLAN, Slicer markups or `Needle`s.
    Labels that mark channel ends get the result's dead space, if it has one.

    Raises
    ------
    InputError
        If either cannot be read, or a label names a frame that the result lacks.
    """
    path = Path(labels) if isinstance(labels, str | PathLike) else None
    given: list[Any] = [] if isinstance(labels, str | PathLike) else list(labels)
    if isinstance(result, str | PathLike):
        kinds, name = types_in(Path(result)), str(result)
        wants_needles = path.suffix.lower() != ".csv" if path else Needle in map(type, given)
        if LocateResult in kinds and (wants_needles or Track not in kinds):
            return _score_volume(*read_found(Path(result, NEEDLES_JSON)), path, given)
        result = Track.load(result)
    elif isinstance(result, LocateResult):
        facts = result.settings.dead_space_mm, result.frame_digest
        return _score_volume(result.needles, *facts, path, given)
    else:
        name = "the track"
    header, estimates = result.header, result.estimates
    if path and is_sensor_log(path):
        log = read_sensor_log(path)
        try:
            return score_against_sensor(estimates, log, header.start_s)
        except InputError as error:
            raise InputError(f"{path} does not fit {name}. {error}") from None
    if not all(isinstance(each, Label | Estimate) for each in given):
        raise InputError("A track is scored against a labels.csv, or a list of Label or Estimate.")
    truth = read_labels(path) if path else [*map(_as_label, given)]
    try:
        return score_track(
            estimates, truth, header.settings.spacing_mm or _spacing_shown(estimates)
        )
    except InputError as error:
        raise InputError(f"{path or 'The truth'} does not fit {name}. {error}") from None


def _score_volume(
    found: Sequence[Needle],
    dead_space_mm: float | None,
    frame: str | None,
    path: Path | None,
    given: list[Any],
) -> VolumeScore:
    if not all(isinstance(each, Needle) for each in given):
        raise InputError("A volume is scored against a needles.json, or a list of Needle.")
    labels = read_needle_labels(path) if path else Plan(tuple(given))
    if frame and labels.frame_digest not in (None, frame):
        raise InputError(f"{path} is in another frame of reference than the result's images.")
    if (gap_mm := labels.short_of_tip_mm(dead_space_mm)) is None:
        return score_needles(found, labels.needles, tips=labels.tips)
    return score_needles(
        found,
        [replace(e, path_mm=move_tip(e.path_mm, gap_mm)) if gap_mm else e for e in labels.needles],
    )


def _as_label(truth: Label | Estimate) -> Label:
    return label_from(truth) if isinstance(truth, Estimate) else truth


def _spacing_shown(estimates: Sequence[Estimate]) -> Pair | None:
    """The spacing that the millimetre columns imply, for a track.csv without its track.json."""
    tips = [(*each.tip_px, *each.tip_mm) for each in estimates if each.tip_px and each.tip_mm]
    sums = [sum(map(abs, column)) for column in zip(*tips, strict=True)]
    return (sums[2] / sums[0], sums[3] / sums[1]) if sums and all(sums) else None
