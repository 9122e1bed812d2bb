"""How a recording is tracked. Settings are checked, and brought to one form, as they are built."""

import math
import os
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Box, Pair
from needletrace.core.errors import InputError


@dataclass(frozen=True, init=False)
class TrackSettings:
    """The options of `track`, which describes each."""

    entry_px: Pair | None
    spacing_mm: Pair | None
    """The spacing in force, whether the user or the file gave it."""
    fps: float | None
    stills: bool
    causal: bool
    view: str
    method: str
    model: str | None
    depths: str | None
    """The path of the table of insertion depths."""
    region_px: Box | None
    """The tissue region that was followed, on a screen with several."""

    def __init__(
        self,
        entry_px: Pair | None = None,
        spacing_mm: float | Pair | None = None,
        fps: float | None = None,
        stills: bool = False,
        causal: bool = False,
        view: str = "in-plane",
        method: str = "default",
        model: str | os.PathLike[str] | None = None,
        depths: str | os.PathLike[str] | None = None,
        region_px: Box | None = None,
    ) -> None:
        vars(self).update(
            entry_px=checked_entry(entry_px),
            spacing_mm=checked_spacing(spacing_mm),
            fps=checked_fps(fps),
            stills=bool(stills),
            causal=bool(causal),
            view=view,
            method=method,
            model=os.fspath(model) if model else None,
            depths=os.fspath(depths) if depths else None,
            region_px=None if region_px is None else tuple(map(int, region_px)),
        )


def checked_entry(entry_px: Pair | None) -> Pair | None:
    if entry_px is None:
        return None
    x, y = _numbers(entry_px, (2,), "entry_px", "(x, y)")
    return x, y


def checked_spacing(spacing_mm: float | Pair | None) -> Pair | None:
    if spacing_mm is None:
        return None
    sizes = _numbers(spacing_mm, (1, 2), "spacing_mm", "one number or (x, y)")
    if not all(0 < size < math.inf for size in sizes):
        raise InputError(
            f"The spacing {','.join(map(str, sizes))} is not one or two positive numbers. "
            "Give millimetres per pixel, such as --spacing 0.2 or --spacing 0.2,0.15."
        )
    return sizes[0], sizes[-1]


def checked_fps(fps: float | None) -> float | None:
    if fps is None:
        return None
    [fps] = _numbers(fps, (1,), "fps", "one number")
    if not 1e-6 < fps < math.inf:
        raise InputError(f"--fps {fps:g} is not a frame rate. Give a positive one, as in --fps 30.")
    return fps


def _numbers(value: float | Pair, counts: tuple[int, ...], name: str, form: str) -> list[float]:
    numbers = np.ravel(value)
    if len(numbers) not in counts or numbers.dtype.kind not in "uif":
        raise InputError(f"{name} is {value!r}. Give it as {form}.")
    return numbers.astype(float).tolist()
