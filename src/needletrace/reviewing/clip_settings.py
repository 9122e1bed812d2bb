"""The entry, scale, crop and target that a person sets for a whole recording."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from needletrace.core.arrays import Box, Pair, box_size
from needletrace.core.clip import Region
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings, row_spacing_mm

NOUNS = {"entry_px": "entry", "spacing_mm": "scale", "crop_px": "crop", "target_px": "target"}
_SHORTEST_RULER_PX = 10


def in_force(
    automatic: TrackSettings, own: Mapping[str, Any], regions: Sequence[Region]
) -> TrackSettings:
    """A crop round another of a screen's tissue regions brings that region's spacing with it."""
    settings = automatic
    if crop_px := own.get("crop_px"):
        middle_px = (crop_px[0] + crop_px[2]) / 2, (crop_px[1] + crop_px[3]) / 2
        under = [each for each in regions if holds(each.box, middle_px)]
        region = min(under, key=lambda each: box_size(each.box), default=None)
        if region and region.box != automatic.region_px:
            settings = replace(settings, region_px=region.box, spacing_mm=region.spacing_mm)
        if settings.entry_px and not holds(crop_px, settings.entry_px):
            settings = replace(settings, entry_px=None)
    settings = replace(settings, **own)
    if settings.spacing_mm != automatic.spacing_mm:
        settings = replace(settings, scale=None)
    # Without millimetres, a target is only drawn.
    return settings if settings.spacing_mm else replace(settings, target_px=None)


def options_of(settings: TrackSettings) -> dict[str, Any]:
    """What the command's options say of the same things, as JSON values."""
    values = {name: getattr(settings, name) for name in NOUNS}
    return {name: value and list(value) for name, value in values.items()}


def newer_options(document: Mapping[str, Any], automatic: TrackSettings) -> list[str]:
    """The settings in stored corrections for which the command has since been given others."""
    now, then = options_of(automatic), document.get("options")
    if not isinstance(then, dict):
        return []
    return [
        name
        for name, value in now.items()
        if value and document.get(name) and value not in (then.get(name), document[name])
    ]


def measured_spacing(ends_px: Sequence[Pair], length_mm: float, settings: TrackSettings) -> Pair:
    """From two points a known length apart. A pixel keeps the shape that the file gives it."""
    if math.dist(*ends_px) < _SHORTEST_RULER_PX:
        raise InputError("Those two points are too close to give a scale. Click ticks far apart.")
    if not length_mm > 0:
        raise InputError(f"{length_mm:g} mm is no length. Type the distance between the two ticks.")
    width, height = pixel_shape(settings)
    aspect = width / height
    row_mm = row_spacing_mm((*ends_px[0], *ends_px[1], length_mm), aspect)
    return float(f"{row_mm * aspect:.6g}"), float(f"{row_mm:.6g}")


def pixel_shape(settings: TrackSettings) -> Pair:
    return settings.spacing_mm or (settings.pixel_aspect, 1.0)


def holds(box: Box, point_px: Pair) -> bool:
    left, top, right, bottom = box
    return left <= point_px[0] + 0.5 <= right and top <= point_px[1] + 0.5 <= bottom
