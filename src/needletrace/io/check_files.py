"""check.json and check.csv."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from needletrace.core.check import Check, CheckSettings, DoseEffect
from needletrace.core.verdicts import NeedleVerdict
from needletrace.core.version import NOTICE
from needletrace.io.json_file import checked, read_json, write_json
from needletrace.io.kinds import CHECK, CHECK_JSON
from needletrace.io.plans.needles_json import NeedleEntry, needle_to_json
from needletrace.io.record import is_named, nameless, restored
from needletrace.io.tables import Cell

FORMAT_VERSION = 1
CHECK_COLUMNS = [
    *("id", "verdict", "shaft", "depth", "shaft_max_mm", "shaft_mean_mm"),
    *("depth_mm", "depth_least_mm", "depth_most_mm", "crosses_to", "flags", "reasons", "notice"),
]


class _Stored(Struct):
    common_shift_mm: tuple[float, float, float] | None
    findings: tuple[str, ...]
    needles: tuple[NeedleVerdict, ...]
    dose: DoseEffect | None
    no_dose: str | None
    warnings: tuple[str, ...]
    settings: CheckSettings
    version: str
    networks: dict[str, str]
    input_fingerprint: str | None


class _Found(Struct):
    found: list[NeedleEntry]


def write_check_json(path: Path, check: Check) -> None:
    shared = _with_files(check, {role: nameless(at) for role, at in check.inputs.items()})
    stored = _Stored(*(getattr(shared, name) for name in _Stored.__struct_fields__))
    heading = {"format_version": FORMAT_VERSION, "notice": NOTICE, "verdict": check.verdict}
    found = {"unplanned": check.unplanned, "found": [*map(needle_to_json, check.found)]}
    write_json(path, {**heading, **msgspec.to_builtins(stored, enc_hook=float), **found})


def read_check(folder: Path) -> Check:
    path = folder / CHECK_JSON
    document = read_json(path, newest_version=FORMAT_VERSION)
    found = tuple(entry.needle(path) for entry in checked(document, _Found, path).found)
    check = Check(found=found, **msgspec.structs.asdict(checked(document, _Stored, path)))
    inputs = restored(check.inputs | {"input": "*"}, folder, CHECK)
    path_given = Path(str(inputs["input"])) if is_named(inputs["input"]) else None
    return replace(_with_files(check, inputs), input_path=path_given)


def _with_files(check: Check, paths: Mapping[str, str | Path | None]) -> Check:
    files: dict[str, Any] = {role: paths[role] and str(paths[role]) for role in CheckSettings.FILES}
    return replace(check, settings=replace(check.settings, **files))


def check_rows(check: Check) -> list[list[Cell]]:
    """A row for each contour, worst first, and one for each found needle without a contour."""
    unplanned = (
        NeedleVerdict(each.id, flags=each.flags, reasons=("it has no contour",))
        for each in check.found
        if each.id in check.unplanned
    )
    return [
        [
            *(each.id, each.verdict, each.shaft, each.depth, each.shaft_max_mm, each.shaft_mean_mm),
            *(each.depth_mm, *(each.depth_range_mm or (None, None)), each.crosses_to),
            *(" ".join(each.flags), "; ".join(each.reasons), NOTICE),
        ]
        for each in (*check.needles, *unplanned)
    ]
