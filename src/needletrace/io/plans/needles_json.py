"""`needles.json`: found needles, plans and labels all take this shape."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from needletrace.core.arrays import Array, Points
from needletrace.core.errors import InputError
from needletrace.core.needle import Flag, Needle, check_names, check_needle_count
from needletrace.io.json_file import Number, Xyz, checked, read_json, write_json

FORMAT_VERSION = 2
MAX_PATH_POINTS = 5000
MAX_COORDINATE_MM = 1e5

_TO_LPS = {"LPS": np.array([1.0, 1.0, 1.0]), "RAS": np.array([-1.0, -1.0, 1.0])}


class NeedleEntry(Struct):
    id: str | float
    path_mm: list[Xyz]
    tip_r95_mm: Number | None = None
    confidence: Number | None = None
    flags: tuple[Flag, ...] | None = None
    tip_range_mm: tuple[Number, Number | None] | None = None

    def needle(self, source: object, to_lps: Array = _TO_LPS["LPS"]) -> Needle:
        name = self.id.strip() if isinstance(self.id, str) else f"{self.id:.15g}"
        path_mm = checked_path(np.array(self.path_mm), f"{source}: needle {name[:80]}") * to_lps
        flags = self.flags or ()
        return Needle(name, path_mm, self.tip_r95_mm, self.confidence, flags, self.tip_range_mm)


class _Needles(Struct):
    needles: list[NeedleEntry]
    space: str = "LPS"


def read_needles(path: str | Path) -> list[Needle]:
    """The needles of a result, a plan or a label file, in LPS."""
    return parse_needles(read_json(path, newest_version=FORMAT_VERSION), str(path))


def write_needles(
    path: str | Path, needles: Iterable[Needle], extra: Mapping[str, Any] | None = None
) -> None:
    """Write a result or labels. `extra` holds further top-level fields."""
    header = {"format_version": FORMAT_VERSION, "space": "LPS"}
    write_json(path, {**header, "needles": [*map(needle_to_json, needles)], **(extra or {})})


def needle_to_json(needle: Needle) -> dict[str, Any]:
    """One needle as JSON values. A label, which has no radius or confidence, has no flags field."""
    fields: dict[str, Any] = {"id": needle.id, "path_mm": np.round(needle.path_mm, 3).tolist()}
    if needle.confidence is None and needle.tip_r95_mm is None and not needle.flags:
        return fields
    for name, value in ("tip_r95_mm", needle.tip_r95_mm), ("confidence", needle.confidence):
        fields[name] = None if value is None else round(float(value), 3)
    if needle.tip_range_mm:
        fields["tip_range_mm"] = list(needle.tip_range_mm)
    return fields | {"flags": list(needle.flags)}


def parse_needles(document: Mapping[str, Any], source: str) -> list[Needle]:
    """The needles listed in a JSON object. `source` names it in messages."""
    listed = checked(document, _Needles, source)
    check_needle_count(len(listed.needles), source)
    to_lps = signs_to_lps(listed.space, f"{source}: space")
    needles = [entry.needle(source, to_lps) for entry in listed.needles]
    check_names(needles, source)
    return needles


def signs_to_lps(space: Any, what: str) -> Array:
    """What to multiply points in the named space by, to have them in LPS."""
    if (name := str(space).strip().upper()) not in _TO_LPS:
        raise InputError(f"{what} is {str(space)[:40]!r}, but must be LPS or RAS.")
    return _TO_LPS[name]


def checked_path(points: Points, what: str) -> Array:
    """The points without immediate repeats, once they are known to make a path."""
    points = np.asarray(points, float).reshape(-1, 3)
    if len(points) > MAX_PATH_POINTS or not (np.abs(points) < MAX_COORDINATE_MM).all():
        raise InputError(
            f"{what} has over {MAX_PATH_POINTS} points, or one that is not within "
            f"{MAX_COORDINATE_MM / 1000:g} m of the origin. Give a needle's path in millimetres."
        )
    points = points[np.abs(np.diff(points, axis=0, prepend=np.inf)).max(axis=1) > 1e-6]
    if len(points) < 2:
        raise InputError(f"{what} has fewer than two different points. Give its tip and its shaft.")
    return points
