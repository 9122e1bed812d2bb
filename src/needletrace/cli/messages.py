"""Words for the terminal. They are printed plainly, as rich's markup would swallow brackets."""

import sys
from collections.abc import Iterable, Sequence


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def print_columns(rows: Sequence[Sequence[object]]) -> None:
    """Rows with their cells lined up. None is left blank."""
    texts = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
