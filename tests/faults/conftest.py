"""One known clip and one known volume, and ways to write them as other programs would."""

from dataclasses import dataclass

import av
import cv2
import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid

from needletrace import ClipSettings, VolumeSettings, locate, simulate_clip, simulate_volume, track


@dataclass
class Known:
    images: np.ndarray
    spacing_mm: float
    tips_px: np.ndarray


@pytest.fixture(scope="session")
def known():
    """Twelve frames, a tenth of a second apart, whose tips are what the bare arrays give."""
    settings = ClipSettings(30, 10, (288, 208), probe="linear", probe_at="top", contrast_db=32)
    made = simulate_clip(12, settings)
    images = np.stack([frame.pixels for frame in made.clip])[-12:]
    tips_px = track(images, fps=10, spacing_mm=0.2).tip_px
    assert np.linalg.norm(tips_px - [each.tip_px for each in made.truth[-12:]], axis=1).max() < 10
    return Known(images, 0.2, tips_px)


@pytest.fixture(scope="session")
def implant():
    """A small volume, and the tips that it gives from memory."""
    settings = VolumeSettings(5, 3.0, pixel_mm=0.35, shadows=False, overlays=False)
    volume = simulate_volume(3, settings).volume
    tips_mm = np.array([needle.path_mm[0] for needle in locate(volume).needles])
    assert len(tips_mm) == 5
    return volume, tips_mm


@pytest.fixture(scope="session")
def write_dicom():
    def write(path, pixels, bits=8, **values):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        image.SOPClassUID, image.SeriesInstanceUID = uid.UltrasoundMultiFrameImageStorage, "1.2.3"
        image.set_pixel_data(np.ascontiguousarray(pixels), "MONOCHROME2", bits)
        for keyword, value in values.items():
            setattr(image, keyword, value)
        image.save_as(path, enforce_file_format=True)
        return path

    return write


@pytest.fixture(scope="session")
def item():
    def make(**values):
        dataset = Dataset()
        for keyword, value in values.items():
            setattr(dataset, keyword, value)
        return dataset

    return make


@pytest.fixture(scope="session")
def write_video():
    def write(path, images, codec="libx264", aspect=None, container=None):
        with av.open(str(path), "w", container) as file:
            stream = file.add_stream(codec, 10, height=images.shape[1], width=images.shape[2])
            if aspect:
                stream.codec_context.sample_aspect_ratio = aspect
            for image in images:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
            file.mux(stream.encode())
        return path

    return write


@pytest.fixture(scope="session")
def write_nrrd_text():
    """An NRRD file of the given values, slowest axis first, with further lines of header."""

    def write(path, values, *lines):
        sizes = " ".join(map(str, values.shape[::-1]))
        kind = {"f4": "float"}.get(values.dtype.str[1:], values.dtype.name)
        start = f"NRRD0005\ntype: {kind}\ndimension: {values.ndim}\nsizes: {sizes}\nencoding: raw"
        path.write_bytes(
            "\n".join([start, "endian: little", *lines, "\n"]).encode() + values.tobytes()
        )
        return path

    return write


@pytest.fixture(scope="session")
def speckle():
    def make(seed=0, shape=(208, 288)):
        noise = cv2.GaussianBlur(
            np.random.default_rng(seed).normal(size=shape), (0, 0), 1.8, sigmaY=0.8
        )
        return (90 + 28 * noise / noise.std()).clip(0, 255).astype(np.uint8)

    return make
