"""Planned needles from a DICOM structure set (RTSTRUCT) or brachytherapy plan (RTPLAN)."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.values import convert_SQ

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle, check_needle_count
from needletrace.core.paths import common_heading, move_tip
from needletrace.core.plan import Plan, frame_digest
from needletrace.io.dicom.clip import reading_dicom
from needletrace.io.dicom.rtstruct import recorded_dead_space_mm
from needletrace.io.plans.needles_json import checked_path

_ONCENTRA_STRUCTURES = (0x300F, 0x1000)
_CHANNEL_TYPES = ("BRACHY_CHANNEL", "BRACHY_SRC_APP")
_UNDEFINED_LENGTH = 0xFFFFFFFF


def read_dicom_plan(path: Path) -> Plan:
    """The needles of a structure set, of Oncentra's copy of one, or of a plan's dwell positions."""
    with reading_dicom(path):
        dataset = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        _check_complete(dataset)
        modality = dataset.Modality
        if modality == "RTSTRUCT":
            plan = _from_contours(dataset, path)
        elif modality == "RTPLAN":
            private = _oncentra_structures(dataset)
            plan = _from_contours(private, path) if private else Plan(())
            plan = plan if plan.needles else _from_dwells(dataset, path)
        else:
            raise InputError(
                f"{path} is DICOM of the kind {str(modality)[:16]}. "
                "Give --plan a structure set (RTSTRUCT) or a plan (RTPLAN)."
            )
    if not plan.needles:
        raise InputError(
            f"{path} holds no needles: it has no open contours and no dwell positions. "
            "Export the plan again with its applicators."
        )
    return plan


def _check_complete(dataset: Dataset) -> None:
    """pydicom reads a cut-off sequence without complaint, which would lose needles."""
    for element in dataset.elements():
        is_sized = isinstance(element, RawDataElement) and element.length != _UNDEFINED_LENGTH
        if is_sized and len(element.value or b"") < element.length:  # type: ignore[union-attr]
            raise EOFError


def _oncentra_structures(plan: Dataset) -> Dataset | None:
    if _ONCENTRA_STRUCTURES not in plan:
        return None
    value = plan[_ONCENTRA_STRUCTURES].value
    # A private sequence that has passed through another system arrives as implicit-VR bytes.
    items = convert_SQ(value, True, True) if isinstance(value, bytes) else value
    return items[0] if items and "ROIContourSequence" in items[0] else None


def _from_contours(structures: Dataset, path: Path) -> Plan:
    regions = {item.ROINumber: item for item in structures.get("StructureSetROISequence", [])}
    observations = structures.get("RTROIObservationsSequence", [])
    types = {item.ReferencedROINumber: item.get("RTROIInterpretedType") for item in observations}
    has_channels = any(kind in _CHANNEL_TYPES for kind in types.values())
    shapes = ("OPEN_NONPLANAR", "OPEN_PLANAR") if has_channels else ("OPEN_NONPLANAR",)
    contours = {}
    for item in structures.ROIContourSequence:
        parts = [c for c in item.get("ContourSequence", []) if c.ContourGeometricType in shapes]
        if parts and (not has_channels or types.get(item.ReferencedROINumber) in _CHANNEL_TYPES):
            contours[item.ReferencedROINumber] = parts
    check_needle_count(len(contours), str(path))
    names = {number: str(regions[number].get("ROIName") or "").strip() for number in contours}
    uses = Counter(names.values())
    needles = []
    for number, parts in contours.items():
        name = names[number]
        name = name if name and uses[name] == 1 else f"{name} ROI {number}".strip()
        points = np.concatenate([np.array(part.ContourData, float) for part in parts])
        needles.append(Needle(name, checked_path(points, f"{path}: {name}")))
    frames = {regions[number].get("ReferencedFrameOfReferenceUID") for number in contours}
    if len(frames) > 1:
        raise InputError(f"{path} has needles in several frames of reference. Export one set.")
    digest = frame_digest(next(iter(frames), None))
    if (dead_space_mm := recorded_dead_space_mm(structures)) is None:
        return Plan(tuple(needles), "channel-end", digest)
    restored = (replace(n, path_mm=move_tip(n.path_mm, dead_space_mm)) for n in needles)
    return Plan(tuple(restored), "physical", digest)


def _from_dwells(plan: Dataset, path: Path) -> Plan:
    setups = plan.get("ApplicationSetupSequence", [])
    channels = [channel for setup in setups for channel in setup.ChannelSequence]
    check_needle_count(len(channels), str(path))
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
    """Varian names each applicator, and Oncentra gives its model there.

    ChannelNumber comes last, as it only counts the items, and need not be the afterloader's socket.
    """

    def column(keyword: str) -> list[str]:
        return [str(channel.get(keyword) or "").strip() for channel in channels]

    labels, ids = column("SourceApplicatorName"), column("SourceApplicatorID")
    is_part_number = any(labels) and any(len(each) > 4 for each in ids)
    choices = [labels, column("AfterloaderChannelID"), *[ids] * (not is_part_number)]
    for names in *choices, column("TransferTubeNumber"), column("ChannelNumber"):
        if all(names) and len(set(names)) == len(names):
            return names
    return [str(place + 1) for place in range(len(channels))]


def _dwell_positions(channel: Dataset) -> Array:
    """(dwells, 3), tip first. Each is listed twice, for the source's arrival and departure."""
    by_distance = {
        float(point.ControlPointRelativePosition): point.ControlPoint3DPosition
        for point in channel.get("BrachyControlPointSequence", [])
        if point.get("ControlPoint3DPosition")
    }
    return np.array([by_distance[key] for key in sorted(by_distance)], float).reshape(-1, 3)
