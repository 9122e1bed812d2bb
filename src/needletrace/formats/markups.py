"""3D Slicer's markups (`.mrk.json`), with one curve or line for each needle."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.formats.json_file import objects, vector, write_json
from needletrace.formats.needles_json import (
    check_names,
    check_needle_count,
    checked_path,
    signs_to_lps,
)

# Slicer picks its reader by this exact text, and fetches nothing.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_MILLIMETRES_PER_UNIT = {"mm": 1.0, "um": 1e-3}
_SURE_COLOUR, _DOUBTFUL_COLOUR = (0.2, 0.8, 1.0), (1.0, 0.7, 0.1)


def write_markups(path: Path, needles: Iterable[Needle]) -> None:
    """Write a curve for each needle, with its name on the tip."""
    write_json(path, {"@schema": _SCHEMA, "markups": [_curve(needle) for needle in needles]})


def parse_markups(document: Mapping[str, Any], source: str) -> list[Needle]:
    """A needle for each open curve or line, whose first point is the tip."""
    markups = objects(document.get("markups"), f"{source}: 'markups'")
    paths = [markup for markup in markups if markup.get("type") in ("Curve", "Line")]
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
    points[0]["description"] = ", ".join(["tip", *needle.flags])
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


def _needle(markup: dict[str, Any], place: int, source: str) -> Needle:
    what = f"{source}: markup {place}"
    to_lps = signs_to_lps(markup.get("coordinateSystem", "LPS"), f"{what}: coordinateSystem")
    units = markup.get("coordinateUnits", "mm")
    unit = str(units[0] if isinstance(units, list) and units else units)
    if unit not in _MILLIMETRES_PER_UNIT:
        raise InputError(f"{what} is in {unit[:20]!r}. Save it in millimetres.")
    points = [
        point
        for point in objects(markup.get("controlPoints"), f"{what}: controlPoints")
        if point.get("positionStatus", "defined") == "defined"
    ]
    positions = np.array([vector(point.get("position"), f"{what}: a position") for point in points])
    path_mm = checked_path(positions * _MILLIMETRES_PER_UNIT[unit], what) * to_lps
    # Slicer saves no name for a curve, but labels its points NAME-1, NAME-2 and so on.
    name = markup.get("name") or re.sub(r"-\d+$", "", str(points[0].get("label") or ""))
    return Needle(str(name).strip() or str(place), path_mm)
