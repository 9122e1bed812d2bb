"""What adapting learns from."""

from dataclasses import dataclass

from needletrace.core.arrays import Array
from needletrace.formats.labels import Label


@dataclass(frozen=True)
class ConfirmedFrame:
    pixels: Array
    earlier: Array
    """The frame of a moment before. A still is its own."""
    label: Label
