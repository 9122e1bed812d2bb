"""What adapting learns from."""

from dataclasses import dataclass

from needletrace.core.arrays import Pixels
from needletrace.io.labels import Label


@dataclass(frozen=True)
class ConfirmedFrame:
    pixels: Pixels
    earlier: Pixels
    """The frame of a moment before. A still is its own."""
    label: Label
