"""Weighs the old track against the image, and finds the best track through a person's points.

Rewards are rough log odds for one moment, and lengths are in the view's units.
"""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.cpu import on_all_cores
from needletrace.core.track import Estimate
from needletrace.reviewing.mending.best_path import AWAY, NEVER, Hand, best_path
from needletrace.reviewing.mending.footage import Footage
from needletrace.reviewing.mending.strip import Strip, brightening, likeness

# What the old track is worth: where it is sure, where it guesses, where it found nothing, and where
# it is moved as the person moved it. A needle that is not in yet is best put outside the sector.
SURE, GUESSED, ABSENT, SHIFTED, OUTSIDE = 5.5, 3.3, 0.4, 0.55, 0.4
# The person's word against the old tip fades with time, unless that tip stays where it was.
DENIAL_FADES_S, SAME_PLACE, SAME_NEEDLE = 0.5, 13.0, 60.0
DENIAL_OF_SURE, DENIAL_OF_NETWORK = 0.3, 0.45
# What the image is worth: the network's map and its peaks, and the placed tip's looks as they are
# and without the tissue.
MAP, PEAK, LOOKS, OWN_LOOKS = 0.24, 3.0, 0.45, 1.0
SWEEP, HOP = 0.32, 0.55
"""For a shaft that brightens all that it moves into, and for a tip's echo that moves by itself."""
SPOT_LOOKS = 8.0
"""Out of the plane, the looks are all that the image gives."""
ASIDE, VANISHING = 0.14, 10.0
"""The costs of straying from the shaft's line, and of ending where the old track has no tip."""
_BLANK_LOG_ODDS = -3.0
"""Less counts as this: the network has missed the needle here, so its silence says nothing."""
_FINE = 3
"""Places to a cell along the shaft, where a slow hand's pace must be told apart."""
ALONG = Hand(fastest=30, move_cost=0.045, change_cost=0.5, jerk_cost=5.5, leap_cost=24.0)
ACROSS = Hand(fastest=8, move_cost=0.15, change_cost=0.3, jerk_cost=4.0, leap_cost=25.0)


def best_track(
    footage: Footage,
    strip: Strip,
    old: Sequence[Estimate],
    own: int,
    tip_px: complex,
    pins: Mapping[int, Pair | None],
) -> tuple[Array, Array]:
    """Each moment's tip as x + iy, or NaN where the old one is better, and whether it is in view.

    `old` has the old answer for each moment. The tip was placed in the moment `own`, and `pins` are
    a person's answers for other moments.
    """
    greys = strip.greys
    apart_s = np.abs([each.frame - old[own].frame for each in old]) * footage.interval_s
    rewards, away = _rewards(footage, strip, old, own, tip_px, apart_s)
    weights = (LOOKS, OWN_LOOKS) if footage.is_in_plane else (SPOT_LOOKS, OWN_LOOKS)
    for weight, seen in zip(weights, (greys, greys - np.median(greys, axis=0)), strict=True):
        rewards += weight * likeness(seen, own).clip(0) ** 2
    (middle_row, middle_column), moments = strip.reach, np.arange(len(old))
    fixed = {at: tip and strip.index_of(at, complex(*tip)) for at, tip in pins.items()}
    for at, cell in {**fixed, own: strip.reach}.items():
        rewards[at], away[at, 0] = NEVER, NEVER if cell else 0
        if cell:
            rewards[at][cell] = 0

    # The two axes are solved in turn. At first a tip may be anywhere near the strip's middle line.
    is_line = float(footage.is_in_plane)
    sweep = is_line * brightening(greys)
    room = 1 + (0.08 * strip.cells.real) ** 2 + 2 * apart_s[:, None, None]
    astray = (is_line * ASIDE * strip.cells.imag**2 / (2 * room)).astype(np.float32)
    places = _along((rewards - astray).max(axis=1), away, sweep[:, middle_row])
    columns = np.where(places == AWAY, middle_column, places // _FINE)
    sideways = (rewards - 0.3 * astray)[moments, :, columns] * (places != AWAY)[:, None]
    passed = sweep[moments[:-1], :, (columns[1:] + columns[:-1]) // 2]
    sideways[1:] += SWEEP * passed * np.diff(columns).clip(-4, 4)[:, None]
    sideways[1:] += HOP * sweep[moments[:-1], :, columns[1:]]
    rows = best_path(sideways, ACROSS)
    places = _along(rewards[moments, rows], away, sweep[moments[:-1], rows[1:]])

    lines_px = strip.points_px[moments, rows]
    tips_px = np.array(
        [
            np.interp((place - _FINE // 2) / _FINE, range(len(line_px)), line_px)
            for place, line_px in zip(places, lines_px, strict=True)
        ]
    )
    tips_px[places == AWAY] = complex(np.nan, np.nan)
    for at, pin_px in pins.items():
        if pin_px and fixed[at]:
            tips_px[at] = complex(*pin_px)
    tips_px[own] = tip_px
    return tips_px, strip.is_in_view[moments, rows, places // _FINE]


def _along(rewards: Array, away: Array, sweep: Array) -> Array:
    def fine(rows: Array) -> Array:
        return cv2.resize(rows.astype(np.float32), None, fx=_FINE, fy=1)

    sweep = fine(sweep)
    return best_path(fine(rewards), ALONG, away, SWEEP / _FINE * sweep.cumsum(axis=1) + HOP * sweep)


def _rewards(
    footage: Footage,
    strip: Strip,
    old: Sequence[Estimate],
    own: int,
    placed_px: complex,
    apart_s: Array,
) -> tuple[Array, Array]:
    """For each cell of each moment, and for keeping the old answer, as `best_path` takes them."""
    unit_px, denied = footage.view.unit_px, old[own]
    # An old tip far away was on something else, and says nothing of this needle or how it moves.
    gap = abs(complex(*denied.tip_px) - placed_px) / unit_px if denied.tip_px else 0.0
    kinship = 1 / (1 + (gap / SAME_NEEDLE) ** 4)
    rewards, away = np.zeros(strip.greys.shape, np.float32), np.zeros(len(old))
    denials = _denials(old, own, gap, unit_px, apart_s)
    # The network is slow, and has nothing to add to a sure tip that stands.
    asked = [
        each.frame
        for each, denial in zip(old, denials, strict=True)
        if footage.is_in_plane and (denial > 0.9 or not _is_sure(each))
    ]
    on_all_cores(footage.evidence, asked)
    for at, (estimate, denial) in enumerate(zip(old, denials, strict=True)):
        shown, heard = rewards[at], 1 - DENIAL_OF_NETWORK * denial * kinship
        is_sure = _is_sure(estimate)
        if estimate.frame in asked:
            evidence = footage.evidence(estimate.frame)
            for each in evidence.candidates:
                chance = each.shows * each.odds / (1 + evidence.total_odds)
                width = max(2 * each.sd_px / unit_px, 3)
                shown += PEAK * heard * chance * strip.bump(at, each.tip_px, width)
            shown += MAP * heard * (strip.tip_odds(at).clip(_BLANK_LOG_ODDS, 2) - _BLANK_LOG_ODDS)
        if estimate.tip_px is None:
            away[at] = ABSENT * (1 - denial)
            shown[~strip.is_in_view[at]] = away[at] + OUTSIDE
            continue
        tip_px = complex(*estimate.tip_px)
        weight = (SURE if is_sure else GUESSED * estimate.confidence) * (1 - denial)
        width = 5 + min((estimate.tip_r95_px or 0) / unit_px, 40) / 8
        shown += weight * strip.bump(at, tip_px, width)
        if denied.tip_px:
            shifted_px = tip_px - complex(*denied.tip_px) + placed_px
            shown += SHIFTED * denial * kinship * strip.bump(at, shifted_px, 5)
        # A sure tip that lies off the strip is worth as much as one on it.
        away[at] = weight * (1.0 if is_sure else 0.5)
        shown[~strip.is_in_view[at]] = 0
    tolls = [ALONG.leap_cost if each.tip_px else VANISHING for each in old]
    return rewards, np.column_stack([away, tolls])


def _is_sure(estimate: Estimate) -> bool:
    return bool(estimate.tip_px) and not estimate.is_doubtful()


def _denials(
    old: Sequence[Estimate], own: int, gap: float, unit_px: float, apart_s: Array
) -> Array:
    """From 0 to 1: how far the placed tip speaks against each moment's old answer."""
    denied = old[own]
    denials = np.exp(-apart_s / DENIAL_FADES_S)
    if denied.tip_px:
        for side in range(own, len(old)), range(own, -1, -1):
            for at in side:
                tip_px = old[at].tip_px
                if tip_px is None or math.dist(tip_px, denied.tip_px) > SAME_PLACE * unit_px:
                    break
                denials[at] = 1
        denials *= min(gap / 4, 1)
    if not _is_sure(denied):
        denials[[*map(_is_sure, old)]] *= DENIAL_OF_SURE
    return denials
