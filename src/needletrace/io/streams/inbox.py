"""Where a source leaves its newest frame, and a robot its newest depth."""

import math
import threading
import time
from dataclasses import dataclass, field

from needletrace.core.arrays import Array, Pair
from needletrace.core.clip import Frame
from needletrace.io.igtl.content import read_string
from needletrace.io.igtl.framing import Message, to_timestamp

DEPTH_DEVICE = "NeedleDepth"
FRAME_LIFE_S = 2.0
"""A frame that has waited this long for a busy caller is no longer the present."""
DEPTH_LIFE_S = 1.0
"""A robot that has gone quiet may still be moving, so its last depth is not kept for long."""


@dataclass(frozen=True, slots=True)
class Arrival:
    """One frame, as it came in."""

    frame: Frame
    """Its pixels may be of any depth or colour, and its time is on the source's own clock."""
    timestamp: int = field(default_factory=lambda: to_timestamp(time.time()))
    """What the messages about this frame carry."""
    placement: Array | None = None
    """An IMAGE message's own matrix, as `read_image` gives it."""
    spacing_mm: Pair | None = None
    space: str = ""
    """The name of the matrix's frame, where the sender gives one."""
    connection: int = 0
    """Changes when frames start again after a break."""
    arrived_s: float = field(default_factory=time.perf_counter)


class Inbox:
    """Holds one frame. A newer one takes its place, so that a slow tracker never falls behind."""

    def __init__(self) -> None:
        self.skipped = 0
        self.damaged = 0
        """Messages from the source that could not be used."""
        self.trouble = ""
        """Why no frames are coming, where the source knows."""
        self._changed = threading.Condition()
        self._newest: Arrival | None = None
        self._end: BaseException | None = None
        self._depth_mm, self._depth_at_s = 0.0, -math.inf

    def put(self, arrival: Arrival) -> None:
        with self._changed:
            self.skipped += self._newest is not None
            self._newest, self.trouble = arrival, ""
            self._changed.notify()

    def end(self, error: BaseException | None = None) -> None:
        """No more frames will come: `take` raises this error, or EOFError."""
        with self._changed:
            self._end = error or EOFError()
            self._changed.notify()

    def take(self, timeout_s: float) -> Arrival | None:
        """The newest frame, or None if none comes in time."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._end, timeout_s)
            arrival, self._newest = self._newest, None
            if arrival and time.perf_counter() - arrival.arrived_s > FRAME_LIFE_S:
                arrival, self.skipped = None, self.skipped + 1
            if arrival is None and self._end:
                raise self._end
            return arrival

    def hear(self, message: Message) -> None:
        """Note a depth, and ignore any other message."""
        if (message.kind, message.device) != ("STRING", DEPTH_DEVICE):
            return
        try:
            depth_mm = float(read_string(message).strip().removesuffix("mm").replace(",", "."))
        except ValueError:
            depth_mm = math.nan
        with self._changed:
            self._depth_mm, self._depth_at_s = depth_mm, time.perf_counter()

    @property
    def depth_mm(self) -> float | None:
        """The robot's newest depth, unless that is old or was no number."""
        with self._changed:
            is_fresh = time.perf_counter() - self._depth_at_s < DEPTH_LIFE_S
            return self._depth_mm if is_fresh and math.isfinite(self._depth_mm) else None
