"""The images in a report: blanked outside the sector, compressed, and few enough to fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import cv2

from needletrace.core.arrays import Box, Pixels
from needletrace.core.volume import Volume
from needletrace.detection.margins import Margins

# Base64 adds a third, which leaves 5 MB of a 25 MB report for the track.
BUDGET_BYTES = 15 * 10**6
LONGEST_SIDE_PX = 800
# A clip's frames shrink this far before any is left out. Stills and slices are never left out.
_LEAST_FRAME_SIDE_PX, _LEAST_SIDE_PX = 440, 32
ORIGINAL_QUALITY = 93
_FRAME_QUALITY = 72
_SLICE_QUALITY = 88


@dataclass(frozen=True, slots=True)
class Picture:
    """The part of one frame or slice that shows ultrasound."""

    index: int
    box: Box
    """The pixels of the original that the JPEG covers, at whatever size it has."""
    jpeg: bytes


def encode_jpeg(pixels: Pixels, quality: int) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


class ClipPictures:
    """Keeps the frames of a passing stream in a file: all if they fit, or else evenly spaced."""

    def __init__(
        self, spool: IO[bytes], expected_frames: int | None, margins: Margins, stills: bool
    ) -> None:
        self._least_side_px = _LEAST_SIDE_PX if stills else _LEAST_FRAME_SIDE_PX
        self._side_px, self._stills = LONGEST_SIDE_PX, stills
        self._spool, self._expected_frames, self._margins = spool, expected_frames or 0, margins
        self._count = 0
        self._kept: list[tuple[int, Box, int, int]] = []
        self._kept_bytes = 0
        self._stride = 1
        self._held: list[Pixels] = []

    def add(self, pixels: Pixels) -> None:
        if self._count < self._margins.lead_frames and all(
            each.shape == pixels.shape for each in self._held
        ):
            self._margins.watch(pixels)
            self._held.append(pixels)
        else:
            self.finish()
            if self._count % self._stride == 0:
                self._margins.watch(pixels)
                self._keep(self._count, pixels)
        self._count += 1

    def finish(self) -> None:
        """Keep the first frames, which were held until their margins were known."""
        held, self._held = self._held, []
        for index, pixels in enumerate(held, self._count - len(held)):
            if index % self._stride == 0:
                self._keep(index, pixels)

    def __iter__(self) -> Iterator[Picture]:
        for index, box, offset, size in self._kept:
            self._spool.seek(offset)
            yield Picture(index, box, self._spool.read(size))

    def _keep(self, index: int, pixels: Pixels) -> None:
        to_come = max(math.ceil((self._expected_frames - index) / self._stride), 1)
        room_bytes = 0.95 * (BUDGET_BYTES - self._kept_bytes) / to_come
        sides_px = self._least_side_px, LONGEST_SIDE_PX if self._stills else self._side_px
        jpeg, self._side_px = _fitted(pixels, self._margins, _FRAME_QUALITY, room_bytes, sides_px)
        if index == 0:
            self._stride = max(math.ceil(self._expected_frames * len(jpeg) / BUDGET_BYTES), 1)
        self._kept.append((index, self._margins.box, self._spool.tell(), len(jpeg)))
        self._spool.write(jpeg)
        self._kept_bytes += len(jpeg)
        if self._kept_bytes > BUDGET_BYTES:
            self._stride *= 2
            self._kept = self._kept[::2]
            self._kept_bytes = sum(size for *_, size in self._kept)


def slice_pictures(volume: Volume) -> Iterator[Picture]:
    """Every slice of a volume, shrunk if that is the only way for all of them to fit."""
    room_bytes = BUDGET_BYTES / len(volume.voxels)
    side_px = max(volume.voxels.shape[1:])
    margins = Margins()
    for pixels in volume.voxels[:: max(len(volume.voxels) // margins.lead_frames, 1)]:
        margins.watch(pixels)
    for index, pixels in enumerate(volume.voxels):
        margins.watch(pixels)
        sides_px = _LEAST_SIDE_PX, side_px
        jpeg, side_px = _fitted(pixels, margins, _SLICE_QUALITY, room_bytes, sides_px)
        yield Picture(index, margins.box, jpeg)


def _fitted(
    pixels: Pixels, margins: Margins, quality: int, room_bytes: float, sides_px: tuple[int, int]
) -> tuple[bytes, int]:
    """A JPEG that fits the room if it can, and its longest side, which is within `sides_px`."""
    least_px, side_px = sides_px
    while True:
        jpeg = encode_jpeg(_shown(pixels, margins, side_px), quality)
        if len(jpeg) <= room_bytes or side_px <= least_px:
            return jpeg, side_px
        side_px = max(int(side_px * 0.9), least_px)


def _shown(pixels: Pixels, margins: Margins, longest_side_px: int) -> Pixels:
    left, top, right, bottom = margins.box
    shown = margins.blanked(pixels)[top:bottom, left:right]
    scale = longest_side_px / max(shown.shape)
    if scale >= 1:
        return shown
    rows, columns = (max(round(side * scale), 1) for side in shown.shape)
    method = cv2.INTER_LINEAR if scale > 0.4 else cv2.INTER_AREA
    return cv2.resize(shown, (columns, rows), interpolation=method)
