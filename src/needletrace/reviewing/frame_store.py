"""Any frame of a recording at once, though the recording can only be read from its start."""

import errno
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.viewer.pictures import ORIGINAL_QUALITY, encode_jpeg

FRAMES_AHEAD = 6000


class FrameStore:
    """Copies frames to a nameless temporary file on another thread, ahead of those asked for."""

    def __init__(self, clip: Clip) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._entries: list[tuple[int, int, Frame]] = []
        self._furthest = 0
        self._ending: Exception | None = None
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read, args=[clip], daemon=True)
        self._reader.start()

    def jpeg(self, index: int) -> bytes:
        """One frame, whole and at full size. Waits until the reader has come to it."""
        with self._changed:
            self._furthest = max(self._furthest, index)
            self._changed.notify_all()
            self._changed.wait_for(lambda: index < len(self._entries) or self._ending)
            if index >= len(self._entries) or self._spool.closed:
                raise InputError(f"Frame {index} cannot be read. {self._ending}")
            offset, size, _ = self._entries[index]
            self._spool.seek(offset)
            return self._spool.read(size)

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

    def _read(self, clip: Clip) -> None:
        try:
            for frame in clip:
                jpeg = encode_jpeg(frame.pixels, ORIGINAL_QUALITY)
                with self._changed:
                    self._changed.wait_for(self._has_work)
                    if self._ending:
                        return
                    offset = self._spool.seek(0, 2)
                    self._spool.write(jpeg)
                    bare = replace(frame, pixels=frame.pixels[:0].copy())
                    self._entries.append((offset, len(jpeg), bare))
                    self._changed.notify_all()
            self._end(InputError(f"The recording ends after {len(self._entries)} frames."))
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            remedy = f"{tempfile.gettempdir()} is full. Free some space there, or set TMPDIR."
            self._end(InputError(remedy) if is_full else error)
        except Exception as error:  # Whoever waits for a frame reports it.
            self._end(error)

    def _has_work(self) -> bool:
        return self._ending is not None or len(self._entries) <= self._furthest + FRAMES_AHEAD

    def _end(self, reason: Exception) -> None:
        with self._changed:
            self._ending = reason
            self._changed.notify_all()
