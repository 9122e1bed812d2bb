"""Any frame of a recording at once, though the recording can only be read from its start."""

import errno
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.io.recordings.read_ahead import read_ahead
from needletrace.tracking.frame_checks import PoseCheck, ScaleCheck
from needletrace.tracking.framing import Framing
from needletrace.viewer.pictures import ORIGINAL_QUALITY, encode_jpeg

FRAMES_AHEAD = 6000


@dataclass(frozen=True, slots=True)
class Facts:
    """What is known of a frame without decoding it."""

    frame: Frame
    """Without its pixels, and without a pose that the tracker would not believe."""
    size_px: tuple[int, int]
    is_zoomed: bool
    """Whether the scanner's scale has changed since the first frame."""


class FrameStore:
    """Copies frames to a nameless temporary file on another thread, ahead of those asked for."""

    def __init__(self, clip: Clip, settings: TrackSettings) -> None:
        self._settings = settings
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._entries: list[tuple[int, int, Frame, Facts]] = []
        self._furthest = 0
        self._ending: Exception | None = None
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read, args=[clip], daemon=True)
        self._reader.start()

    def jpeg(self, index: int) -> bytes:
        """One frame, whole and at full size. Waits until the reader has come to it."""
        with self._changed:
            offset, size, *_ = self._entry(index)
            self._spool.seek(offset)
            return self._spool.read(size)

    def facts(self, index: int) -> Facts:
        with self._changed:
            return self._entry(index)[3]

    def frames(self, start: int, stop: int) -> Iterator[Frame]:
        for index in range(start, stop):
            pixels = cv2.imdecode(np.frombuffer(self.jpeg(index), np.uint8), cv2.IMREAD_GRAYSCALE)
            assert pixels is not None
            yield replace(self._entries[index][2], pixels=pixels)

    def close(self) -> None:
        self._end(InputError("The review has ended."))
        self._reader.join()
        with self._changed:
            self._spool.close()

    def _entry(self, index: int) -> tuple[int, int, Frame, Facts]:
        if index >= self._furthest:
            self._furthest = index
            self._changed.notify_all()
        self._changed.wait_for(lambda: index < len(self._entries) or self._ending)
        if index >= len(self._entries) or self._spool.closed:
            raise InputError(f"Frame {index} cannot be read. {self._ending}")
        return self._entries[index]

    def _read(self, clip: Clip) -> None:
        try:
            with read_ahead(clip) as frames:
                self._copy(frames)
            self._end(InputError(f"The recording ends after {len(self._entries)} frames."))
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            remedy = f"{tempfile.gettempdir()} is full. Free some space there, or set TMPDIR."
            self._end(InputError(remedy) if is_full else error)
        except Exception as error:  # Whoever waits for a frame reports it.
            self._end(error)

    def _copy(self, frames: Iterator[Frame]) -> None:
        settings, scale, poses = self._settings, ScaleCheck(), PoseCheck()
        for frame in frames:
            shape, pose = frame.pixels.shape, frame.pose
            if not settings.stills:
                crop_px = settings.crop_px or settings.region_px
                scale.see(Framing(shape, crop_px, settings.probe_at).pixels(frame.pixels))
            is_posed = pose is not None and np.isfinite(pose).all() and poses.is_credible(pose)
            bare = replace(frame, pixels=frame.pixels[:0].copy())
            believed = bare if is_posed and not scale.has_changed else replace(bare, pose=None)
            facts = Facts(believed, (shape[1], shape[0]), scale.has_changed)
            jpeg = encode_jpeg(frame.pixels, ORIGINAL_QUALITY)
            with self._changed:
                self._changed.wait_for(self._has_work)
                if self._ending:
                    return
                offset = self._spool.seek(0, 2)
                self._spool.write(jpeg)
                self._entries.append((offset, len(jpeg), bare, facts))
                self._changed.notify_all()

    def _has_work(self) -> bool:
        return self._ending is not None or len(self._entries) <= self._furthest + FRAMES_AHEAD

    def _end(self, reason: Exception) -> None:
        with self._changed:
            self._ending = self._ending or reason
            self._changed.notify_all()
