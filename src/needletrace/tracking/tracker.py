"""The one tracker behind files, the live link and the Python API."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from needletrace.core.arrays import Array, Pair
from needletrace.core.clip import Frame
from needletrace.core.errors import InputError
from needletrace.core.images import to_grey
from needletrace.core.settings import TrackSettings, checked_entry, checked_spacing
from needletrace.core.track import SEEN_RADIUS_MM, SEEN_SHARE_OF_SECTOR, Estimate
from needletrace.tracking.measures import Speedometer, describe
from needletrace.tracking.method import Anchors, Method, Setup, Sighting

# (view, method): where its class lives. A method's libraries load only when it is chosen.
_METHODS = {
    ("in-plane", "default"): ("whole_needle.method", "WholeNeedle"),
    ("in-plane", "mlp-kalman"): ("mlp_kalman.method", "MlpKalman"),
    ("out-of-plane", "default"): ("out_of_plane", "OutOfPlane"),
}

# Paces the motion model when frames have no times. It never reaches a result.
UNTIMED_INTERVAL_S = 1 / 30


class Tracker:
    """Follows one needle's tip through 2D frames.

    Parameters
    ----------
    entry_px
        Roughly where the shaft enters the image, as (x, y).
    spacing_mm
        The size of a pixel, as one number or (x, y). Without it, results are in pixels only.
    view
        "in-plane", or "out-of-plane" where the needle crosses the image and shows as a spot.
    method
        "default", or the published "mlp-kalman".
    model
        An ONNX file from `needletrace train`, in place of the shipped weights.

    Examples
    --------
    >>> import numpy as np
    >>> Tracker(spacing_mm=0.2).update(np.zeros((400, 580), np.uint8), time_s=0.0).status
    'absent'
    """

    def __init__(
        self,
        *,
        entry_px: Pair | None = None,
        spacing_mm: float | Pair | None = None,
        view: str = "in-plane",
        method: str = "default",
        model: str | Path | None = None,
    ) -> None:
        if (view, method) not in _METHODS:
            choices = "; ".join(f"--view {known} --method {name}" for known, name in _METHODS)
            raise InputError(f"There is no method '{method}' for view '{view}'. Use: {choices}.")
        module, name = _METHODS[view, method]
        self._method_type = getattr(import_module(f"needletrace.tracking.{module}"), name)
        self._setup = Setup(
            checked_entry(entry_px), checked_spacing(spacing_mm), Path(model) if model else None
        )
        self.reset()

    @property
    def model_version(self) -> str | None:
        """Identifies the weights that `model` replaces. None for a method without any."""
        return next(iter(self.networks.values()), None)

    @property
    def networks(self) -> dict[str, str]:
        """The start of the SHA-256 of each network in use, by name."""
        return self._method.networks

    def reset(self) -> None:
        """Forget every earlier frame."""
        self._method: Method = self._method_type(self._setup)
        self._speedometer = Speedometer(self._setup.spacing_mm)
        self._count = 0
        self._shape: tuple[int, ...] | None = None
        self._clock_s = -math.inf

    def update(
        self, frame: Array, time_s: float | None = None, *, depth_mm: float | None = None
    ) -> Estimate:
        """The needle in the newest frame, from that frame and those before it.

        `frame` is grey (rows, columns) or RGB (rows, columns, 3). `depth_mm` is the inserted
        length from any zero, where a robot knows it. NaN means that it does not.
        """
        given = Frame(to_grey(frame), time_s, depth_mm=depth_mm)
        return self._describe(self._method.update(self._admit(given)), given)

    def follow(
        self, frames: Iterable[Frame], *, causal: bool = False, anchors: Anchors | None = None
    ) -> Iterator[Estimate]:
        """One estimate for each frame of a recording, smoothed by later frames unless `causal`.

        `anchors` holds tips that a person placed, or None for "no needle", by position in `frames`.
        """
        self.reset()
        waiting: deque[Frame] = deque()

        def admitted() -> Iterator[Frame]:
            for frame in frames:
                waiting.append(replace(frame, pixels=frame.pixels[:0].copy()))
                yield self._admit(frame)

        for sighting in self._method.follow(admitted(), causal=causal, anchors=anchors or {}):
            yield self._describe(sighting, waiting.popleft())

    def examine(self, stills: Iterable[Frame]) -> Iterator[Estimate]:
        """One estimate for each of a series of unrelated images, which may differ in size."""
        for index, still in enumerate(stills):
            self._check_entry(still)
            sighting = self._method.examine(replace(still, time_s=0.0))
            yield describe(self._vetted(sighting), index, still, self._setup.spacing_mm)

    def _admit(self, frame: Frame) -> Frame:
        """The frame as a method may expect it: of the usual size, and with a time."""
        if self._shape is None:
            self._check_entry(frame)
            self._shape = frame.pixels.shape
        elif frame.pixels.shape != self._shape:
            rows, columns = frame.pixels.shape
            raise InputError(
                f"{frame.source or 'A frame'} is {columns} x {rows}, but earlier frames are "
                f"{self._shape[1]} x {self._shape[0]}. For unrelated images, use --stills."
            )
        if frame.depth_mm is not None and not math.isfinite(frame.depth_mm):
            frame = replace(frame, depth_mm=None)
        if frame.time_s is None:
            self._clock_s = max(self._clock_s + UNTIMED_INTERVAL_S, 0.0)
            return replace(frame, time_s=self._clock_s)
        if not (math.isfinite(frame.time_s) and frame.time_s >= self._clock_s):
            raise InputError(
                f"A frame's time is {frame.time_s} s, after one at {self._clock_s} s. "
                "Give frames in order, with finite times."
            )
        self._clock_s = frame.time_s
        return frame

    def _check_entry(self, frame: Frame) -> None:
        if self._setup.entry_px is None:
            return
        (x, y), (rows, columns) = self._setup.entry_px, frame.pixels.shape
        if not (-0.5 <= x <= columns - 0.5 and -0.5 <= y <= rows - 0.5):
            raise InputError(
                f"The entry {x:g},{y:g} lies outside {frame.source or 'the image'}, which is "
                f"{columns} x {rows}. Give --entry as X,Y in pixels from the top left."
            )

    def _describe(self, sighting: Sighting, frame: Frame) -> Estimate:
        speed_mm_s = self._speedometer.read(sighting, frame.time_s)
        self._count += 1
        vetted = self._vetted(sighting)
        return describe(vetted, self._count - 1, frame, self._setup.spacing_mm, speed_mm_s)

    def _vetted(self, sighting: Sighting) -> Sighting:
        """Whatever the method, a tip is `seen` only if its radius is narrow enough."""
        widest_px = SEEN_SHARE_OF_SECTOR * sighting.sector_px
        if self._setup.spacing_mm:
            widest_px = SEEN_RADIUS_MM / max(self._setup.spacing_mm)
        if sighting.status == "seen" and (sighting.tip_r95_px or math.inf) > widest_px:
            return replace(sighting, status="uncertain", reason=sighting.reason or "vague")
        return replace(sighting, reason="") if sighting.status == "seen" else sighting


def tracker_for(settings: TrackSettings) -> Tracker:
    return Tracker(
        entry_px=settings.entry_px,
        spacing_mm=settings.spacing_mm,
        view=settings.view,
        method=settings.method,
        model=settings.model,
    )
