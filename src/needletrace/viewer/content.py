"""What the page is told about a result, as JSON values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.corrections import ClipCorrections
from needletrace.core.curve import resample
from needletrace.core.needle import Needle
from needletrace.core.track import ADVICE, Estimate
from needletrace.core.version import __version__
from needletrace.core.volume import Volume
from needletrace.formats.needles_json import needle_to_json

_SHAFT_POINTS = 10


@dataclass(frozen=True, kw_only=True)
class TrackDetails:
    """What a clip's page shows besides its frames."""

    name: str
    """The input's file name, without its folder."""
    spacing_mm: Pair | None = None
    entry_px: Pair | None = None
    view: str = "in-plane"
    method: str = "default"
    stills: bool = False
    warnings: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class LocateDetails:
    """What a volume's page shows besides its slices and needles."""

    name: str
    """The input's file name, without its folder."""
    method: str = "default"
    plan: Sequence[Needle] = ()
    missing: Sequence[str] = ()
    """The names of planned needles that were not found."""
    measures: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)
    """Further figures by needle name, each under a name with its unit: `shaft_deviation_mm`."""
    warnings: Sequence[str] = ()


def track_heading(details: TrackDetails, corrections: ClipCorrections) -> dict[str, Any]:
    return {
        "kind": "clip",
        "version": __version__,
        **vars(details),
        "advice": ADVICE,
        "confirmed": sorted(corrections.checked),
        "has_own_entry": corrections.entry_px is not None,
        "still_entries": {str(at): entry for at, entry in corrections.still_entries.items()},
    }


def frame_row(estimate: Estimate) -> list[Any]:
    """One frame, in the order that clip_model.js reads. A list is half the size of an object."""
    shaft = estimate.shaft_px
    if shaft is not None and len(shaft) > _SHAFT_POINTS:
        shaft = resample(shaft, _SHAFT_POINTS)
    return [
        estimate.status,
        estimate.source,
        _rounded(estimate.time_s, 3),
        _rounded(estimate.confidence, 2),
        _rounded(estimate.tip_px, 2),
        _rounded(estimate.tip_r95_px, 1),
        _rounded(estimate.angle_deg, 1),
        _rounded(estimate.length_px, 1),
        _rounded(estimate.length_mm, 2),
        _rounded(estimate.speed_mm_s, 1),
        _rounded(shaft, 1),
        estimate.reason,
        estimate.is_sure,
    ]


def locate_content(
    volume: Volume, needles: Iterable[Needle], details: LocateDetails, approved: Collection[str]
) -> dict[str, Any]:
    return {
        "kind": "volume",
        "version": __version__,
        "name": details.name,
        "method": details.method,
        "warnings": details.warnings,
        "geometry": {
            "shape": volume.voxels.shape,
            "origins": volume.slice_origins_mm.tolist(),
            "columnStep": volume.column_step_mm.tolist(),
            "rowStep": volume.row_step_mm.tolist(),
            "normal": volume.normal.tolist(),
        },
        "needles": [
            {"flags": [], **needle_to_json(needle)}
            | {"approved": needle.id in approved, "measures": details.measures.get(needle.id, {})}
            for needle in needles
        ],
        "plan": [needle_to_json(needle) for needle in details.plan],
        "missing": details.missing,
    }


def _rounded(value: Any, decimals: int) -> Any:
    if value is None:
        return None
    if isinstance(value, float):
        return round(value, decimals) if np.isfinite(value) else None
    return np.asarray(value, float).round(decimals).tolist()
