"""Short names for arrays and boxes, with the little that all of them need."""

import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Pixels = NDArray[Any]
"""An image, (row, column), or a stack of them. 8-bit grey unless it says otherwise."""
type Points = NDArray[Any]
"""One point or many, with (x, y) or (x, y, z) along the last axis."""
type Polyline = NDArray[Any]
"""(points, 2) or (points, 3), in order. A needle's runs from its tip."""

type Pair = tuple[float, float]
"""A 2D point or a pixel spacing, as (x, y)."""

type Box = tuple[int, int, int, int]
"""Left, top, right and bottom, as slice bounds."""


def same_fields(one: Any, other: Any) -> bool:
    """`==` for a dataclass with arrays, on which the one that Python writes would raise."""
    if not isinstance(other, type(one)):
        return False
    pairs = ((getattr(one, each.name), getattr(other, each.name)) for each in fields(one))
    return all(
        np.array_equal(a, b) if np.ndarray in (type(a), type(b)) else a == b for a, b in pairs
    )


def rounded(number: float, decimals: int) -> float | None:
    """None unless it is finite, and never -0.0."""
    unit = 10**decimals
    return round(float(number) * unit) / unit if math.isfinite(number) else None


def box_size(box: Box) -> float:
    """The square root of its area."""
    left, top, right, bottom = box
    return ((right - left) * (bottom - top)) ** 0.5


def box_round(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
