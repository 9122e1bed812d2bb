"""The one table of what can be read. Files go by their first bytes, and streams by address."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from needletrace.core.clip import Clip
from needletrace.core.errors import InputError


class Reader(NamedTuple):
    """Readers are named as `module.function`, as their libraries are slow to import."""

    signature: bytes
    frames: str | None = None
    volume: str | None = None


READERS = {
    # With its preamble, or bare from group 0002 or 0008. A preamble may be a TIFF header.
    "dicom": Reader(rb".{128}DICM|[\x02\x08]\x00[\x00-\x20]\x00", "dicom.clip.open_dicom_clip"),
    "picture": Reader(
        rb"\x89PNG|\xff\xd8\xff|GIF8|II[*+]\x00|MM\x00[*+]|BM....\x00{4}|RIFF....WEBP"
        rb"|P[1-6]\s|....jP  |\xffO\xffQ",
        "recordings.picture.open_picture",
        "volumes.image_stack.read_image_stack",
    ),
    "raster": Reader(
        rb"NRRD000|(.*\n)?(ObjectType|NDims) *=",
        "recordings.sequence.open_sequence",
        "volumes.raster.read_raster_volume",
    ),
    "bag": Reader(rb"#ROSBAG V|SQLite format 3|\x89MCAP", "recordings.ros_bag.open_bag"),
    "nifti": Reader(rb"\x1f\x8b|.{344}n\+1|.{4}n\+2", volume="volumes.nifti.read_nifti"),
    "other": Reader(b"", "recordings.video.open_video"),
}
STREAMS = {"igtl": "streams.igtl.IgtlSource", "camera": "streams.camera.Camera"}
"""By the start of the address."""


def kind_of(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(512)
    return next(
        kind for kind, each in READERS.items() if re.match(each.signature, start, re.DOTALL)
    )


def reader(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(import_module(f"needletrace.io.{module}"), function)


def open_file(path: Path) -> Clip:
    """One file's frames, as deep and as coloured as it stores them."""
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file. For a stream, use `needletrace live`.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy or export it again.")
    if (name := READERS[kind_of(path)].frames) is None:
        raise InputError(
            f"{path} is a NIfTI volume or a packed file, not a 2D recording. "
            "Use `needletrace locate`, or unpack it."
        )
    return reader(name)(path)
