import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from pydicom import Dataset, FileMetaDataset, uid

from needletrace.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings, which is not part of the project."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NEEDLETRACE_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("the real data is absent: put it in ../shared/data or set NEEDLETRACE_DATA")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds an outside program, as in `program("dciodvfy", "dicom3tools")`, or skips the test."""

    def find(name, debian_package):
        return shutil.which(name) or pytest.skip(f"{name} is absent: install {debian_package}")

    return find


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs the command in this process, as in `cli("track", path, "--out", folder).code`."""

    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def write_series():
    """Writes a volume as one DICOM file a slice, as a planning system would, and lists them."""

    def write(folder, volume, prefix="MR", series="1.2.3.4", **changes):
        folder.mkdir(parents=True, exist_ok=True)
        x_mm, y_mm = volume.pixel_spacing_mm
        axes = [*volume.column_step_mm / x_mm, *volume.row_step_mm / y_mm]
        paths = []
        for index, (plane, origin) in enumerate(
            zip(volume.voxels, volume.slice_origins_mm, strict=True)
        ):
            image = Dataset()
            image.file_meta = FileMetaDataset()
            image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
            image.set_pixel_data(plane.astype(np.uint16), "MONOCHROME2", 12)
            values = {
                "SpecificCharacterSet": "ISO_IR 100",
                "SOPClassUID": uid.MRImageStorage,
                "SOPInstanceUID": f"{series}.{index + 1}",
                "Modality": "MR",
                "PatientName": "Müller^Secret",
                "PatientID": "4711007",
                "StudyInstanceUID": "1.2.3",
                "SeriesInstanceUID": series,
                "FrameOfReferenceUID": "1.2.3.4711007",
                "ImagePositionPatient": [f"{value:.6f}" for value in origin],
                "ImageOrientationPatient": [f"{value:.8f}" for value in axes],
                "PixelSpacing": [f"{y_mm:.6f}", f"{x_mm:.6f}"],
            }
            for keyword, value in (values | changes).items():
                if value is not None:
                    setattr(image, keyword, value)
            paths.append(folder / f"{prefix}{index + 1:03}.dcm")
            image.save_as(paths[-1], enforce_file_format=True)
        return paths

    return write


@pytest.fixture(scope="session")
def write_volume():
    """Writes evenly spaced slices through SimpleITK, in the format of the name's ending."""

    def write(path, volume, voxels=None, compressed=False):
        import SimpleITK as sitk

        slice_step = np.diff(volume.slice_origins_mm, axis=0).mean(axis=0)
        steps = np.column_stack([volume.column_step_mm, volume.row_step_mm, slice_step])
        spacing = np.linalg.norm(steps, axis=0)
        image = sitk.GetImageFromArray(volume.voxels if voxels is None else voxels)
        image.SetSpacing(spacing.tolist())
        image.SetDirection((steps / spacing).ravel().tolist())
        image.SetOrigin(volume.slice_origins_mm[0].tolist())
        sitk.WriteImage(image, str(path), compressed)
        return path

    return write
