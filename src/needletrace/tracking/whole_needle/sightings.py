"""Turns a chosen tip into a sighting, with a shaft and an honest radius."""

import math

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.curve import path_length, points_at
from needletrace.core.track import Status
from needletrace.detection.evidence import Candidate, Evidence
from needletrace.detection.shaft import straight_shaft, trace_shaft
from needletrace.tracking.method import Sighting
from needletrace.tracking.whole_needle.hypotheses import Record
from needletrace.tracking.whole_needle.hypothesis import Hypothesis
from needletrace.tracking.whole_needle.motion import Belief, widest_sd

# The radius that holds 95% of a two-dimensional Laplace law, in standard deviations.
_R95_PER_SD = 2.74
# No image fixes a tip more finely than its pulse, which the network cannot know of a new scanner.
_LEAST_SD_UNITS = 0.8
# Set so that under 3% of the needle-free backgrounds that training left out reach it.
_LEAST_STILL_SCORE = 0.3
_LEAST_SEEN_ODDS = -1.0
_SHAFT_WEIGHT = 0.7
# A doubtful tip is also placed less well than the network expects.
_WIDENING_IN_DOUBT = 1.0
_SLIDING_RIVAL = 0.3
_FAVOUR_PER_TRUST = 0.4
_STUB_UNITS = 14.0
_LEAST_STUB_ODDS = 0.0


def absent(evidence: Evidence) -> Sighting:
    return Sighting("absent", evidence.best_share)


def from_still(evidence: Evidence) -> Sighting:
    """The likeliest tip, unless it or its shaft is too doubtful."""
    if evidence.best_share * math.sqrt(evidence.shaft_clarity) < _LEAST_STILL_SCORE:
        return absent(evidence)
    best, unit_px = evidence.candidates[0], evidence.view.unit_px
    shaft_px = trace_shaft(evidence, best.tip_px, best.heading)
    if shaft_px is None:
        shaft_px = straight_shaft(best.tip_px, best.heading, _STUB_UNITS * unit_px)
    radius_px = _radius_px(best.tip_px, best, evidence, favour=1.0)
    status: Status = "seen" if best.shows else "predicted"
    return Sighting(status, evidence.best_share, shaft_px, radius_px)


def from_track(hypothesis: Hypothesis, record: Record, belief: Belief, doubt_px: float) -> Sighting:
    """`belief` is the hypothesis's posterior in this frame, or that smoothed by later frames."""
    evidence, step, tip_px = record.evidence, record.steps[hypothesis], belief.mean[:2]
    shaft_px = _shaft_to_entry(hypothesis, record, tip_px)
    if shaft_px is None:
        return absent(evidence)
    # At the sector's edge, any speck passes for the last of a needle that has been pulled out.
    entry_px, stub_px = hypothesis.entry_px, _STUB_UNITS * evidence.view.unit_px
    is_stub = entry_px is not None and math.dist(tip_px, entry_px) < stub_px
    if is_stub and step.log_odds < _LEAST_STUB_ODDS and not hypothesis.vouched_for:
        return absent(evidence)
    if step.candidate is not None and step.seen:
        return _sighted(hypothesis, record, step.candidate, shaft_px)
    unit_px = evidence.view.unit_px
    sd_px = math.hypot(widest_sd(belief.covariance), _LEAST_SD_UNITS * unit_px)
    radius_px = _R95_PER_SD * sd_px + doubt_px
    if step.candidate is not None:  # The tip may be anywhere in the shadow.
        radius_px = max(radius_px, _radius_px(tip_px, step.candidate, evidence, favour=1.0))
    return Sighting("predicted", min(0.5, 8 * unit_px / radius_px), shaft_px, radius_px)


def _sighted(
    hypothesis: Hypothesis, record: Record, candidate: Candidate, shaft_px: Array
) -> Sighting:
    """For a frame that shows the tip, however faintly."""
    evidence, step, tip_px = record.evidence, record.steps[hypothesis], shaft_px[0]
    favour = math.exp(_FAVOUR_PER_TRUST * max(hypothesis.trust, 0))
    share = evidence.share_near(candidate.tip_px)
    sds = _R95_PER_SD * (1 + _WIDENING_IN_DOUBT * (1 - share))
    radius_px = _radius_px(tip_px, candidate, evidence, favour, sds)
    for rival in record.steps.values():
        # Whatever else slides is on the needle too, so time cannot say which is its tip.
        if rival is not step and rival.seen and rival.slid > _SLIDING_RIVAL:
            apart_px = math.dist(rival.posterior.mean[:2], tip_px)
            radius_px = max(radius_px, apart_px + 4 * evidence.view.unit_px)
    odds = step.steady_odds + _SHAFT_WEIGHT * evidence.shaft_log_odds
    status: Status = "seen" if odds >= _LEAST_SEEN_ODDS or candidate.share == 1 else "predicted"
    return Sighting(status, favour * share / (favour * share + 1 - share), shaft_px, radius_px)


def _shaft_to_entry(hypothesis: Hypothesis, record: Record, tip_px: Array) -> Array | None:
    """This frame's curve, run back to a steadied entry. None for a tip that has left the image."""
    evidence, step = record.evidence, record.steps[hypothesis]
    stub_px = _STUB_UNITS * evidence.view.unit_px
    shaft_px = trace_shaft(evidence, tip_px, step.heading)
    if shaft_px is not None and step.seen:
        known_px = shaft_px[-1] if hypothesis.entry_px is None else hypothesis.entry_px
        hypothesis.entry_px = known_px + record.tick.weight / 2 * (shaft_px[-1] - known_px)
    if shaft_px is None:
        shaft_px = straight_shaft(tip_px, step.heading, stub_px)
    if hypothesis.entry_px is None:
        return shaft_px
    is_out = (tip_px - hypothesis.entry_px) @ step.heading <= 0 or not evidence.view.holds(tip_px)
    if is_out and not step.seen:
        return None
    length_px = path_length(shaft_px)
    length_px += math.dist(tip_px, hypothesis.entry_px) - math.dist(tip_px, shaft_px[-1])
    return points_at(shaft_px, np.linspace(0, max(length_px, stub_px / 2), len(shaft_px)))


def _radius_px(
    tip_px: Array,
    chosen: Candidate,
    evidence: Evidence,
    favour: float,
    own_sds: float = _R95_PER_SD,
) -> float:
    """Wide enough for the chosen peak, and for its rivals until only 5% of the odds lie outside.

    `favour` is how much more the chosen peak counts than this frame alone would say.
    """
    least_px = _LEAST_SD_UNITS * evidence.view.unit_px

    def reach_px(each: Candidate, sds: float) -> float:
        sd_px = math.hypot(widest_sd(each.covariance_px), least_px)
        return math.hypot(math.dist(each.tip_px, tip_px), sds * sd_px)

    radius_px = reach_px(chosen, own_sds)
    rivals = [
        (reach_px(each, 2.0), each.share) for each in evidence.candidates if each is not chosen
    ]
    spare = 0.05 * (favour * chosen.share + sum(share for _, share in rivals))
    for rival_px, share in sorted(rivals, reverse=True):
        spare -= share
        if spare < 0:
            return max(radius_px, rival_px)
    return radius_px
