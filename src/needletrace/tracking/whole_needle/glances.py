"""Places the tip between two frames that show it clearly, from a strip and without the network."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.detection.evidence import Evidence
from needletrace.detection.looks import Look

_CLEAR_SHARE, _EMPTY_ODDS = 0.8, 0.1
# Lengths are in pixels of the square. The patch is narrow, so that the needle outweighs the tissue.
_BEHIND, _AHEAD, _ASIDE = 14, 8, 4
_REACH_ALONG, _REACH_ASIDE = 7, 2
_LONGEST_MOVE, _FURTHEST_APART, _MOST_LEAD = 20.0, 6.0, 3.5
_LEAST_CORRELATION = 0.7
# In a slow recording a hand does too much between frames, and there is little time to save.
_LONGEST_SPAN_S = 0.17


def glances(looks: Sequence[Look], before: Evidence, after: Evidence) -> list[Evidence] | None:
    """For all but the first and last of `looks`. None if they need the network after all."""
    first, *between, last = looks
    span_s = last.time_s - first.time_s
    if not 0 < span_s <= _LONGEST_SPAN_S or any(each.view != first.view for each in looks):
        return None
    shares = [(each.time_s - first.time_s) / span_s for each in between]
    nearest = [before if share < 0.5 else after for share in shares]
    if max(before.total_odds, after.total_odds) < _EMPTY_ODDS:
        return [replace(each, shaft=None) for each in nearest]
    if not (_is_clear(before) and _is_clear(after)):
        return None
    view, one, other = first.view, before.candidates[0], after.candidates[0]
    points_px = np.array([[one.tip_px], [other.tip_px], [one.tip_px + one.heading + other.heading]])
    start, end, ahead = view.image_to_square(points_px.view(float)).view(complex)[:, 0].tolist()
    if abs(end - start) > _LONGEST_MOVE or ahead == start:
        return None
    heading = (ahead - start) / abs(ahead - start)
    patches = _strip(first.square, start, heading), _strip(last.square, end, heading)
    found = []
    for look, share, evidence in zip(between, shares, nearest, strict=True):
        steady = start + share * (end - start)
        strip = _strip(look.square, steady, heading, with_reach=True)
        (early, early_fit), (late, late_fit) = (_best_match(strip, each) for each in patches)
        if max(early_fit, late_fit) < _LEAST_CORRELATION or abs(late - early) > _FURTHEST_APART:
            return None
        # Where still tissue holds both matches back, their blend is just the steady move.
        lead = early + share * (late - early)
        if abs(lead) > _MOST_LEAD:
            return None
        tip = steady + lead * heading
        tip_px = complex(*view.square_to_image(np.array([tip.real, tip.imag])))
        best, *rivals = evidence.candidates
        # The maps are coarse enough to serve for a tip that has moved so little.
        candidates = [replace(best, tip_px=tip_px), *rivals]
        found.append(replace(evidence, candidates=candidates, shaft=None))
    return found


def _is_clear(evidence: Evidence) -> bool:
    return any(
        best.odds > _CLEAR_SHARE * (1 + evidence.total_odds) and best.shows > 0.5
        for best in evidence.candidates[:1]
    )


def _strip(square: Pixels, tip: complex, heading: complex, *, with_reach: bool = False) -> Pixels:
    """The pixels round a tip, turned so that the needle points right."""
    along, aside = _REACH_ALONG * with_reach, _REACH_ASIDE * with_reach
    corner = tip - complex(_BEHIND + along, _ASIDE + aside) * heading
    matrix = np.array(
        [[heading.real, -heading.imag, corner.real], [heading.imag, heading.real, corner.imag]]
    )
    size = _BEHIND + _AHEAD + 2 * along + 1, 2 * (_ASIDE + aside) + 1
    return cv2.warpAffine(square, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _best_match(strip: Pixels, patch: Pixels) -> tuple[complex, float]:
    """From the strip's middle to the patch's best place, and their correlation there."""
    fits = cv2.matchTemplate(strip, patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, (column, row) = cv2.minMaxLoc(fits)
    along, aside = _summit(fits[row], column), _summit(fits[:, column], row)
    return complex(along - _REACH_ALONG, aside - _REACH_ASIDE), best


def _summit(values: Array, at: int) -> float:
    if not 0 < at < len(values) - 1:
        return at
    left, top, right = values[at - 1 : at + 2].tolist()
    return at + (right - left) / (4 * top - 2 * (left + right) + 1e-9)
