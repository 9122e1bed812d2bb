"""`report.html`: the viewer, a result and its pictures in one file that works offline."""

import json
import pickle
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from needletrace.core.clip import Frame
from needletrace.core.corrections import ClipCorrections
from needletrace.core.implant import Implant
from needletrace.core.track import Estimate
from needletrace.core.volume import Volume
from needletrace.detection.margins import UNCLEAR_EDGE, Margins
from needletrace.io.track_files import TrackHeader
from needletrace.viewer.content import (
    frame_rows,
    locate_content,
    track_heading,
)
from needletrace.viewer.page import (
    PICTURES_START,
    RESULT_START,
    page_parts,
    result_line,
    shell,
)
from needletrace.viewer.pictures import ClipPictures, slice_pictures

_PIECE_BYTES = 2**18


class TrackReport(ExitStack):
    """A clip's pictures and rows, which wait in `scratch` until the last warning is known."""

    def __init__(self, header: TrackHeader, expected_frames: int | None, scratch: Path) -> None:
        super().__init__()
        self._header = header
        spools = [self.enter_context(tempfile.TemporaryFile(dir=scratch)) for _ in range(2)]  # noqa: SIM115
        self._margins = Margins(header.settings.crop_px, stills=header.settings.stills)
        self._pictures = ClipPictures(
            spools[0], expected_frames, self._margins, header.settings.stills
        )
        self._estimates, self._count = spools[1], 0
        self._with_tips = range(0)

    def add_frame(self, frame: Frame) -> Frame:
        self._pictures.add(frame.pixels)
        return frame

    def add(self, estimate: Estimate) -> None:
        pickle.dump(estimate, self._estimates)
        self._count += 1
        if estimate.tip_px:
            self._with_tips = range(
                min(self._with_tips[:1], default=estimate.frame), estimate.frame + 1
            )

    @property
    def warnings(self) -> list[str]:
        return [UNCLEAR_EDGE] * self._margins.is_unclear

    def write(self, path: Path, warnings: Iterable[str]) -> None:
        self._pictures.finish()
        self._estimates.seek(0)
        estimates = (pickle.load(self._estimates) for _ in range(self._count))
        rows = frame_rows(estimates, self._header.settings, self._with_tips, ())
        heading = track_heading(replace(self._header, warnings=tuple(warnings)), ClipCorrections())
        _write(path, page_parts(result_line(heading, rows), self._pictures))


def write_locate_report(path: Path, volume: Volume, implant: Implant) -> None:
    _write(path, page_parts(result_line(locate_content(volume, implant)), slice_pictures(volume)))


def replace_result(path: Path, draft: Path, result: Iterable[str]) -> None:
    """Copy a report with another result in it, the same pictures, and this release's viewer."""
    with path.open("rb", _PIECE_BYTES) as old, draft.open("wb") as new:
        opening = PICTURES_START.encode()
        while (piece := old.readline(_PIECE_BYTES)) and not piece.startswith(opening):
            pass
        if not piece:  # It is somebody else's file.
            old.seek(0)
            shutil.copyfileobj(old, new)
            return
        before, after = shell()
        new.write("".join([before, *result]).encode())
        while new.write(piece) and not piece.endswith(b"\n"):
            piece = old.readline(_PIECE_BYTES)
        new.write(after.encode())


def content_of(path: Path) -> dict[str, Any]:
    """What a report says of its result, less the frames. Empty if it is no report."""
    with path.open("rb") as stream, suppress(StopIteration, ValueError):
        start = f'{RESULT_START}{{"content":'.encode()
        line = next(line for line in stream if line.startswith(start))
        return json.JSONDecoder().raw_decode(line[len(start) :].decode())[0]
    return {}


def _write(path: Path, parts: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(parts)
