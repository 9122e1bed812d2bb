"""A result's table for pandas, which is loaded only when it is asked for."""

from collections.abc import Iterable, Sequence
from math import nan
from typing import TYPE_CHECKING

from needletrace.formats.table import Cell

if TYPE_CHECKING:
    import pandas


def as_dataframe(columns: Sequence[str], rows: Iterable[Iterable[Cell]]) -> "pandas.DataFrame":
    """Empty cells are NaN, so that a column of numbers stays one even if all of it is empty."""
    import pandas

    cells = [[nan if cell is None else cell for cell in row] for row in rows]
    return pandas.DataFrame(cells, columns=list(columns))
