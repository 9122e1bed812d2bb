"""Follows a needle that crosses the image, and so shows as a bright spot."""

from needletrace.tracking.out_of_plane.method import OutOfPlane

__all__ = ["CROSS_SECTION_NOTE", "OutOfPlane"]

CROSS_SECTION_NOTE = (
    "Out-of-plane view: the point given as the tip is the needle's cross-section in the image, "
    "which need not be its tip."
)
