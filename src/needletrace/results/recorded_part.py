"""One folder of a live recording: frames of one size and spacing, readable even after a kill."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from needletrace.detection.margins import UNCLEAR_EDGE, Margins
from needletrace.io.files import replacing
from needletrace.io.folder import ResultFolder
from needletrace.io.kinds import DEPTHS_CSV, FRAMES_HEADER, LIVE_FRAMES, REPORT_HTML, TRACK
from needletrace.io.recordings.sequence_writer import SequenceWriter
from needletrace.io.tables import TableWriter, open_for_text
from needletrace.io.track_files import TrackHeader, TrackWriter
from needletrace.live.follower import TrackedFrame
from needletrace.viewer.report import TrackReport

FLUSH_S = 0.2
FLUSH_FRAMES = 20


class RecordedPart:
    """`margins` blanks each frame's screen, which may show a patient's name."""

    def __init__(
        self,
        folder: Path,
        header: TrackHeader,
        first: TrackedFrame,
        report: TrackReport | None,
        margins: Margins | None,
        notify: Callable[[str], None],
    ) -> None:
        self.settings, self._folder, self._report = first.settings, folder, report
        self._margins, self._notify = margins, notify
        self._owners = (
            ResultFolder(folder, TRACK, inputs=header.inputs),
            ResultFolder(folder, LIVE_FRAMES),
        )
        for owner in self._owners:
            owner.claim(growing=True)
        self._zero_s, self._stamp_s = first.frame.time_s or 0.0, first.stamp_s or 0.0
        self._count, self._unflushed, self._flushed_s = 0, 0, -math.inf
        self._files = ExitStack()
        self._track = self._files.enter_context(TrackWriter(folder, header))
        self._frames = SequenceWriter(
            folder / FRAMES_HEADER, first.frame.pixels.shape, header.settings
        )
        self._files.callback(self._frames.close)
        self._depth_log: TextIO | None = None
        self._held: list[TrackedFrame] = []

    def add(self, step: TrackedFrame) -> None:
        self._held.append(step)
        if self._margins:
            was_unclear = self._margins.is_unclear
            self._margins.watch(step.frame.pixels)
            if self._margins.is_unclear and not was_unclear:
                self._notify(UNCLEAR_EDGE)
            if not self._count and len(self._held) < self._margins.lead_frames:
                return
        self._write_held()
        if self._unflushed >= FLUSH_FRAMES or time.perf_counter() - self._flushed_s > FLUSH_S:
            self.flush()

    def flush(self) -> None:
        """Frames go first, so that a kill never leaves a row without its picture."""
        self._write_held()
        if self._unflushed:
            self._frames.flush()
            self._track.flush()
            if self._depth_log:
                self._depth_log.flush()
        self._unflushed, self._flushed_s = 0, time.perf_counter()

    def close(self, warnings: list[str]) -> None:
        is_unclear = bool(self._margins and self._margins.is_unclear)
        self._track.warnings[:] = [*warnings, *[UNCLEAR_EDGE] * is_unclear]
        with self._files:
            self._write_held()

    def finish(self) -> None:
        if self._report:
            with replacing(self._folder / REPORT_HTML) as draft:
                self._report.write(draft, self._track.warnings)
        for owner in self._owners:
            owner.claim()

    def _write_held(self) -> None:
        held, self._held = self._held, []
        for step in held:
            frame = step.frame
            if self._margins:
                frame = replace(frame, pixels=self._margins.blanked(frame.pixels))
            time_s = None if frame.time_s is None else frame.time_s - self._zero_s
            estimate = replace(step.estimate, frame=self._count, time_s=time_s)
            self._frames.add(
                replace(frame, time_s=None if time_s is None else time_s + self._stamp_s)
            )
            self._track.add(estimate)
            if frame.depth_mm is not None:
                self._log_depth(frame.depth_mm)
            if self._report:
                self._report.add_frame(frame)
                self._report.add(estimate)
            self._count, self._unflushed = self._count + 1, self._unflushed + 1

    def _log_depth(self, depth_mm: float) -> None:
        if self._depth_log is None:
            self._depth_log = self._files.enter_context(open_for_text(self._folder / DEPTHS_CSV))
            self._depths = TableWriter(self._depth_log, ["frame", "depth_mm"])
        self._depths.add([self._count, depth_mm])
