"""The images in a report: blanked outside the sector, compressed, and few enough to fit."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import TracebackType
from typing import Self

import cv2
import numpy as np

from needletrace.core.arrays import Array, Box
from needletrace.core.clip import Frame
from needletrace.core.volume import Volume
from needletrace.detection.sector import Sector, find_sector

# Base64 adds a third, which leaves 5 MB of a 25 MB report for the track.
BUDGET_BYTES = 15 * 10**6
LONGEST_SIDE_PX = 800
ORIGINAL_QUALITY = 93
_FRAME_QUALITY = 72
_SLICE_QUALITY = 88
_FRAMES_PER_SECTOR = 8


@dataclass(frozen=True, slots=True)
class Picture:
    """The part of one frame or slice that shows ultrasound."""

    index: int
    box: Box
    """The pixels of the original that the JPEG covers, at whatever size it has."""
    jpeg: bytes


def encode_jpeg(pixels: Array, quality: int) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


class ClipPictures:
    """Keeps evenly spaced frames of a passing stream on disk, as many as a report has room for.

    Examples
    --------
    >>> with ClipPictures() as pictures:
    ...     frames = list(pictures.watch([Frame(np.zeros((40, 60), np.uint8))] * 3))
    ...     [picture.index for picture in pictures]
    [0, 1, 2]
    """

    def __init__(self, expected_frames: int | None = None, *, stills: bool = False) -> None:
        self._expected_frames = expected_frames or 0
        self._stills = stills
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._kept: list[tuple[int, Box, int, int]] = []
        self._kept_bytes = 0
        self._stride = 1
        self._sector: Sector | None = None
        self._sector_age = 0
        self._sector_look: Array = np.zeros(0, np.uint8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        self._spool.close()

    def watch(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """The same frames, of which some are kept on their way past."""
        for index, frame in enumerate(frames):
            if index % self._stride == 0:
                self._keep(index, frame.pixels)
            yield frame

    def __iter__(self) -> Iterator[Picture]:
        for index, box, offset, size in self._kept:
            self._spool.seek(offset)
            yield Picture(index, box, self._spool.read(size))

    def _keep(self, index: int, pixels: Array) -> None:
        sector = self._sector_of(pixels)
        jpeg = encode_jpeg(_blanked(pixels, sector, LONGEST_SIDE_PX), _FRAME_QUALITY)
        if index == 0:
            self._stride = max(math.ceil(self._expected_frames * len(jpeg) * 1.1 / BUDGET_BYTES), 1)
        self._kept.append((index, sector.box, self._spool.tell(), len(jpeg)))
        self._spool.write(jpeg)
        self._kept_bytes += len(jpeg)
        if self._kept_bytes > BUDGET_BYTES:
            self._stride *= 2
            self._kept = self._kept[::2]
            self._kept_bytes = sum(size for *_, size in self._kept)

    def _sector_of(self, pixels: Array) -> Sector:
        """The last sector found, unless it is old or the picture has changed much since."""
        step = max(min(pixels.shape) // 96, 1)
        look = cv2.resize(pixels[::step, ::step], (24, 24), interpolation=cv2.INTER_AREA)
        self._sector_age += 1
        if (
            self._sector is None
            or self._stills
            or self._sector.mask.shape != pixels.shape
            or self._sector_age >= _FRAMES_PER_SECTOR
            or cv2.absdiff(look, self._sector_look).max() > 24
        ):
            self._sector, self._sector_age, self._sector_look = find_sector(pixels), 0, look
        return self._sector


def slice_pictures(volume: Volume) -> Iterator[Picture]:
    """Every slice of a volume, shrunk if that is the only way for all of them to fit."""
    room_bytes = BUDGET_BYTES / len(volume.voxels)
    side_px = max(volume.voxels.shape[1:])
    for index, pixels in enumerate(volume.voxels):
        sector = find_sector(pixels)
        jpeg = encode_jpeg(_blanked(pixels, sector, side_px), _SLICE_QUALITY)
        while len(jpeg) > room_bytes and side_px > 32:
            side_px = int(side_px * 0.85)
            jpeg = encode_jpeg(_blanked(pixels, sector, side_px), _SLICE_QUALITY)
        yield Picture(index, sector.box, jpeg)


def _blanked(pixels: Array, sector: Sector, longest_side_px: int) -> Array:
    left, top, right, bottom = sector.box
    shown = pixels[top:bottom, left:right] * sector.mask[top:bottom, left:right].view(np.uint8)
    scale = longest_side_px / max(shown.shape)
    if scale >= 1:
        return shown
    rows, columns = (max(round(side * scale), 1) for side in shown.shape)
    method = cv2.INTER_LINEAR if scale > 0.4 else cv2.INTER_AREA
    return cv2.resize(shown, (columns, rows), interpolation=method)
