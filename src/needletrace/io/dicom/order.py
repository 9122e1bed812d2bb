"""The order and the times of single images, as their headers give them."""

from pathlib import Path

import numpy as np
from pydicom import Dataset

from needletrace.io.dicom.calibration import seconds_of
from needletrace.io.dicom.clip import read_header, reading_dicom

# Closer times than this are those of a program writing files, and not of a scanner.
_SHORTEST_INTERVAL_S = 0.002


def by_headers(files: list[Path]) -> tuple[list[Path], list[int], list[float] | None, str] | None:
    """The files in order, their numbers, their times, and why they are not one recording.

    None where the headers say nothing of the order.
    """
    series, numbers, stamps = set(), {}, {}
    for file in files:
        with reading_dicom(file), file.open("rb") as stream:
            header = read_header(stream)
            series.add(header.get("SeriesInstanceUID"))
            numbers[file], stamps[file] = int(header.get("InstanceNumber") or 0), _stamp_s(header)
    is_numbered, is_timed = (len({*each.values()}) == len(files) > 1 for each in (numbers, stamps))
    is_timed &= 0 not in stamps.values()
    by_number, by_time = (
        sorted(files, key=numbers.__getitem__),
        sorted(files, key=stamps.__getitem__),
    )
    ordered, doubt = by_number if is_numbered else by_time, ""
    if 1 < len(series) < len(files):
        doubt = f"{files[0].parent} holds {len(series)} DICOM series."
    elif is_numbered and is_timed and by_number != by_time:
        doubt = (
            f"In {files[0].parent}, InstanceNumber and the headers' times give different orders."
        )
    if doubt or not (is_numbered or is_timed):
        return (files, [0], None, doubt) if doubt else None
    times_s = [round(stamps[file] - stamps[ordered[0]], 6) for file in ordered]
    is_timed = is_timed and float(np.median(np.diff(times_s))) >= _SHORTEST_INTERVAL_S
    return ordered, [numbers[file] for file in ordered], times_s if is_timed else None, ""


def _stamp_s(header: Dataset) -> float:
    stamps = [header.get("AcquisitionDateTime")] + [
        f"{header.get(f'{kind}Date') or '20000101'}{time}"
        for kind in ("Acquisition", "Content")
        if (time := header.get(f"{kind}Time"))
    ]
    return next((seconds for stamp in stamps if (seconds := seconds_of(stamp))), 0.0)
