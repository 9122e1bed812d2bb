"""Choices that the command lists in its help, and so must get without importing numpy."""

from typing import Literal

Side = Literal["top", "bottom", "left", "right"]

Script = Literal[
    "free",
    "obstacle",
    "stop-hidden",
    "pull-back-hidden",
    "leave-plane",
    "reinsert",
    "rest",
    "gun",
    "no-needle",
]
"""What happens in a simulated insertion."""
