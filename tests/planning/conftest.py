import json

import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid
from scipy.spatial.transform import Rotation

from needletrace.core.needle import Needle
from needletrace.core.volume import Volume


@pytest.fixture
def oblique():
    """A small mirrored, tilted and shifted volume with three different spacings."""
    voxels = np.random.default_rng(0).integers(0, 256, (6, 20, 24), dtype=np.uint8)
    across, down, along = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix().T
    origins = [10, -20, 30] - 2.5 * np.arange(6)[:, None] * along
    return Volume(voxels, origins, 0.2 * across, 0.3 * down)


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
def straight():
    """Makes a found needle that enters at (x, y, 0) and runs along z."""

    def make(name, x, y, depth=40.0, drift=(0.0, 0.0), radius=1.0, flags=()):
        path = np.linspace([x + drift[0], y + drift[1], depth], [x, y, 0], 9)
        return Needle(name, path, radius, 0.9, flags)

    return make


@pytest.fixture
def json_file(tmp_path):
    def write(document, name="file.json"):
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return write
