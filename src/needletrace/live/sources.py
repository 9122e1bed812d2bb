"""A scanner over OpenIGTLink, a camera or a replayed recording, each filling an inbox."""

import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from urllib.parse import unquote, urlsplit

import cv2

from needletrace.core.clip import Clip
from needletrace.core.errors import InputError
from needletrace.formats.igtl import Decoder, Message, to_seconds
from needletrace.formats.igtl_content import read_image
from needletrace.live.inbox import Arrival, Inbox, spacing_of
from needletrace.tracking.tracker import UNTIMED_INTERVAL_S

DEFAULT_PORT = 18944
RETRY_S = 0.25
QUIET_S = 1.0
"""After this long without a byte, an unfinished message is given up."""


class Source(ABC):
    """Delivers frames from a thread of its own."""

    def __init__(self) -> None:
        self._stopping = threading.Event()

    @abstractmethod
    def deliver(self, inbox: Inbox) -> None:
        """Put frames into the inbox until there are no more, or until told to stop."""

    @contextmanager
    def running(self, inbox: Inbox) -> Iterator[None]:
        def run() -> None:
            try:
                self.deliver(inbox)
            except Exception as error:  # The tracker's thread raises it.
                inbox.end(error)
            else:
                inbox.end()

        thread = threading.Thread(target=run, name="needletrace-source", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join(2 * QUIET_S)


class Replay(Source):
    """A recording at its own pace."""

    def __init__(self, clip: Clip) -> None:
        super().__init__()
        self._clip = clip

    def deliver(self, inbox: Inbox) -> None:
        zero_s = None
        for index, frame in enumerate(self._clip):
            due_s = index * UNTIMED_INTERVAL_S if frame.time_s is None else frame.time_s
            zero_s = time.perf_counter() - due_s if zero_s is None else zero_s
            if self._stopping.wait(zero_s + due_s - time.perf_counter()):
                return
            spacing_mm, depth_mm = self._clip.spacing_mm, frame.depth_mm
            inbox.put(Arrival(frame.pixels, frame.time_s, spacing_mm=spacing_mm, depth_mm=depth_mm))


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
                inbox.put(Arrival(pixels, time.perf_counter(), connection=connection))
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


class Scanner(Source):
    """An OpenIGTLink server, such as PLUS, at igtl://HOST:PORT or igtl://HOST:PORT/DEVICE."""

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            parts = urlsplit(address)
            self._host, self._port = parts.hostname or "", parts.port
            is_valid = self._host.encode("idna") and self._port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError(f"{address} is no address. Give it as in igtl://127.0.0.1:18944.")
        self._port = self._port or DEFAULT_PORT
        self._device = unquote(parts.path.strip("/")) or None
        self._is_device_fixed = self._device is not None
        self._device_seen_s = 0.0
        self._connection = 0

    def deliver(self, inbox: Inbox) -> None:
        place = f"{self._host}:{self._port}"
        while not self._stopping.is_set():
            try:
                with socket.create_connection((self._host, self._port), QUIET_S) as link:
                    _notice_dead_peer(link)
                    inbox.trouble = f"connected to {place}, which sends no images"
                    self._receive(link, inbox)
                inbox.trouble = f"waiting for {place}, which hung up"
            except OSError as error:
                inbox.trouble = f"waiting for {place}: {error.strerror or 'no answer'}"
            self._connection += 1
            self._stopping.wait(RETRY_S)

    def _receive(self, link: socket.socket, inbox: Inbox) -> None:
        decoder, chunk = Decoder(), memoryview(bytearray(2**20))
        # With nothing listening on a local port, TCP can connect a socket to itself.
        while not self._stopping.is_set() and link.getsockname() != link.getpeername():
            faults = decoder.faults
            try:
                if not (size := link.recv_into(chunk)):
                    return
                messages: Iterable[Message] = decoder.feed(chunk[:size])
            except TimeoutError as error:
                if error.errno:  # Not our own time limit: the peer is dead.
                    raise
                decoder.give_up()
                messages = ()
            for message in messages:
                self._handle(message, inbox)
            inbox.damaged += decoder.faults - faults

    def _handle(self, message: Message, inbox: Inbox) -> None:
        inbox.hear(message)
        if message.kind != "IMAGE":
            return
        now_s = time.perf_counter()
        is_other = message.device != self._device
        if is_other and (self._is_device_fixed or now_s - self._device_seen_s < QUIET_S):
            if now_s - self._device_seen_s > QUIET_S:
                inbox.trouble = f"images come from '{message.device}', not '{self._device}'"
            return
        try:
            pixels, placement = read_image(message)
        except InputError as error:
            inbox.damaged += 1
            inbox.trouble = str(error)
            return
        self._connection += is_other
        self._device, self._device_seen_s = message.device, now_s
        timestamp, spacing_mm = message.timestamp, spacing_of(placement)
        inbox.put(
            Arrival(
                pixels,
                to_seconds(timestamp),
                timestamp,
                placement,
                spacing_mm,
                connection=self._connection,
            )
        )


def _notice_dead_peer(link: socket.socket) -> None:
    """A pulled cable closes nothing, so have TCP ask after two silent seconds."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    idle = "TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE"  # macOS's name
    for name, value in (idle, 2), ("TCP_KEEPINTVL", 1), ("TCP_KEEPCNT", 3):
        if hasattr(socket, name):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
