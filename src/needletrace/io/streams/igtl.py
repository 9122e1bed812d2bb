"""A scanner's images over OpenIGTLink."""

import math
import re
import socket
import time
from collections.abc import Iterable, Mapping
from urllib.parse import unquote, urlsplit

from needletrace.core.clip import Frame
from needletrace.core.errors import InputError
from needletrace.io.igtl.content import read_image
from needletrace.io.igtl.framing import Decoder, Message, encode, to_seconds
from needletrace.io.recordings.poses import spacing_of
from needletrace.io.streams.inbox import Arrival, Inbox
from needletrace.io.streams.sources import QUIET_S, RETRY_S, Source

DEFAULT_PORT = 18944
LATE_S = 1.2
"""A frame that takes this much longer to come than the quickest did is not the present."""
_CLOCK_DRIFT = 1e-3
_OTHER_DEVICE_WAIT_S = 2.0
# PLUS sends a frame's statuses only to a client that has spoken header version 2.
_GREETING = encode(Message("GET_STATUS", "", 0, b""), version=2)


class IgtlSource(Source):
    """An OpenIGTLink server, such as PLUS, at igtl://HOST:PORT or igtl://HOST:PORT/DEVICE."""

    def __init__(self, address: str, fps: float | None = None) -> None:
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
        self._device_seen_s = self._connected_s = self._stamp_s = 0.0
        self._least_lag_s = math.inf
        self._connection = 0

    def deliver(self, inbox: Inbox) -> None:
        place = f"{self._host}:{self._port}"
        while not self._stopping.is_set():
            try:
                with socket.create_connection((self._host, self._port), QUIET_S) as link:
                    _notice_dead_peer(link)
                    link.sendall(_GREETING)
                    self._connected_s, self._least_lag_s = time.perf_counter(), math.inf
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
        is_looped = link.getsockname() == link.getpeername()
        while not (is_looped or self._stopping.is_set()):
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
        # Another device's tips would be in another space. Only a restarted sender may rename it.
        is_renamed = self._device_seen_s < self._connected_s < now_s - _OTHER_DEVICE_WAIT_S
        if is_other and self._device is not None and (self._is_device_fixed or not is_renamed):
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
        stamp_s, space = to_seconds(message.timestamp), message.device.partition("_")[2]
        spacing_mm, is_late = spacing_of(placement), self._is_late(stamp_s, now_s)
        self._device, self._device_seen_s = message.device, now_s
        doubt = (_doubt_of(message.metadata, space) if message.metadata else "") or "late" * is_late
        pose = placement if spacing_mm and doubt != "pose-invalid" else None
        frame = Frame(pixels, stamp_s, pose=pose, doubt=doubt)
        inbox.put(Arrival(frame, message.timestamp, placement, spacing_mm, space, self._connection))

    def _is_late(self, stamp_s: float, now_s: float) -> bool:
        """The two clocks need not agree: only a lag that grows counts."""
        is_running, self._stamp_s = stamp_s > self._stamp_s, stamp_s
        drifted_s = self._least_lag_s + _CLOCK_DRIFT * (now_s - self._device_seen_s)
        self._least_lag_s = min(now_s - stamp_s, drifted_s if is_running else math.inf)
        return now_s - stamp_s - self._least_lag_s > LATE_S


def _notice_dead_peer(link: socket.socket) -> None:
    """A pulled cable closes nothing, so have TCP ask after two silent seconds."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    idle = "TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE"  # macOS's name
    for name, value in (idle, 2), ("TCP_KEEPINTVL", 1), ("TCP_KEEPCNT", 3):
        if hasattr(socket, name):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _doubt_of(metadata: Mapping[str, str], space: str) -> str:
    """Whether the sender marks the image, or a transform that places it in `space`, as invalid."""
    if any(metadata.get(key, "OK").upper() != "OK" for key in ("ImageStatus", "Status")):
        return "frame-invalid"
    names = (re.fullmatch(r"(\w+?)To([^a-z]\w*?)TransformStatus", key) for key in metadata)
    links = [
        (name[1].lower(), name[2].lower(), metadata[name[0]].upper()) for name in names if name
    ]
    space, markers = space.lower() or "reference", {marker for marker, _, _ in links}
    # The chain itself is not sent. A stylus or a needle's own sensor is no part of it.
    needed = {each for each in markers if re.search("image|probe|transducer", each)}
    needed = needed or {
        each for each in markers if not re.search("stylus|needle|pointer|reference", each)
    }
    if space not in {end for _, end, _ in links}:
        needed |= {space} if space in markers else {"reference"}
    is_lost = any(marker in needed and status != "OK" for marker, _, status in links)
    return "pose-invalid" if is_lost and space not in ("image", "probe", "transducer") else ""
