"""Carries several accounts of the needle through time, forwards or backwards."""

import math
from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.evidence import Candidate, Evidence
from needletrace.tracking.whole_needle import motion
from needletrace.tracking.whole_needle.clues import LENGTH_SCALE, Clue
from needletrace.tracking.whole_needle.motion import Belief, Tick

# The density, to the square unit, below which a candidate is likelier new than a known tip.
_NEWCOMER = 2e-6
_LONGEST_UNSUPPORTED_S = 1.5
_MEMORY_S = np.array([[0.1], [0.5], [2.5]])
_REMEMBERED = slice(Clue.LOG_ODDS, Clue.RIVALS + 1)
_MOVES = 3
MEMORY_SHAPE = (len(_MEMORY_S), _REMEMBERED.stop + _MOVES)
_STATE = 7
HISTORY_SIZE = _STATE + math.prod(MEMORY_SHAPE)


@dataclass(frozen=True, slots=True)
class Observation:
    """One frame, as the tracker needs it."""

    time_s: float
    evidence: Evidence
    pose: Array | None = None


@dataclass(slots=True)
class Hypothesis:
    """A tip in one frame, with what the frames that led to it have shown."""

    belief: Belief
    candidate: Candidate | None
    memory: Array
    """Clues and moves, fading at three rates. All start from 0, so their size also tells age."""
    abruptness: float = 0.0
    unsupported_s: float = 0.0
    """Since any candidate bore it out, even one in a shadow."""
    length: float = 0.0
    """Of the needle that is in the image, in units."""
    probability: float = 0.0


def carried(hypotheses: list[Hypothesis], old: Array, new: Array) -> list[Hypothesis]:
    """Where tips that stay in the tissue show, once the probe has moved between two poses."""
    if old.tolist() == new.tolist():
        return hypotheses
    matrix = np.linalg.lstsq(new[:, :2], old[:, (0, 1, 3)] - new[:, 3:] * (0, 0, 1))[0]
    right, down, shift = (matrix[0] + 1j * matrix[1]).tolist()

    def moved(belief: Belief) -> Belief:
        tip_px, heading = (right * each.real + down * each.imag for each in belief[:2])
        return belief._replace(tip_px=tip_px + shift, heading=heading / (abs(heading) or 1) or 1)

    return [replace(each, belief=moved(each.belief)) for each in hypotheses]


def successors(before: list[Hypothesis], now: Observation, tick: Tick) -> list[Hypothesis]:
    """One for each candidate, grown from its likeliest forerunner, and those that run on unseen."""
    forecasts = [motion.forecast(each.belief, tick) for each in before]
    heirs: list[list[tuple[float, float, Candidate]]] = [[] for _ in before]
    grown, candidates = [], now.evidence.candidates
    fits = [motion.likelihoods(ahead, candidates, tick) for ahead in forecasts]
    standings = [0.02 + each.probability for each in before]
    for at, candidate in enumerate(candidates):
        claims = [sum(fit[at]) * standing for fit, standing in zip(fits, standings, strict=True)]
        if max(claims, default=0) > _NEWCOMER:
            steady, abrupt = fits[best := claims.index(max(claims))][at]
            weight = (steady + abrupt) * candidate.odds
            heirs[best].append((weight, abrupt / (steady + abrupt), candidate))
        else:
            belief = motion.first_belief(candidate, tick)
            grown.append(Hypothesis(belief, candidate, np.zeros(MEMORY_SHAPE)))
    for parent, ahead, own in zip(before, forecasts, heirs, strict=True):
        most = max((weight for weight, _, _ in own), default=0)
        for weight, abruptness, candidate in own:
            belief = motion.corrected(ahead, candidate, abruptness, tick)
            grown.append(_heir(parent, belief, candidate, abruptness, weight / most, tick))
            if weight == most and (stopped := motion.halted(belief, candidate)):
                grown.append(_heir(parent, stopped, candidate, 1.0, 1.0, tick))
        is_explained = any(abruptness < 0.9 for _, abruptness, _ in own)
        if not is_explained and parent.unsupported_s < _LONGEST_UNSUPPORTED_S:
            grown.append(_heir(parent, ahead, None, 0.0, 1.0, tick))
    return grown


def _heir(
    parent: Hypothesis,
    belief: Belief,
    candidate: Candidate | None,
    abruptness: float,
    share: float,
    tick: Tick,
) -> Hypothesis:
    """`share` is how much of its parent's past it may claim."""
    old, elapsed_s = parent.belief, abs(tick.interval_s)
    moved = ((belief.tip_px - old.tip_px) / old.heading).real / tick.unit_px
    return Hypothesis(
        belief,
        candidate,
        parent.memory * share,
        abruptness,
        0.0 if candidate else parent.unsupported_s + elapsed_s,
        max(parent.length + moved, 1e-6),
    )


def remembered_share(histories: Array) -> float:
    """The most that the detector has lately believed in a tip, from any of its histories."""
    memories = histories.reshape(-1, HISTORY_SIZE)[:, _STATE:].reshape(-1, MEMORY_SHAPE[1])
    return float(memories[:, Clue.SHARE].max())


def remember(hypotheses: list[Hypothesis], clues: Array, tick: Tick) -> Array:
    """Adds a frame's clues to each one's memory, and gives its history as (hypotheses, numbers).

    Its speed is left out. Real tissue slides too and real needles rest, far more than simulated
    ones, and the detector has already weighed the frame's change.
    """
    states, moves, elapsed_s = [], [], abs(tick.interval_s)
    for each, (share, length) in zip(
        hypotheses, clues[:, [Clue.SHARE, Clue.LENGTH]].tolist(), strict=True
    ):
        belief, candidate = each.belief, each.candidate
        pull = share * min(elapsed_s / 0.1, 1) if each.length else 1
        each.length += pull * (length * LENGTH_SCALE - each.length) + 1e-6
        moves.append((1, belief.unplaced_s == 0, each.abruptness))
        states.append(
            (
                *(1, each.abruptness),
                math.log(belief.along / tick.unit_px**2 + 0.1) / 4,
                math.log(candidate.sd_px / tick.unit_px) if candidate else 1,
                *(math.sqrt(belief.unplaced_s), math.sqrt(each.unsupported_s)),
                2 * math.tanh(each.length / 20) - 1,
            )
        )
    news = np.hstack([clues[:, _REMEMBERED], moves])[:, None]
    memories = np.array([each.memory for each in hypotheses])
    memories += (news - memories) * -np.expm1(-elapsed_s / _MEMORY_S)
    for each, memory in zip(hypotheses, memories, strict=True):
        each.memory = memory
    return np.hstack([states, memories.reshape(len(states), -1)])
