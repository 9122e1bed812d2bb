"""How likely each path is to be a needle."""

from collections.abc import Sequence

import numpy as np

from needletrace.core.arrays import Array
from needletrace.locating.ends import unexplained_mm
from needletrace.locating.sightlines import Sightline


def leading(lines: Sequence[Sightline]) -> list[Sightline]:
    """The paths so strong that they show what this volume's needles are like."""
    return [line for line in lines if line.score >= 0.5 * lines[0].score]


def needle_odds(lines: Sequence[Sightline], depths_mm: Array) -> Array:
    usual = np.median([line.score for line in leading(lines)])
    thick = np.gradient(depths_mm)
    return np.array(
        [
            min(10 * (l.score / usual - 0.4), l.score - 15) - 0.1 * unexplained_mm(l, thick)
            for l in lines
        ]
    )
