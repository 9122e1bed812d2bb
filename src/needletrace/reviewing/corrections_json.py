"""`corrections.json`: a person's edits, and the fingerprint of the images they were made on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from needletrace.core.corrections import (
    PERSON,
    ClipCorrections,
    NeedleCorrection,
    VolumeCorrections,
)
from needletrace.core.errors import InputError
from needletrace.core.settings import checked_box, checked_spacing
from needletrace.core.track import Estimate, Status
from needletrace.io.json_file import (
    Number,
    Xy,
    checked,
    read_json,
    write_json,
)
from needletrace.io.plans.needles_json import NeedleEntry, needle_to_json
from needletrace.reviewing.clip_settings import NOUNS

FORMAT_VERSION = 2
BY_FRAME = ("tips", "still_entries", "confirmed")
"""The fields whose items each have a `frame`."""


class _Tip(Struct):
    frame: int
    tip_px: Xy | None = None


class _Entry(Struct):
    frame: int
    entry_px: Xy


class _Confirmed(Struct):
    frame: int
    status: Status
    confidence: Number
    reason: str = ""
    tip_px: Xy | None = None
    tip_r95_px: Number | None = None
    shaft_px: list[Xy] | None = None


class _Clip(Struct):
    entry_px: Xy | None = None
    spacing_mm: Xy | None = None
    crop_px: tuple[int, int, int, int] | None = None
    target_px: Xy | None = None
    tips: tuple[_Tip, ...] = ()
    still_entries: tuple[_Entry, ...] = ()
    confirmed: tuple[_Confirmed, ...] = ()


class _Needle(Struct):
    before: NeedleEntry
    after: NeedleEntry | None = None
    approved: bool = False
    named_by: str | None = None
    unsharpened: NeedleEntry | None = None


class _Volume(Struct):
    needles: tuple[_Needle, ...] = ()


def read_corrections(path: Path) -> dict[str, Any]:
    """The file's fields, for `parse_clip_corrections` or `parse_volume_corrections`."""
    return read_json(path, newest_version=FORMAT_VERSION)


def write_corrections(path: Path, fingerprint: str, fields: Mapping[str, Any]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "fingerprint": fingerprint, **fields})


def clip_corrections_to_json(corrections: ClipCorrections) -> dict[str, Any]:
    return {
        **{name: corrections.settings.get(name) for name in NOUNS},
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
    def estimate(item: _Confirmed) -> Estimate:
        shaft_px = np.array(item.shaft_px) if item.shaft_px else None
        return replace(Estimate(**msgspec.structs.asdict(item)), shaft_px=shaft_px)

    stored = checked(document, _Clip, source)
    try:
        checked_spacing(stored.spacing_mm), checked_box(stored.crop_px)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    corrections = ClipCorrections(
        tips={item.frame: item.tip_px for item in stored.tips},
        confirmed={item.frame: estimate(item) for item in stored.confirmed},
        settings={name: value for name in NOUNS if (value := getattr(stored, name))},
        still_entries={item.frame: item.entry_px for item in stored.still_entries},
    )
    for frame in *corrections.checked, *corrections.still_entries:
        frame_number(frame, source, frame_count)
    return corrections


def volume_corrections_to_json(corrections: VolumeCorrections) -> dict[str, Any]:
    return {
        "needles": [
            {
                "before": needle_to_json(correction.before),
                "after": correction.after and needle_to_json(correction.after),
                "approved": correction.approved,
                "named_by": correction.named_by,
                "unsharpened": correction.unsharpened and needle_to_json(correction.unsharpened),
            }
            for correction in corrections
        ]
    }


def parse_volume_corrections(document: Mapping[str, Any], source: str) -> VolumeCorrections:
    def correction(item: _Needle) -> NeedleCorrection:
        after, bare = (x.needle(source) if x else None for x in (item.after, item.unsharpened))
        before, named_by = item.before.needle(source), item.named_by
        if named_by is None:  # Format 1 did not say.
            named_by = PERSON if after and after.id != before.id else ""
        return NeedleCorrection(before, after, item.approved, named_by, bare)

    return tuple(map(correction, checked(document, _Volume, source).needles))


def frame_number(value: Any, source: str, frame_count: int) -> int:
    if type(value) is not int or not 0 <= value < frame_count:
        raise InputError(
            f"{source} names frame {str(value)[:20]}. Use a frame from 0 to {frame_count - 1}."
        )
    return value
