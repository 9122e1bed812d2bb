"""A template's file: where its grid lies, its pitch and its lettering."""

from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.core.template import Template
from needletrace.formats.json_file import number, read_json, vector
from needletrace.formats.needles_json import signs_to_lps

FORMAT_VERSION = 1
MAX_LABELS = 40

_DEFAULTS: dict[str, Any] = {
    "format_version": FORMAT_VERSION,
    "space": "LPS",
    "pitch_mm": 5,
    "columns": "A a B b C c D d E e F f G",
    "rows": "1 1.5 2 2.5 3 3.5 4 4.5 5 5.5 6 6.5 7",
}
# In LPS, as on a scanner's screen: columns run to the patient's left and rows away from the probe.
_DIRECTIONS = {"column_direction": (1, 0, 0), "row_direction": (0, -1, 0)}
_FIELDS = [*_DEFAULTS, "origin_mm", *_DIRECTIONS, "insertion_direction"]


def read_template(path: str | Path) -> Template:
    """The template in a JSON file, of which only `origin_mm` is required."""
    from difflib import get_close_matches

    fields = _DEFAULTS | read_json(path, newest_version=FORMAT_VERSION)
    for name in fields.keys() - _FIELDS:
        # A misspelt field would silently leave its default in force. Notes are welcome.
        for meant in get_close_matches(name.lower(), _FIELDS, 1, 0.7):
            raise InputError(f"{path} has an unknown field {name!r}. Spell it {meant!r}.")
    to_lps = signs_to_lps(fields["space"], f"{path}: space")
    origin = fields.get("origin_mm")
    is_face_known = not (isinstance(origin, list) and len(origin) == 2)
    origin_mm = vector(origin if is_face_known else [*origin, 0], f"{path}: origin_mm")  # type: ignore[misc]
    pitch_mm = number(fields["pitch_mm"], f"{path}: pitch_mm")
    if not 1 <= pitch_mm <= 50:
        raise InputError(f"{path}: pitch_mm is {pitch_mm:g}. Give millimetres, from 1 to 50.")
    across, up, inwards = _axes(fields, to_lps, path)
    if not is_face_known and abs(inwards[2]) < 0.999:
        raise InputError(f"{path}: the template is tilted, so origin_mm needs x, y and z.")
    columns, rows = (_labels(fields[name], f"{path}: {name}") for name in ("columns", "rows"))
    template = Template(
        origin_mm * to_lps, across * pitch_mm, up * pitch_mm, inwards, columns, rows, is_face_known
    )
    if len(set(template.names)) < len(template.names):
        raise InputError(f"{path} gives two holes one name. Use each column and row label once.")
    return template


def _axes(fields: dict[str, Any], to_lps: Array, path: str | Path) -> Array:
    def direction(name: str, default: Any) -> Array:
        if name not in fields:
            return np.array(default, float)
        given = vector(fields[name], f"{path}: {name}") * to_lps
        return given / max(float(np.linalg.norm(given)), 1e-12)

    across, up = (direction(name, default) for name, default in _DIRECTIONS.items())
    normal = np.cross(across, up)
    if abs(normal[2]) < 0.5 < np.linalg.norm(normal) and "insertion_direction" not in fields:
        raise InputError(f"{path}: needles do not run towards the head. Give insertion_direction.")
    axes = np.array([across, up, direction("insertion_direction", normal * np.sign(normal[2]))])
    if not np.allclose(axes @ axes.T, np.eye(3), atol=0.02):
        raise InputError(
            f"{path}: its column, row and insertion directions are not at right angles. Mend them."
        )
    return axes


def _labels(value: Any, what: str) -> tuple[str, ...]:
    labels = value.split() if isinstance(value, str) else value
    is_usable = isinstance(labels, list) and all(type(item) in (str, int, float) for item in labels)
    if not is_usable or not 1 < len(labels) <= MAX_LABELS or {"...", "…"} & set(labels):
        raise InputError(f'{what} must spell out 2 to {MAX_LABELS} labels, as in "A a B b C".')
    return tuple(
        f"{label:g}" if isinstance(label, float) else str(label).strip(" ,;") for label in labels
    )
