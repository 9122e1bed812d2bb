"""A recording's frames in the view that one of them gives: steadied, and as the network's maps."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels, box_round
from needletrace.core.settings import TrackSettings
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence
from needletrace.detection.layout import INPUT_PX
from needletrace.detection.looks import LOOK_BACK_S, Look, Viewfinder
from needletrace.detection.sector import find_sector
from needletrace.detection.view import View

MOMENT_S = 0.1
"""A hand keeps its pace for about this long, so only frames this far apart are looked at."""
_DRIFT_CELLS = 32
_GRID = np.dstack(np.meshgrid(*[np.arange(INPUT_PX, dtype=np.float32)] * 2))


class Footage:
    """What it gives for a frame never depends on what was asked before.

    `interval_s` is the time between frames, or None for stills.
    """

    def __init__(
        self,
        read: Callable[[int], Pixels],
        settings: TrackSettings,
        frame: int,
        tip_px: Pair,
        interval_s: float | None,
    ) -> None:
        self._read, self._is_still = read, interval_s is None
        self.interval_s = interval_s or MOMENT_S
        self.stride = max(round(MOMENT_S / self.interval_s), 1)
        self.is_in_plane = settings.view == "in-plane"
        self.square, self.evidence = cache(self._square), cache(self._evidence)
        self._drifts, self.steadied = cache(self._drift), cache(self._steadied)
        self._own = frame
        self._is_inverted = False
        left, top, right, bottom = settings.crop_px or settings.region_px or (0, 0, None, None)
        crop = np.s_[top:bottom, left:right]
        pixels = read(frame)[crop]
        if self.is_in_plane:
            model = Path(settings.model) if settings.model else None
            self._detector = Detector(model, settings.entry_px)
            # Two frames tell a window from the screen round it, unless the tip says otherwise.
            for frames in ([frame - 1, frame],) * (frame > 0 and not self._is_still) + ([frame],):
                viewfinder = Viewfinder(Detector(model))
                for at in frames:
                    look = viewfinder.look(read(at)[crop], at, skip_repeat=False)
                if look and look.view.holds(np.subtract(tip_px, (left, top))):
                    break
            assert look is not None
            view = look.view
            self._is_inverted = not np.array_equal(look.square, view.square(pixels))
        else:
            view = View(find_sector(pixels).box)
        a, b, c, d = view.box
        # Dark tissue can pass for screen, but a tip lies in the sector.
        x, y = (max(math.ceil(each - 0.5), 0) for each in tip_px)
        box = box_round([(a + left, b + top, c + left, d + top), (x, y, x + 1, y + 1)])
        self.view = replace(view, box=box, probe_at=settings.probe_at or view.probe_at)
        origin_px = self.view.square_to_image(np.zeros(2))
        self._to_image = np.column_stack([*self.view.axes_px, origin_px])

    def to_square(self, points_px: Array) -> Array:
        """From x + iy in the image to (..., 2) in the view's square."""
        pairs_px = points_px.astype(np.complex64)[..., None].view(np.float32)
        return cv2.transform(pairs_px, cv2.invertAffineTransform(self._to_image))

    def to_image(self, places: Array) -> Array:
        """From (moments, rows, columns, 2) in the square to x + iy."""
        pairs_px = cv2.transform(np.concatenate(places), self._to_image)
        return pairs_px.view(np.complex64).reshape(places.shape[:-1])

    def _square(self, frame: int) -> Pixels:
        """The view's square of that frame, with its echoes bright."""
        square = self.view.square(self._read(frame))
        return ~square if self._is_inverted else square

    def drifted(self, frame: int, places: Array) -> Array:
        """Where the tissue at these places of the own square is in that frame's."""
        return places + sampled(
            self._drifts(frame), (places + 0.5) * (_DRIFT_CELLS / INPUT_PX) - 0.5
        )

    def _drift(self, frame: int) -> Array:
        """Coarse and without outliers, so that a needle's own movement is not taken for it."""
        size = _DRIFT_CELLS, _DRIFT_CELLS
        # Out of the plane the probe slides along the needle, so no tissue stays in view.
        if frame == self._own or not self.is_in_plane:
            return np.zeros((*size, 2), np.float32)
        finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        own, other = (_texture(self.square(at)) for at in (self._own, frame))
        flow = finder.calc(own, other, None)
        return cv2.blur(cv2.medianBlur(cv2.resize(flow, size), 5), (3, 3))

    def _steadied(self, frame: int) -> Array:
        """That frame's square, with its tissue put back where it is in the own frame."""
        greys = cv2.GaussianBlur(self.square(frame).astype(np.float32), (0, 0), 0.8)
        return sampled(greys, _GRID + cv2.resize(self._drifts(frame), greys.shape))

    def _evidence(self, frame: int) -> Evidence:
        """The network's maps, for the in-plane view only."""
        back = self.stride * max(round(LOOK_BACK_S / self.interval_s / self.stride), 1)
        earlier = self.square(max(frame - back, 0)) if frame and not self._is_still else None
        mirrorings = (False, True) if self._is_still else (frame // self.stride % 2 == 1,)
        return Look(self.view, self.square(frame), earlier, mirrorings).evidence(self._detector)


def _texture(square: Pixels) -> Pixels:
    """Saturated, so that a bright needle counts no more than the speckle round it."""
    return cv2.addWeighted(square, 8, cv2.blur(square, (15, 15)), -8, 128)


def sampled(plane: Array, places: Array) -> Array:
    """The plane's values at (rows, columns, 2) places."""
    return cv2.remap(plane, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
