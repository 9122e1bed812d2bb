"""A robot's log of how far the needle is in, by frame, by file name or by time."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.io.tables import Row, read_table

DepthLookup = Callable[[int, Frame], float | None]


def with_depths(clip: Clip, path: Path) -> Clip:
    """The clip with `depth_mm` filled in for the frames that the log covers."""
    depth_of = _read_lookup(path, clip.start_s)

    def read_frames() -> Iterator[Frame]:
        is_used = False
        for index, frame in enumerate(clip):
            depth_mm = depth_of(index, frame)
            is_used |= depth_mm is not None
            yield replace(frame, depth_mm=depth_mm)
        if not is_used:
            raise InputError(
                f"{path} covers no frame of the recording. Count frames from 0, and time_s in "
                "seconds from the first frame."
            )

    return replace(clip, read_frames=read_frames)


def _read_lookup(path: Path, start_s: float) -> DepthLookup:
    table = read_table(path, required=[("frame", "source", "time_s"), ("depth_mm", "speed_mm_s")])
    readings = ((row, "depth_mm" if "depth_mm" in row.columns else "speed_mm_s") for row in table)
    first, value = next(
        ((row, name) for row, name in readings if row.number(name) is not None), (None, "")
    )
    if first is None:
        raise InputError(f"{path} has no depth below its header. Add a row for each reading.")
    rows = chain([first], table)
    if value == "depth_mm" and first.index("frame") is not None:
        by_frame = _by_key(rows, lambda row: row.index("frame"))
        return lambda index, _: by_frame.get(index)
    if value == "depth_mm" and first.text("source"):
        by_source = _by_key(rows, lambda row: row.text("source") or None)
        return lambda _, frame: by_source.get(frame.source)
    return _by_time(path, rows, value, start_s)


def _by_key(rows: Iterable[Row], key_of: Callable[[Row], object]) -> dict[object, float | None]:
    depths_mm: dict[object, float | None] = {}
    for row in rows:
        key, depth_mm = key_of(row), row.number("depth_mm")
        if depth_mm is not None and (
            key is None or depths_mm.setdefault(key, depth_mm) != depth_mm
        ):
            raise row.error("its frame is missing or repeated. Give each frame one row at most.")
    return depths_mm


def _by_time(path: Path, rows: Iterable[Row], value: str, start_s: float) -> DepthLookup:
    readings = array("d")
    for row in rows:
        if (reading := row.number(value)) is not None:
            if (time_s := row.number("time_s")) is None:
                raise row.error(f"it has no time_s. Give the time of each {value}, in seconds.")
            readings.extend((time_s, reading))
    pairs = np.reshape(readings, (-1, 2))
    times_s, values = np.ascontiguousarray(pairs[pairs[:, 0].argsort(kind="stable")].T)
    # The log may be on the recorder's own clock.
    if abs(times_s[0] - start_s) < abs(times_s[0]):
        times_s -= start_s
    if value == "speed_mm_s":
        steps_mm = np.diff(times_s) * (values[1:] + values[:-1]) / 2
        values = np.concatenate([[0.0], steps_mm.cumsum()])

    def depth_of(_: int, frame: Frame) -> float | None:
        if frame.time_s is None:
            raise InputError(f"{path} goes by time_s, but the recording has no times. Give --fps.")
        # A millisecond's grace, as logs round their times.
        is_covered = times_s[0] - 1e-3 <= frame.time_s <= times_s[-1] + 1e-3
        return float(np.interp(frame.time_s, times_s, values)) if is_covered else None

    return depth_of
