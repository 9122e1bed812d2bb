"""`corrections.json`: a person's edits, and the fingerprint of the images they were made on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.corrections import ClipCorrections, NeedleCorrection, VolumeCorrections
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.track import Estimate, Status
from needletrace.formats.json_file import number, objects, read_json, vector, write_json
from needletrace.formats.needles_json import needle_to_json, parse_needles

CORRECTIONS_JSON = "corrections.json"
AUTOMATIC = "automatic"
"""The folder that keeps a corrected result as no person has touched it."""
FORMAT_VERSION = 2


def read_corrections(path: Path) -> dict[str, Any]:
    """The file's fields, for `parse_clip_corrections` or `parse_volume_corrections`."""
    return read_json(path, newest_version=FORMAT_VERSION)


def write_corrections(path: Path, fingerprint: str, fields: Mapping[str, Any]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "fingerprint": fingerprint, **fields})


def clip_corrections_to_json(corrections: ClipCorrections) -> dict[str, Any]:
    return {
        "entry_px": corrections.entry_px,
        "tips": [{"frame": at, "tip_px": tip} for at, tip in sorted(corrections.tips.items())],
        "still_entries": [
            {"frame": at, "entry_px": entry}
            for at, entry in sorted(corrections.still_entries.items())
        ],
        "confirmed": [
            {
                "frame": at,
                "status": estimate.status,
                "reason": estimate.reason,
                "confidence": estimate.confidence,
                "tip_px": estimate.tip_px,
                "tip_r95_px": estimate.tip_r95_px,
                "shaft_px": None if estimate.shaft_px is None else estimate.shaft_px.tolist(),
            }
            for at, estimate in sorted(corrections.confirmed.items())
        ],
    }


def parse_clip_corrections(
    document: Mapping[str, Any], source: str, frame_count: int
) -> ClipCorrections:
    def by_frame(key: str) -> list[tuple[int, dict[str, Any]]]:
        items = objects(document.get(key, []), f"{source}: {key}")
        return [(frame_number(item.get("frame"), source, frame_count), item) for item in items]

    def point(item: Mapping[str, Any], key: str) -> Pair | None:
        return None if item.get(key) is None else pair(item[key], f"{source}: {key}")

    def estimate(at: int, item: Mapping[str, Any]) -> Estimate:
        status: Any = item.get("status")
        radius, shaft = item.get("tip_r95_px"), item.get("shaft_px")
        if status not in get_args(Status) or not isinstance(shaft, list | None):
            raise InputError(f"{source}: confirmed frame {at} is damaged. Remove its line.")
        points = [pair(each, f"{source}: a point of shaft_px") for each in shaft or []]
        return Estimate(
            at,
            status,
            number(item.get("confidence"), f"{source}: confidence"),
            tip_px=point(item, "tip_px"),
            tip_r95_px=None if radius is None else number(radius, f"{source}: tip_r95_px"),
            shaft_px=np.array(points) if points else None,
            reason=str(item.get("reason", "")),
        )

    return ClipCorrections(
        tips={at: point(item, "tip_px") for at, item in by_frame("tips")},
        confirmed={at: estimate(at, item) for at, item in by_frame("confirmed")},
        entry_px=point(document, "entry_px"),
        still_entries={
            at: pair(item.get("entry_px"), f"{source}: entry_px")
            for at, item in by_frame("still_entries")
        },
    )


def volume_corrections_to_json(corrections: VolumeCorrections) -> dict[str, Any]:
    return {
        "needles": [
            {
                "before": needle_to_json(correction.before),
                "after": correction.after and needle_to_json(correction.after),
                "approved": correction.approved,
            }
            for correction in corrections
        ]
    }


def parse_volume_corrections(document: Mapping[str, Any], source: str) -> VolumeCorrections:
    def needle(fields: Any) -> Needle:
        return parse_needles({"needles": [fields]}, source)[0]

    return tuple(
        NeedleCorrection(
            needle(item.get("before")),
            None if item.get("after") is None else needle(item["after"]),
            item.get("approved") is True,
        )
        for item in objects(document.get("needles", []), f"{source}: needles")
    )


def pair(value: Any, what: str) -> Pair:
    x, y = vector(value, what, size=2)
    return float(x), float(y)


def frame_number(value: Any, source: str, frame_count: int) -> int:
    if type(value) is not int or not 0 <= value < frame_count:
        raise InputError(
            f"{source} names frame {str(value)[:20]}. Use a frame from 0 to {frame_count - 1}."
        )
    return value
