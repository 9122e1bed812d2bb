"""What live tracking has to say at one moment, and the messages that say it."""

import json
import math
import re
import time
from dataclasses import dataclass, field

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.track import Estimate
from needletrace.core.vectors import cross, mixed, unit
from needletrace.io.igtl.content import string_message, transform_message
from needletrace.io.igtl.framing import Message, to_timestamp
from needletrace.io.track_files import COLUMNS, cells_of

_NO_SIGNAL = {**dict.fromkeys(COLUMNS), "status": "no-signal", "confidence": 0.0}
_TRANSFORM_NAMES = {
    "seen": "NeedleTip",
    "uncertain": "NeedleTipUncertain",
    "predicted": "NeedleTipPredicted",
}


@dataclass(frozen=True, slots=True)
class LiveUpdate:
    """The answer for the newest frame, or word that frames have stopped."""

    estimate: Estimate | None = None
    """None when there is no signal."""
    pose: Array | None = None
    """(3, 4) in the source's space: the image's normal, +y, the way the tip points, and the tip."""
    units: str = "px"
    """Of `pose`: "mm" or "px"."""
    point: str = "tip"
    """Or "cross-section" in the out-of-plane view, where the spot need not be the tip."""
    reason: str = ""
    """Why the status is not `seen`: the estimate's reason, or why there is no signal."""
    skipped: int = 0
    """Frames so far that a newer one overtook."""
    damaged: int = 0
    """Messages so far from the source that could not be used."""
    depth_mm: float | None = None
    """The robot's depth that the tracker was given."""
    timestamp: int = field(default_factory=lambda: to_timestamp(time.time()))
    latency_s: float | None = None
    """From the frame's arrival until its messages were sent."""
    space: str = ""
    """The sender's name for the frame that `pose` and the world coordinates are in."""

    @property
    def status(self) -> str:
        """One of `seen`, `uncertain`, `predicted`, `absent` and `no-signal`."""
        return self.estimate.status if self.estimate else "no-signal"


def messages_for(update: LiveUpdate) -> list[Message]:
    """A transform if there is a tip, named by whether it is seen, and then the status."""
    fields = {
        **(cells_of(update.estimate) if update.estimate else _NO_SIGNAL),
        "units": update.units,
        "space": update.space,
        "point": update.point,
        "reason": update.reason,
        "skipped": update.skipped,
        "damaged": update.damaged,
        "depth_mm": update.depth_mm,
    }
    status = string_message("NeedleStatus", update.timestamp, json.dumps(fields))
    if update.pose is None:
        return [status]
    names = [_TRANSFORM_NAMES[update.status]]
    # PLUS takes in only transforms that are named FromTo, in at most 20 bytes.
    if update.status == "seen" and is_plus_name(update.space):
        chained = (f"{tip}To{update.space}" for tip in ("NeedleTip", "Tip"))
        names += [name for name in chained if len(name) <= 20][:1]
    return [*(transform_message(name, update.timestamp, update.pose) for name in names), status]


def is_plus_name(space: str) -> bool:
    """Whether PLUS would take it for the name of a frame of reference."""
    return bool(re.fullmatch("[A-Z][A-Za-z0-9]*", space))


def plain_placement(spacing_mm: Pair | None) -> Array:
    """For frames that come without a matrix: x right and y down from the first pixel."""
    x, y = spacing_mm or (1.0, 1.0)
    return np.array([[x, 0, 0, 0], [0, y, 0, 0], [0, 0, 1, 0]], float)


def tip_pose(estimate: Estimate, placement: Array, spacing_mm: Pair | None) -> Array | None:
    """The tip's frame in the placement's space. `spacing_mm` is the one that the tracker used."""
    if estimate.tip_px is None:
        return None
    columns = placement.T.tolist()
    normal = unit(cross(*columns[:2]))
    if math.sumprod(normal, columns[2]) < 0:
        normal = mixed([normal], [-1])
    if estimate.angle_deg is None:  # A cross-section: the needle runs through the image.
        x_axis, z_axis = unit(columns[0]), normal
    else:
        angle, (x_mm, y_mm) = math.radians(estimate.angle_deg), spacing_mm or (1.0, 1.0)
        x_axis = normal
        z_axis = unit(mixed(columns[:2], [math.cos(angle) / x_mm, math.sin(angle) / y_mm]))
    tip = mixed(columns, [*estimate.tip_px, 0, 1])
    return np.array([x_axis, cross(z_axis, x_axis), z_axis, tip]).T
