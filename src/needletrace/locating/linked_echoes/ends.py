"""Which end the needles enter from, and where each of them stops.

A small network reads the signs along a needle, and scores each millimetre as the place of its tip.
Where that leaves doubt, as in a shadow, the other needles' tips count too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.runner import WEIGHTS, Model, load_model
from needletrace.locating.linked_echoes.profiles import Profile

PLAIN_EVIDENCE = 1.0
SHARPNESS = 1.6
"""Without it, ranges that are meant to hold 95 tips in 100 hold 99."""
UNSEEN_COST_PER_MM, FADE_MM = 0.3, 10.0
"""The network sees too short a stretch to know that a needle has long been out of sight."""
BEYOND_MM, BEYOND_FALL_MM = 15, 3.0
"""How far past the last slice a tip may lie, and how fast that becomes unlikely."""
IN_SIGHT_LOGIT = 1.0
"""With such an echo in the last slice a needle may go on, however much it has faded."""
PEER_ROUNDS = 2
STRANGERS = 3
"""A tip lies near one of the others or else anywhere, which counts as this many more of them."""
PEER_SPREAD_MM = 1.5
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


def tip_network() -> Model:
    return load_model(WEIGHTS / "tips.onnx")


def find_tips(lines: Sequence[Profile], depths_mm: Array, is_clear: Array) -> list[Tip]:
    """Each needle's tip, from its own echoes and, where they leave doubt, from other clear ones."""
    starts_mm, signs = signs_by_millimetre(lines, depths_mm)
    [logs] = tip_network().run(signs=signs)
    # Nobody doubts a needle between its first echo and its middle one, however long the gaps.
    middles_mm = np.array([np.median(depths_mm[line.seen]) for line in lines])
    logs = np.where(starts_mm + 1 > middles_mm[:, None], logs.astype(float), -np.inf)
    logs -= UNSEEN_COST_PER_MM * np.stack(
        [_unseen_mm(line, depths_mm, starts_mm) for line in lines]
    )
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    # Nothing is seen past the last slice, so every place there suits the image as well as it does.
    likelihoods = np.pad(likelihoods, ((0, 0), (0, BEYOND_MM)), "edge")
    chances = np.zeros_like(likelihoods)
    for _ in range(1 + PEER_ROUNDS):
        chances = _normalised(likelihoods * tip_priors(chances, is_clear))
    # Where the scan stops short of most tips, a needle that is lost near its end may go on too.
    if chances[is_clear, -BEYOND_MM - 1 :].sum() < is_clear.sum() * 2 / 3:
        chances = _normalised(chances**SHARPNESS)
    edges_mm = starts_mm[0] + np.arange(chances.shape[1] + 1)
    return [
        _tip(each, edges_mm, depths_mm[-1], bool(line.logits[-1] > IN_SIGHT_LOGIT))
        for each, line in zip(chances, lines, strict=True)
    ]


def _unseen_mm(line: Profile, depths_mm: Array, steps_mm: Array) -> Array:
    """How far it would have run through lit tissue since its last echo, past a fade.

    That counts for little in a needle whose echoes were seldom clear anyway.
    """
    is_past = steps_mm > depths_mm[line.seen][-1] + FADE_MM
    steadiness = np.mean(line.logits[line.span] > IN_SIGHT_LOGIT) ** 2
    return steadiness * (is_past * (1 - np.interp(steps_mm, depths_mm, line.darkness))).cumsum()


def signs_by_millimetre(lines: Sequence[Profile], depths_mm: Array) -> tuple[Array, Array]:
    """Depths that end at the last slice, and the network's input: (1, signs, needles, depths)."""
    steps_mm = np.arange(depths_mm[-1] % 1, depths_mm[-1] + 0.5)
    blend = np.stack([np.interp(steps_mm, depths_mm, row) for row in np.eye(len(depths_mm))])
    own = np.stack([line.signs for line in lines]).transpose(2, 0, 1) @ blend
    evidence = np.stack([line.evidence for line in lines]).clip(0)
    darkness = np.stack([line.darkness for line in lines]) @ blend
    scan = (
        np.log1p(evidence[:, ::-1].cumsum(axis=1)[:, ::-1]) @ blend / 3,  # What is still to come.
        np.log(np.gradient(depths_mm) @ blend),
        np.abs(steps_mm[:, None] - depths_mm).min(axis=1),
        1,  # Padding is 0, so this shows where the scan ends.
        # Light comes back after a shadow. Darkness that lasts is more often the bladder.
        np.minimum.accumulate(darkness[:, ::-1], axis=1)[:, ::-1],
    )
    return steps_mm, np.stack(np.broadcast_arrays(*own, *scan), dtype=np.float32)[None]


def tip_priors(chances: Array, is_clear: Array) -> Array:
    """(needles, millimetres to `BEYOND_MM` past the scan), from the others' chances there."""
    along_mm = np.arange(chances.shape[1])
    vague = np.exp(-(along_mm - along_mm[-1] + BEYOND_MM).clip(0) / BEYOND_FALL_MM)
    kernel = _normalised((1 + ((along_mm - along_mm[:, None]) / PEER_SPREAD_MM) ** 2) ** -2)
    others = is_clear & ~np.eye(len(chances), dtype=bool)
    return _normalised(others @ chances @ kernel + STRANGERS * vague / vague.sum())


def _tip(chances: Array, edges_mm: Array, last_mm: float, is_in_last_slice: bool) -> Tip:
    shares = np.append(0, chances.cumsum())
    draws_mm = np.interp(np.linspace(0.0025, 0.9975, 200), shares, edges_mm)
    depth_mm = last_mm if is_in_last_slice else min(float(np.median(draws_mm)), last_mm)
    radius_mm = np.hypot(np.quantile(np.abs(draws_mm - depth_mm), 0.95), LEAST_RADIUS_MM)
    ends_mm = (np.quantile(draws_mm, [0.025, 0.975]) - depth_mm) * [-1, 1]
    back_mm, on_mm = np.hypot(ends_mm.clip(0), LEAST_RADIUS_MM).round(2).tolist()
    # How far past the scan a tip lies is only supposed, and must not count against a contour.
    beyond = 1.0 if is_in_last_slice else float(np.mean(draws_mm > last_mm))
    range_mm = -back_mm, None if beyond > 0.025 else on_mm
    return Tip(depth_mm, float(radius_mm), beyond > 0.5, range_mm)


def _normalised(weights: Array) -> Array:
    return weights / weights.sum(axis=1, keepdims=True)
