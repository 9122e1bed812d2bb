"""How likely each path is to be a needle, and not something that resembles one.

The network judges one slice at a time. This adds what only the whole implant shows.
"""

from collections.abc import Sequence

import numpy as np

from needletrace.core.arrays import Array
from needletrace.locating.ends import unexplained_mm
from needletrace.locating.sightlines import Sightline

EVEN_SCORE = 14.0
"""A path with this score, which is about 7 mm of clear echoes, is as likely clutter as not."""
EVEN_SHARE = 0.2
"""And so is one with this share of the leading paths' score."""
FREE_LEAD_MM = 6.0
USUAL_TILT = 0.15
SAME_BEAM_MM = 1.2
REVERBERATES_MM = 7.0
TOUCHING_MM = 1.9
URETHRA_HALF_WIDTH_MM = 5.0


def leading(lines: Sequence[Sightline]) -> list[Sightline]:
    """The paths so strong that they show what this volume's needles are like."""
    scores = sorted((line.score for line in lines), reverse=True)
    return [line for line in lines if line.score >= 0.5 * np.median(scores[:3])]


def needle_odds(lines: Sequence[Sightline], inserted_mm: Array) -> Array:
    """Log odds for each path. They come best first, and run from the entry end."""
    leaders = leading(lines)
    usual_score = float(np.median([line.score for line in leaders]))
    usual_logit = float(np.median([_clarity(line) for line in leaders]))
    usual_slope = _median(np.array([_slope(line, inserted_mm) for line in leaders]))
    even_score = max(EVEN_SCORE, EVEN_SHARE * usual_score)
    odds: list[float] = []
    for line in lines:
        stronger = [other for other, its in zip(lines, odds, strict=False) if its > 0]
        faintness = max(usual_logit - _clarity(line), 0)
        lead_mm = unexplained_mm(line, np.gradient(inserted_mm))
        tilt = abs(_slope(line, inserted_mm) - usual_slope)
        doubts = (
            2.0 * np.log1p((lead_mm / (2 * FREE_LEAD_MM)) ** 2),  # a calcification starts anywhere
            1.0 * np.log1p((tilt / USUAL_TILT) ** 2),
            6.0 * _share_touching(line, stronger),
            _share_behind(line, stronger) * (0.3 + 0.3 * faintness),
            _centrality(line, leaders) * _like_a_catheter(line, leaders, faintness, inserted_mm),
        )
        odds.append(4.0 * np.log(line.score / even_score) - sum(doubts))
    return np.array(odds)


def _clarity(line: Sightline) -> float:
    return float(np.nanquantile(line.logits, 0.65))


def _slope(line: Sightline, inserted_mm: Array) -> complex:
    places, along_mm = line.places[line.span], inserted_mm[line.span]
    return (places[-1] - places[0]) / (along_mm[-1] - along_mm[0])


def _median(places: Array) -> complex:
    return complex(np.median(places.real), np.median(places.imag))


def _offsets(line: Sightline, others: Sequence[Sightline]) -> Array:
    """(others, echoes): from each other needle to the path's echoes, along + i across the beam."""
    offsets = np.full((len(others), len(line.places)), np.inf, complex)
    for row, other in zip(offsets, others, strict=True):
        reached = slice(other.span.stop)
        row[reached] = (line.places - other.places)[reached] / other.beam
    return offsets[:, line.seen]


def _share_touching(line: Sightline, stronger: Sequence[Sightline]) -> float:
    """Two needles cannot overlap, so this is one needle's far wall, or its second lobe."""
    return float((np.abs(_offsets(line, stronger)) < TOUCHING_MM).any(axis=0).mean())


def _share_behind(line: Sightline, stronger: Sequence[Sightline]) -> float:
    """Reverberations lie on a needle's own beam. So do real needles, but those are not fainter."""
    offsets = _offsets(line, stronger)
    behind = (offsets.real > 0) & (offsets.real < REVERBERATES_MM)
    return float((behind & (np.abs(offsets.imag) < SAME_BEAM_MM)).any(axis=0).mean())


def _centrality(line: Sightline, leaders: Sequence[Sightline]) -> float:
    """1 where the urethra runs: on the implant's midline, and well in from its nearest row."""
    others = [other.places[line.span].mean() for other in leaders if other is not line]
    if len(others) < 3:
        return 1.0
    midline = np.mean([other.beam for other in leaders])
    offsets = (np.array(others) - line.places[line.span].mean()) / np.exp(1j * np.angle(midline))
    aside_mm = abs(offsets.imag.max() + offsets.imag.min() + 2 * offsets.imag.mean()) / 4
    in_from_row_mm = -offsets.real.min()
    return float(
        np.clip((URETHRA_HALF_WIDTH_MM - aside_mm) / 2, 0, 1)
        * np.clip((in_from_row_mm - 4) / 3, 0, 1)
    )


def _like_a_catheter(
    line: Sightline, leaders: Sequence[Sightline], faintness: float, inserted_mm: Array
) -> float:
    """A catheter is less clearly a needle."""
    return 0.5 + 0.6 * faintness
