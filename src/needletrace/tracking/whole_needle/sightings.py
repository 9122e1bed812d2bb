"""Turns a frame's scored proposals into its answer: a status, a shaft and an honest radius."""

import math
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.curve import path_length
from needletrace.core.track import SEEN_SHARE_OF_SECTOR, Status
from needletrace.detection.layout import INPUT_PX
from needletrace.tracking.method import Sighting
from needletrace.tracking.whole_needle.clues import Clue
from needletrace.tracking.whole_needle.hypotheses import remembered_share
from needletrace.tracking.whole_needle.proposals import HISTORIES, Proposals
from needletrace.tracking.whole_needle.scorer import Calibration, Score, probabilities, reach
from needletrace.tracking.whole_needle.shafts import Shafts

CLOSE = SEEN_SHARE_OF_SECTOR * INPUT_PX
"""In units. `confidence` is the probability of a tip this close to the one given."""
# It takes far less to go on following a needle that has been seen than to report a new one.
_SHARE_TO_GO_ON = 0.3
_LONGEST_GAP_S = 1.0
# Under a clamped probe an old track stays as steady as any needle, so staying is not enough.
_LEAST_SHARE_TO_BE_SEEN = 0.7
# Hidden tips are too few to weigh in the calibration, and a hand may turn back unseen.
_HIDDEN_PRICE_SHARE = 0.33


@dataclass(frozen=True, slots=True)
class BestGuess:
    """The proposal with the most odds round it."""

    index: int
    confidence: float
    presence: float
    """The probability of a needle on its line, whose tip may be hidden or hard to place."""
    radii: Array
    held: Array
    """The probability that the tip is within each of `radii` units, if there is a needle."""
    rivals: float
    """The probability of the proposals that are not close to it."""
    shows: bool

    def radius(self, price: float) -> float:
        return float(self.radii[np.argmax(self.held - price * np.log(self.radii))])


def best_guess(proposals: Proposals) -> BestGuess:
    scores, tips_px = proposals.scores, np.array([tip for tip, _ in proposals.tips])
    here, elsewhere = probabilities(scores)
    unit_px = proposals.observation.evidence.view.unit_px
    distances = np.abs(tips_px - tips_px[:, None]) / unit_px
    index = int(np.argmax(np.maximum(1 - distances / CLOSE, 0) @ here + here / 10))
    radii, within = reach(scores, here, elsewhere, distances[index])
    is_close = distances[index] < CLOSE
    tip_px, heading = proposals.tips[index]
    is_in_line = np.abs(((tips_px - tip_px) / heading).imag) < CLOSE * unit_px
    return BestGuess(
        index,
        confidence=float(np.interp(CLOSE, radii, within)),
        presence=float(here @ is_in_line),
        radii=radii,
        held=within / (here.sum() + elsewhere),
        rivals=float(here @ ~is_close),
        shows=bool((here * is_close) @ np.tanh(scores[:, Score.SHOWS] / 2) > 0),
    )


class Reporter:
    """Takes the frames in order."""

    def __init__(self, calibration: Calibration, pixel_aspect: float = 1.0) -> None:
        self._calibration = calibration
        self._shafts = Shafts(pixel_aspect)
        self._absence = "no-needle"
        self._followed_until_s = -math.inf

    def sighting(self, proposals: Proposals) -> Sighting:
        sighting = self._sighting(proposals)
        if sighting.shaft_px is None:
            self._shafts.lose()
        return sighting

    def _sighting(self, proposals: Proposals) -> Sighting:
        calibration = self._calibration
        if not proposals.tips:
            return Sighting("absent", reason=self._absence)
        guess, unit_px = best_guess(proposals), proposals.observation.evidence.view.unit_px
        time_s = proposals.observation.time_s
        is_followed = time_s <= self._followed_until_s
        if guess.presence < calibration.least_presence * (_SHARE_TO_GO_ON if is_followed else 1):
            return Sighting("absent", guess.confidence, reason=self._absence)
        status, reason = self._verdict(proposals, guess)
        tip, length = proposals.tips[guess.index], proposals.hypotheses[guess.index].length
        shaft_px, bend_sd = self._shafts.at(proposals.observation, *tip, length, status == "seen")
        if status == "seen" and self._shafts.fading.has_faded:
            status, reason = "uncertain", "left-plane"
        if status == "seen":
            # A needle that is well in cannot be gone at once.
            is_well_in = path_length(shaft_px) > 2 * CLOSE * unit_px
            self._absence = "left-plane" if is_well_in else "no-needle"
        if self._absence == "left-plane" and (is_followed or status == "seen"):
            self._followed_until_s = time_s + _LONGEST_GAP_S
        price = calibration.radius_price * (_HIDDEN_PRICE_SHARE if status == "predicted" else 1)
        radius_px = guess.radius(price) * unit_px
        return Sighting(
            status, guess.confidence, shaft_px, radius_px, reason, unit_px * INPUT_PX, bend_sd
        )

    def _verdict(self, proposals: Proposals, guess: BestGuess) -> tuple[Status, str]:
        candidate = proposals.hypotheses[guess.index].candidate
        clues = proposals.features[guess.index]
        likeliest = candidate or next(iter(proposals.observation.evidence.candidates), None)
        if not guess.shows or (likeliest and likeliest.shows < 0.5):
            has_shaft = max(clues[Clue.SHAFT_CLOSE], clues[Clue.SHAFT_BEHIND]) > 0.2
            return "predicted", "shadow" if candidate or has_shaft else "left-plane"
        has_rival = guess.rivals > (1 - guess.confidence) / 3
        share = max(clues[Clue.SHARE], remembered_share(clues[HISTORIES]))
        is_clear = candidate and share >= _LEAST_SHARE_TO_BE_SEEN
        if is_clear and guess.confidence >= self._calibration.seen_confidence:
            return "seen", "rival" if has_rival else "vague"
        doubt = "rival" if has_rival else "faint"
        return "uncertain" if candidate else "predicted", doubt
