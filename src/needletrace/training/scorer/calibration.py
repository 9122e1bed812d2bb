"""Sets the radius and the thresholds of the statuses, on cases that the scorer has not learnt."""

from collections.abc import Iterable

import numpy as np

from needletrace.tracking.whole_needle.scorer import Calibration, Scorer
from needletrace.tracking.whole_needle.sightings import CLOSE, best_guess
from needletrace.training.scorer.cases import Case

# Of needle-free stills of real tissue, the shares that may get any tip, and a `seen` one.
_FALSE_TIPS, _FALSE_SEEN = 0.05, 0.005
# These cases are made to mislead, with arrows, old tracks and second needles. On ordinary clips
# the same thresholds give under 2% wrong, and radii that hold over 95%.
_WRONG_AMONG_SEEN = 0.045
_RADIUS_HOLDS = 0.93
_PRICES = np.geomspace(0.003, 0.2, 24)


def verdicts(cases: Iterable[Case], scorer: Scorer) -> list[tuple[float, ...]]:
    """A row for each frame, as `calibrate` needs it."""
    rows = []
    for case in cases:
        for proposals, truth in case.proposals(scorer):
            if not proposals.tips:
                rows.append((0, 0, 0, 0, np.inf, case.is_bare, *_PRICES * np.inf))
                continue
            guess, error = best_guess(proposals), np.inf
            if truth.tip_px is not None:
                error_px = abs(proposals.tips[guess.index][0] - truth.tip_px)
                error = error_px / proposals.observation.evidence.view.unit_px
            facts = guess.confidence, guess.presence, case.weight, guess.shows, error, case.is_bare
            rows.append((*facts, *map(guess.radius, _PRICES)))
    return rows


def calibrate(rows: Iterable[tuple[float, ...]]) -> Calibration:
    table = np.array(sorted(rows, reverse=True))
    (confidences, presences, weights, shows, errors, is_bare), radii = table[:, :6].T, table[:, 6:]
    bare = np.column_stack([presences, confidences])[is_bare > 0]
    least, false_seen = np.quantile(bare, [1 - _FALSE_TIPS, 1 - _FALSE_SEEN], axis=0).diagonal()

    given = weights * (np.isfinite(errors) & (presences >= least))
    holds = given @ (errors[:, None] <= radii) >= _RADIUS_HOLDS * given.sum()
    dearest = int(np.flatnonzero(holds).max(initial=0))

    narrow = weights * shows * (radii[:, dearest] < CLOSE)
    is_safe = np.cumsum(narrow * (errors > CLOSE)) <= _WRONG_AMONG_SEEN * narrow.cumsum()
    seen = max(confidences[is_safe].min(initial=1), false_seen)
    return Calibration(float(_PRICES[dearest]), float(least), float(seen))
