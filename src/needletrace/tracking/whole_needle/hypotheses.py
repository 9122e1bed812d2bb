"""Carries several hypotheses through time, and shares each frame's candidates among them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.clip import Frame
from needletrace.detection.evidence import SAME_TIP_UNITS, Candidate, Evidence
from needletrace.tracking.whole_needle import motion
from needletrace.tracking.whole_needle.hypothesis import OPINION_S, Hypothesis, Step, Tick

_MOST_HYPOTHESES = 5
_LEAST_SHARE_TO_START = 0.008
# How long a hypothesis outlives its evidence.
_PATIENCE_S = 0.3
_TRUSTED_PATIENCE_S = 2.0
_MEMORY_S = 5.0
_LEAST_SHARE_TO_RETURN = 0.06
_RETURN_S = 0.3
_GATE = 10.0
_HEADING_SD_RAD = 0.3


@dataclass(frozen=True, slots=True)
class Record:
    """Every hypothesis in one frame."""

    tick: Tick
    evidence: Evidence
    steps: dict[Hypothesis, Step]
    after_sliding: bool
    """Whether a needle has lately been seen to slide."""


class Hypotheses:
    def __init__(self, spacing_mm: Pair | None) -> None:
        self._spacing_mm = spacing_mm
        self._alive: list[Hypothesis] = []
        self._sliding_s = -math.inf
        self._time_s: float | None = None
        self._depth_mm: float | None = None

    def advance(self, frame: Frame, evidence: Evidence) -> Record:
        tick = self._tick(frame)
        unit_px = evidence.view.unit_px
        free = list(evidence.candidates)
        for hypothesis in self._alive:
            ahead = hypothesis.forecast(tick, unit_px)
            # A guess in a shadow must not swallow the real needle as that comes near.
            its_kind = [each for each in free if hypothesis.has_shown or not each.shows]
            candidate = _best_match(hypothesis.step, ahead, its_kind, unit_px)
            hypothesis.advance(ahead, candidate, evidence, tick)
            if candidate is not None:
                free = _apart_from(candidate, free, unit_px)
        while free and free[0].share >= _LEAST_SHARE_TO_START:
            self._alive.append(
                Hypothesis(free[0], evidence, tick, self._px_per_mm(free[0].heading))
            )
            free = _apart_from(free[0], free, unit_px)
        kept = (each for each in self._alive if _is_worth_keeping(each, evidence))
        self._alive = sorted(kept, key=_standing, reverse=True)[:_MOST_HYPOTHESES]
        steps = {each: each.step for each in self._alive}
        if any(each.has_slid and step.seen for each, step in steps.items()):
            self._sliding_s = tick.time_s
        return Record(tick, evidence, steps, tick.time_s - self._sliding_s < _MEMORY_S)

    def advance_to_anchor(self, frame: Frame, evidence: Evidence, tip_px: Pair | None) -> Record:
        """As `advance`, where a person has placed the tip, or said that there is none."""
        if tip_px is None:
            record = self.advance(frame, evidence)
            for hypothesis, step in record.steps.items():
                hypothesis.denied_px = step.posterior.mean[:2]
            return replace(record, steps={})
        record = self.advance(frame, replace(evidence, candidates=[_anchor(evidence, tip_px)]))
        for hypothesis, step in record.steps.items():
            if step.seen:
                hypothesis.vouched_for = hypothesis.trusted = True
        return record

    def _tick(self, frame: Frame) -> Tick:
        assert frame.time_s is not None
        interval_s = OPINION_S if self._time_s is None else max(frame.time_s - self._time_s, 1e-3)
        pushed_mm = None
        if frame.depth_mm is not None and self._depth_mm is not None:
            pushed_mm = frame.depth_mm - self._depth_mm
        tick = Tick(frame.time_s, interval_s, pushed_mm, is_first=self._time_s is None)
        self._time_s, self._depth_mm = frame.time_s, frame.depth_mm
        return tick

    def _px_per_mm(self, heading: Array) -> float | None:
        return None if self._spacing_mm is None else 1 / math.hypot(*(heading * self._spacing_mm))


def _best_match(
    step: Step, ahead: motion.Forecast, candidates: list[Candidate], unit_px: float
) -> Candidate | None:
    best, best_score = None, -math.inf
    for candidate in candidates:
        # The longer a tip has been gone, the more places it could be, and the clearer it must be.
        gone_s = step.unseen_s if candidate.shows else step.unsupported_s
        if candidate.share < _LEAST_SHARE_TO_RETURN * min(gone_s / _RETURN_S, 1):
            continue
        turn_rad = math.acos(min(max(float(candidate.heading @ step.heading), -1), 1))
        surprise = motion.surprise(ahead, candidate, unit_px) + (turn_rad / _HEADING_SD_RAD) ** 2
        if surprise > _GATE and not _reappears(step, ahead, candidate, unit_px):
            continue
        score = math.log(candidate.share) - min(surprise, _GATE) / 3
        if score > best_score:
            best, best_score = candidate, score
    return best


def _reappears(step: Step, ahead: motion.Forecast, candidate: Candidate, unit_px: float) -> bool:
    """Whether a clear tip lies on the line of one that was lost, within the hand's reach."""
    if step.seen or candidate.share < 0.5 or candidate.heading @ step.heading < 0.95:
        return False
    along_px = (candidate.tip_px - ahead.mean[:2]) @ step.heading
    is_in_reach = abs(along_px) < step.doubt_px + 15 * unit_px
    return is_in_reach and step.lines_up_with(candidate.tip_px, unit_px)


def _apart_from(taken: Candidate, candidates: list[Candidate], unit_px: float) -> list[Candidate]:
    """Leaves out the weaker peaks of the same tip."""
    return [
        each
        for each in candidates
        if each.share > taken.share
        or math.dist(each.tip_px, taken.tip_px) > SAME_TIP_UNITS * unit_px
    ]


def _is_worth_keeping(hypothesis: Hypothesis, evidence: Evidence) -> bool:
    """One that has coasted out of the image must not live on to claim the next needle."""
    may_return = hypothesis.trusted and evidence.view.holds(hypothesis.step.posterior.mean)
    patience_s = _TRUSTED_PATIENCE_S if may_return else _PATIENCE_S
    return hypothesis.step.unsupported_s <= patience_s


def _standing(hypothesis: Hypothesis) -> float:
    """Who picks first, and who is dropped last."""
    step = hypothesis.step
    return (
        10 * hypothesis.vouched_for
        + hypothesis.trust
        + max(step.log_odds, -9) / 2
        + 3 * hypothesis.trusted
    )


def _anchor(evidence: Evidence, tip_px: Pair) -> Candidate:
    point_px = np.array(tip_px)
    covariance_px = np.eye(2) * evidence.view.unit_px**2
    return Candidate(point_px, covariance_px, evidence.heading_at(point_px), 1.0, True)
