"""Gives a stream's frames to the tracker, and starts it afresh when they no longer follow on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.clip import Frame
from needletrace.core.images import to_grey
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Estimate
from needletrace.live.inbox import Arrival
from needletrace.tracking.tracker import Tracker

BREAK_S = 2.0
"""Frames further apart than this have nothing to say about each other."""
FROZEN_S = 2.0
"""Echoes always flicker. A picture that does not change for this long is a frozen screen."""


@dataclass(frozen=True, slots=True)
class Step:
    """One frame, tracked."""

    frame: Frame
    estimate: Estimate
    settings: TrackSettings
    """With the entry and spacing in force. One object for as long as the geometry lasts."""
    model_version: str | None
    networks: dict[str, str]
    is_frozen: bool


class Follower:
    """One tracker at a time, on a clock that never runs backwards."""

    def __init__(
        self,
        settings: TrackSettings,
        tracker_for: Callable[[TrackSettings], Tracker],
        notify: Callable[[str], None],
    ) -> None:
        self._given = self._settings = settings
        self._tracker_for, self._notify = tracker_for, notify
        self._tracker = tracker_for(settings)
        self._first: Arrival | None = None
        self._first_of_geometry: Arrival | None = None
        self._last: Arrival | None = None
        self._last_pixels: Array = np.zeros(0)
        self._changed_s = 0.0
        self._clock_s = 0.0
        self._count = 0

    def step(self, arrival: Arrival, depth_mm: float | None) -> Step:
        pixels = to_grey(arrival.pixels)
        interval_s = self._interval_s(arrival)
        if not _is_same_geometry(arrival, self._first_of_geometry):
            self._start_geometry(arrival)
        elif interval_s is None:
            self._tracker.reset()
        if self._last:
            self._clock_s += interval_s or arrival.arrived_s - self._last.arrived_s
        frame = Frame(pixels, None if arrival.time_s is None else self._clock_s, depth_mm=depth_mm)
        if self._settings.stills:
            [estimate] = self._tracker.examine([frame])
        else:
            estimate = self._tracker.update(pixels, frame.time_s, depth_mm=depth_mm)
        estimate = replace(estimate, frame=self._count)

        if not np.array_equal(pixels, self._last_pixels):
            self._changed_s = arrival.arrived_s
        self._last, self._last_pixels = arrival, pixels
        self._count += 1
        is_frozen = arrival.arrived_s - self._changed_s > FROZEN_S
        versions = self._tracker.model_version, self._tracker.networks
        return Step(frame, estimate, self._settings, *versions, is_frozen)

    def _interval_s(self, arrival: Arrival) -> float | None:
        """The time since the last frame, or None after a break."""
        last = self._last
        if last is None or last.connection != arrival.connection:
            return None
        stated_s = (arrival.time_s or 0.0) - (last.time_s or 0.0)
        # Some senders leave the timestamp at zero, or never move it on.
        interval_s = stated_s if stated_s > 0 else arrival.arrived_s - last.arrived_s
        return interval_s if max(interval_s, -stated_s) <= BREAK_S else None

    def _start_geometry(self, arrival: Arrival) -> None:
        self._first = self._first or arrival
        settings = self._given
        if self._first_of_geometry is not None:
            rows, columns = arrival.pixels.shape[:2]
            self._notify(f"The image changed size or depth ({columns} x {rows}). Starting afresh.")
        if not _is_same_geometry(arrival, self._first):
            if settings.entry_px or settings.spacing_mm:
                self._notify(
                    "--entry and --spacing were for the first image, and are not used now."
                )
            settings = replace(settings, entry_px=None, spacing_mm=None)
        settings = replace(settings, spacing_mm=settings.spacing_mm or arrival.spacing_mm)
        if settings == self._settings:
            self._tracker.reset()
        else:
            self._tracker = self._tracker_for(settings)
        self._settings, self._first_of_geometry = settings, arrival


def _is_same_geometry(arrival: Arrival, other: Arrival | None) -> bool:
    if other is None or arrival.pixels.shape[:2] != other.pixels.shape[:2]:
        return False
    if arrival.spacing_mm is None or other.spacing_mm is None:
        return arrival.spacing_mm == other.spacing_mm
    # A tracked probe's matrix turns with every frame, so its spacing jitters in the last digits.
    return math.dist(arrival.spacing_mm, other.spacing_mm) < 0.002 * math.hypot(*other.spacing_mm)
