"""A recording's frames in the view that one of them gives, with the network's maps."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Pair, Pixels, box_round
from needletrace.core.settings import TrackSettings
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence
from needletrace.detection.looks import LOOK_BACK_S, Look, Viewfinder
from needletrace.detection.sector import find_sector
from needletrace.detection.view import View

MOMENT_S = 0.1
"""A hand keeps its pace for about this long, so only frames this far apart are looked at."""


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
        self._squares: dict[int, Pixels] = {}
        self._evidence: dict[int, Evidence] = {}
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

    def square(self, frame: int) -> Pixels:
        """The view's square of that frame, with its echoes bright."""
        if frame not in self._squares:
            square = self.view.square(self._read(frame))
            self._squares[frame] = ~square if self._is_inverted else square
        return self._squares[frame]

    def evidence(self, frame: int) -> Evidence:
        """The network's maps, for the in-plane view only."""
        if frame not in self._evidence:
            back = self.stride * max(round(LOOK_BACK_S / self.interval_s / self.stride), 1)
            earlier = self.square(max(frame - back, 0)) if frame and not self._is_still else None
            mirrorings = (False, True) if self._is_still else (frame // self.stride % 2 == 1,)
            look = Look(self.view, self.square(frame), earlier, mirrorings)
            self._evidence[frame] = look.evidence(self._detector)
        return self._evidence[frame]
