"""Sets the radius and the thresholds of the statuses, on cases that the scorer has not learnt."""

from collections.abc import Iterable

import numpy as np

from needletrace.tracking.whole_needle.scorer import Calibration, Scorer
from needletrace.tracking.whole_needle.sightings import CLOSE, best_guess
from needletrace.training.scorer.cases import Case

# Of needle-free stills of real tissue, the shares that may get any tip, and a `seen` one.
_FALSE_TIPS, _FALSE_SEEN = 0.07, 0.005
# These cases are made to mislead, with arrows, old tracks and second needles. On ordinary clips
# the same thresholds give under 2% wrong, and radii that hold over 95%.
_WRONG_AMONG_SEEN = 0.045
_RADIUS_HOLDS = 0.92
_PRICES = np.geomspace(0.003, 0.2, 24)


def calibrate(cases: Iterable[Case], scorer: Scorer) -> Calibration:
    bare, rows = [], []
    for case in cases:
        for proposals, truth in case.proposals(scorer):
            guess = best_guess(proposals) if proposals.tips else None
            if case.is_bare:
                bare.append((guess.presence, guess.confidence) if guess else (0.0, 0.0))
            if guess is None:
                continue
            error = np.inf
            if truth.tip_px is not None:
                error_px = abs(proposals.tips[guess.index][0] - truth.tip_px)
                error = error_px / proposals.observation.evidence.view.unit_px
            rows.append(
                (
                    guess.confidence,
                    guess.presence,
                    case.weight,
                    guess.shows,
                    error,
                    *map(guess.radius, _PRICES),
                )
            )
    table = np.array(sorted(rows, reverse=True))
    (confidences, presences, weights, shows, errors), radii = table[:, :5].T, table[:, 5:]
    least, false_seen = np.quantile(bare, [1 - _FALSE_TIPS, 1 - _FALSE_SEEN], axis=0).diagonal()

    given = weights * (np.isfinite(errors) & (presences >= least))
    holds = given @ (errors[:, None] <= radii) >= _RADIUS_HOLDS * given.sum()
    dearest = int(np.flatnonzero(holds).max(initial=0))

    narrow = weights * shows * (radii[:, dearest] < CLOSE)
    is_safe = np.cumsum(narrow * (errors > CLOSE)) <= _WRONG_AMONG_SEEN * narrow.cumsum()
    seen = max(confidences[is_safe].min(initial=1), false_seen)
    return Calibration(float(_PRICES[dearest]), float(least), float(seen))
