"""What every live source does, and the simplest: a replayed recording."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from needletrace.core.clip import UNTIMED_INTERVAL_S, Clip
from needletrace.io.streams.inbox import Arrival, Inbox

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
            inbox.put(Arrival(frame, placement=frame.pose, spacing_mm=self._clip.spacing_mm))
