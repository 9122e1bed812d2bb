"""Chooses which hypothesis to report in each frame, or none: the best path through them."""

import math
from collections.abc import Sequence

from needletrace.detection.evidence import SAME_TIP_UNITS
from needletrace.tracking.whole_needle.hypotheses import Record
from needletrace.tracking.whole_needle.hypothesis import Hypothesis, Step

Scores = dict[Hypothesis | None, float]
"""The best total of any path that ends on each hypothesis. None stands for "no needle"."""

_SWITCH_COST = 0.8
# A trusted needle is reported for as long as its log odds stay above this.
_HOLD_BAR = -1.5
_SLID_BONUS = 2.3
# Once a needle has been seen to slide, what lies still is likelier its old track, or fascia.
_STILL_PENALTY = 4.0
_UNMOVED_PENALTY = 4.0
_FIRST_MOVE = 0.1
_VOUCHED_BONUS = 8.0
# How long a tip is predicted with nothing at all to go on.
_BLIND_S = 1.3
_BLIND_REWARD = 0.2
_SHAFT_WEIGHT = 0.7


def extend(scores: Scores, record: Record) -> tuple[Scores, Hypothesis | None]:
    """The scores after one more frame, and the leader before it, from which paths may switch."""
    leader = max(scores, key=scores.__getitem__)
    floor = scores[leader] - _SWITCH_COST
    extended: Scores = {None: max(scores[None], floor) - floor}
    for hypothesis, step in record.steps.items():
        if hypothesis.trusted and not _is_denied(hypothesis, step, record):
            kept = max(scores.get(hypothesis, floor), floor) - floor
            extended[hypothesis] = kept + record.tick.weight * _reward(hypothesis, step, record)
    return extended, leader


def best_path(scores: Scores, records: Sequence[Record]) -> list[Hypothesis | None]:
    """One choice for each record, given the scores before the first."""
    history = []
    for record in records:
        before = scores
        scores, leader = extend(scores, record)
        history.append((before, leader))
    path = [max(scores, key=scores.__getitem__)]
    for before, leader in reversed(history[1:]):
        stays = path[-1] in before and before[path[-1]] >= before[leader] - _SWITCH_COST
        path.append(path[-1] if stays else leader)
    return path[::-1]


def _is_denied(hypothesis: Hypothesis, step: Step, record: Record) -> bool:
    """A needle that slid was real, so "no needle" denies only its stay in that one place."""
    if hypothesis.denied_px is None:
        return False
    reach_px = SAME_TIP_UNITS * record.evidence.view.unit_px
    is_there = math.dist(step.posterior.mean[:2], hypothesis.denied_px) < reach_px
    return is_there or not (hypothesis.has_slid or hypothesis.vouched_for)


def _reward(hypothesis: Hypothesis, step: Step, record: Record) -> float:
    if step.candidate is None:
        reward = _BLIND_REWARD if step.unsupported_s < _BLIND_S else -3.0
    else:
        # The odds of a hidden tip are spread over the whole shadow.
        odds = step.log_odds if step.seen else max(step.log_odds, _HOLD_BAR + 0.5)
        reward = odds - _HOLD_BAR + _SLID_BONUS * hypothesis.slid
        reward += _SHAFT_WEIGHT * record.evidence.shaft_log_odds
        reward += _VOUCHED_BONUS * hypothesis.vouched_for
    if record.after_sliding and not hypothesis.vouched_for:
        reward -= _STILL_PENALTY * (1 - hypothesis.slid)
        # Before it moved, this may have been a speck where the needle later came in.
        if step.slid < _FIRST_MOVE:
            reward -= _UNMOVED_PENALTY * hypothesis.slid
    return reward
