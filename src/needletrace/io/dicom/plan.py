"""Planned needles from a DICOM structure set (RTSTRUCT) or brachytherapy plan (RTPLAN)."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.values import convert_SQ

from needletrace.core.arrays import Array
from needletrace.core.curve import arc_lengths, distances_along, distances_to_path, spline_at
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle, check_needle_count
from needletrace.core.paths import common_heading, heading, move_tip
from needletrace.core.plan import Plan, frame_digest
from needletrace.io.dicom.clip import reading_dicom
from needletrace.io.dicom.rtstruct import recorded_dead_space_mm
from needletrace.io.plans.needles_json import checked_path

_ONCENTRA_STRUCTURES = (0x300F, 0x1000)
_CHANNEL_TYPES = ("BRACHY_CHANNEL", "BRACHY_SRC_APP")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_ON_CONTOUR_MM, _ON_CURVE_MM = 15.0, 1.0
_FEW_POINTS = 8
# ChannelNumber comes last, as it only counts the items, and need not be the afterloader's socket.
_SOCKETS = "AfterloaderChannelID", "TransferTubeNumber", "ChannelNumber"
_DWELLS_ONLY = (
    "The export has no contours of needles, so they were drawn through the plan's dwells. "
    "--dead-space is taken to run from the tip to the source's furthest position."
)


def read_dicom_plan(path: Path) -> Plan:
    """The needles of a structure set, of Oncentra's copy of one, or of a plan's dwell positions."""
    with reading_dicom(path):
        dataset = read_whole(path)
        modality = dataset.Modality
        if modality == "RTSTRUCT":
            return _needles_of(None, dataset, path)[0]
        if modality == "RTPLAN":
            return _needles_of(dataset, None, path)[0]
    raise InputError(
        f"{path} is DICOM of the kind {str(modality)[:16]}. "
        "Give --plan a structure set (RTSTRUCT) or a plan (RTPLAN)."
    )


def reconstruction(
    plan: Dataset | None, structures: Dataset | None, path: Path
) -> tuple[Plan, list[str | None]]:
    """A clinic's needles, and the one that each of the plan's channels runs in.

    Where there are only dwells, each needle starts at the source's furthest position.
    """
    needles, names = _needles_of(plan, structures, path)
    if plan is None:
        return needles, names
    channels = channels_of(plan)
    for channel, name in zip(channels, names, strict=True):
        if name is None and cites_contour(channel) and _dwells(channel):
            raise InputError(
                f"{path} has no contour for the plan's channel {channel.get('ChannelNumber')}, so "
                "the two do not match. Export the plan and its structure set together."
            )
    by_name = dict(zip(names, channels, strict=True))
    if needles.tips != "unknown":
        curved = (_as_planned(each, by_name.get(each.id)) for each in needles.needles)
        return replace(needles, needles=tuple(curved)), names
    longer = (
        replace(each, path_mm=move_tip(each.path_mm, min(_dwells(by_name[each.id]))))
        for each in needles.needles
    )
    warnings = (*needles.warnings, _DWELLS_ONLY)
    return replace(needles, needles=tuple(longer), tips="channel-end", warnings=warnings), names


def channels_of(plan: Dataset) -> list[Dataset]:
    setups = plan.get("ApplicationSetupSequence", [])
    return [channel for setup in setups for channel in setup.ChannelSequence]


def cites_contour(channel: Dataset) -> bool:
    return channel.get("ReferencedROINumber") is not None


def _as_planned(contour: Needle, channel: Dataset | None) -> Needle:
    """Some systems store three or four points, and mean a curve through them. The dwells tell."""
    points_mm, along_mm = contour.path_mm, arc_lengths(contour.path_mm)
    if channel is None or not _dwells(channel) or not 2 < len(points_mm) <= _FEW_POINTS:
        return contour
    steps_mm = np.linspace(0, along_mm[-1], 25)
    curves = (spline_at(along_mm, points_mm, steps_mm, natural=kind) for kind in (True, False))
    paths_mm = [points_mm, *curves]
    gaps_mm = [distances_to_path(_dwell_positions(channel), path).max() for path in paths_mm]
    is_curved = min(gaps_mm) < min(gaps_mm[0] / 2, _ON_CURVE_MM)
    return replace(contour, path_mm=paths_mm[int(np.argmin(gaps_mm))]) if is_curved else contour


def _needles_of(
    plan: Dataset | None, structures: Dataset | None, path: Path
) -> tuple[Plan, list[str | None]]:
    channels = channels_of(plan) if plan else []
    check_needle_count(len(channels), str(path))
    drawn = filter(None, (structures, plan and _oncentra_structures(plan)))
    contoured = (_from_contours(each, path) for each in drawn)
    needles, by_number = next((each for each in contoured if each[1]), (Plan(()), {}))
    names: list[str | None]
    if by_number:
        names = [_contour_of(channel, needles, by_number) for channel in channels]
        needles = _tip_first(needles, dict(zip(names, channels, strict=True)))
    else:
        needles = _from_dwells(plan or Dataset(), path)
        placed = {each.id for each in needles.needles}
        names = [name if name in placed else None for name in _channel_names(channels)]
    if not needles.needles:
        raise InputError(
            f"{path} holds no needles: it has no open contours and no dwell positions. "
            "Export the plan again with its applicators."
        )
    numbered = zip(_told_apart(channels, _SOCKETS), names, strict=True)
    return replace(needles, channels={number: name for number, name in numbered if name}), names


def _contour_of(channel: Dataset, contours: Plan, by_number: dict[int, str]) -> str | None:
    """The one that the channel names or, where it names none, that its dwells lie on."""
    if cites_contour(channel):
        return by_number.get(channel.ReferencedROINumber)
    if not len(dwells_mm := _dwell_positions(channel)):
        return None
    gap_mm, name = min(
        (distances_to_path(dwells_mm, each.path_mm).mean(), each.id) for each in contours.needles
    )
    return name if gap_mm < _ON_CONTOUR_MM else None


def _tip_first(contours: Plan, channels: dict[str | None, Dataset]) -> Plan:
    """DICOM leaves a contour's direction open, but dwell positions count from the tip."""
    dwells = {name: _dwell_positions(channel) for name, channel in channels.items() if name}
    dwells = {name: points for name, points in dwells.items() if len(points) > 1}
    if not dwells:
        return contours
    inwards, turned = common_heading(dwells.values()), []
    for each in contours.needles:
        along_mm = distances_along(dwells.get(each.id, each.path_mm)[[0, -1]], each.path_mm)
        is_told = each.id in dwells and along_mm[0] != along_mm[1]
        is_turned = along_mm[0] > along_mm[1] if is_told else heading(each.path_mm) @ inwards < 0
        turned.append(replace(each, path_mm=each.path_mm[::-1]) if is_turned else each)
    return replace(contours, needles=tuple(turned))


def read_whole(path: Path) -> Dataset:
    """pydicom reads a cut-off sequence without complaint, which would lose needles."""
    dataset = pydicom.dcmread(path, force=True)
    for element in dataset.elements():
        is_sized = isinstance(element, RawDataElement) and element.length != _UNDEFINED_LENGTH
        if is_sized and len(element.value or b"") < element.length:  # type: ignore[union-attr]
            raise EOFError
    return dataset


def _oncentra_structures(plan: Dataset) -> Dataset | None:
    if _ONCENTRA_STRUCTURES not in plan:
        return None
    value = plan[_ONCENTRA_STRUCTURES].value
    # A private sequence that has passed through another system arrives as implicit-VR bytes.
    items = convert_SQ(value, True, True) if isinstance(value, bytes) else value
    return items[0] if items and "ROIContourSequence" in items[0] else None


def region_types(structures: Dataset) -> dict[int, str | None]:
    observations = structures.get("RTROIObservationsSequence", [])
    return {item.ReferencedROINumber: item.get("RTROIInterpretedType") for item in observations}


def region_names(regions: Iterable[Dataset]) -> dict[int, str]:
    """By ROI number, which is added to any name that is empty or shared."""
    names = {item.ROINumber: str(item.get("ROIName") or "").strip() for item in regions}
    uses = Counter(names.values())
    return {at: n if n and uses[n] == 1 else f"{n} ROI {at}".strip() for at, n in names.items()}


def _from_contours(structures: Dataset, path: Path) -> tuple[Plan, dict[int, str]]:
    """The needles, and their names by ROI number."""
    regions = {item.ROINumber: item for item in structures.get("StructureSetROISequence", [])}
    types = region_types(structures)
    has_channels = any(kind in _CHANNEL_TYPES for kind in types.values())
    shapes = ("OPEN_NONPLANAR", "OPEN_PLANAR") if has_channels else ("OPEN_NONPLANAR",)
    contours = {}
    for item in structures.get("ROIContourSequence", []):
        parts = [c for c in item.get("ContourSequence", []) if c.ContourGeometricType in shapes]
        if parts and (not has_channels or types.get(item.ReferencedROINumber) in _CHANNEL_TYPES):
            contours[item.ReferencedROINumber] = parts
    check_needle_count(len(contours), str(path))
    names, needles = region_names(regions[number] for number in contours), []
    for name, parts in zip(names.values(), contours.values(), strict=True):
        points = np.concatenate([np.array(part.ContourData, float) for part in parts])
        needles.append(Needle(name, checked_path(points, f"{path}: {name}")))
    frames = {regions[number].get("ReferencedFrameOfReferenceUID") for number in contours}
    if len(frames) > 1:
        raise InputError(f"{path} has needles in several frames of reference. Export one set.")
    digest = frame_digest(next(iter(frames), None))
    if (dead_space_mm := recorded_dead_space_mm(structures)) is None:
        return Plan(tuple(needles), "channel-end", digest), names
    restored = (replace(n, path_mm=move_tip(n.path_mm, dead_space_mm)) for n in needles)
    return Plan(tuple(restored), "physical", digest), names


def _from_dwells(plan: Dataset, path: Path) -> Plan:
    channels = channels_of(plan)
    dwells = dict(zip(_channel_names(channels), map(_dwell_positions, channels), strict=True))
    paths = [points for points in dwells.values() if len(points) > 1]
    needles, unplaced = [], []
    for name, points in dwells.items():
        if len(points) == 1 and paths:  # One dwell has no direction: lend it that of the others.
            points = np.vstack([points, points - 5 * common_heading(paths)])
        if len(points) > 1:
            needles.append(Needle(name, checked_path(points, f"{path}: {name}")))
        else:
            unplaced.append(name)
    warning = f"The plan gives no position for {', '.join(unplaced)}, so no needle has that name."
    digest = frame_digest(plan.get("FrameOfReferenceUID"))
    return Plan(tuple(needles), "unknown", digest, warnings=(warning,) * bool(unplaced))


def _channel_names(channels: list[Dataset]) -> list[str]:
    """Varian names each applicator, and Oncentra gives its model there."""
    labels, ids = _column(channels, "SourceApplicatorName"), _column(channels, "SourceApplicatorID")
    is_part_number = any(labels) and any(len(each) > 4 for each in ids)
    own = ["SourceApplicatorName", _SOCKETS[0], *["SourceApplicatorID"] * (not is_part_number)]
    return _told_apart(channels, [*own, *_SOCKETS[1:]])


def _column(channels: list[Dataset], keyword: str) -> list[str]:
    return [str(channel.get(keyword) or "").strip() for channel in channels]


def _told_apart(channels: list[Dataset], keywords: Iterable[str]) -> list[str]:
    """The values of the first keyword in which all channels differ."""
    for names in (_column(channels, keyword) for keyword in keywords):
        if all(names) and len(set(names)) == len(names):
            return names
    return [str(place + 1) for place in range(len(channels))]


def _dwell_positions(channel: Dataset) -> Array:
    """(dwells, 3), tip first. Each is listed twice, for the source's arrival and departure."""
    by_distance = _dwells(channel)
    return np.array([by_distance[key] for key in sorted(by_distance)], float).reshape(-1, 3)


def _dwells(channel: Dataset) -> dict[float, list[float]]:
    """Each position, by its distance from the source's furthest."""
    return {
        float(point.ControlPointRelativePosition): point.ControlPoint3DPosition
        for point in channel.get("BrachyControlPointSequence", [])
        if point.get("ControlPoint3DPosition")
    }
