"""What the page is told about a result, as JSON values."""

from collections.abc import Container, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from needletrace.core.arrays import Array, rounded
from needletrace.core.corrections import ClipCorrections
from needletrace.core.curve import path_length
from needletrace.core.implant import Implant
from needletrace.core.needle import Needle
from needletrace.core.settings import TrackSettings
from needletrace.core.track import ADVICE, Estimate
from needletrace.core.version import __version__
from needletrace.core.volume import Volume
from needletrace.io.plans.needles_json import needle_to_json
from needletrace.io.track_files import TrackHeader

_SHAFT_POINTS = 10


def track_heading(header: TrackHeader, corrections: ClipCorrections) -> dict[str, Any]:
    """What a clip's page shows besides its frames."""
    settings = header.settings
    return {
        "kind": "clip",
        "version": __version__,
        "spacing_mm": settings.spacing_mm,
        "pixel_aspect": settings.pixel_aspect,
        "entry_px": settings.entry_px,
        "crop_px": settings.crop_px,
        "region_px": settings.region_px,
        "target_px": corrections.settings.get("target_px") or settings.target_px,
        "view": settings.view,
        "method": settings.method,
        "stills": settings.stills,
        "warnings": header.warnings,
        "advice": ADVICE,
        "confirmed": sorted(corrections.checked),
        "own_settings": sorted(corrections.settings),
        "still_entries": {str(at): entry for at, entry in corrections.still_entries.items()},
    }


def frame_rows(
    estimates: Iterable[Estimate],
    settings: TrackSettings,
    with_tips: range,
    checked: Container[int],
) -> Iterator[list[Any]]:
    """Each frame's row, and last whether it is doubtful."""
    for each in estimates:
        yield [*frame_row(each), is_doubtful(each, settings, with_tips, checked)]


def is_doubtful(
    estimate: Estimate, settings: TrackSettings, with_tips: range, checked: Container[int]
) -> bool:
    with_tips = range(0) if settings.stills else with_tips
    return estimate.frame not in checked and estimate.is_doubtful(with_tips, settings.spacing_mm)


def frame_row(estimate: Estimate) -> list[Any]:
    """One frame, in the order that clip_model.js reads. A list is half the size of an object.

    Figures are rounded here to the places that the page shows, so that none is rounded twice.
    """
    shaft, bend = estimate.shaft_px, estimate.curvature_per_mm
    return [
        estimate.status,
        estimate.source,
        _rounded(estimate.time_s, 3),
        _rounded(estimate.confidence, 2),
        _rounded(estimate.tip_px, 2),
        _rounded(estimate.tip_r95_px, 1),
        _rounded(estimate.angle_deg, 1),
        _rounded(estimate.length_px, 1),
        _rounded(estimate.length_mm, 1),
        _rounded(estimate.speed_mm_s, 1),
        None if shaft is None else shaft[_evenly(len(shaft))].astype(float).round(1).tolist(),
        estimate.reason,
        _rounded(estimate.tip_mm, 2),
        _rounded(estimate.tip_r95_mm, 1),
        _rounded(bend and 1000 * bend, 1),
    ]


@cache
def _evenly(count: int) -> Array:
    """Which of a shaft's points are enough to draw it."""
    return np.linspace(0, count - 1, min(count, _SHAFT_POINTS)).round().astype(int)


def _out_of_tolerance(needle: Needle, excess: float, is_approved: bool) -> dict[str, Any]:
    """It goes to the top of the table, the furthest from the plan first."""
    flags = ["out-of-tolerance", *needle.flags]
    return {"flags": flags, "doubtful": not is_approved, "excess": round(excess, 2)}


def locate_content(volume: Volume, implant: Implant) -> dict[str, Any]:
    differing = {
        each.id: (each.excess(implant.settings.tolerance), each.id in implant.approved)
        for each in implant.verdicts.needles
        if each.verdict == "differs"
    }
    measures = {
        name: {
            "shaft_deviation_mm": _rounded(offset.shaft_mean_mm, 1),
            "depth_deviation_mm": _rounded(offset.depth_mm, 1),
        }
        for name, offset in implant.deviations.items()
    }
    uncontoured = implant.uncontoured if implant.settings.dead_space_mm is not None else {}
    return {
        "kind": "volume",
        "version": __version__,
        "method": implant.settings.method,
        "warnings": implant.warnings,
        "geometry": {
            "shape": volume.voxels.shape,
            "origins": volume.slice_origins_mm.tolist(),
            "columnStep": volume.column_step_mm.tolist(),
            "rowStep": volume.row_step_mm.tolist(),
            "normal": volume.normal.tolist(),
        },
        "needles": [
            {"flags": [], **needle_to_json(needle)}
            | {
                "approved": needle.id in implant.approved,
                "doubtful": needle.is_doubtful and needle.id not in implant.approved,
                "measures": measures.get(needle.id, {}),
                "why_no_contour": uncontoured.get(needle.id),
                "shown": {
                    "tip_mm": _rounded(needle.path_mm[0], 1),
                    "radius_mm": _rounded(needle.tip_r95_mm, 1),
                    "length_mm": _rounded(path_length(needle.path_mm), 1),
                },
            }
            | (_out_of_tolerance(needle, *differing[needle.id]) if needle.id in differing else {})
            for needle in implant.needles
        ],
        "plan": [*map(needle_to_json, implant.plan.needles if implant.plan else ())],
        "missing": implant.not_found,
    }


def _rounded(value: Any, decimals: int) -> Any:
    if isinstance(value, (tuple, np.ndarray)):
        return [rounded(each, decimals) for each in value]
    return None if value is None else rounded(value, decimals)
