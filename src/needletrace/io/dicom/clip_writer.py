"""Writes a clip as an ultrasound cine loop: one lossless file with its spacing and its times."""

import struct
from itertools import chain
from pathlib import Path

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

from needletrace.core.arrays import Pair
from needletrace.core.clip import Clip
from needletrace.core.errors import InputError

_MOST_PIXEL_BYTES = 2**32 - 2
_REQUIRED_BUT_EMPTY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientOrientation"),
    *("StudyDate", "StudyTime", "ReferringPhysicianName", "StudyID", "AccessionNumber"),
    *("Manufacturer", "Laterality"),
)


def write_dicom_clip(path: Path, clip: Clip, fps: float, identity: str) -> None:
    """Write a clip whose `expected_frames` is exact. The same `identity` gives the same UIDs."""
    frames, count = iter(clip), clip.expected_frames or 0
    first = next(frames)
    rows, columns = first.pixels.shape
    size = count * rows * columns
    if size > _MOST_PIXEL_BYTES:
        raise InputError("A DICOM file holds at most 4 GB of pixels. Ask for fewer --frames.")
    header = _header(identity)
    header.NumberOfFrames, header.Rows, header.Columns = count, rows, columns
    header.FrameIncrementPointer, header.FrameTime = (
        Tag("FrameTime"),
        format_number_as_ds(1000 / fps),
    )
    if clip.spacing_mm:
        header.SequenceOfUltrasoundRegions = [_region(columns, rows, clip.spacing_mm)]
    with path.open("wb") as stream:
        header.save_as(stream, enforce_file_format=True)
        # Pixel data is the last element, so it can follow frame by frame. Its length must be even.
        stream.write(struct.pack("<HH2s2xI", 0x7FE0, 0x0010, b"OB", size + size % 2))
        stream.writelines(frame.pixels.tobytes() for frame in chain([first], frames))
        stream.write(b"\0" * (size % 2))


def _header(identity: str) -> Dataset:
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    header.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(header, keyword, uid.generate_uid(entropy_srcs=[identity, keyword]))
    for keyword in _REQUIRED_BUT_EMPTY:
        setattr(header, keyword, "")
    header.Modality, header.ImageType = "US", ["DERIVED", "SECONDARY"]
    header.SeriesDescription = "Simulated by needletrace"
    header.SeriesNumber = header.InstanceNumber = header.SamplesPerPixel = 1
    header.PhotometricInterpretation, header.PixelRepresentation = "MONOCHROME2", 0
    header.BitsAllocated, header.BitsStored, header.HighBit = 8, 8, 7
    return header


def _region(columns: int, rows: int, spacing_mm: Pair) -> Dataset:
    """The whole image, as 2D tissue measured in centimetres."""
    region = Dataset()
    region.RegionSpatialFormat, region.RegionDataType, region.RegionFlags = 1, 1, 0
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = columns - 1, rows - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX, region.PhysicalDeltaY = spacing_mm[0] / 10, spacing_mm[1] / 10
    return region
