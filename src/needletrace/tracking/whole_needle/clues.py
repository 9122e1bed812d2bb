"""What a frame's maps say for and against a tip at a given place."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.evidence import Evidence


class Clue(IntEnum):
    """Each is scaled to lie within a few units of 0."""

    LOG_ODDS = 0
    """Of a tip here against no needle, over `LOG_SCALE`."""
    SHARE = 1
    """The probability of a tip here, against no needle and every other place."""
    SHOWS = 2
    SHAFT_CLOSE = 3
    SHAFT_BEHIND = 4
    RIVALS = 5
    """The log odds of a tip anywhere else, over `LOG_SCALE`."""
    SHAFT_AHEAD = 6
    LENGTH = 7
    """Of the shaft that shows straight behind, over `LENGTH_SCALE` units."""
    ROOM_AHEAD = 8
    IN_VIEW = 9
    ASTRAY = 10
    """How far the shaft is from pointing back at the entry that the user gave."""


LOG_SCALE = 4.0
LEAST_LOG_ODDS, MOST_LOG_ODDS = -7.0, 9.0
LENGTH_SCALE = 50.0

_STEP = 4
_ALONG = np.arange(8 * _STEP, -25 * _STEP, -_STEP)
"""Units ahead of the tip at which the maps are read."""
_TIP = int(np.flatnonzero(_ALONG == 0)[0])


def _mean_over(low: int, high: int) -> Array:
    within = (low <= _ALONG) & (high >= _ALONG)
    return within / within.sum()


_SHAFT_CLUES = [Clue.SHAFT_CLOSE, Clue.SHAFT_BEHIND, Clue.SHAFT_AHEAD, Clue.LENGTH]
_SHAFT_WEIGHTS = np.column_stack(
    [
        _mean_over(-16, -4),
        _mean_over(-56, -20),
        _mean_over(8, 24),
        (_ALONG < 0) * _STEP / LENGTH_SCALE,
    ]
)


def read_clues(
    evidence: Evidence, tips: Sequence[tuple[complex, complex]], entry_px: complex | None
) -> Array:
    """(tips, clues), for tips given with their headings."""
    tips_px, headings = np.array(tips).T
    lines_px = tips_px[:, None] + headings[:, None] * (_ALONG * evidence.view.unit_px)
    values, within = evidence.at(lines_px[..., None].view(float))
    chances = (0.5 + 0.5 * np.tanh(values[..., 1:3] / 2)) * within[..., None]
    odds = np.exp(values[:, _TIP, 0]) * within[:, _TIP]
    rivals = np.maximum(evidence.total_odds - odds, 1e-3 * odds)
    clues = np.zeros((len(tips), len(Clue)), np.float32)
    clues[:, [Clue.LOG_ODDS, Clue.RIVALS]] = (
        np.log(np.array([odds, rivals]).T + 1e-9).clip(LEAST_LOG_ODDS, MOST_LOG_ODDS) / LOG_SCALE
    )
    clues[:, Clue.SHARE] = odds / (1 + evidence.total_odds)
    clues[:, Clue.SHOWS] = chances[:, _TIP, 1]
    clues[:, _SHAFT_CLUES] = chances[..., 0] @ _SHAFT_WEIGHTS
    clues[:, Clue.ROOM_AHEAD] = within[:, :_TIP].sum(axis=1) / _TIP
    clues[:, Clue.IN_VIEW] = within[:, _TIP]
    if entry_px is not None:
        way = (tips_px - entry_px) / headings + LENGTH_SCALE / 2 * evidence.view.unit_px
        clues[:, Clue.ASTRAY] = np.abs(np.angle(way)).clip(0, 1) * 2
    return clues
