"""A position sensor's log: `time_s, x_mm, y_mm`, and `z_mm` if it has one."""

from contextlib import suppress
from itertools import chain
from pathlib import Path

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError
from needletrace.io.recordings.depths import timed_readings
from needletrace.io.tables import read_table

_REQUIRED = ["time_s", "x_mm", "y_mm"]


def is_sensor_log(path: Path) -> bool:
    with suppress(InputError, StopIteration):
        return "tip_x_px" not in next(read_table(path, required=[("x_mm", "tip_x_px")])).columns
    return False


def read_sensor_log(path: Path) -> Array:
    """Rows of time and place, in order of time."""
    rows = read_table(path, required=_REQUIRED)
    first = next(rows)
    log = timed_readings(chain([first], rows), _REQUIRED[1:] + ["z_mm"] * ("z_mm" in first.columns))
    if len(log) < 2:
        raise InputError(f"{path} has fewer than two whole readings. Fill in each of its columns.")
    return log
