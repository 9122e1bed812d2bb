"""Combines the maps of several looks at one image."""

from collections.abc import Sequence

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.layout import Map


def _signs(*negated: Map) -> Array:
    return np.array([-1 if plane in negated else 1 for plane in Map], np.float32)[:, None, None]


_MIRROR_SIGNS = _signs(Map.OFFSET_X, Map.HEADING_X)
_TURN_SIGNS = _signs(Map.OFFSET_Y, Map.HEADING_Y)


def mirrored_back(maps: Array) -> Array:
    return maps[..., ::-1] * _MIRROR_SIGNS


def turned_back(maps: Array) -> Array:
    return maps[..., ::-1, :] * _TURN_SIGNS


def needle_log_odds(maps: Array) -> float:
    """Of a tip anywhere, against no needle."""
    top = float(maps[Map.TIP].max())
    return top + float(np.log(np.exp(np.maximum(maps[Map.TIP] - top, -40)).sum()))


def mixture(looks: Sequence[Array]) -> Array:
    """Maps in which each look has an equal share of the odds, so that any dissent shows."""
    stacked = np.array(looks, np.float64)
    log_totals = np.logaddexp(0, [needle_log_odds(maps) for maps in looks])
    shares = np.exp(np.maximum(stacked[:, Map.TIP] - log_totals[:, None, None], -40))
    mixed = (stacked * shares[:, None]).sum(axis=0) / shares.sum(axis=0)
    mixed[Map.TIP] = np.log(shares.sum(axis=0)) - np.logaddexp.reduce(-log_totals)
    sureness = 1.001 - np.exp(-log_totals)
    mixed[Map.SHAFT] = np.average(stacked[:, Map.SHAFT], axis=0, weights=sureness)
    return mixed.astype(np.float32)
