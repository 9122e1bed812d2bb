"""Every socket in these tests is on 127.0.0.1, and every server is one that the test started."""

import json
import queue
import socket
import threading
import time
from contextlib import closing

import numpy as np
import pytest

from needletrace import TrackSettings, track_live
from needletrace.io.igtl.content import image_message, read_string
from needletrace.io.igtl.framing import Decoder, encode, to_timestamp

PATIENCE_S = 30


@pytest.fixture(scope="session")
def picture():
    """Makes speckle with a needle's cross-section in it, or without."""

    def make(spot_px=(100, 60), seed=0, size=(200, 160)):
        import cv2

        noise = np.random.default_rng(seed).normal(0, 1, size[::-1])
        grey = 50 + 40 * cv2.GaussianBlur(noise, (0, 0), 1.2)
        if spot_px:
            rows, columns = np.indices(size[::-1])
            grey += 180 * np.exp(
                -(((columns - spot_px[0]) / 5) ** 2) - ((rows - spot_px[1]) / 3) ** 2
            )
        return grey.clip(0, 255).astype(np.uint8)

    return make


@pytest.fixture(scope="session")
def until():
    """Waits for a function to give something true, and gives that."""

    def wait(function):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := function()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.005)
        return result

    return wait


class Scanner:
    """A server that sends whatever bytes it is told to."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(PATIENCE_S)
        self.port = self._listener.getsockname()[1]
        self.address = f"igtl://127.0.0.1:{self.port}"
        self._link = None
        self._clock_s = 1_700_000_000.0

    def image(self, pixels, spacing_mm=0.2, device="Image"):
        self._clock_s += 0.04
        self.timestamp = to_timestamp(self._clock_s)
        placement = np.diag([spacing_mm, spacing_mm, 1.0, 0])[:3]
        return encode(image_message(device, self.timestamp, pixels, placement))

    def send(self, data):
        self._link = self._link or self._listener.accept()[0]
        self._link.sendall(data)

    def hang_up(self):
        if self._link:
            self._link.close()
        self._link = None

    def close(self):
        self.hang_up()
        self._listener.close()


class Client:
    """Reads the server's messages one by one."""

    def __init__(self, port):
        self.link = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        self._decoder, self._messages = Decoder(), []

    def read(self):
        while not self._messages:
            data = self.link.recv(4096)
            assert data, "the server hung up"
            self._messages += self._decoder.feed(data)
        return self._messages.pop(0)

    def answer(self, timestamp):
        """One frame's messages by device name, the status as a dict."""
        messages = {}
        while "NeedleStatus" not in messages:
            if (message := self.read()).timestamp == timestamp:
                messages[message.device] = message
        return messages | {"NeedleStatus": json.loads(read_string(messages["NeedleStatus"]))}


class Session:
    """`track_live` on a thread, serving on a free port."""

    def __init__(self, source, settings, options):
        self.notices, self._updates, self._clients = [], queue.SimpleQueue(), []
        self._stopping = threading.Event()
        stream = track_live(source, settings, serve=0, notify=self.notices.append, **options)
        self._thread = threading.Thread(target=self._run, args=[stream], daemon=True)
        self._thread.start()

    def _run(self, stream):
        with closing(stream):
            for update in stream:
                self._updates.put(update)
                if self._stopping.is_set():
                    return

    def next(self, wanted=lambda update: update.estimate):
        deadline = time.monotonic() + PATIENCE_S
        while not wanted(update := self._updates.get(timeout=PATIENCE_S)):
            assert time.monotonic() < deadline, f"waited in vain, with {update}"
        return update

    def connect(self):
        """A client that the server is known to have accepted."""
        self._clients.append(client := Client(self.port))
        client.read()
        return client

    def close(self):
        self._stopping.set()
        self._thread.join(PATIENCE_S)
        assert not self._thread.is_alive()
        for client in self._clients:
            client.link.close()


@pytest.fixture
def scanner():
    with closing(Scanner()) as server:
        yield server


@pytest.fixture
def start(until, monkeypatch):
    """Starts live tracking. The out-of-plane view is quick, and exact on these pictures."""
    monkeypatch.setattr("needletrace.jobs.live.NO_SIGNAL_S", 0.05)
    # A busy machine falls behind the scanner's made-up clock.
    monkeypatch.setattr("needletrace.io.streams.igtl.LATE_S", PATIENCE_S)
    sessions = []

    def begin(source, settings=None, **options):
        session = Session(source, settings or TrackSettings(view="out-of-plane"), options)
        sessions.append(session)
        session.port = int(until(lambda: session.notices)[0].rpartition(":")[2].rstrip("."))
        return session

    yield begin
    for session in sessions:
        session.close()
