"""How a recording is tracked. Settings are checked, and brought to one form, as they are built."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, get_args

import numpy as np

from needletrace.core.arrays import Box, Pair
from needletrace.core.choices import Side
from needletrace.core.errors import InputError
from needletrace.core.images import MIN_SIDE_PX


@dataclass(frozen=True)
class TrackSettings:
    """The options of `track`, which describes each."""

    FILES: ClassVar = ("model", "depths", "pose_config")
    """The settings that are paths."""

    entry_px: Pair | None = None
    spacing_mm: Pair | None = None
    """The spacing in force, whether the user or the file gave it."""
    fps: float | None = None
    stills: bool = False
    causal: bool = False
    view: str = "in-plane"
    method: str = "default"
    model: str | None = None
    depths: str | None = None
    """The path of the table of insertion depths."""
    region_px: Box | None = None
    """The tissue region that was followed, on a screen with several."""
    crop_px: Box | None = None
    probe_at: Side | None = None
    pixel_aspect: float = 1.0
    """From the file: a pixel's width over its height, for angles without a spacing."""
    pose_frame: str | None = None
    pose_config: str | None = None
    target_px: Pair | None = None
    scale: tuple[float, ...] | None = None
    """(x1, y1, x2, y2, mm): two pixels and the distance between them, in place of `spacing_mm`."""
    topic: str | None = None
    depths_zero_s: float | None = None
    """Worked out: the first frame's time on the depth log's clock."""

    def __post_init__(self) -> None:
        vars(self).update(
            {role: getattr(self, role) and os.fspath(getattr(self, role)) for role in self.FILES},
            entry_px=checked_point(self.entry_px, "entry_px"),
            target_px=checked_point(self.target_px, "target_px"),
            scale=checked_scale(self.scale),
            spacing_mm=checked_spacing(self.spacing_mm),
            fps=checked_fps(self.fps),
            stills=bool(self.stills),
            causal=bool(self.causal),
            region_px=checked_box(self.region_px),
            crop_px=checked_box(self.crop_px),
        )
        if self.probe_at not in (None, *get_args(Side)):
            raise InputError(
                f"There is no side {self.probe_at!r}. Use: {', '.join(get_args(Side))}."
            )
        if self.pose_config and not self.pose_frame:
            raise InputError(
                "--pose-config needs the frame to give tips in. Add --pose-frame NAME."
            )


class RowSpacing(tuple[float, float]):
    """A spacing that was given as one number. If pixels are not square, it is that of the rows."""


def checked_box(box_px: Box | None) -> Box | None:
    if box_px is None:
        return None
    numbers = _numbers(box_px, (4,), "crop_px", "(left, top, right, bottom)")
    left, top, right, bottom = (round(each) if math.isfinite(each) else -1 for each in numbers)
    if min(left, top) < 0 or min(right - left, bottom - top) < MIN_SIDE_PX:
        raise InputError(
            f"--crop {left},{top},{right},{bottom} is no box of {MIN_SIDE_PX} pixels a side or "
            "more. Give LEFT,TOP,RIGHT,BOTTOM from the top left, as in --crop 100,50,700,500."
        )
    return left, top, right, bottom


def checked_point(point_px: Pair | None, name: str) -> Pair | None:
    if point_px is None:
        return None
    x, y = _numbers(point_px, (2,), name, "(x, y)")
    if name == "target_px" and not math.isfinite(x + y):
        raise InputError(f"The target {x:g},{y:g} is no place. Give --target as X,Y in pixels.")
    return x, y


def checked_scale(scale: Sequence[float] | None) -> tuple[float, ...] | None:
    if scale is None:
        return None
    x1, y1, x2, y2, length_mm = numbers = _numbers(scale, (5,), "scale", "(x1, y1, x2, y2, mm)")
    if not (5 <= math.hypot(x2 - x1, y2 - y1) < math.inf and 0 < length_mm < math.inf):
        raise InputError(
            "--scale needs two points at least 5 pixels apart, and the millimetres between them, "
            "as in --scale 610,40,610,290,50."
        )
    return tuple(numbers)


def row_spacing_mm(scale: Sequence[float], pixel_aspect: float) -> float:
    """From (x1, y1, x2, y2, mm): two pixels and the distance between them."""
    x1, y1, x2, y2, length_mm = scale
    return length_mm / math.hypot((x2 - x1) * pixel_aspect, y2 - y1)


def checked_spacing(spacing_mm: float | Pair | None) -> Pair | None:
    if spacing_mm is None:
        return None
    sizes = _numbers(spacing_mm, (1, 2), "spacing_mm", "one number or (x, y)")
    if not all(0 < size < math.inf for size in sizes):
        raise InputError(
            f"The spacing {','.join(map(str, sizes))} is not one or two positive numbers. "
            "Give millimetres per pixel, such as --spacing 0.2 or --spacing 0.2,0.15."
        )
    is_one = len(sizes) == 1 or isinstance(spacing_mm, RowSpacing)
    return RowSpacing(sizes[-1:] * 2) if is_one else (sizes[0], sizes[1])


def checked_fps(fps: float | None) -> float | None:
    if fps is None:
        return None
    [fps] = _numbers(fps, (1,), "fps", "one number")
    if not 1e-6 < fps < math.inf:
        raise InputError(f"--fps {fps:g} is not a frame rate. Give a positive one, as in --fps 30.")
    return fps


def _numbers(
    value: float | Sequence[float], counts: tuple[int, ...], name: str, form: str
) -> list[float]:
    numbers = np.ravel(value)
    if len(numbers) not in counts or numbers.dtype.kind not in "uif":
        raise InputError(f"{name} is {value!r}. Give it as {form}.")
    return numbers.astype(float).tolist()
