"""Opens a plan of any supported kind, and the table of free lengths."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from needletrace.core.errors import InputError
from needletrace.core.needle import Needle, check_needle_count
from needletrace.core.paths import volume_corners
from needletrace.core.plan import Plan, TipMeaning
from needletrace.core.template import Template, find_name
from needletrace.core.volume import Volume
from needletrace.io.json_file import MAX_JSON_BYTES, read_json
from needletrace.io.plans.markups import parse_markups
from needletrace.io.plans.needles_json import FORMAT_VERSION, parse_needles
from needletrace.io.readers import kind_of
from needletrace.io.tables import Row, read_table

MAX_PLAN_BYTES = 4 * MAX_JSON_BYTES
MAX_NEEDLE_LENGTH_MM = 500
# A table whose every length is below this was typed in centimetres.
_LEAST_LONGEST_MM = 20


def read_plan(
    path: str | Path, volume: Volume | None = None, template: Template | None = None
) -> Plan:
    """The plan in an RTSTRUCT, RTPLAN, Slicer markups, needles.json or `hole, depth_mm` file.

    The last needs a `template`, and the `volume` to draw its straight needles through.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give --plan the plan's own file.")
    if path.stat().st_size > MAX_PLAN_BYTES:
        raise InputError(f"{path} is over {MAX_PLAN_BYTES >> 20} MB. Check that it is the plan.")
    if kind_of(path) == "dicom":
        from needletrace.io.dicom.plan import read_dicom_plan

        return read_dicom_plan(path)
    with path.open("rb") as file:
        first_sign = file.read(256).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
    if first_sign != b"{" and path.suffix.lower() != ".json":
        return _read_hole_plan(path, volume, template)
    document = read_json(path, newest_version=FORMAT_VERSION)
    if "markups" in document:
        return Plan(tuple(parse_markups(document, str(path))))
    plan = parse_plan(document, str(path))
    if not plan.needles:
        raise InputError(f"{path} holds no needles. Give another plan, or leave --plan out.")
    return plan


def read_needle_labels(path: Path) -> Plan:
    """Any plan that has paths. In a needles.json, each label keeps its flags, and none will do."""
    if path.suffix.lower() == ".json":
        document = read_json(path, newest_version=FORMAT_VERSION)
        if "markups" not in document:
            labels = tuple(parse_needles(document, str(path)))
            return replace(parse_plan(document, str(path)), needles=labels)
    elif path.suffix.lower() == ".csv" or not path.is_file():
        raise InputError(
            f"{path} is no file of needles. Give a needles.json, Slicer markups, an RTSTRUCT or "
            "an RTPLAN."
        )
    return read_plan(path)


def parse_plan(document: Mapping[str, Any], source: str) -> Plan:
    """A plan in the shape of needles.json, whose optional `tips` says what first points mark."""
    tips = document.get("tips", "physical")
    if tips not in get_args(TipMeaning):
        raise InputError(f"{source}: tips must be one of: {', '.join(get_args(TipMeaning))}.")
    needles = tuple(Needle(needle.id, needle.path_mm) for needle in parse_needles(document, source))
    return Plan(needles, tips, document.get("frame_digest"))


def read_free_lengths(path: str | Path, plan: Plan | None = None) -> dict[str, float]:
    """Each named needle's length outside the template. An empty cell means "not measured".

    A row may give a `channel` of the plan in place of a name.
    """
    lengths: dict[str, float] = {}
    for row in read_table(Path(path), required=[("id", "hole", "channel"), "free_length_mm"]):
        name, length_mm = row.text("id") or row.text("hole"), _length(row, "free_length_mm")
        if length_mm is None:
            continue
        if not name and row.text("channel"):
            name = _needle_on_channel(row, plan)
        if not name or name in lengths:
            problem = f"{name} is listed twice" if name else "the needle has no name"
            raise row.error(f"{problem}. Give each needle one row, with its name.")
        lengths[name] = length_mm
        check_needle_count(len(lengths), str(path))
    _check_lengths(lengths, path, "free length")
    return lengths


def _needle_on_channel(row: Row, plan: Plan | None) -> str:
    if not plan or not plan.channels:
        raise row.error(
            "it gives a channel, and only an RTPLAN says which needle that is. "
            "Give the plan's RTPLAN, or name the needles in a column `id`."
        )
    if (channel := find_name(row.text("channel"), [*plan.channels])) is None:
        known = ", ".join(plan.channels)
        raise row.error(f"the plan has no channel '{row.text('channel')}'. It has: {known}.")
    return plan.channels[channel]


def _read_hole_plan(path: Path, volume: Volume | None, template: Template | None) -> Plan:
    depths: dict[str, float] = {}
    for row in read_table(path, required=["hole", "depth_mm"]):
        if template is None or volume is None:
            raise InputError(f"{path} names holes, but not where they are. Add --template FILE.")
        name = find_name(row.text("hole"), template.names)
        if name is None:
            raise row.error(
                f"the template has no hole '{row.text('hole')}'. Its columns are "
                f"{' '.join(template.columns)}, and its rows {' '.join(template.rows)}."
            )
        if name in depths or (depth_mm := _length(row, "depth_mm")) is None:
            problem = "is listed twice" if name in depths else "has no depth"
            raise row.error(f"{name} {problem}. Give each hole one row, with its depth.")
        depths[name] = depth_mm
        check_needle_count(len(depths), str(path))
    if template is None or volume is None or not depths:
        raise InputError(f"{path} lists no holes. Add a row for each planned needle.")
    holes_mm = dict(zip(template.names, template.holes_mm, strict=True))
    inwards = template.insertion_direction
    if template.is_face_known:
        _check_lengths(depths, path, "depth")
        reaches = {name: np.array([max(depth_mm, 1.0), 0.0]) for name, depth_mm in depths.items()}
    else:  # The depths have no zero, so each needle is drawn right through the volume.
        across = (volume_corners(volume) - template.origin_mm) @ inwards
        reaches = dict.fromkeys(depths, np.array([across.max(), across.min()]))
    needles = (Needle(n, holes_mm[n] + reach[:, None] * inwards) for n, reach in reaches.items())
    return Plan(tuple(needles), "physical" if template.is_face_known else "unknown", by_holes=True)


def _length(row: Row, column: str) -> float | None:
    length_mm = row.number(column)
    if length_mm is not None and not 0 <= length_mm <= MAX_NEEDLE_LENGTH_MM:
        raise row.error(f"{column} is {length_mm:g}. Give 0 to {MAX_NEEDLE_LENGTH_MM} millimetres.")
    return length_mm


def _check_lengths(lengths_mm: Mapping[str, float], path: str | Path, noun: str) -> None:
    if not lengths_mm:
        raise InputError(f"{path} holds no {noun}s. Add a row for each needle.")
    if (longest_mm := max(lengths_mm.values())) < _LEAST_LONGEST_MM:
        raise InputError(
            f"{path}: the greatest {noun} is {longest_mm:g}, which looks like centimetres. "
            "Give millimetres, measured from the template."
        )
