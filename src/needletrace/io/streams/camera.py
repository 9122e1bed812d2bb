"""A frame grabber or a camera."""

import time
from itertools import count

import cv2

from needletrace.core.clip import Frame
from needletrace.core.errors import InputError
from needletrace.io.streams.inbox import Arrival, Inbox
from needletrace.io.streams.sources import RETRY_S, Source


class Camera(Source):
    """A frame grabber or a camera, by OpenCV's number for it."""

    def __init__(self, address: str, fps: float | None) -> None:
        super().__init__()
        number = address.partition(":")[2]
        if not (number.isascii() and number.isdigit() and len(number) < 4):
            raise InputError(f"{address} names no camera. Give its number, as in camera:0.")
        self._number, self._fps = int(number), fps
        self._capture = self._open()
        if not self._capture.isOpened():
            raise InputError(
                f"{address} cannot be opened. Check that it is plugged in, that no other program "
                "uses it, and that you may use cameras. Or try another number."
            )

    def deliver(self, inbox: Inbox) -> None:
        for connection in count():
            while not self._stopping.is_set() and (grabbed := self._capture.read())[0]:
                pixels = cv2.cvtColor(grabbed[1], cv2.COLOR_BGR2GRAY)
                inbox.put(Arrival(Frame(pixels, time.time()), connection=connection))
            self._capture.release()
            inbox.trouble = f"waiting for camera:{self._number}"
            if self._stopping.wait(RETRY_S):
                return
            self._capture = self._open()

    def _open(self) -> cv2.VideoCapture:
        # OpenCV would print several lines of its own for a camera that is not there.
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        try:
            capture = cv2.VideoCapture(self._number)
        finally:
            cv2.utils.logging.setLogLevel(level)
        if self._fps:
            capture.set(cv2.CAP_PROP_FPS, self._fps)
        return capture
