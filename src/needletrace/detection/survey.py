"""Works out where a recording's sector is, which side the probe is on, and if it is inverted."""

from collections import deque

from needletrace.core.arrays import Box, Pixels, box_round
from needletrace.core.choices import Side
from needletrace.detection.detector import Detector
from needletrace.detection.screen import inversion_vote, live_window, sector_within
from needletrace.detection.view import View

_VOTE_KEPT = 0.7


class Surveyor:
    """Takes a frame now and then. Each survey builds on those before it."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._view: View | None = None
        self._boxes: deque[Box] = deque(maxlen=5)
        self._votes: dict[Side, float] = {}
        self._leanings: dict[Side, float] = {}
        """What the large network added to the first votes. It is too slow to ask again."""
        self._surveyed: Pixels | None = None
        self._window: Box | None = None
        self._inversion = 0.0

    def survey(self, pixels: Pixels) -> tuple[View, bool]:
        """The view, and whether echoes are dark on white. It keeps `pixels`."""
        before, self._surveyed = self._surveyed, pixels
        if before is not None:
            known, self._window = self._window, live_window(before, pixels, self._window)
            if self._window and not known:
                self._boxes.clear()
        vote = inversion_vote(self._detector, pixels)
        self._inversion = vote + _VOTE_KEPT * max(self._inversion, 0)
        pixels = ~pixels if self._inversion > 0 else pixels
        box = self._settled_box(sector_within(pixels, self._window))
        votes = self._detector.probe_votes(
            pixels, box, self._view.probe_at if self._view else "top"
        )
        if self._view is None:
            surer = self._detector.probe_votes(pixels, box, asks_large=True)
            self._leanings = {side: surer[side] - vote for side, vote in votes.items()}
        self._votes = {
            side: vote + self._leanings[side] + _VOTE_KEPT * self._votes.get(side, 0)
            for side, vote in votes.items()
        }
        view = View(box, max(self._votes, key=self._votes.__getitem__))
        self._view = self._view if view == self._view else view
        return self._view or view, self._inversion > 0

    def _settled_box(self, found: Box) -> Box:
        """The box round the last few sectors, since a dark part of one can pass for screen."""
        self._boxes.append(found)
        box = box_round(self._boxes)
        if self._view is None:
            return box
        moved_px = max(abs(new - old) for new, old in zip(box, self._view.box, strict=True))
        return box if moved_px > 8 * self._view.unit_px else self._view.box
