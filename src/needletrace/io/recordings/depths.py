"""A robot's log of how far the needle is in, by frame, by file name or by time."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.io.tables import Row, read_table


@dataclass(frozen=True)
class DepthLog:
    """Has depths either by frame number or file name, or by time."""

    by_key: Mapping[object, float]
    times_s: Array | None = None
    depths_mm: Array | None = None


def with_depths(clip: Clip, path: Path, zero_s: float | None = None) -> Clip:
    """The clip with `depth_mm` where the log covers it. It starts at `zero_s` there."""
    log = read_depth_log(path)

    def depth_of(index: int, frame: Frame) -> float | None:
        if log.times_s is None or log.depths_mm is None:
            return log.by_key.get(index, log.by_key.get(frame.source))
        if frame.time_s is None:
            raise InputError(f"{path} goes by time_s, but the recording has no times. Give --fps.")
        time_s = frame.time_s + (zero_s or 0)
        # A millisecond's grace, as logs round their times.
        is_covered = log.times_s[0] - 1e-3 <= time_s <= log.times_s[-1] + 1e-3
        return float(np.interp(time_s, log.times_s, log.depths_mm)) if is_covered else None

    def read_frames() -> Iterator[Frame]:
        is_used = False
        for index, frame in enumerate(clip):
            depth_mm = depth_of(index, frame)
            is_used |= depth_mm is not None
            yield replace(frame, depth_mm=depth_mm)
        if not is_used:
            raise InputError(f"{path} covers no frame of the recording. Count frames from 0.")

    return replace(clip, read_frames=read_frames)


def read_depth_log(path: Path) -> DepthLog:
    return _read(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(1)
def _read(path: Path, _modified_ns: int) -> DepthLog:
    table = read_table(path, required=[("frame", "source", "time_s"), ("depth_mm", "speed_mm_s")])
    named = ((row, "depth_mm" if "depth_mm" in row.columns else "speed_mm_s") for row in table)
    first, value = next((each for each in named if each[0].number(each[1]) is not None), (None, ""))
    if first is None:
        raise InputError(f"{path} has no depth below its header. Add a row for each reading.")
    rows = chain([first], table)
    if value == "depth_mm" and first.index("frame") is not None:
        return _by_key(rows, lambda row: row.index("frame"))
    if value == "depth_mm" and first.text("source"):
        return _by_key(rows, lambda row: row.text("source") or None)
    times_s, values = timed_readings(rows, [value]).T
    if value == "speed_mm_s":
        values = np.append(0, (np.diff(times_s) * (values[1:] + values[:-1]) / 2).cumsum())
    return DepthLog({}, times_s.copy(), values.copy())


def timed_readings(rows: Iterable[Row], columns: Sequence[str]) -> Array:
    """`time_s` and the columns, in order of time, for the rows that have them all."""
    readings = array("d")
    for row in rows:
        values = [value for column in columns if (value := row.number(column)) is not None]
        if len(values) == len(columns):
            if (time_s := row.number("time_s")) is None:
                raise row.error(
                    f"it has no time_s. Give the time of each {columns[0]}, in seconds."
                )
            readings.extend((time_s, *values))
    table = np.reshape(readings, (-1, len(columns) + 1))
    return table[table[:, 0].argsort(kind="stable")]


def _by_key(rows: Iterable[Row], key_of: Callable[[Row], object]) -> DepthLog:
    depths_mm: dict[object, float] = {}
    for row in rows:
        key, depth_mm = key_of(row), row.number("depth_mm")
        if depth_mm is not None and (
            key is None or depths_mm.setdefault(key, depth_mm) != depth_mm
        ):
            raise row.error("its frame is missing or repeated. Give each frame one row at most.")
    return DepthLog(depths_mm)
