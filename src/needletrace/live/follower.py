"""Gives a stream's frames to the tracker, and starts it afresh when they no longer follow on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from needletrace.core.arrays import Pair
from needletrace.core.clip import Frame
from needletrace.core.images import GreyScale, to_grey
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Estimate
from needletrace.io.streams.inbox import Arrival
from needletrace.tracking.tracker import Tracker

BREAK_S = 2.0
"""Frames further apart than this have nothing to say about each other."""


@dataclass(frozen=True, slots=True)
class TrackedFrame:
    """One frame, tracked."""

    frame: Frame
    estimate: Estimate
    settings: TrackSettings
    """With the entry and spacing in force. One object for as long as they last."""
    model_version: str | None
    networks: dict[str, str]
    stamp_s: float | None
    """On the source's own clock."""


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
        """The image that the given settings are for."""
        self._first_of_geometry: Arrival | None = None
        self._last: Arrival | None = None
        self._grey = GreyScale()
        self.warnings: list[str] = []
        self._clock_s = 0.0
        self._count = 0

    def step(self, arrival: Arrival, depth_mm: float | None) -> TrackedFrame:
        if _is_disowned(arrival) and self._last:
            arrival = replace(arrival, spacing_mm=self._last.spacing_mm)
        if not self._first or (_is_disowned(self._first) and _is_same_size(arrival, self._first)):
            self._first = arrival
        interval_s = self._interval_s(arrival)
        if not _is_same_geometry(arrival, self._first_of_geometry):
            self._start_geometry(arrival)
        elif interval_s is None:
            self._tracker.reset(keep_scale=True)
        if self._last:
            self._clock_s += interval_s or arrival.arrived_s - self._last.arrived_s
        stamp_s, pixels = arrival.frame.time_s, to_grey(arrival.frame.pixels, scale=self._grey)
        time_s = None if stamp_s is None else self._clock_s
        frame = Frame(pixels, time_s, "", depth_mm, arrival.frame.pose, arrival.frame.doubt)
        [estimate] = (
            self._tracker.examine([frame]) if self._settings.stills else [self._tracker.step(frame)]
        )
        for warning in self._tracker.warnings.values():
            if warning not in self.warnings:
                self.warnings.append(warning)
                self._notify(warning)
        if estimate.frame != self._count:  # The tracker counts from its last fresh start.
            estimate = replace(estimate, frame=self._count)
        self._count, self._last = self._count + 1, arrival
        versions = self._tracker.model_version, self._tracker.networks
        return TrackedFrame(frame, estimate, self._settings, *versions, stamp_s)

    def set_entry(self, entry_px: Pair | None, shape: tuple[int, ...]) -> None:
        """Go on with an entry from an image of that shape, unless the shape has changed."""
        if self._last and self._last.frame.pixels.shape[:2] == shape:
            self._settings = replace(self._settings, entry_px=entry_px)
            self._tracker.set_entry(entry_px)
            place = entry_px and "{:.0f},{:.0f}".format(*entry_px)
            self._notify(f"The entry is now {place}." if place else "No entry is set.")

    def _interval_s(self, arrival: Arrival) -> float | None:
        """The time since the last frame, or None after a break."""
        last = self._last
        if last is None or last.connection != arrival.connection:
            return None
        stated_s = (arrival.frame.time_s or 0.0) - (last.frame.time_s or 0.0)
        # Some senders leave the timestamp at zero, or never move it on.
        interval_s = stated_s if stated_s > 0 else arrival.arrived_s - last.arrived_s
        return interval_s if max(interval_s, -stated_s) <= BREAK_S else None

    def _start_geometry(self, arrival: Arrival) -> None:
        settings = self._given
        if self._first_of_geometry is not None:
            rows, columns = arrival.frame.pixels.shape[:2]
            self._notify(f"The image changed size or depth ({columns} x {rows}). Starting afresh.")
        if not _is_same_geometry(arrival, self._first):
            settings = replace(
                settings, entry_px=None, spacing_mm=None, crop_px=None, scale=None, target_px=None
            )
            if settings != self._given:
                self._notify(
                    "--entry, --spacing, --crop and --target were for the first image, and are not "
                    "used now."
                )
        settings = replace(settings, spacing_mm=settings.spacing_mm or arrival.spacing_mm)
        if _is_disowned(arrival) and not settings.spacing_mm:  # The target waits for millimetres.
            settings = replace(settings, target_px=None)
        if settings == self._settings:
            self._tracker.reset()
        else:
            self._tracker = self._tracker_for(settings)
        self._settings, self._first_of_geometry = settings, arrival


def _is_disowned(arrival: Arrival) -> bool:
    """Then its matrix may be anything, and so may the spacing that was read from it."""
    return arrival.frame.doubt == "pose-invalid"


def _is_same_size(arrival: Arrival, other: Arrival) -> bool:
    return arrival.frame.pixels.shape[:2] == other.frame.pixels.shape[:2]


def _is_same_geometry(arrival: Arrival, other: Arrival | None) -> bool:
    if other is None or not _is_same_size(arrival, other):
        return False
    if arrival.spacing_mm is None or other.spacing_mm is None:
        return arrival.spacing_mm == other.spacing_mm
    # A tracked probe's matrix turns with every frame, so its spacing jitters in the last digits.
    return math.dist(arrival.spacing_mm, other.spacing_mm) < 0.002 * math.hypot(*other.spacing_mm)
