"""An OpenIGTLink server that sends to every client and waits for none."""

import errno
import selectors
import socket
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from needletrace.core.errors import InputError
from needletrace.io.igtl.framing import Decoder, Message, encode

LOOPBACK = "127.0.0.1"
MAX_CLIENTS = 64
_MAX_INCOMING_BYTES = 2**16
# Small, so that a client that falls behind finds few old tips waiting for it.
_SEND_BUFFER_BYTES = 2**15
_POLL_S = 0.1


@dataclass
class _Client:
    decoder: Decoder = field(default_factory=lambda: Decoder(_MAX_INCOMING_BYTES))
    unsent: bytes = b""
    """The rest of what was begun. It must go out before anything else can."""


class Server:
    """Listens from the moment that it is made. `hear` is told each message that clients send."""

    def __init__(self, host: str, port: int, hear: Callable[[Message], None]) -> None:
        self._listener = _listen(host, port)
        self.address: tuple[str, int] = self._listener.getsockname()[:2]
        self._hear = hear
        self._clients: dict[socket.socket, _Client] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._serve, name="needletrace-server", daemon=True)
        self._thread.start()

    @property
    def client_count(self) -> int:
        return len(self._clients)

    def send(self, messages: Iterable[Message]) -> None:
        """Send one frame's messages. A client that has no room for them misses them all."""
        data = b"".join(map(encode, messages))
        with self._lock:
            for link, client in self._clients.items():
                try:
                    if client.unsent:
                        client.unsent = client.unsent[link.send(client.unsent) :]
                    if not client.unsent:
                        client.unsent = data[link.send(data) :]
                except OSError:
                    continue  # It is full, or it has gone, which the reading thread will see.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        for link in [*self._clients, self._listener]:
            link.close()
        self._selector.close()

    def _serve(self) -> None:
        while not self._stopping.is_set():
            for key, _ in self._selector.select(_POLL_S):
                if key.fileobj is self._listener:
                    self._accept()
                else:
                    self._read(key.data)

    def _accept(self) -> None:
        try:
            link, _ = self._listener.accept()
        except OSError:
            return
        try:
            link.setblocking(False)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        except OSError:
            link.close()
            return
        if len(self._clients) >= MAX_CLIENTS:
            link.close()
            return
        self._selector.register(link, selectors.EVENT_READ, link)
        with self._lock:
            self._clients[link] = _Client()

    def _read(self, link: socket.socket) -> None:
        try:
            data = link.recv(_MAX_INCOMING_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._selector.unregister(link)
            with self._lock:
                del self._clients[link]
            link.close()
            return
        for message in self._clients[link].decoder.feed(data):
            self._hear(message)


def _listen(host: str, port: int) -> socket.socket:
    if not host or not 0 <= port < 2**16:
        raise InputError(f"{host}:{port} is no address to serve on. Use a port such as 18945.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = "another program uses it" if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(
            f"Cannot serve on {host}:{port}: {cause}. Choose another --serve or --serve-host."
        ) from None
    listener.setblocking(False)
    return listener
