"""Short names for array types."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
"""Any numpy array. Images are indexed (row, column), and points are (x, y) or (x, y, z)."""

Pair = tuple[float, float]
"""A 2D point or a pixel spacing, as (x, y)."""

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, as slice bounds."""
