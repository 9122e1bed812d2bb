"""A track's tips as a list of points for 3D Slicer."""

from collections.abc import Sequence
from pathlib import Path

from needletrace.core.errors import InputError
from needletrace.core.track import Estimate, sure_places_mm
from needletrace.io.json_file import write_json
from needletrace.io.plans.markups import MARKUPS_SCHEMA


def write_tips(path: Path, estimates: Sequence[Estimate]) -> None:
    """Slicer shows a tracker's coordinates as RAS, and an image's own as LPS."""
    points = [
        {
            "id": str(each.frame),
            "label": f"frame {each.frame}",
            "position": [round(at, 3) for at in place],
        }
        for each, place in sure_places_mm(estimates)
    ]
    if not points:
        raise InputError(
            "The track has no seen tip in millimetres. Give it --spacing, or review it."
        )
    markup = {
        "type": "Fiducial",
        "name": "Needle tips",
        "coordinateSystem": "RAS" if any(each.world_mm for each in estimates) else "LPS",
        "coordinateUnits": "mm",
        "controlPoints": points,
        "display": {"glyphScale": 1.0, "pointLabelsVisibility": False},
    }
    write_json(path, {"@schema": MARKUPS_SCHEMA, "markups": [markup]})
