import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, FileMetaDataset, uid

from needletrace.core.curve import points_at
from needletrace.core.paths import move_tip
from needletrace.dose.source import shipped_sources
from needletrace.simulation.volume import VolumeSettings, simulate_volume

FRAME, STRENGTH_U, DWELL_S, DEAD_SPACE_MM = "1.2.3.4711007", 40_000, 6.0, 5
DISTANCES_MM = np.array([2.0, 7, 12, 17])


def item(**values):
    made = Dataset()
    for keyword, value in values.items():
        setattr(made, keyword, value)
    return made


def numbers(values):
    return np.round(values, 3).ravel().tolist()


def save(path, modality, instance, **values):
    kind = {"RTSTRUCT": uid.RTStructureSetStorage, "RTPLAN": uid.RTPlanStorage}
    data = item(
        SOPClassUID=kind.get(modality, uid.RTDoseStorage),
        SOPInstanceUID=instance,
        Modality=modality,
        PatientName="Müller^Secret",
        PatientID="4711007",
        SpecificCharacterSet="ISO_IR 100",
        **values,
    )
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    data.save_as(path, enforce_file_format=True)


def write_structures(path, contours, middle):
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    shapes = {name: ("BRACHY_CHANNEL", "OPEN_NONPLANAR", [path]) for name, path in contours.items()}
    for name, radius in ("Prostate", 16), ("<b>Urethra", 3):
        rings = [middle + radius * circle + [0, 0, z] for z in range(-10, 11, 2)]
        shapes[name] = "ORGAN", "CLOSED_PLANAR", rings
    listed = [*enumerate(shapes.items(), 1)]
    save(
        path,
        "RTSTRUCT",
        "1.2.9.1",
        StructureSetROISequence=[
            item(ROINumber=at, ROIName=name, ReferencedFrameOfReferenceUID=FRAME)
            for at, (name, _) in listed
        ],
        RTROIObservationsSequence=[
            item(ReferencedROINumber=at, RTROIInterpretedType=shape[0]) for at, (_, shape) in listed
        ],
        ROIContourSequence=[
            item(
                ReferencedROINumber=at,
                ContourSequence=[
                    item(ContourGeometricType=form, ContourData=numbers(p)) for p in parts
                ],
            )
            for at, (_, (_, form, parts)) in listed
        ],
    )


def write_plan(path, contours):
    def channel(number, contour):
        points = [
            item(
                ControlPointRelativePosition=DISTANCES_MM[at],
                ControlPoint3DPosition=numbers(position),
                CumulativeTimeWeight=25 * (at + end),
            )
            for at, position in enumerate(points_at(contour, DISTANCES_MM))
            for end in (0, 1)
        ]
        return item(
            ChannelNumber=number + 10,
            ReferencedROINumber=number,
            ReferencedSourceNumber=1,
            ChannelTotalTime=4 * DWELL_S,
            FinalCumulativeTimeWeight=100,
            BrachyControlPointSequence=points,
        )

    channels = [channel(*each) for each in enumerate(contours.values(), 1)]
    save(
        path,
        "RTPLAN",
        "1.2.9.2",
        FrameOfReferenceUID=FRAME,
        BrachyTreatmentType="HDR",
        DoseReferenceSequence=[item(DoseReferenceType="TARGET", TargetPrescriptionDose=20)],
        FractionGroupSequence=[item(NumberOfFractionsPlanned=2)],
        SourceSequence=[
            item(SourceNumber=1, ReferenceAirKermaRate=STRENGTH_U, SourceIsotopeHalfLife=73.83)
        ],
        ApplicationSetupSequence=[item(ChannelSequence=channels)],
        ReferencedStructureSetSequence=[item(ReferencedSOPInstanceUID="1.2.9.1")],
    )


def write_dose(path, contours, middle):
    """Both fractions, summed straight from the formalism, on a grid with absolute offsets."""
    corner = np.round(middle - [30, 24, 15])
    z, y, x = np.indices((11, 25, 21)).reshape(3, -1)
    points, doses = corner + np.column_stack([3 * x, 2 * y, 3 * z]), 0
    for contour in contours.values():
        for centre, ahead in zip(
            *(points_at(contour, DISTANCES_MM - mm) for mm in (0, 1)), strict=True
        ):
            along = (points - centre) @ (ahead - centre)
            away = np.linalg.norm(np.cross(points - centre, ahead - centre), axis=1)
            rates = shipped_sources()["flexisource"].dose_rate(along / 10, away / 10)
            doses += 2 * rates * STRENGTH_U * DWELL_S / 3600 / 100
    save(
        path,
        "RTDOSE",
        "1.2.9.3",
        FrameOfReferenceUID=FRAME,
        ReferencedRTPlanSequence=[item(ReferencedSOPInstanceUID="1.2.9.2")],
        ImagePositionPatient=numbers(corner),
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=[2, 3],
        GridFrameOffsetVector=numbers(corner[2] + 3 * np.arange(11)),
        **{"NumberOfFrames": 11, "Rows": 25, "Columns": 21, "SamplesPerPixel": 1},
        **{"BitsAllocated": 32, "BitsStored": 32, "HighBit": 31, "PixelRepresentation": 0},
        PhotometricInterpretation="MONOCHROME2",
        DoseUnits="GY",
        DoseGridScaling=0.001,
        PixelData=(1000 * doses.clip(0, 1e6)).astype("<u4").tobytes(),
    )


@dataclass
class Clinic:
    """An export of a simulated implant."""

    folder: Path
    contours: dict

    def edit(self, name, change, to=None):
        data = pydicom.dcmread(self.folder / name)
        change(data)
        data.save_as(self.folder / (to or name))

    def planned_on(self, contours):
        """Writes the structure set, the plan and the dose anew."""
        middle = np.mean([points_at(each, DISTANCES_MM) for each in self.contours.values()], (0, 1))
        write_structures(self.folder / "RS.dcm", contours, middle)
        write_plan(self.folder / "RP.dcm", contours)
        write_dose(self.folder / "RD.dcm", contours, middle)
        return self


@pytest.fixture(scope="session")
def settings():
    return VolumeSettings(8, slice_spacing_mm=2.0, pixel_mm=0.3, shadows=False, overlays=False)


@pytest.fixture(scope="session")
def implant(settings):
    return simulate_volume(104, settings)


@pytest.fixture(scope="session")
def original(implant, write_series, tmp_path_factory):
    folder = tmp_path_factory.mktemp("Secret")
    write_series(folder / "images", implant.volume)
    contours = {each.id: move_tip(each.path_mm, -DEAD_SPACE_MM) for each in implant.needles}
    return Clinic(folder, contours).planned_on(contours)


@pytest.fixture
def clinic(original, tmp_path):
    return Clinic(shutil.copytree(original.folder, tmp_path / "Secret"), original.contours)
