"""Prepares stills, and the frames of a recording, for the network."""

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2

from needletrace.core.arrays import Array, Pixels
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence, read_maps
from needletrace.detection.layout import network_inputs
from needletrace.detection.screen import inversion_vote
from needletrace.detection.sector import find_sector
from needletrace.detection.shaft import trace_ridge, trace_shaft
from needletrace.detection.survey import Surveyor
from needletrace.detection.view import View

# Long enough for a slow needle to show as a change, and short enough for the probe to stay put.
LOOK_BACK_S = 0.8
_LOOK_BACK_STEP_S = 0.03
# The sector and the probe's side are checked often at first, and then seldom.
_SURVEY_GAPS_S = (0.1, 2.0)
_REPEAT_GREY_LEVELS = 2
_LONGEST_REPEAT_S = 0.2
_MOST_GAIN = 4
# A shaft changes slowly, and is carried along with its tip in between.
_TRACE_GAP_S, _LEAST_ODDS_TO_TRACE = 0.14, 0.05


@dataclass(frozen=True, slots=True)
class Look:
    """All that the network needs for one frame, so that any thread can run it."""

    view: View
    square: Pixels
    earlier: Pixels | None
    mirrorings: tuple[bool, ...]
    pixels: Pixels | None = None
    """The whole image, if its shaft is to be traced."""
    time_s: float = 0.0
    asks_large: bool = False

    def evidence(self, detector: Detector) -> Evidence:
        """Averaging the logits keeps only what shows to each network, and in the mirror too."""
        inputs = network_inputs(self.square, self.earlier)
        first, *rest = (
            detector.maps(self.view, inputs, mirrored=mirrored, large=large)
            for mirrored in self.mirrorings
            for large in {False, self.asks_large and bool(detector.large)}
        )
        found = read_maps(sum(rest, first) / (len(rest) + 1) if rest else first, self.view)
        if self.pixels is None or not found.candidates or found.total_odds < _LEAST_ODDS_TO_TRACE:
            return found
        rough_px = trace_shaft(found, found.candidates[0].tip_px, found.candidates[0].heading)
        if rough_px is None:
            return found
        return replace(
            found, shaft=(rough_px, trace_ridge(self.pixels, rough_px, self.view.unit_px))
        )


def look_at_still(detector: Detector, pixels: Pixels) -> Look:
    """A dim image is first brought up to white, as the network knows best."""
    pixels = ~pixels if inversion_vote(detector, pixels) > 0 else pixels
    box = find_sector(pixels).box
    votes = detector.probe_votes(pixels, box, asks_large=True)
    view = View(box, max(votes, key=votes.__getitem__))
    square = view.square(pixels)
    gain = min(255 / max(int(square.max()), 1), _MOST_GAIN)
    square = cv2.convertScaleAbs(square, alpha=gain)
    return Look(view, square, None, (False, True), pixels, asks_large=True)


class Viewfinder:
    """Keeps a recording's view, and its frames of the last moment."""

    def __init__(self, detector: Detector, trace_gap_s: float = _TRACE_GAP_S) -> None:
        self._surveyor, self._trace_gap_s = Surveyor(detector), trace_gap_s
        self._thread = ThreadPoolExecutor(1, "surveyor")
        self._survey: Future[tuple[View, bool]] | None = None
        self._view: View | None = None
        self._is_inverted = self._mirrored = self._traced_mirrored = False
        self._next_survey_s = self._traced_s = -math.inf
        self._survey_gap_s = _SURVEY_GAPS_S[0]
        self._recent: deque[tuple[float, Array]] = deque()
        self._last: tuple[float, Array] | None = None

    def look(self, pixels: Pixels, time_s: float, *, skip_repeat: bool = True) -> Look | None:
        """None for a frame that repeats the last, as from a grabber that outpaces the scanner."""
        view = self._surveyed(pixels, time_s)
        square = view.square(pixels)
        square = ~square if self._is_inverted else square
        if skip_repeat and self._repeats(square, time_s):
            return None
        self._last = time_s, square
        recent = self._recent
        while len(recent) > 1 and time_s - recent[1][0] >= LOOK_BACK_S:
            recent.popleft()
        earlier = recent[0][1] if recent else None
        if not recent or time_s - recent[-1][0] >= _LOOK_BACK_STEP_S:
            recent.append(self._last)
        # Mirroring every other frame gives two opinions for the price of one.
        self._mirrored = not self._mirrored
        if time_s - self._traced_s < self._trace_gap_s:
            return Look(view, square, earlier, (self._mirrored,), time_s=time_s)
        self._traced_s = time_s
        self._mirrored = self._traced_mirrored = not self._traced_mirrored
        whole = ~pixels if self._is_inverted else pixels
        return Look(view, square, earlier, (self._mirrored,), whole, time_s=time_s)

    def _repeats(self, square: Pixels, time_s: float) -> bool:
        return (
            self._last is not None
            and time_s - self._last[0] < _LONGEST_REPEAT_S
            and cv2.norm(square, self._last[1], cv2.NORM_INF) <= _REPEAT_GREY_LEVELS
        )

    def _surveyed(self, pixels: Pixels, time_s: float) -> View:
        """Once the view has settled, a survey runs beside its frame and serves from the next."""
        self._take_survey()
        if time_s >= self._next_survey_s:
            self._survey = self._thread.submit(self._surveyor.survey, pixels.copy())
            # The second frame shows at once whether the picture is a window on a still screen.
            self._next_survey_s = time_s + (self._survey_gap_s if self._view else 0)
            self._survey_gap_s = min(2 * self._survey_gap_s, _SURVEY_GAPS_S[1])
            if self._survey_gap_s <= 4 * _SURVEY_GAPS_S[0] or not self._view:
                self._take_survey()
        assert self._view
        return self._view

    def _take_survey(self) -> None:
        if self._survey:
            (view, self._is_inverted), self._survey = self._survey.result(), None
            if view != self._view:
                self._view, self._last = view, None
                self._recent.clear()
