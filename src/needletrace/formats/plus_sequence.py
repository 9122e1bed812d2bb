"""PLUS sequences: MetaImage or NRRD files whose last axis is time, with a timestamp a frame.

SimpleITK would load the whole recording, so the header is parsed here and the frames streamed.
"""

import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import check_size, to_grey

_MAX_LINE_BYTES = 2**16
_FIELD = re.compile(r"(.+?)\s*(?::=|:|=)\s*(.*)")
_KEPT_FRAME_FIELDS = ("_timestamp", "_imagestatus")
_SAMPLE_TYPES = {
    "u1": ("met_uchar", "uint8", "uint8_t", "uchar", "unsigned char"),
    "i1": ("met_char", "int8", "int8_t", "signed char"),
    "u2": ("met_ushort", "uint16", "uint16_t", "ushort", "unsigned short"),
    "i2": ("met_short", "int16", "int16_t", "short", "signed short"),
    "f4": ("met_float", "float"),
    "f8": ("met_double", "double"),
}

Fields = dict[str, str]


@dataclass(frozen=True)
class _Layout:
    """Where and how the pixels are stored."""

    file: Path
    offset: int
    count: int
    shape: tuple[int, int, int]
    dtype: np.dtype
    is_compressed: bool

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def open_plus_sequence(path: Path) -> Clip:
    with path.open("rb") as stream:
        fields = _read_header(stream)
        try:
            layout = _layout(path, fields, stream.tell())
        except InputError:
            raise
        except (KeyError, ValueError, IndexError):
            raise _damaged(path) from None
    warnings = []
    times_s = _times_s(fields, layout.count)
    if times_s is None and layout.count > 1:
        warnings.append("Timestamps are missing or out of order, so none is used. Give --fps.")
    orientation = fields.get("ultrasoundimageorientation", "MF")[:2]
    if orientation not in ("MF", "XX"):
        warnings.append(
            f"Frames are stored in orientation {orientation}, and coordinates are those of the "
            "stored frames. PLUS itself flips them to MF."
        )

    def read_frames() -> Iterator[Frame]:
        for index, block in enumerate(_blocks(layout)):
            pixels = to_grey(np.frombuffer(block, layout.dtype).reshape(layout.shape), path)
            if fields.get(f"seq_frame{index:04}_imagestatus", "OK") != "OK":
                pixels = np.zeros_like(pixels)
            yield Frame(pixels, times_s[index] if times_s else None)

    return Clip(read_frames, _spacing_mm(fields), layout.count, tuple(warnings))


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is cut off or damaged. Copy or export it again.")


def _read_header(stream: BinaryIO) -> Fields:
    """Both formats' fields, by their names in lower case without spaces."""
    is_nrrd = stream.read(4) == b"NRRD"
    stream.seek(0)
    fields: Fields = {}
    while "elementdatafile" not in fields and (raw := stream.readline(_MAX_LINE_BYTES)):
        line = raw.decode(errors="replace").strip()
        if is_nrrd and not line:
            break
        if match := _FIELD.fullmatch(line):
            name = match[1].lower().replace(" ", "")
            if not name.startswith("seq_frame") or name.endswith(_KEPT_FRAME_FIELDS):
                fields[name] = match[2]
    return fields


def _layout(path: Path, fields: Fields, header_bytes: int) -> _Layout:
    sizes = [int(size) for size in (fields.get("dimsize") or fields["sizes"]).split()]
    channels = int(fields.get("elementnumberofchannels", 1))
    if "sizes" in fields and len(sizes) > 2 and 0 < sizes[0] <= 4:
        channels = sizes.pop(0)
    if math.prod(sizes) == 0:
        raise InputError(f"{path} holds no images, only tracking data. Give a sequence with video.")
    columns, rows, count = sizes[0], sizes[1], math.prod(sizes[2:])
    if count > 1 and not (_is_over_time(fields) and count == sizes[-1]):
        raise InputError(f"{path} is a 3D volume, not a 2D recording. Use `needletrace locate`.")
    check_size(columns, rows, path)
    name = fields.get("elementdatafile") or fields.get("datafile", "LOCAL")
    file, offset = (path, header_bytes) if name.upper() == "LOCAL" else (path.parent / name, 0)
    if not file.is_file():
        raise InputError(f"{path} keeps its pixels in {name}, which is missing. Copy that too.")
    shape = (rows, columns, channels)
    layout = _Layout(file, offset, count, shape, _dtype(path, fields), _is_packed(path, fields))
    stored_bytes = int(fields.get("compresseddatasize", 0))
    needed_bytes = stored_bytes if layout.is_compressed else count * layout.frame_bytes
    if count < 1 or not 1 <= channels <= 4 or offset + needed_bytes > file.stat().st_size:
        raise _damaged(file)
    return layout


def _is_over_time(fields: Fields) -> bool:
    """PLUS calls a reconstructed volume's last axis a list too, but gives that axis a spacing."""
    is_list = re.search("list|time", fields.get("kinds", "")) is not None
    spacing = fields.get("elementspacing", "1 1 1").split()
    return "seq_frame0001_timestamp" in fields or (is_list and float(spacing[-1]) == 1)


def _dtype(path: Path, fields: Fields) -> np.dtype:
    name = fields.get("elementtype") or fields["type"]
    order = (fields.get(key, "").lower() for key in ("binarydatabyteordermsb", "endian"))
    endian = ">" if {"true", "big"} & set(order) else "<"
    for code, names in _SAMPLE_TYPES.items():
        if name.lower() in names:
            return np.dtype(endian + code)
    raise InputError(f"{path} has samples of type {name}. Save it with 8 or 16 bits a sample.")


def _is_packed(path: Path, fields: Fields) -> bool:
    encoding = fields.get("encoding", "raw").lower()
    if encoding not in ("raw", "gz", "gzip"):
        raise InputError(f"{path} is encoded as {encoding}. Save it raw or with gzip.")
    return encoding != "raw" or fields.get("compresseddata", "").lower() == "true"


def _spacing_mm(fields: Fields) -> Pair | None:
    text = fields.get("elementspacing") or fields.get("spacings", "")
    try:
        steps = re.findall(r"\((.*?)\)", fields.get("spacedirections", ""))
        sizes = [math.hypot(*map(float, step.split(","))) for step in steps]
        x, y = (sizes or [float(size) for size in text.split() if size.lower() != "nan"])[:2]
    except ValueError:
        return None
    # PLUS writes 1 where the image is not calibrated.
    return (x, y) if (x, y) != (1, 1) and 0 < x < math.inf and 0 < y < math.inf else None


def _times_s(fields: Fields, count: int) -> list[float] | None:
    try:
        stamps = [float(fields[f"seq_frame{index:04}_timestamp"]) for index in range(count)]
    except (KeyError, ValueError):
        return None
    in_order = all(earlier <= later for earlier, later in pairwise(stamps))
    is_usable = in_order and 0 < stamps[-1] - stamps[0] < math.inf
    return [stamp - stamps[0] for stamp in stamps] if is_usable else None


def _blocks(layout: _Layout) -> Iterator[bytes]:
    """Each frame's bytes."""
    with layout.file.open("rb") as stream:
        stream.seek(layout.offset)
        inflater = _Inflater(stream)
        read = inflater.read if layout.is_compressed else stream.read
        try:
            for _ in range(layout.count):
                if len(block := read(layout.frame_bytes)) < layout.frame_bytes:
                    raise _damaged(layout.file)
                yield block
            # Only the checksum at the end shows damage within. A data file beside its header may
            # lack one, as a live recording's does after a kill.
            if layout.is_compressed and not inflater.reaches_checksum() and layout.offset:
                raise _damaged(layout.file)
        except zlib.error:
            raise _damaged(layout.file) from None


class _Inflater:
    """Reads a zlib or gzip stream without ever unpacking more than was asked for."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._zlib = zlib.decompressobj(zlib.MAX_WBITS | 32)

    def read(self, size: int) -> bytes:
        block = bytearray()
        while len(block) < size and not self._zlib.eof:
            packed = self._zlib.unconsumed_tail or self._stream.read(2**16)
            block += (unpacked := self._zlib.decompress(packed, size - len(block)))
            if not packed and not unpacked:
                break
        return bytes(block)

    def reaches_checksum(self) -> bool:
        while self.read(2**20):
            pass
        return self._zlib.eof
