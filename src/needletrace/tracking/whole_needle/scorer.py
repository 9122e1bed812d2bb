"""The small fitted model that says how likely each proposed tip is, and how far off it may be."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.runner import WEIGHTS, load_model
from needletrace.tracking.whole_needle.clues import Clue
from needletrace.tracking.whole_needle.hypotheses import HISTORY_SIZE

SHIPPED_SCORER = WEIGHTS / "scorer.onnx"
CIRCUMSTANCES = 5
FEATURES = len(Clue) + 2 * HISTORY_SIZE + CIRCUMSTANCES
"""A frame's clues, the histories that the past and the future give, and the circumstances."""

# Errors follow Student's law in two dimensions, with this many degrees of freedom.
TAIL = 4.0
# A needle that no proposal has found may be anywhere within this many units.
ANYWHERE = 250.0
_RADII = np.geomspace(0.5, 1.5 * ANYWHERE, 96)


class Score(IntEnum):
    """The model's outputs for one proposal. Odds are against there being no needle."""

    HERE = 0
    """The log odds that this is the tip."""
    ELSEWHERE = 1
    """The log odds that there is a needle, whose tip no proposal has found."""
    LOG_SCALE = 2
    """Of this tip's error, in units."""
    SHOWS = 3
    """The logit of "this tip is visible in this frame"."""


@dataclass(frozen=True)
class Calibration:
    """Set when the model is fitted, on clips that it did not learn from."""

    radius_price: float = 0.03
    """The probability that a radius must gain to grow by a factor of e. Of the rules that hold
    a given share of true tips, this one gives the narrowest radii."""
    least_presence: float = 0.3
    """With a needle less probable than this, a frame is `absent`."""
    seen_confidence: float = 0.9


@dataclass(frozen=True)
class Scorer:
    scores: Callable[[Array], Array]
    """From (proposals, `FEATURES`) to (proposals, `Score`)."""
    calibration: Calibration = Calibration()
    version: str = ""


def shipped_scorer() -> Scorer:
    model = load_model(SHIPPED_SCORER)
    calibration = Calibration(**{name: float(value) for name, value in model.notes.items()})
    return Scorer(lambda features: model.run(features=features)[0], calibration, model.version)


def probabilities(scores: Array) -> tuple[Array, float]:
    """That each proposal is the tip, and that the tip is somewhere else."""
    odds = np.exp(scores[:, : Score.ELSEWHERE + 1].astype(float).clip(-40, 40))
    shares = odds / (1 + odds.sum())
    return shares[:, Score.HERE], float(shares[:, Score.ELSEWHERE].sum())


def reach(scores: Array, here: Array, elsewhere: float, distances: Array) -> tuple[Array, Array]:
    """Radii round a point, in units, and the probability that there is a tip within each.

    `here` and `elsewhere` are the `probabilities`. `distances` run from the point to each proposal.
    """
    spare = np.maximum(_RADII**2 - distances[:, None] ** 2, 0)
    held = 1 - (1 + spare * (np.exp(-2 * scores[:, Score.LOG_SCALE, None]) / TAIL)) ** (-TAIL / 2)
    return _RADII, here @ held + elsewhere * np.minimum(_RADII / ANYWHERE, 1) ** 2
