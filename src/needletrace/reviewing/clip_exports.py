"""Writes a long track again after each edit, without spelling out its unchanged frames again."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from needletrace.core.settings import TrackSettings
from needletrace.core.track import Estimate
from needletrace.io.track_files import TrackHeader, TrackWriter, lines_of
from needletrace.reviewing.frame_store import FrameStore
from needletrace.viewer.content import frame_row, is_doubtful
from needletrace.viewer.report import TrackReport, content_of


class _PerFrame[Made]:
    """What `make` gives for each frame, kept for as long as the frame's estimate is."""

    def __init__(self, make: Callable[[Estimate], Made]) -> None:
        self._make = make
        self._kept: dict[int, tuple[Estimate, Made]] = {}

    def __call__(self, estimate: Estimate) -> Made:
        kept = self._kept.get(estimate.frame)
        if kept is None or kept[0] is not estimate:
            kept = self._kept[estimate.frame] = estimate, self._make(estimate)
        return kept[1]


class ClipExports:
    def __init__(self) -> None:
        self._lines, self._row = _PerFrame(lines_of), _PerFrame(frame_row)

    def prepare(self, estimates: Sequence[Estimate]) -> None:
        for each in estimates:
            self._lines(each), self._row(each)

    def write_track(self, folder: Path, header: TrackHeader, estimates: Sequence[Estimate]) -> None:
        with TrackWriter(folder, header) as writer:
            writer.add_all(estimates, self._lines)

    def rows(
        self, estimates: Sequence[Estimate], settings: TrackSettings, checked: Collection[int]
    ) -> list[list[Any]]:
        tipped = [each.frame for each in estimates if each.tip_px] or [0]
        span = range(tipped[0], tipped[-1])
        return [
            [*self._row(each), is_doubtful(each, settings, span, checked)] for each in estimates
        ]

    def report_for(
        self,
        report: Path,
        scratch: Path,
        header: TrackHeader,
        frames: FrameStore,
        estimates: Sequence[Estimate],
    ) -> Path:
        """A report with the right pictures: a crop may have been drawn to keep a name out."""
        crop_px = header.settings.crop_px
        if content_of(report).get("crop_px") == (crop_px and list(crop_px)):
            return report
        with TrackReport(header, len(estimates), scratch) as fresh:
            for frame in frames.frames(0, len(estimates)):
                fresh.add_frame(frame)
            fresh.write(scratch / ".cropped", ())
        return scratch / ".cropped"
