"""What an ultrasound DICOM header says about pixel size and time, and whether to believe it."""

import math
from contextlib import suppress
from datetime import UTC
from itertools import accumulate

from pydicom import Dataset
from pydicom.valuerep import DT

from needletrace.core.arrays import Box, Pair
from needletrace.core.clip import Region
from needletrace.core.errors import InputError

_TWO_DIMENSIONAL = 1
_TISSUE = 1
_FLOW_TYPES = (2, 3)
_CENTIMETRES = 3
_GIVE_SPACING = "so the file's pixel spacing is not used. Give it with --spacing."


def tissue_regions(header: Dataset, warnings: list[str]) -> list[Region]:
    """Where tissue shows and at what spacing: always at least one region."""
    whole = (0, 0, header.Columns, header.Rows)
    stated_mm = _stated_spacing(header)
    items = [
        item
        for item in header.get("SequenceOfUltrasoundRegions") or ()
        if item.get("RegionSpatialFormat") == _TWO_DIMENSIONAL
    ]
    items = [item for item in items if item.get("RegionDataType") == _TISSUE] or [
        item for item in items if item.get("RegionDataType") in _FLOW_TYPES
    ]
    regions = [Region(_box(item, whole), _region_spacing(item)) for item in items]
    if any(_was_resized(region.box, header.Columns, header.Rows) for region in regions):
        warnings.append(f"The tissue region does not fit the image, {_GIVE_SPACING}")
        return [Region(whole, None)]
    if _changes_between_frames(header):
        warnings.append(f"The pixel size changes between frames, {_GIVE_SPACING}")
        return [Region(whole, None)]
    regions = [region for region in dict.fromkeys(regions) if not _is_nested(region, regions)]
    if len(regions) > 1:
        return regions
    spacing_mm = (regions[0].spacing_mm if regions else None) or stated_mm
    aspect = _pair(header.get("PixelAspectRatio"))
    if spacing_mm and _contradicted(spacing_mm, stated_mm, aspect):
        warnings.append(f"The header gives two different pixel sizes or shapes, {_GIVE_SPACING}")
        spacing_mm = None
    return [Region(whole, spacing_mm)]


def frame_times_s(header: Dataset, count: int) -> list[float] | None:
    """Each frame's time since the first, or None where the header does not say."""
    if count == 1:
        return None
    groups = header.get("PerFrameFunctionalGroupsSequence") or ()
    contents = [item for group in groups for item in group.get("FrameContentSequence", ())]
    for keyword in "FrameReferenceDateTime", "FrameAcquisitionDateTime":
        stamps = [seconds_of(item.get(keyword)) for item in contents]
        if len(stamps) == count and all(stamps) and max(stamps) > min(stamps):
            if stamps != sorted(stamps):
                raise InputError(
                    f"DICOM frames are not in the order of their {keyword}. Export it again."
                )
            return [round(stamp - stamps[0], 6) for stamp in stamps]
    vector = header.get("FrameTimeVector")
    # The vector's first entry is the time before the first frame: meant to be 0, often not.
    if hasattr(vector, "__len__") and len(vector) == count:
        intervals_ms = [float(interval) for interval in vector[1:]]
        if min(intervals_ms) >= 0 and 0 < sum(intervals_ms) < math.inf:
            return [time_ms / 1000 for time_ms in accumulate(intervals_ms, initial=0.0)]
    # RecommendedDisplayFrameRate is for playback, and need not be the rate of recording.
    rate = float(header.get("CineRate") or 0)
    interval_s = float(header.get("FrameTime") or 0) / 1000 or (1 / rate if rate else 0)
    return [index * interval_s for index in range(count)] if 0 < interval_s < math.inf else None


def pixel_aspect(header: Dataset) -> float:
    width, height = _pair(header.get("PixelAspectRatio")) or (1, 1)
    return width / height


def seconds_of(date_time: object) -> float:
    """A DICOM date and time on one clock, or 0 if it is not one."""
    with suppress(ValueError, AttributeError):
        moment = DT(str(date_time).replace(":", ""))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return 0.0


def _pair(rows_then_columns: object) -> Pair | None:
    """DICOM's (between rows, between columns) as (x, y), if both are usable."""
    try:
        y, x = (abs(float(value)) for value in rows_then_columns)  # type: ignore[attr-defined]
    except TypeError, ValueError:
        return None
    return (x, y) if 0 < x < math.inf and 0 < y < math.inf else None


def _spacings(header: Dataset) -> list[Pair]:
    kinds = "PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"
    groups = [group for kind in kinds for group in header.get(kind) or ()]
    items = [item for group in groups for item in group.get("PixelMeasuresSequence") or ()]
    return [pair for item in items or [header] if (pair := _pair(item.get("PixelSpacing")))]


def _changes_between_frames(header: Dataset) -> bool:
    return len(set(_spacings(header))) > 1


def _stated_spacing(header: Dataset) -> Pair | None:
    spacing_mm = next(iter(_spacings(header)), None)
    # Converters write 1 mm where they do not know.
    return None if spacing_mm == (1, 1) else spacing_mm


def _region_spacing(item: Dataset) -> Pair | None:
    units = item.get("PhysicalUnitsXDirection"), item.get("PhysicalUnitsYDirection")
    size_cm = _pair((item.get("PhysicalDeltaY"), item.get("PhysicalDeltaX")))
    is_length = units == (_CENTIMETRES, _CENTIMETRES)
    return (size_cm[0] * 10, size_cm[1] * 10) if size_cm and is_length else None


def _box(item: Dataset, whole: Box) -> Box:
    ends = [item.get(f"RegionLocation{end}") for end in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
    return whole if None in ends else (ends[0], ends[1], ends[2] + 1, ends[3] + 1)


def _was_resized(box: Box, columns: int, rows: int) -> bool:
    """A region that overhangs the image was either scaled down with it, or cropped.

    Scaling shrinks both axes, so a region that still ends at the other axis's edge was cropped.
    """
    nearer, further = sorted([box[2] / columns, box[3] / rows])
    return further > 1.01 and abs(nearer - 1) > 0.01


def _is_nested(region: Region, regions: list[Region]) -> bool:
    left, top, right, bottom = region.box
    return any(
        other != region
        and other.spacing_mm == region.spacing_mm
        and (other.box[0] <= left and other.box[1] <= top)
        and (other.box[2] >= right and other.box[3] >= bottom)
        for other in regions
    )


def _contradicted(spacing_mm: Pair, stated_mm: Pair | None, aspect: Pair | None) -> bool:
    if stated_mm and math.dist(spacing_mm, stated_mm) > 0.02 * math.hypot(*spacing_mm):
        return True
    # Writers put 1:1 by default, so only another ratio is a claim.
    if aspect is None or aspect[0] == aspect[1]:
        return False
    return not math.isclose(spacing_mm[0] / spacing_mm[1], aspect[0] / aspect[1], rel_tol=0.02)
