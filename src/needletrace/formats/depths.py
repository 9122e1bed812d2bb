"""A robot's log of how far the needle is in, by frame, by file name or by time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.formats.table import Row, read_table

DepthLookup = Callable[[int, Frame], float | None]


def with_depths(clip: Clip, path: Path) -> Clip:
    """The clip with `depth_mm` filled in for the frames that the log covers."""
    depth_of = _read_lookup(path)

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


def _read_lookup(path: Path) -> DepthLookup:
    required = [("frame", "source", "time_s"), ("depth_mm", "speed_mm_s")]
    rows = list(read_table(path, required=required))
    value = "depth_mm" if rows and "depth_mm" in rows[0].cells else "speed_mm_s"
    rows = [row for row in rows if row.number(value) is not None]
    if not rows:
        raise InputError(f"{path} has no depth below its header. Add a row for each reading.")
    if value == "depth_mm" and rows[0].index("frame") is not None:
        by_frame = _by_key(rows, lambda row: row.index("frame"))
        return lambda index, _: by_frame.get(index)
    if value == "depth_mm" and rows[0].text("source"):
        by_source = _by_key(rows, lambda row: row.text("source") or None)
        return lambda _, frame: by_source.get(frame.source)
    return _by_time(path, rows, value)


def _by_key(rows: list[Row], key_of: Callable[[Row], object]) -> dict[object, float | None]:
    depths_mm: dict[object, float | None] = {}
    for row in rows:
        key, depth_mm = key_of(row), row.number("depth_mm")
        if key is None or depths_mm.setdefault(key, depth_mm) != depth_mm:
            raise row.error("its frame is missing or repeated. Give each frame one row at most.")
    return depths_mm


def _by_time(path: Path, rows: list[Row], value: str) -> DepthLookup:
    readings = []
    for row in rows:
        if (time_s := row.number("time_s")) is None:
            raise row.error(f"it has no time_s. Give the time of each {value}, in seconds.")
        readings.append((time_s, row.number(value)))
    times_s, values = np.array(sorted(readings)).T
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
