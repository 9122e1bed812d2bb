"""Words for the terminal. They are printed plainly, as rich's markup would swallow brackets."""

import sys
from collections.abc import Iterable, Sequence


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def spelled(value: object) -> str:
    """A figure to two decimals. None is left blank."""
    return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)


def print_columns(rows: Sequence[Sequence[object]]) -> None:
    """Rows with their cells lined up."""
    texts = [[*map(spelled, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
