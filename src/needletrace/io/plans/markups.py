"""3D Slicer's markups (`.mrk.json`), with one curve or line for each needle."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from needletrace.core.errors import InputError
from needletrace.core.needle import Needle, check_names, check_needle_count
from needletrace.core.version import NOTICE
from needletrace.io.json_file import Xyz, checked, write_json
from needletrace.io.plans.needles_json import checked_path, signs_to_lps

# Slicer picks its reader by this exact text, and fetches nothing.
MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_MILLIMETRES_PER_UNIT = {"mm": 1.0, "um": 1e-3}
_SURE_COLOUR, _DOUBTFUL_COLOUR = (0.2, 0.8, 1.0), (1.0, 0.7, 0.1)


class _ControlPoint(Struct, rename="camel"):
    position: Xyz | str | None = None
    """Slicer writes "" for a point that has not been placed."""
    position_status: str = "defined"
    label: str | None = None


class _Markup(Struct, rename="camel"):
    type: str
    name: str | None = None
    coordinate_system: str = "LPS"
    coordinate_units: str | list[str] = "mm"
    control_points: tuple[_ControlPoint, ...] = ()


class _Markups(Struct):
    markups: list[_Markup]


def write_markups(path: Path, needles: Iterable[Needle]) -> None:
    """Write a curve for each needle, with its name on the tip."""
    write_json(path, {"@schema": MARKUPS_SCHEMA, "markups": [_curve(needle) for needle in needles]})


def parse_markups(document: Mapping[str, Any], source: str) -> list[Needle]:
    """A needle for each open curve or line, whose first point is the tip."""
    markups = checked(document, _Markups, source).markups
    paths = [each for each in markups if each.type.strip().lower() in ("curve", "line")]
    if not paths:
        raise InputError(
            f"{source} holds no curves or lines, and loose points do not say which needle they "
            "belong to. Draw each needle as a line or an open curve, tip first."
        )
    check_needle_count(len(paths), source)
    needles = [_needle(markup, place, source) for place, markup in enumerate(paths, 1)]
    check_names(needles, source)
    return needles


def _curve(needle: Needle) -> dict[str, Any]:
    points = [
        {"id": str(place + 1), "label": "" if place else needle.id, "position": position}
        for place, position in enumerate(np.round(needle.path_mm, 3).tolist())
    ]
    # Slicer keeps a point's description, but not a curve's.
    points[0]["description"] = f"{', '.join(['tip', *needle.flags])}. {NOTICE}"
    colour = _DOUBTFUL_COLOUR if needle.doubts else _SURE_COLOUR
    return {
        "type": "Curve",
        "name": needle.id,
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "controlPoints": points,
        "display": {
            "color": colour,
            "selectedColor": colour,
            "glyphScale": 1.0,
            "pointLabelsVisibility": True,
            "propertiesLabelVisibility": False,
        },
    }


def _needle(markup: _Markup, place: int, source: str) -> Needle:
    what = f"{source}: markup {place}"
    to_lps = signs_to_lps(markup.coordinate_system, f"{what}: coordinateSystem")
    units = markup.coordinate_units
    unit = str(units[0] if isinstance(units, list) and units else units)
    if unit not in _MILLIMETRES_PER_UNIT:
        raise InputError(f"{what} is in {unit[:20]!r}. Save it in millimetres.")
    points = [point for point in markup.control_points if point.position_status == "defined"]
    positions = np.array(checked([point.position for point in points], list[Xyz], what))
    path_mm = checked_path(positions * _MILLIMETRES_PER_UNIT[unit], what) * to_lps
    # Slicer saves no name for a curve, but labels its points NAME-1, NAME-2 and so on.
    name = markup.name or re.sub(r"-\d+$", "", points[0].label or "")
    return Needle(name.strip() or str(place), path_mm)
