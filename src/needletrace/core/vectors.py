"""3D vectors as plain numbers, where a live frame cannot wait for arrays to be made."""

import math
from collections.abc import Sequence

type Vector = Sequence[float]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def mixed(vectors: Sequence[Vector], shares: Sequence[float]) -> Vector:
    """The sum of each vector times its share."""
    return [math.sumprod(parts, shares) for parts in zip(*vectors, strict=True)]


def unit(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    return [part / length for part in vector]
