"""What is known about the needle in one 2D frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from needletrace.core.arrays import Pair, Polyline, same_fields

Status = Literal["seen", "uncertain", "predicted", "absent", "corrected"]

SEEN_RADIUS_MM = 3.0
SEEN_SHARE_OF_SECTOR = 0.05
"""The widest radius that is `seen`: in millimetres, or without spacing as a share of the sector."""

ADVICE = {
    "faint": "The tip is faint, or could be tissue. Give --entry, or raise the needle's echo.",
    "rival": "Something else looks as much like the tip. Give --entry to pick the needle.",
    "vague": "The tip cannot be placed closely enough. Zoom in, or bring it into the plane.",
    "shadow": "A shadow hides the tip. A robot's depths (--depths) can place it there.",
    "left-plane": "The needle has left the image's plane. Tilt the probe until it shows.",
    "depth-disagrees": "The robot's depth and the image disagree. Check the plane, and the log.",
    "frozen": "The picture has stopped changing. Unfreeze the scanner.",
    "late": "The frame came too late to steer by. Send smaller or fewer frames.",
    "frame-invalid": "The sender marked this frame as invalid.",
    "pose-invalid": "The probe's pose is not known. Bring its marker into the tracker's view.",
    "unchecked": "This method cannot tell a needle from tissue. Use the default method.",
    "no-needle": "Nothing looks enough like a needle.",
    "by-hand": "A person placed the tip.",
    "follows-hand": "It follows from a tip that a person placed in another frame. Look it over.",
}
"""Each reason why a frame is not `seen`, with what it means and what to try."""

SURE_CONFIDENCE, _SURE_ABSENCE = 0.7, 0.3


@dataclass(frozen=True, slots=True)
class Estimate:
    """One row of `track.csv`, with the shaft. None stands for an empty cell.

    Pixels are the input's own: x right, y down, and (0, 0) the centre of the top left pixel.
    """

    frame: int
    status: Status
    confidence: float
    """How likely it is, from 0 to 1, that a needle's tip is at or close to `tip_px`."""
    source: str = ""
    time_s: float | None = None
    tip_px: Pair | None = None
    tip_mm: Pair | None = None
    tip_r95_px: float | None = None
    """The true tip lies within this radius 95 times in 100."""
    angle_deg: float | None = None
    """Where the tip points in physical space: 0 is right and 90 is down."""
    length_px: float | None = None
    length_mm: float | None = None
    speed_mm_s: float | None = None
    """The rate of insertion. Negative while the needle is pulled back."""
    curvature_per_mm: float | None = None
    """At the tip. Positive where the needle turns clockwise on screen as it goes in."""
    shaft_px: Polyline | None = None
    """(points, 2), from the tip back towards the entry. None where no shaft is known."""
    reason: str = ""
    """Why the status is not `seen`: a key of `ADVICE`."""
    world_mm: tuple[float, float, float] | None = None
    """The tip in the frame of the probe's poses, where there is a valid one."""
    tip_r95_mm: float | None = None
    curvature_r95_per_mm: float | None = None
    """The true curvature lies within this of `curvature_per_mm` 95 times in 100."""
    deflection_mm: float | None = None
    """How far the tip lies clockwise of the line along which the shaft enters."""
    target_distance_mm: float | None = None
    target_miss_mm: float | None = None
    """How far clockwise of the target the tip will pass, if it keeps its bend."""

    __eq__ = same_fields

    @property
    def entry_px(self) -> Pair | None:
        """Where the shaft comes into the image, or first shows."""
        return None if self.shaft_px is None else tuple(self.shaft_px[-1].tolist())

    @property
    def is_sure(self) -> bool:
        """Whether it has a tip that may be measured by: one that is `seen`, or a person's."""
        return self.tip_px is not None and self.status in ("seen", "corrected")

    def is_doubtful(self, with_tips: range = range(0), spacing_mm: Pair | None = None) -> bool:
        """Whether it deserves a second look. `with_tips` runs from the first tip to the last."""
        if self.status == "absent":
            is_lost = self.reason == "left-plane" or self.frame in with_tips
            return is_lost or self.confidence >= _SURE_ABSENCE
        radius_mm = (self.tip_r95_px or 0) * max(spacing_mm or (0,))
        is_close = self.confidence >= SURE_CONFIDENCE and radius_mm <= SEEN_RADIUS_MM
        return self.status != "corrected" and not (self.status == "seen" and is_close)


def sure_places_mm(estimates: Sequence[Estimate]) -> list[tuple[Estimate, tuple[float, ...]]]:
    """Each sure tip in 3D: in the world if the track has poses, and else in the image's plane."""
    sure = [each for each in estimates if each.is_sure]
    if any(each.world_mm for each in estimates):
        return [(each, each.world_mm) for each in sure if each.world_mm]
    return [(each, (*each.tip_mm, 0)) for each in sure if each.tip_mm]
