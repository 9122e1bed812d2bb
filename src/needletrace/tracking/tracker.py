"""The one tracker behind files, the live link and the Python API."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from needletrace.core.arrays import Array, Box, Pair, Pixels
from needletrace.core.choices import Side
from needletrace.core.clip import UNTIMED_INTERVAL_S, Frame
from needletrace.core.cpu import ahead_on_all_cores
from needletrace.core.errors import InputError
from needletrace.core.images import GreyScale, to_grey
from needletrace.core.notes import zoom_changed
from needletrace.core.settings import TrackSettings, checked_box, checked_point, checked_spacing
from needletrace.core.track import ADVICE, SEEN_RADIUS_MM, SEEN_SHARE_OF_SECTOR, Estimate
from needletrace.tracking.depth_check import DepthCheck
from needletrace.tracking.frame_checks import FreezeCheck, PoseCheck, ScaleCheck
from needletrace.tracking.framing import Framing
from needletrace.tracking.measures import Speedometer, aimed, describe
from needletrace.tracking.method import Method, Setup, Sighting

# (view, method): where its class lives. A method's libraries load only when it is chosen.
_METHODS = {
    ("in-plane", "default"): ("whole_needle.method", "WholeNeedle"),
    ("in-plane", "mlp-kalman"): ("mlp_kalman.method", "MlpKalman"),
    ("out-of-plane", "default"): ("out_of_plane", "OutOfPlane"),
}

_NO_PIXELS = np.empty((0, 0), np.uint8)
_WIDEST_IMAGE_MM, _NARROWEST_IMAGE_MM = 1200.0, 1.0
# A depth log is judged this far ahead of the frames that it is used for.
_DEPTH_FORESIGHT_FRAMES = 6000


class _Admitted(NamedTuple):
    """What is kept of a frame until its answer comes."""

    frame: Frame
    spacing_mm: Pair | None


def _vetted(sighting: Sighting, kept: _Admitted) -> Sighting:
    """Whatever the method, a tip is `seen` only if its radius is narrow and its frame sound."""
    widest_px = SEEN_SHARE_OF_SECTOR * sighting.sector_px
    if kept.spacing_mm:
        widest_px = SEEN_RADIUS_MM / max(kept.spacing_mm)
    if kept.frame.doubt:
        status = "uncertain" if sighting.status == "seen" else sighting.status
        return replace(sighting, status=status, reason=kept.frame.doubt)
    if sighting.status == "seen" and (sighting.tip_r95_px or math.inf) > widest_px:
        return replace(sighting, status="uncertain", reason=sighting.reason or "vague")
    return replace(sighting, reason="") if sighting.status == "seen" else sighting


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
    crop_px
        (left, top, right, bottom): the part to look at. Answers stay in whole-frame pixels.
    probe_at
        "top", "bottom", "left" or "right", if that is not to be worked out.
    pixel_aspect
        A pixel's width over its height, which angles need where there is no spacing.
    target_px
        A point to give each tip's distance from, and its predicted miss. It needs a spacing.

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
        crop_px: Box | None = None,
        probe_at: Side | None = None,
        pixel_aspect: float = 1.0,
        target_px: Pair | None = None,
    ) -> None:
        if (view, method) not in _METHODS:
            choices = "; ".join(f"--view {known} --method {name}" for known, name in _METHODS)
            raise InputError(f"There is no method '{method}' for view '{view}'. Use: {choices}.")
        module, name = _METHODS[view, method]
        self._method_type = getattr(import_module(f"needletrace.tracking.{module}"), name)
        self._setup = Setup(
            checked_point(entry_px, "entry_px"),
            checked_spacing(spacing_mm),
            Path(model) if model else None,
            pixel_aspect=pixel_aspect,
        )
        self._grey, self._target_px = GreyScale(), checked_point(target_px, "target_px")
        self._crop_px, self._probe_at, self._aspect = checked_box(crop_px), probe_at, pixel_aspect
        self.reset()

    @property
    def model_version(self) -> str | None:
        """Identifies the weights that `model` replaces. None for a method without any."""
        return next(iter(self.networks.values()), None)

    @property
    def networks(self) -> dict[str, str]:
        """The start of the SHA-256 of each network in use, by name."""
        return self._method.networks

    def reset(self, *, keep_scale: bool = False) -> None:
        """Forget every earlier frame. After a mere break, `keep_scale` still watches the zoom."""
        spacing_mm = self._setup.spacing_mm
        self.warnings: dict[str, str] = {}
        """What the frames so far have shown to be amiss, by topic."""
        self._method: Method = self._method_type(self._setup)
        self._speedometer = Speedometer(spacing_mm)
        self._freeze, self._poses = FreezeCheck(), PoseCheck()
        self._scale: ScaleCheck = self._scale if keep_scale else ScaleCheck()
        self._depths = DepthCheck(spacing_mm or (1, 1))
        self._admitted = self._answered = 0
        self._shape: tuple[int, ...] | None = None
        self._clock_s = -math.inf

    def set_entry(self, entry_px: Pair | None) -> None:
        """Go on with another entry, as after a break."""
        self._setup = replace(self._setup, entry_px=checked_point(entry_px, "entry_px"))
        self.reset(keep_scale=True)

    def update(
        self,
        frame: Pixels,
        time_s: float | None = None,
        *,
        depth_mm: float | None = None,
        pose: Array | None = None,
    ) -> Estimate:
        """The needle in the newest frame, from that frame and those before it.

        `frame` is grey (rows, columns) or RGB (rows, columns, 3). `depth_mm` is the inserted
        length from any zero, where a robot knows it. NaN means that it does not. `pose` is a
        (3, 4) or (4, 4) matrix from a pixel's (x, y, 0, 1) to millimetres, for `world_mm`.
        """
        if pose is not None and np.shape(pose) not in ((3, 4), (4, 4)):
            raise InputError(
                f"The pose has the shape {np.shape(pose)}. Give a 3 x 4 or 4 x 4 matrix."
            )
        matrix = None if pose is None else np.array(pose, float)[:3]
        return self.step(Frame(to_grey(frame, scale=self._grey), time_s, "", depth_mm, matrix))

    def step(self, frame: Frame) -> Estimate:
        """As `update`, for a frame from a `Clip`."""
        inner, kept = self._admit(frame)
        sighting = self._framing.outwards(self._method.update(inner))
        return self._describe(_vetted(sighting, kept), kept, self._depths)

    def follow(self, frames: Iterable[Frame], *, causal: bool = False) -> Iterator[Estimate]:
        """One estimate for each frame of a recording, smoothed by later frames unless `causal`."""
        self.reset()
        admitted = map(self._admit, frames)
        if not (first := [*islice(admitted, 1)]):
            return
        waiting: deque[_Admitted] = deque()

        def inner_frames() -> Iterator[Frame]:
            for inner, kept in chain([first.pop()], admitted):
                waiting.append(kept)
                yield inner

        scout = self._depths if causal else DepthCheck(self._setup.spacing_mm or (1, 1))
        held: deque[tuple[Sighting, _Admitted]] = deque()
        for sighting in self._method.follow(inner_frames(), causal=causal):
            kept = waiting.popleft()
            held.append((sighting := _vetted(self._framing.outwards(sighting), kept), kept))
            if not causal and kept.spacing_mm:
                scout.judged(sighting, kept.frame.depth_mm, scout)
            while held and (
                causal or held[0][1].frame.depth_mm is None or len(held) > _DEPTH_FORESIGHT_FRAMES
            ):
                yield self._describe(*held.popleft(), scout)
        yield from (self._describe(*each, scout) for each in held)

    def examine(self, stills: Iterable[Frame]) -> Iterator[Estimate]:
        """One estimate for each of a series of unrelated images, which may differ in size."""
        spacing_mm = self._setup.spacing_mm

        def fitted(still: Frame) -> tuple[Frame, Framing, Method]:
            if still.pixels.shape != self._shape:
                self._begin(still)
            return still, self._framing, self._method

        def examined(numbered: tuple[int, tuple[Frame, Framing, Method]]) -> Estimate:
            index, (still, framing, method) = numbered
            sighting = framing.outwards(method.examine(Frame(framing.pixels(still.pixels), 0.0)))
            sighting = _vetted(sighting, _Admitted(still, spacing_mm))
            estimate = describe(sighting, index, still, spacing_mm, aspect=self._aspect)
            return aimed(estimate, self._target_px, spacing_mm)

        return ahead_on_all_cores(examined, enumerate(map(fitted, stills)))

    def _begin(self, first: Frame) -> None:
        """Fits the settings to frames of this size."""
        setup, (rows, columns) = self._setup, first.pixels.shape
        if setup.entry_px and not (
            -0.5 <= setup.entry_px[0] <= columns - 0.5 and -0.5 <= setup.entry_px[1] <= rows - 0.5
        ):
            raise InputError(
                "The entry {:g},{:g} lies outside".format(*setup.entry_px)
                + f" {first.source or 'the image'}, which is "
                f"{columns} x {rows}. Give --entry as X,Y in pixels from the top left."
            )
        side_mm = max(np.multiply((columns, rows), setup.spacing_mm or 0.1))
        if not _NARROWEST_IMAGE_MM <= side_mm <= _WIDEST_IMAGE_MM:
            raise InputError(
                f"At that spacing the image would be {side_mm / 1000:.2g} m across. "
                "Give --spacing in millimetres for one pixel, such as 0.15."
            )
        if self._target_px and not setup.spacing_mm:
            raise InputError("--target needs millimetres. Give --spacing or --scale.")
        self._shape = rows, columns
        self._framing = framing = Framing(self._shape, self._crop_px, self._probe_at)
        if self._crop_px or self._probe_at:
            entry_px = framing.inwards(setup.entry_px)
            spacing_mm = framing.spacing(setup.spacing_mm)
            width, height = framing.spacing((setup.pixel_aspect, 1)) or (1, 1)
            self._method = self._method_type(
                Setup(entry_px, spacing_mm, setup.model, bool(self._probe_at), width / height)
            )

    def _admit(self, frame: Frame) -> tuple[Frame, _Admitted]:
        """The frame as a method may expect it, framed and with a time, and what is kept of it."""
        if self._shape is None:
            self._begin(frame)
        elif frame.pixels.shape != self._shape:
            rows, columns = frame.pixels.shape
            raise InputError(
                f"{frame.source or 'A frame'} is {columns} x {rows}, but earlier frames are "
                f"{self._shape[1]} x {self._shape[0]}. For unrelated images, use --stills."
            )
        time_s = (
            max(self._clock_s + UNTIMED_INTERVAL_S, 0.0) if frame.time_s is None else frame.time_s
        )
        if not (math.isfinite(time_s) and time_s >= self._clock_s):
            raise InputError(
                f"A frame's time is {time_s} s, after one at {self._clock_s} s. "
                "Give frames in order, with finite times."
            )
        self._clock_s, pixels = time_s, self._framing.pixels(frame.pixels)
        doubt, pose, depth_mm = frame.doubt, frame.pose, frame.depth_mm
        spacing_mm = self._setup.spacing_mm
        if self._freeze.is_frozen(pixels, time_s):
            doubt = doubt or "frozen"
        if pose is not None and not (np.isfinite(pose).all() and self._poses.is_credible(pose)):
            doubt, pose = "pose-invalid", None
        if spacing_mm or pose is not None:
            self._scale.see(pixels)
        if self._scale.has_changed:
            spacing_mm = pose = None
            self.warnings.setdefault("scale", zoom_changed(self._admitted))
        if depth_mm is not None and not self._setup.spacing_mm:
            self.warnings["depths"] = (
                "The robot's depths are not used without a spacing. Give --spacing."
            )
        is_usable = depth_mm is not None and spacing_mm and math.isfinite(depth_mm)
        kept = Frame(
            _NO_PIXELS, frame.time_s, frame.source, depth_mm if is_usable else None, pose, doubt
        )
        self._admitted += 1
        inner = Frame(pixels, time_s, pose=None if pose is None else self._framing.pose(pose))
        return inner, _Admitted(kept, spacing_mm)

    def _describe(self, sighting: Sighting, kept: _Admitted, verdict: DepthCheck) -> Estimate:
        frame, spacing_mm = kept
        if frame.depth_mm is not None:
            judged = self._depths.judged(sighting, frame.depth_mm, verdict)
            if verdict.is_wrong:
                self.warnings["depths"] = (
                    "The depth log is wrong, and is not used: it disagrees with the tip's own "
                    "movement. Check its sign, units and clock, and --spacing."
                )
            elif sighting.status == "seen" and judged.status != "seen":
                self.warnings.setdefault(
                    "depths", f"From frame {self._answered}: {ADVICE['depth-disagrees']}"
                )
            sighting = replace(judged, reason=frame.doubt or judged.reason)
        speed_mm_s = self._speedometer.read(sighting, frame.time_s) if spacing_mm else None
        self._answered += 1
        estimate = describe(
            sighting, self._answered - 1, frame, spacing_mm, speed_mm_s, self._aspect
        )
        return aimed(estimate, self._target_px, spacing_mm)


def tracker_for(settings: TrackSettings) -> Tracker:
    return Tracker(
        entry_px=settings.entry_px,
        spacing_mm=settings.spacing_mm,
        view=settings.view,
        method=settings.method,
        model=settings.model,
        crop_px=settings.crop_px or settings.region_px,
        probe_at=settings.probe_at,
        pixel_aspect=settings.pixel_aspect,
        target_px=settings.target_px,
    )
