"""`needles.json`: found needles, plans and labels all take this shape."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.core.needle import Flag, Needle
from needletrace.formats.json_file import number, objects, read_json, vector, write_json

NEEDLES_JSON = "needles.json"
FORMAT_VERSION = 1
MAX_NEEDLES = 200
MAX_NAME_LENGTH = 64
MAX_PATH_POINTS = 5000
MAX_COORDINATE_MM = 1e5

_TO_LPS = {"LPS": np.array([1.0, 1.0, 1.0]), "RAS": np.array([-1.0, -1.0, 1.0])}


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
    return fields | {"flags": list(needle.flags)}


def parse_needles(document: Mapping[str, Any], source: str) -> list[Needle]:
    """The needles listed in a JSON object. `source` names it in messages."""
    to_lps = signs_to_lps(document.get("space", "LPS"), f"{source}: space")
    entries = objects(document.get("needles"), f"{source}: 'needles'")
    check_needle_count(len(entries), source)
    needles = [
        _parse_needle(entry, to_lps, f"{source}: needle {place}")
        for place, entry in enumerate(entries, 1)
    ]
    check_names(needles, source)
    return needles


def signs_to_lps(space: Any, what: str) -> Array:
    """What to multiply points in the named space by, to have them in LPS."""
    if (name := str(space).strip().upper()) not in _TO_LPS:
        raise InputError(f"{what} is {str(space)[:40]!r}, but must be LPS or RAS.")
    return _TO_LPS[name]


def checked_path(points: Array, what: str) -> Array:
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


def check_needle_count(count: int, source: str) -> None:
    """Refuse more needles than any implant has."""
    if count > MAX_NEEDLES:
        raise InputError(
            f"{source} holds {count} needles, but the limit is {MAX_NEEDLES}. "
            "Give one implant at a time."
        )


def check_names(needles: Iterable[Needle], source: str) -> None:
    """Refuse two needles of one name, and a name that a planning system could not show."""
    for name, count in Counter(needle.id for needle in needles).items():
        if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
            raise InputError(
                f"{source} has a needle named {name[:80]!r}. "
                f"Use 1 to {MAX_NAME_LENGTH} printable characters."
            )
        if count > 1:
            raise InputError(f"{source} has {count} needles named {name!r}. Name each differently.")


def _parse_needle(entry: dict[str, Any], to_lps: Array, what: str) -> Needle:
    name, points, flags = entry.get("id"), entry.get("path_mm"), entry.get("flags") or []
    if type(name) not in (str, int, float) or not str(name).strip():
        raise InputError(f'{what} has no name. Give it one, such as "id": "C2.5".')
    if not isinstance(points, list):
        raise InputError(f'{what} has no path. Give "path_mm": [[x, y, z], ...], tip first.')
    if not isinstance(flags, list) or any(flag not in get_args(Flag) for flag in flags):
        raise InputError(f"{what} has an unknown flag. Use only: {', '.join(get_args(Flag))}.")
    path_mm = np.array([vector(point, f"{what}: a point of path_mm") for point in points])
    radius, confidence = (
        None if entry.get(field) is None else number(entry[field], f"{what}: {field}")
        for field in ("tip_r95_mm", "confidence")
    )
    label = f"{name:g}" if isinstance(name, float) else str(name).strip()
    return Needle(label, checked_path(path_mm, what) * to_lps, radius, confidence, tuple(flags))
