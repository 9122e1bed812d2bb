"""Video files, decoded by OpenCV's FFmpeg, with each frame's own timestamp."""

import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

import cv2

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import check_size

# The decoder stops at damage just as it does at the end, but after damage it can go on.
_RETRIES = 300
# A bare H.264 or H.265 stream, or a web camera's JPEGs. FFmpeg would make up 25 frames a second.
_WITHOUT_TIMES = re.compile(rb"\0\0\0\x01(?!ftyp|mdat)|\s*--")
_MATROSKA = b"\x1a\x45\xdf\xa3"
_MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")


def open_video(path: Path) -> Clip:
    with path.open("rb") as stream:
        is_bare = bool(_WITHOUT_TIMES.match(stream.peek(8)))
        if _is_cut_off(stream, path.stat().st_size):
            raise InputError(
                f"{path} is cut off: it is shorter than its own header says. "
                "Copy or export it again."
            )
    with _opened(path) as capture:
        columns, rows, count = (
            int(capture.get(key))
            for key in (
                cv2.CAP_PROP_FRAME_WIDTH,
                cv2.CAP_PROP_FRAME_HEIGHT,
                cv2.CAP_PROP_FRAME_COUNT,
            )
        )
        wide, high = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
        if capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90:
            wide, high = high, wide
    check_size(columns, rows, path)

    def read_frames() -> Iterator[Frame]:
        frames = video_frames(path)
        return (replace(frame, time_s=None) for frame in frames) if is_bare else frames

    aspect = wide / high if wide > 0 and high > 0 else 1.0
    return Clip(read_frames, None, count if count > 0 else None, pixel_aspect=aspect)


def video_frames(path: Path, embedded: bytes | None = None) -> Iterator[Frame]:
    """The frames of a video file, or of a video that was `embedded` in a file of another kind."""
    with _opened(path, embedded) as capture:
        fps = capture.get(cv2.CAP_PROP_FPS)
        usual_interval_s = 1 / fps if 0 < fps < math.inf else 0.0
        time_s = start_s = None
        missing = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        while (picture := capture.read()[1]) is not None:
            stamp_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if start_s is None or time_s is None:
                time_s, start_s = 0.0, stamp_s
            else:
                # A frame without a timestamp of its own reads as 0.
                is_later = stamp_s - start_s > time_s
                time_s = stamp_s - start_s if is_later else time_s + usual_interval_s
            yield Frame(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), time_s)
            missing -= 1
        if missing > 1 and (_ends_blank(path) or any(capture.grab() for _ in range(_RETRIES))):
            raise InputError(
                f"{path} is cut off or damaged at {time_s or 0:.2f} s. Copy or export it again."
            )
    if time_s is None:
        raise InputError(f"{path} holds no frame that can be decoded. Export it again as H.264.")


def _ends_blank(path: Path) -> bool:
    """A copy that stops early can leave a file of the full size, filled up with zeros."""
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - 4096, 0))
        return not any(stream.read())


@contextmanager
def _opened(path: Path, embedded: bytes | None = None) -> Iterator[cv2.VideoCapture]:
    # FFmpeg and OpenCV would print their own complaints beside our one message.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    log_level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    # Given bytes rather than a name, FFmpeg cannot take the name for a URL or a file pattern.
    with path.open("rb") if embedded is None else io.BytesIO(embedded) as stream:
        source = cast(cv2.IStreamReader, stream)
        capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        cv2.utils.logging.setLogLevel(log_level)
        try:
            if not capture.isOpened() or capture.get(cv2.CAP_PROP_FRAME_WIDTH) <= 0:
                raise InputError(
                    f"{path} is not a video, an image, a DICOM file or a PLUS sequence, or else "
                    "it is cut off. Check that it is the right file, or export it again."
                )
            yield capture
        finally:
            capture.release()


def _is_cut_off(stream: BinaryIO, file_bytes: int) -> bool:
    """Whether a top-level part of an MP4, AVI or Matroska file runs past the file's end.

    The decoder just stops at a cut, and frame counts are often estimates, so neither can tell.
    """
    start = stream.read(8)
    if start[:4] == b"RIFF":
        part_size = _riff_size
    elif start[:4] == _MATROSKA:
        part_size = _matroska_size
    elif start[4:] in _MP4_FIRST_BOXES:
        part_size = _mp4_size
    else:
        return False
    position = 0
    while position + 16 <= file_bytes:
        stream.seek(position)
        if not (size := part_size(stream.read(16))):
            return False
        position += size
    return position > file_bytes


def _riff_size(header: bytes) -> int | None:
    size = int.from_bytes(header[4:8], "little")
    return 8 + size if header[:4] == b"RIFF" and size != 0xFFFFFFFF else None


def _mp4_size(header: bytes) -> int | None:
    # Phones append trailers that are not boxes, so only the boxes of a film are believed.
    if header[4:8] not in (*_MP4_FIRST_BOXES, b"moof", b"uuid", b"skip", b"sidx"):
        return None
    size = int.from_bytes(header[:4])
    return int.from_bytes(header[8:16]) if size == 1 else size


def _matroska_size(header: bytes) -> int | None:
    """A size's leading zeros give its own length, and all ones means "unknown"."""
    length = 9 - header[4].bit_length()
    if header[:4] not in (_MATROSKA, b"\x18\x53\x80\x67") or length > 8:
        return None
    all_ones = 2 ** (7 * length) - 1
    size = int.from_bytes(header[4 : 4 + length]) & all_ones
    return None if size == all_ones else 4 + length + size
