"""A template's file: where its grid lies, its pitch and its lettering."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.core.template import Template
from needletrace.io.json_file import Number, Xyz, checked, read_json
from needletrace.io.plans.needles_json import signs_to_lps

FORMAT_VERSION = 1
MAX_LABELS = 40


class _Fields(Struct):
    origin_mm: Annotated[list[Number], msgspec.Meta(min_length=2, max_length=3)] | Literal["image"]
    format_version: Number = FORMAT_VERSION
    space: str = "LPS"
    pitch_mm: Number = 5
    columns: str | list[str | float] = "A a B b C c D d E e F f G"
    rows: str | list[str | float] = "1 1.5 2 2.5 3 3.5 4 4.5 5 5.5 6 6.5 7"
    column_direction: Xyz | None = None
    row_direction: Xyz | None = None
    insertion_direction: Xyz | None = None
    thickness_mm: Annotated[float, msgspec.Meta(ge=0, le=100)] = 0


def read_template(path: str | Path) -> Template:
    """The template in a JSON file, of which only `origin_mm` is required."""
    from difflib import get_close_matches

    document, known = read_json(path, newest_version=FORMAT_VERSION), _Fields.__struct_fields__
    for name in document.keys() - known:
        # A misspelt field would silently leave its default in force. Notes are welcome.
        for meant in get_close_matches(name.lower(), known, 1, 0.7):
            raise InputError(f"{path} has an unknown field {name!r}. Spell it {meant!r}.")
    fields = checked(document, _Fields, path)
    to_lps = signs_to_lps(fields.space, f"{path}: space")
    given = [0.0, 0.0] if fields.origin_mm == "image" else fields.origin_mm
    is_face_known, pitch_mm = len(given) == 3, fields.pitch_mm
    origin_mm = np.array([*given, 0][:3])
    if not 1 <= pitch_mm <= 50:
        raise InputError(f"{path}: pitch_mm is {pitch_mm:g}. Give millimetres, from 1 to 50.")
    across, up, inwards = _axes(fields, to_lps, path)
    if not is_face_known and abs(inwards[2]) < 0.999:
        raise InputError(f"{path}: the template is tilted, so origin_mm needs x, y and z.")
    columns, rows = (
        _labels(fields.columns, f"{path}: columns"),
        _labels(fields.rows, f"{path}: rows"),
    )
    template = Template(
        *(origin_mm * to_lps, across * pitch_mm, up * pitch_mm, inwards, columns, rows),
        *(is_face_known, fields.thickness_mm, fields.origin_mm != "image"),
    )
    if len(set(template.names)) < len(template.names):
        raise InputError(f"{path} gives two holes one name. Use each column and row label once.")
    return template


def _axes(fields: _Fields, to_lps: Array, path: str | Path) -> Array:
    def direction(given: Xyz | None, default: Any) -> Array:
        vector = np.array(default, float) if given is None else to_lps * given
        return vector / max(float(np.linalg.norm(vector)), 1e-12)

    # In LPS, as on a screen: columns run to the patient's left and rows away from the probe.
    across, up = (
        direction(fields.column_direction, (1, 0, 0)),
        direction(fields.row_direction, (0, -1, 0)),
    )
    normal = np.cross(across, up)
    if abs(normal[2]) < 0.5 < np.linalg.norm(normal) and not fields.insertion_direction:
        raise InputError(f"{path}: needles do not run towards the head. Give insertion_direction.")
    axes = np.array(
        [across, up, direction(fields.insertion_direction, normal * np.sign(normal[2]))]
    )
    if not np.allclose(axes @ axes.T, np.eye(3), atol=0.02):
        raise InputError(
            f"{path}: its column, row and insertion directions are not at right angles. Mend them."
        )
    return axes


def _labels(value: str | list[str | float], what: str) -> tuple[str, ...]:
    labels = value.split() if isinstance(value, str) else value
    if not 1 < len(labels) <= MAX_LABELS or {"...", "…"} & set(labels):
        raise InputError(f'{what} must spell out 2 to {MAX_LABELS} labels, as in "A a B b C".')
    return tuple(
        f"{label:g}" if isinstance(label, float) else str(label).strip(" ,;") for label in labels
    )
