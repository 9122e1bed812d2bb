"""Warnings that `review` adds or takes back. Results store them as text, so keep their words."""

from needletrace.core.arrays import Box

NO_NEEDLE = "No needle was found: nothing looked enough like one in any frame."
TRY_A_CROP = "If the ultrasound fills only a part of the picture, give --crop."


def several_regions(followed: Box) -> str:
    left, top, right, bottom = followed
    return (
        f"The screen has several tissue regions. Followed the one at x {left} to {right - 1}, "
        f"y {top} to {bottom - 1}. Give --entry in another to follow that."
    )


def zoom_changed(frame: int) -> str:
    return (
        f"The scanner's depth or zoom changed at frame {frame}, so there are no millimetres from "
        "there on. Track each part with its own --spacing."
    )
