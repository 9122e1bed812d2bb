"""A track's tips as a list of points for 3D Slicer."""

from collections.abc import Sequence
from pathlib import Path

from needletrace.core.errors import InputError
from needletrace.core.track import Estimate
from needletrace.io.json_file import write_json
from needletrace.io.plans.markups import MARKUPS_SCHEMA


def write_tips(path: Path, estimates: Sequence[Estimate]) -> None:
    """Slicer shows a tracker's coordinates as RAS, and an image's own as LPS."""
    has_world = any(each.world_mm for each in estimates)
    sure = (each for each in estimates if each.status in ("seen", "corrected"))
    places = (
        (each, each.world_mm if has_world else each.tip_mm and (*each.tip_mm, 0)) for each in sure
    )
    points = [
        {
            "id": str(each.frame),
            "label": f"frame {each.frame}",
            "position": [round(at, 3) for at in place],
        }
        for each, place in places
        if place
    ]
    if not points:
        raise InputError(
            "The track has no seen tip in millimetres. Give it --spacing, or review it."
        )
    markup = {
        "type": "Fiducial",
        "name": "Needle tips",
        "coordinateSystem": "RAS" if has_world else "LPS",
        "coordinateUnits": "mm",
        "controlPoints": points,
        "display": {"glyphScale": 1.0, "pointLabelsVisibility": False},
    }
    write_json(path, {"@schema": MARKUPS_SCHEMA, "markups": [markup]})
