"""Places the tip between two frames that show it clearly, from a strip and without the network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.detection.evidence import Evidence
from needletrace.detection.looks import Look
from needletrace.tracking.method import Sighting

_CLEAR_SHARE, _EMPTY_ODDS = 0.9, 0.1
# Lengths are in pixels of the square. The patch is narrow, so that the needle outweighs the tissue.
_BEHIND, _AHEAD, _ASIDE = 14, 8, 4
_REACH_ALONG, _REACH_ASIDE = 7, 2
_LONGEST_MOVE, _FURTHEST_APART, _MOST_LEAD = 20.0, 6.0, 3.5
_LEAST_CORRELATION = 0.7
# In a slow recording a hand does too much between frames, and there is little time to save.
_LONGEST_SPAN_S = 0.17


@dataclass(frozen=True, slots=True)
class Glance:
    """A frame that takes its answer from the two key frames round it. Points are x + iy."""

    share: float
    """Of the time from the first to the second."""
    unit_px: float
    steady_px: complex | None = None
    """Where a steady move would put the tip whose strip was matched, if there is one."""
    lead_px: complex = 0j
    """From there to where the strip has it."""

    def sighting(self, before: Sighting, after: Sighting) -> Sighting:
        """It is `seen` only if both are, and theirs is the tip that was matched."""
        nearest = before if self.share < 0.5 else after
        if before.shaft_px is None or after.shaft_px is None:
            return _doubted(nearest)
        move_px = after.shaft_px - before.shaft_px
        if math.hypot(*move_px[0]) > _LONGEST_MOVE * self.unit_px:
            return _doubted(nearest)
        shaft_px = before.shaft_px + self.share * move_px
        weaker = min(before, after, key=lambda each: (each.status == "seen", each.confidence))
        radius_px = max(before.tip_r95_px or 0, after.tip_r95_px or 0)
        found = replace(weaker, shaft_px=shaft_px, tip_r95_px=radius_px)
        tip_px = complex(*shaft_px[0])
        if self.steady_px is None or abs(tip_px - self.steady_px) > _BEHIND * self.unit_px:
            return _doubted(found)
        shaft_px += self.lead_px.real, self.lead_px.imag
        return found


def _doubted(sighting: Sighting) -> Sighting:
    if sighting.status != "seen":
        return sighting
    return replace(sighting, status="uncertain", reason="faint")


def glances(looks: Sequence[Look], before: Evidence, after: Evidence) -> list[Glance] | None:
    """For all but the first and last of `looks`. None if they need the network after all."""
    first, *between, last = looks
    view, span_s = first.view, last.time_s - first.time_s
    if not 0 < span_s <= _LONGEST_SPAN_S or any(each.view != view for each in looks):
        return None
    shares = [(each.time_s - first.time_s) / span_s for each in between]
    if max(before.total_odds, after.total_odds) < _EMPTY_ODDS:
        return [Glance(share, view.unit_px) for share in shares]
    if not (_is_clear(before) and _is_clear(after)):
        return None
    one, other = before.candidates[0], after.candidates[0]
    points_px = np.array([[one.tip_px], [other.tip_px], [one.tip_px + one.heading + other.heading]])
    start, end, ahead = view.image_to_square(points_px.view(float)).view(complex)[:, 0].tolist()
    if abs(end - start) > _LONGEST_MOVE or ahead == start:
        return None
    heading = (ahead - start) / abs(ahead - start)
    patches = _strip(first.square, start, heading), _strip(last.square, end, heading)
    found = []
    for look, share in zip(between, shares, strict=True):
        steady = start + share * (end - start)
        strip = _strip(look.square, steady, heading, with_reach=True)
        (early, early_fit), (late, late_fit) = (_best_match(strip, each) for each in patches)
        if max(early_fit, late_fit) < _LEAST_CORRELATION or abs(late - early) > _FURTHEST_APART:
            return None
        # Where still tissue holds both matches back, their blend is just the steady move.
        lead = early + share * (late - early)
        if abs(lead) > _MOST_LEAD:
            return None
        steady_px, tip_px = (
            complex(*view.square_to_image(np.array([each.real, each.imag])))
            for each in (steady, steady + lead * heading)
        )
        found.append(Glance(share, view.unit_px, steady_px, tip_px - steady_px))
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
