"""Tells a recording's format from its first bytes, and calls that format's reader."""

import re
from pathlib import Path
from typing import Literal

from needletrace.core.clip import Clip
from needletrace.core.errors import InputError

Kind = Literal["picture", "dicom", "sequence", "other"]

_SIGNATURES: dict[Kind, bytes] = {
    # With its preamble, or bare from group 0002 or 0008. A preamble may be a TIFF header.
    "dicom": rb".{128}DICM|[\x02\x08]\x00[\x00-\x20]\x00",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8|II[*+]\x00|MM\x00[*+]|BM....\x00{4}|RIFF....WEBP"
    rb"|P[1-6]\s|....jP  |\xffO\xffQ",
    "sequence": rb"NRRD000|(.*\n)?(ObjectType|NDims) *=",
}


def kind_of(path: Path) -> Kind:
    with path.open("rb") as stream:
        start = stream.read(256)
    kinds = (kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL))
    return next(kinds, "other")


def open_single_file(path: Path) -> Clip:
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file. For a stream, use `needletrace live`.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy or export it again.")
    if path.name.lower().endswith((".nii", ".nii.gz")):
        raise InputError(f"{path} is a NIfTI volume, not a 2D recording. Use `needletrace locate`.")
    # Each reader's library is slow to import, so only the one in use is loaded.
    match kind_of(path):
        case "picture":
            from needletrace.formats.picture import open_picture as reader
        case "dicom":
            from needletrace.formats.dicom_clip import open_dicom_clip as reader
        case "sequence":
            from needletrace.formats.plus_sequence import open_plus_sequence as reader
        case "other":
            from needletrace.formats.video import open_video as reader
    return reader(path)
