"""Writes frames as a PLUS sequence that can be read even if the writer is killed."""

import os
import zlib
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from needletrace.core.clip import Frame
from needletrace.core.settings import TrackSettings


class SequenceWriter:
    """A MetaImage header, and beside it the compressed pixels. Both are valid after each flush."""

    def __init__(self, path: Path, shape: tuple[int, ...], settings: TrackSettings) -> None:
        self._shape, self._count, self._pose_frame = shape, 0, settings.pose_frame
        self._data_name = path.with_suffix(".zraw").name
        # Run lengths take the black margins. Looking for more finds nothing in speckle, slowly.
        self._zlib = zlib.compressobj(1, strategy=zlib.Z_RLE)
        x_mm, y_mm = settings.spacing_mm or (1, 1)
        self._lines = [
            "ObjectType = Image\nNDims = 3\nBinaryData = True\nCompressedData = True\n"
            f"Kinds = domain domain list\nElementSpacing = {x_mm:.9g} {y_mm:.9g} 1\n"
            "UltrasoundImageOrientation = MF\n"
        ]
        with ExitStack() as files:
            self._header = files.enter_context(path.open("wb"))
            self._data = files.enter_context(path.with_name(self._data_name).open("wb"))
            self._files = files.pop_all()

    def add(self, frame: Frame) -> None:
        self._data.write(self._zlib.compress(frame.pixels.tobytes()))
        fields = {} if frame.time_s is None else {"Timestamp": f"{frame.time_s:.6f}"}
        if self._pose_frame:
            name, pose = f"ImageTo{self._pose_frame}Transform", np.eye(4)
            pose[:3] = pose[:3] if frame.pose is None else frame.pose
            fields[name] = " ".join(f"{value:.9g}" for value in pose.ravel())
            fields[f"{name}Status"] = "INVALID" if frame.pose is None else "OK"
        if frame.doubt == "frame-invalid":
            fields["ImageStatus"] = "INVALID"
        self._lines += [
            f"Seq_Frame{self._count:04}_{key} = {text}\n" for key, text in fields.items()
        ]
        self._count += 1

    def flush(self, *, is_last: bool = False) -> None:
        """Hand the pixels to the operating system, and only then the header that counts them."""
        self._data.write(self._zlib.flush(zlib.Z_FINISH if is_last else zlib.Z_SYNC_FLUSH))
        self._data.flush()
        rows, columns = self._shape
        # What changes stands at the end, so that one write brings the header up to date.
        ending = (
            f"CompressedDataSize = {self._data.tell()}\nDimSize = {columns} {rows} {self._count}\n"
            f"ElementType = MET_UCHAR\nElementDataFile = {self._data_name}\n"
        ).encode()
        self._header.write("".join(self._lines).encode() + ending)
        self._header.seek(-len(ending), os.SEEK_CUR)
        self._header.flush()
        self._lines.clear()

    def close(self) -> None:
        with self._files:
            self.flush(is_last=True)
