"""Writes needles as a DICOM structure set, for a planning system to import as applicators."""

import re
import warnings
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pydicom import Dataset, FileMetaDataset, uid

from needletrace.core.needle import Needle
from needletrace.core.paths import move_tip
from needletrace.core.version import NOTICE, __version__

_MAKER = "needletrace"
_DEAD_SPACE = "Contours run tip first and start a dead space of {:g} mm short of the physical tip."
_DETACHED_STUDY_MANAGEMENT = "1.2.840.10008.3.1.2.3.1"
# The importing system files the structures under the patient and study that these name.
_FROM_IMAGES = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyInstanceUID",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "FrameOfReferenceUID",
    "PositionReferenceIndicator",
)


def write_rtstruct(
    path: Path, needles: Sequence[Needle], images: Sequence[Dataset], dead_space_mm: float
) -> None:
    """Write an unapproved applicator contour for each needle, in the images' frame of reference."""
    # Invalid UIDs must be copied as they are, or the importer would not find its images.
    with warnings.catch_warnings(action="ignore"):
        _structure_set(needles, images, dead_space_mm).save_as(path, enforce_file_format=True)


def _structure_set(
    needles: Sequence[Needle], images: Sequence[Dataset], dead_space_mm: float
) -> Dataset:
    now = datetime.now()
    frame = images[0].FrameOfReferenceUID
    numbered = list(enumerate(needles, 1))
    dataset = _item(
        **{keyword: str(images[0].get(keyword) or "") for keyword in _FROM_IMAGES},
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(None),
        Modality="RTSTRUCT",
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=1,
        SeriesDescription="Needles found by needletrace (research software)",
        InstanceNumber=1,
        OperatorsName="",
        Manufacturer=_MAKER,
        SoftwareVersions=__version__,
        StructureSetLabel="Needles",
        StructureSetDescription=_DEAD_SPACE.format(dead_space_mm),
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ReferencedFrameOfReferenceSequence=[_frame_reference(images)],
        StructureSetROISequence=[_region(*entry, frame, dead_space_mm) for entry in numbered],
        ROIContourSequence=[_contour(*entry, dead_space_mm) for entry in numbered],
        RTROIObservationsSequence=[_observation(number) for number, _ in numbered],
        ApprovalStatus="UNAPPROVED",
    )
    text = "".join(str(element.value) for element in dataset.iterall() if element.VR != "SQ")
    if not text.isascii():
        # Older planning systems know Latin-1 but not UTF-8.
        dataset.SpecificCharacterSet = "ISO_IR 100" if max(text) <= "\xff" else "ISO_IR 192"
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset


def recorded_dead_space_mm(structures: Dataset) -> float | None:
    """The dead space that `write_rtstruct` took off, or None for another program's file."""
    pattern = re.escape(_DEAD_SPACE).replace(re.escape("{:g}"), r"([\d.]+)")
    match = re.fullmatch(pattern, str(structures.get("StructureSetDescription")))
    return float(match[1]) if match and structures.get("Manufacturer") == _MAKER else None


def _item(**values: Any) -> Dataset:
    item = Dataset()
    for keyword, value in values.items():
        setattr(item, keyword, value)
    return item


def _frame_reference(images: Sequence[Dataset]) -> Dataset:
    instances = {image.SOPInstanceUID: image.SOPClassUID for image in images}
    series = _item(
        SeriesInstanceUID=images[0].SeriesInstanceUID,
        ContourImageSequence=[
            _item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=instance)
            for instance, kind in instances.items()
        ],
    )
    study = _item(
        ReferencedSOPClassUID=_DETACHED_STUDY_MANAGEMENT,
        ReferencedSOPInstanceUID=images[0].StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    return _item(
        FrameOfReferenceUID=images[0].FrameOfReferenceUID, RTReferencedStudySequence=[study]
    )


def _region(number: int, needle: Needle, frame: str, dead_space_mm: float) -> Dataset:
    flags = f" Flags: {', '.join(needle.flags)}." * bool(needle.flags)
    return _item(
        ROINumber=number,
        ReferencedFrameOfReferenceUID=frame,
        ROIName=needle.id.replace("\\", "/"),  # DICOM separates values with a backslash.
        ROIDescription=f"Dead space {dead_space_mm:g} mm.{flags} {NOTICE}",
        ROIGenerationAlgorithm="SEMIAUTOMATIC" if "corrected" in needle.flags else "AUTOMATIC",
    )


def _contour(number: int, needle: Needle, dead_space_mm: float) -> Dataset:
    channel_mm = move_tip(needle.path_mm, -dead_space_mm)
    contour = _item(
        ContourGeometricType="OPEN_NONPLANAR",
        NumberOfContourPoints=len(channel_mm),
        ContourData=[f"{value:.3f}" for value in channel_mm.ravel()],
    )
    return _item(ReferencedROINumber=number, ROIDisplayColor=[0, 255, 0], ContourSequence=[contour])


def _observation(number: int) -> Dataset:
    return _item(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIInterpretedType="BRACHY_CHANNEL",
        ROIInterpreter="",
    )
