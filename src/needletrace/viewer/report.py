"""`report.html`: the viewer, a result and its pictures in one file that works offline."""

from collections.abc import Iterable
from pathlib import Path

from needletrace.core.corrections import ClipCorrections
from needletrace.core.needle import Needle
from needletrace.core.track import Estimate
from needletrace.core.volume import Volume
from needletrace.formats.output import replacing
from needletrace.viewer.content import (
    LocateDetails,
    TrackDetails,
    frame_row,
    locate_content,
    track_heading,
)
from needletrace.viewer.page import RESULT_START, page_parts, result_line
from needletrace.viewer.pictures import ClipPictures, slice_pictures

REPORT_HTML = "report.html"


def write_track_report(
    path: Path, pictures: ClipPictures, estimates: Iterable[Estimate], details: TrackDetails
) -> None:
    """Write a clip's report. `estimates` is read once, as a stream, before the pictures are."""
    result = result_line(track_heading(details, ClipCorrections()), map(frame_row, estimates))
    _write(path, page_parts(result, pictures))


def write_locate_report(
    path: Path, volume: Volume, needles: Iterable[Needle], details: LocateDetails
) -> None:
    """Write a volume's report."""
    result = result_line(locate_content(volume, needles, details, approved=()))
    _write(path, page_parts(result, slice_pictures(volume)))


def replace_result(path: Path, result: Iterable[str]) -> None:
    """Give an existing report another result, and keep its pictures."""
    with replacing(path) as draft, path.open("rb") as old, draft.open("wb") as new:
        for line in old:
            new.write("".join(result).encode() if line.startswith(RESULT_START.encode()) else line)


def _write(path: Path, parts: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(parts)
