"""What live tracking has to say at one moment, and the messages that say it."""

import json
import math
import re
import time
from dataclasses import dataclass, field

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.track import Estimate
from needletrace.io.igtl.content import string_message, transform_message
from needletrace.io.igtl.framing import Message, to_timestamp
from needletrace.io.track_files import COLUMNS, cells_of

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
    blank = {**dict.fromkeys(COLUMNS), "status": update.status, "confidence": 0.0}
    fields = {
        **(cells_of(update.estimate) if update.estimate else blank),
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
    if update.status == "seen" and re.fullmatch("[A-Z][A-Za-z0-9]*", update.space):
        chained = (f"{tip}To{update.space}" for tip in ("NeedleTip", "Tip"))
        names += [name for name in chained if len(name) <= 20][:1]
    return [*(transform_message(name, update.timestamp, update.pose) for name in names), status]


def plain_placement(spacing_mm: Pair | None) -> Array:
    """For frames that come without a matrix: x right and y down from the first pixel."""
    return np.diag([*(spacing_mm or (1.0, 1.0)), 1.0, 0.0])[:3]


def tip_pose(estimate: Estimate, placement: Array, spacing_mm: Pair | None) -> Array | None:
    """The tip's frame in the placement's space. `spacing_mm` is the one that the tracker used."""
    if estimate.tip_px is None:
        return None
    column_step, row_step, stated_normal, _ = placement.T
    normal = _unit(np.cross(column_step, row_step))
    if normal @ stated_normal < 0:
        normal = -normal
    if estimate.angle_deg is None:  # A cross-section: the needle runs through the image.
        x_axis, z_axis = _unit(column_step), normal
    else:
        angle, (x_mm, y_mm) = math.radians(estimate.angle_deg), spacing_mm or (1.0, 1.0)
        x_axis = normal
        z_axis = _unit(math.cos(angle) / x_mm * column_step + math.sin(angle) / y_mm * row_step)
    tip = placement @ [*estimate.tip_px, 0, 1]
    return np.column_stack([x_axis, np.cross(z_axis, x_axis), z_axis, tip])


def _unit(vector: Array) -> Array:
    return vector / math.hypot(*vector)
