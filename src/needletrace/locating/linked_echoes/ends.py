"""Which end the needles enter from, and where each of them stops.

Along its course a needle is first visible or hidden, in any order, and then ended. Going out of
sight is likely in a shadow and unlikely in lit tissue, which tells "ended" from "in shadow".
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.locating.linked_echoes.linking import slice_weights
from needletrace.locating.linked_echoes.profiles import Profile

# Chances for each millimetre: in lit tissue, and in a shadow.
VANISHES = (0.006, 0.35)
STAYS_HIDDEN = (0.88, 0.99)
TRACE_WEIGHT, TRACE_EVIDENCE = 0.4, 2.2
"""How strongly a slice's evidence bears on a hidden needle, and the shortfall that is neutral."""
PLAIN_EVIDENCE = 1.0
LASTING_DISCOUNT = 0.9
SPILL_MM = 0.45
"""The beam is thick enough to show a needle this far past its tip."""
BEYOND_MM, BEYOND_FALL_MM = 15.0, 3.0
"""How far past the last slice a tip may lie, and how fast that becomes unlikely."""
MAYBE_BEYOND = 0.1
PEER_ROUNDS = 2
PEER_SHARE = 0.85
"""Before looking, this share of tips lies close to another needle's."""
PEER_SPREAD_MM = 1.8
LEAST_RADIUS_MM = 0.3


@dataclass(frozen=True)
class Tip:
    """Depths count from the first slice at the entry end."""

    depth_mm: float
    radius_mm: float
    """Along the needle, for 95 times in 100."""
    beyond_volume: bool
    range_mm: tuple[float, float | None]
    """From the depth to the shallowest and the deepest that the tip may be."""


def unexplained_mm(line: Profile, thicknesses_mm: Array) -> float:
    """The length before the first echo, for which a shadow is a partial excuse."""
    lead = slice(line.span.start)
    return float(thicknesses_mm[lead] @ (1 - 0.7 * line.darkness[lead]))


def odds_from_reach(lines: Sequence[Profile], thicknesses_mm: Array) -> float:
    """Log odds that the needles enter at the first slice. All reach that end; few the other."""

    def shortfall(line: Profile, thicknesses_mm: Array) -> float:
        lead = slice(int((line.evidence > PLAIN_EVIDENCE).argmax()))
        return float(np.log1p(thicknesses_mm[lead] @ (1 - 0.85 * line.darkness[lead]) / 2))

    return sum(
        shortfall(line.reversed(), thicknesses_mm[::-1]) - shortfall(line, thicknesses_mm)
        for line in lines
    )


def find_tips(lines: Sequence[Profile], depths_mm: Array) -> list[Tip]:
    """Each needle's tip, from its own echoes and, where they leave doubt, from the other tips."""
    step_mm = depths_mm[-1] - depths_mm[-2]
    edges_mm = np.append(
        depths_mm, depths_mm[-1] + np.arange(step_mm, BEYOND_MM + step_mm, step_mm)
    )
    starts_mm, widths_mm = edges_mm[:-1], np.diff(edges_mm)
    # Nothing is seen past the last slice, so every place there suits the image as well as it does.
    likelihoods = _end_likelihoods(lines, np.gradient(depths_mm))
    likelihoods = np.pad(likelihoods, ((0, 0), (0, len(starts_mm) - len(depths_mm))), "edge")
    vague = widths_mm * np.exp(-(starts_mm - depths_mm[-1]).clip(0) / BEYOND_FALL_MM)
    kernel = _normalised(
        widths_mm / (1 + ((starts_mm - starts_mm[:, None]) / PEER_SPREAD_MM) ** 2) ** 2
    )
    chances = _normalised(likelihoods * vague)
    for _ in range(PEER_ROUNDS):
        peers = (chances.sum(axis=0) - chances) @ kernel / max(len(lines) - 1, 1)
        priors = PEER_SHARE * peers + (1 - PEER_SHARE) * vague / vague.sum()
        chances = _normalised(likelihoods * priors)
    return [_tip(each, edges_mm, depths_mm[-1]) for each in chances]


def _end_likelihoods(lines: Sequence[Profile], thicknesses_mm: Array) -> Array:
    """(needles, slices): of each slice being the last that the needle reaches."""
    evidence = np.stack([line.evidence for line in lines], axis=1)
    darkness = np.stack([_shadow(line) for line in lines], axis=1)
    weights = slice_weights(thicknesses_mm)[:, None]
    stays_visible = (1 - np.interp(darkness, (0, 1), VANISHES)) ** thicknesses_mm[:, None]
    stays_hidden = np.interp(darkness, (0, 1), STAYS_HIDDEN) ** thicknesses_mm[:, None]
    # Nobody doubts a needle between its first echo and its middle one, however long the gaps.
    middles = np.array([np.median(np.flatnonzero(line.seen)) for line in lines])
    visible, hidden = np.ones(len(lines)), np.ones(len(lines))
    total, totals = np.zeros(len(lines)), []
    # A hidden needle often leaves a trace. So in lit tissue, a clean break tells against hiding.
    traces = (1 - darkness) * np.minimum(
        TRACE_WEIGHT * (evidence + TRACE_EVIDENCE * weights), 0.5 * weights
    )
    for index, (gain, trace) in enumerate(zip(np.exp(evidence), np.exp(traces), strict=True)):
        visible, hidden = (
            (visible * stays_visible[index] + hidden * (1 - stays_hidden[index])) * gain,
            (visible * (1 - stays_visible[index]) + hidden * stays_hidden[index]) * trace,
        )
        scale = visible + hidden
        visible, hidden, total = visible / scale, hidden / scale, total + np.log(scale)
        totals.append(np.where(index >= middles, total, -np.inf))
    logs = np.array(totals).T
    return np.exp(logs - logs.max(axis=1, keepdims=True))


def _shadow(line: Profile) -> Array:
    """Light comes back after a shadow. Darkness that lasts is more often the bladder."""
    lasting = np.minimum.accumulate(line.darkness[::-1])[::-1]
    return line.darkness - LASTING_DISCOUNT * lasting


def _tip(chances: Array, edges_mm: Array, last_mm: float) -> Tip:
    shares = np.append(0, chances.cumsum())
    draws_mm = np.interp(np.linspace(0.0025, 0.9975, 200), shares, edges_mm) - SPILL_MM
    depth_mm = min(float(np.median(draws_mm)), last_mm)
    radius_mm = np.hypot(np.quantile(np.abs(draws_mm - depth_mm), 0.95), LEAST_RADIUS_MM)
    ends_mm = (np.quantile(draws_mm, [0.025, 0.975]) - depth_mm) * [-1, 1]
    back_mm, on_mm = np.hypot(ends_mm.clip(0), LEAST_RADIUS_MM).round(2).tolist()
    # How far past the scan a tip lies is only supposed, and must not count against a contour.
    beyond = float(np.mean(draws_mm > last_mm))
    range_mm = -back_mm, None if beyond >= MAYBE_BEYOND else on_mm
    return Tip(depth_mm, float(radius_mm), beyond > 0.5, range_mm)


def _normalised(weights: Array) -> Array:
    return weights / weights.sum(axis=1, keepdims=True)
