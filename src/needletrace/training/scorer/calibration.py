"""Sets the radius and the thresholds of the statuses, on cases that the scorer has not learnt."""

from collections.abc import Iterable

import numpy as np

from needletrace.tracking.whole_needle.scorer import Calibration, Scorer
from needletrace.tracking.whole_needle.sightings import CLOSE, best_guess
from needletrace.training.scorer.cases import Case

# Of needle-free stills of real tissue, the shares that may get any tip, and a `seen` one.
_FALSE_TIPS, _FALSE_SEEN = 0.05, 0.01
_WRONG_AMONG_SEEN = 0.01
_RADIUS_HOLDS = 0.955


def calibrate(cases: Iterable[Case], scorer: Scorer) -> Calibration:
    bare, rows = [], []
    for case in cases:
        for proposals, truth in case.proposals(scorer):
            guess = best_guess(proposals) if proposals.tips else None
            if case.is_bare:
                bare.append(guess.confidence if guess else 0.0)
            if guess is None:
                continue
            error = np.inf
            if truth.tip_px is not None:
                error_px = abs(proposals.tips[guess.index][0] - truth.tip_px)
                error = error_px / proposals.observation.evidence.view.unit_px
            is_narrow = guess.shows and guess.radius(0.95) < CLOSE
            rows.append(
                (guess.confidence, is_narrow, error, np.interp(error, guess.radii, guess.held))
            )
    confidence, is_narrow, error, needed = np.array(sorted(rows, reverse=True)).T
    least, false_seen = np.quantile(bare, [1 - _FALSE_TIPS, 1 - _FALSE_SEEN])
    wrong_share = np.cumsum(is_narrow * (error > CLOSE)) / np.maximum(is_narrow.cumsum(), 1)
    safe = confidence[wrong_share <= _WRONG_AMONG_SEEN].min(initial=1)
    is_given = np.isfinite(error) & (confidence >= least)
    coverage = np.quantile(needed[is_given], _RADIUS_HOLDS) if is_given.any() else 0.95
    return Calibration(float(coverage), float(least), float(max(safe, false_seen)))
