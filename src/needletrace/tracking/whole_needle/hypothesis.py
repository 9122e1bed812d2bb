"""One account of where the needle has been."""

import math
from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.evidence import Candidate, Evidence
from needletrace.tracking.whole_needle import motion
from needletrace.tracking.whole_needle.motion import Belief, Forecast

# Frames this close together share their mistakes, so between them they count as one opinion.
OPINION_S = 0.15

# A hypothesis earns trust from log odds above the bar, and from sliding along its own shaft.
_TRUST_BAR = 0.7
_SHAFT_WEIGHT = 1.0
_WORST_ODDS = -1.0
_TRUST_NEEDED = 1.2
# In a recording's first frame nothing can have slid yet, so a clear needle needs less.
_FIRST_FRAME_CREDIT = 0.6
_TRUST_RANGE = (-0.5, 8.0)
_TRUST_PER_UNIT_SLID = 0.25
_FAINTEST_SLIDING = -3.0
# A tip that has slid this far along its shaft is beyond doubt no fascia or old track.
_FULL_SLIDE_UNITS = 25.0
# Time tells a needle from its rivals better than one frame can, so they count only in part.
_RIVAL_WEIGHT = 0.3
# A hand that turns back parts from the forecast at twice its speed.
_DOUBT_PER_SPEED = 2.2
_EDGE_DOUBT_S = 0.6
_EDGE_UNITS = 10.0
# For this long, a tip has not left a nearby shadow to which the network still gives this share.
_STILL_HIDDEN_S = 1.0
_STILL_HIDDEN_SHARE = 0.03
_NEAR_SHADOW_UNITS = 25.0
_HEADING_LAG_S = 0.2
_STEADY_S = 0.1
_WORST_STEADY_ODDS = -4.0


@dataclass(frozen=True, slots=True)
class Tick:
    """What is known of a frame's time."""

    time_s: float
    interval_s: float
    pushed_mm: float | None
    """How far a robot has moved the needle since the last frame."""
    is_first: bool

    @property
    def weight(self) -> float:
        """The share of one independent opinion that this frame gives."""
        return min(self.interval_s / OPINION_S, 1.0)


@dataclass(slots=True)
class Step:
    """A hypothesis in one frame."""

    prior: Belief
    posterior: Belief
    transition: Array
    heading: Array
    candidate: Candidate | None
    log_odds: float
    """Of a tip here, by this frame alone."""
    unseen_s: float
    """Since the tip last showed."""
    unsupported_s: float
    """Since the tip or the shaft last showed."""
    doubt_px: float
    """How far a hand that changed its mind could have moved the tip while it was unseen."""
    slid: float = 0.0
    """The hypothesis's `slid` so far."""
    steady_odds: float = 0.0
    """The log odds of the last few frames, which take in both the plain and the mirrored look."""

    @property
    def seen(self) -> bool:
        return self.candidate is not None and self.candidate.shows

    def lines_up_with(self, point_px: Array, unit_px: float) -> bool:
        """Whether a point lies on the shaft, or on its way ahead."""
        (dx, dy), (cos, sin) = point_px - self.posterior.mean[:2], self.heading
        return abs(dy * cos - dx * sin) < 6 * unit_px + 0.15 * abs(dx * cos + dy * sin)


class Hypothesis:
    """A tip followed through time, with the trust that it has earned."""

    def __init__(
        self, candidate: Candidate, evidence: Evidence, tick: Tick, px_per_mm: float | None
    ) -> None:
        belief = motion.first_belief(candidate, evidence.view.unit_px, px_per_mm)
        odds = evidence.log_odds_near(candidate.tip_px, _RIVAL_WEIGHT)
        self.step = Step(belief, belief, np.eye(4), candidate.heading, candidate, odds, 0, 0, 0)
        self.step.steady_odds = odds
        self.trust = 0.0
        self.trusted = False
        """Once true it stays so: a needle that fades is still a needle."""
        self.vouched_for = False
        """Whether a person has put the tip on it."""
        self.denied_px: Array | None = None
        """Where it was in a frame that a person marked as having no needle."""
        self.entry_px: Array | None = None
        self.slid = 0.0
        """From 0 for a tip that has lain still, to 1 for one that has plainly slid."""
        self.has_shown = candidate.shows
        """False for one that has only ever been a guess at what a shadow hides."""
        self._last_seen_px = candidate.tip_px
        self._in_shadow_s = -math.inf
        self._travel = self._least_travel = self._most_travel = 0.0
        self._earn_trust(odds + _FIRST_FRAME_CREDIT * tick.is_first, evidence, tick, 0.0)

    @property
    def has_slid(self) -> bool:
        return self.trusted and self.slid == 1

    def forecast(self, tick: Tick, unit_px: float) -> Forecast:
        step = self.step
        return motion.forecast(
            step.posterior, step.heading, tick.interval_s, tick.pushed_mm, unit_px
        )

    def advance(
        self, ahead: Forecast, candidate: Candidate | None, evidence: Evidence, tick: Tick
    ) -> None:
        unit_px, last = evidence.view.unit_px, self.step
        if candidate is not None and self._is_shadows_edge(candidate, ahead, tick, evidence):
            candidate = replace(candidate, shows=False)
        prior, posterior = motion.correct(ahead, candidate, unit_px)
        heading, odds = last.heading, -math.inf
        if candidate is not None:
            pull = 1 - math.exp(-max(tick.interval_s, last.unsupported_s) / _HEADING_LAG_S)
            heading = heading + pull * (candidate.heading - heading) + 1e-9
            heading = heading / math.hypot(*heading)
            odds = evidence.log_odds_near(candidate.tip_px, _RIVAL_WEIGHT)
        self.step = Step(prior, posterior, ahead.transition, heading, candidate, odds, 0, 0, 0)
        if candidate is None:
            self.step.unsupported_s = last.unsupported_s + tick.interval_s
        slid_units = 0.0
        if self.step.seen:
            slid_units = self._slide(last, tick, unit_px)
            self._last_seen_px = posterior.mean[:2]
        else:
            self.step.unseen_s = last.unseen_s + tick.interval_s
            speed_px_s = 0 if tick.pushed_mm is not None else abs(posterior.mean[motion.SPEED])
            self.step.doubt_px = last.doubt_px + _DOUBT_PER_SPEED * speed_px_s * tick.interval_s
        self.step.slid = self.slid
        kept = math.exp(-tick.interval_s / _STEADY_S)
        self.step.steady_odds = kept * last.steady_odds + (1 - kept) * max(odds, _WORST_STEADY_ODDS)
        if candidate is not None:
            self._earn_trust(odds, evidence, tick, slid_units)

    def _is_shadows_edge(
        self, candidate: Candidate, ahead: Forecast, tick: Tick, evidence: Evidence
    ) -> bool:
        """Where a shaft runs into a shadow, either edge of the shadow can pass for its tip."""
        if not candidate.shows:
            self._in_shadow_s = tick.time_s
            return False
        since_s, unit_px = tick.time_s - self._in_shadow_s, evidence.view.unit_px
        hidden_share = sum(
            each.share
            for each in evidence.candidates
            if not each.shows
            and math.dist(each.tip_px, candidate.tip_px) < _NEAR_SHADOW_UNITS * unit_px
        )
        if since_s < _STILL_HIDDEN_S and hidden_share > _STILL_HIDDEN_SHARE:
            return True
        return (
            since_s < _EDGE_DOUBT_S
            and candidate.share < 1  # A person's word is never doubted.
            and math.dist(candidate.tip_px, self._last_seen_px) < _EDGE_UNITS * unit_px
            and (ahead.mean[:2] - candidate.tip_px) @ candidate.heading > _EDGE_UNITS / 2 * unit_px
        )

    def _slide(self, last: Step, tick: Tick, unit_px: float) -> float:
        """How much new ground the tip has covered, in units. Jitter and leaps cover none."""
        if not last.seen:
            return 0.0
        before = self._most_travel - self._least_travel
        moved_px = float((self.step.posterior.mean - last.posterior.mean)[:2] @ last.heading)
        expected_px = float(last.posterior.mean[motion.SPEED]) * tick.interval_s
        if moved_px * expected_px > 0:
            self._travel += min(moved_px, expected_px, key=abs) / unit_px
        self._least_travel = min(self._least_travel, self._travel)
        self._most_travel = max(self._most_travel, self._travel)
        covered = self._most_travel - self._least_travel
        self.slid = max(self.slid, min(covered / _FULL_SLIDE_UNITS, 1.0))
        return covered - before

    def _earn_trust(self, odds: float, evidence: Evidence, tick: Tick, slid_units: float) -> None:
        with_shaft = odds + _SHAFT_WEIGHT * evidence.shaft_log_odds
        earned = tick.weight * (max(with_shaft, _WORST_ODDS) - _TRUST_BAR)
        if odds > _FAINTEST_SLIDING:
            earned += _TRUST_PER_UNIT_SLID * slid_units
        self.trust = min(max(self.trust + earned, _TRUST_RANGE[0]), _TRUST_RANGE[1])
        self.trusted |= self.trust >= _TRUST_NEEDED
