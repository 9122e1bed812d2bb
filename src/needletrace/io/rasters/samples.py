"""Streams a raster's numbers, and never unpacks more than was asked for."""

import bz2
import io
import math
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.core.images import inverted
from needletrace.io.rasters.header import Raster, damaged

_MOST_TEXT_BYTES = 2**28


def check_whole(raster: Raster) -> None:
    """Refuse now what cannot hold the samples that it claims."""
    needed = int(raster.fields.get("compresseddatasize") or 0)
    if raster.encoding == "raw":
        needed = math.prod(raster.sizes) * raster.dtype.itemsize
    if raster.header_bytes + needed > sum(file.stat().st_size for file in raster.files):
        raise damaged(raster.files[-1] if raster.files else raster.path)


def blocks(raster: Raster, samples: int) -> Iterator[Array]:
    """All of its samples in runs of the given length, which must divide each data file's."""
    size = samples * raster.dtype.itemsize
    file_bytes = math.prod(raster.sizes) * raster.dtype.itemsize // max(len(raster.files), 1)
    if file_bytes % size:
        raise damaged(raster.path)
    is_negated = raster.fields.get("elementtointensityfunctionslope", "").startswith("-")
    for file in raster.files:
        with file.open("rb") as stream:
            try:
                read = _decoder(raster, stream, file_bytes)
                for _ in range(file_bytes // size):
                    if len(block := read(size)) < size:
                        raise damaged(file)
                    values = np.frombuffer(block, raster.dtype)
                    yield inverted(values) if is_negated else values
                # Only the checksum at the end shows damage within. A data file beside its header
                # may lack one, as a live recording's does after a kill.
                packed = getattr(read, "__self__", None)
                if (
                    isinstance(packed, _Inflater)
                    and not packed.reaches_checksum()
                    and raster.header_bytes
                ):
                    raise damaged(file)
            except InputError:
                raise
            except (zlib.error, EOFError, ValueError, OSError) as error:
                raise error if getattr(error, "errno", None) else damaged(file) from None


def _decoder(raster: Raster, stream: BinaryIO, file_bytes: int) -> Callable[[int], bytes]:
    fields, encoding = raster.fields, raster.encoding
    skipped = int(fields.get("byteskip") or 0)
    stream.seek(max(start := int(fields.get("headersize") or 0), 0) or raster.header_bytes)
    for _ in range(min(int(fields.get("lineskip") or 0), 10**6)):
        stream.readline()
    if encoding == "raw":
        is_at_end = min(start, skipped) < 0
        stream.seek(
            -file_bytes if is_at_end else skipped, io.SEEK_END if is_at_end else io.SEEK_CUR
        )
        return stream.read
    if encoding in ("gz", "gzip", "bz2", "bzip2") and 0 <= skipped < _MOST_TEXT_BYTES:
        read = _Inflater(stream).read if encoding[0] == "g" else bz2.BZ2File(stream).read
        read(skipped)
        return read
    if encoding in ("txt", "text", "ascii", "hex") and skipped >= 0:
        text = stream.read(_MOST_TEXT_BYTES)[skipped:].decode()
        if encoding == "hex":
            return io.BytesIO(bytes.fromhex(text)).read
        values = np.fromstring(text.replace(",", " "), sep=" ")
        return io.BytesIO(values.astype(raster.dtype).tobytes()).read
    raise InputError(
        f"{raster.path} has the encoding {encoding[:20]} with a byte skip of {skipped}. "
        "Save it raw or with gzip."
    )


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
