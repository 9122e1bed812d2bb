"""Saves frames and their track as they come, from a thread that never holds up the tracker."""

import math
import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self, TextIO

from needletrace.api.track_saving import RESULT_FILES, ReportDraft
from needletrace.core.clip import Frame
from needletrace.core.errors import InputError
from needletrace.core.os_errors import plain_message
from needletrace.core.track import Estimate
from needletrace.detection.sector import find_sector
from needletrace.formats.corrections_json import CORRECTIONS_JSON
from needletrace.formats.output import check_result_folder, replacing, result_folder
from needletrace.formats.sequence_writer import SequenceWriter
from needletrace.formats.table import TableWriter, open_for_text
from needletrace.formats.track_files import TrackHeader, TrackWriter
from needletrace.live.follower import Step
from needletrace.viewer.report import REPORT_HTML

FRAMES_NAME = "frames.igs.mhd"
DEPTHS_NAME = "depths.csv"
FLUSH_S = 0.2
FLUSH_FRAMES = 20
MAX_WAITING_FRAMES = 40
_OWNED = (*RESULT_FILES, FRAMES_NAME, "frames.igs.zraw", DEPTHS_NAME)


class Recorder:
    """Records into `out`. Each change of image size or depth starts a result in `out/part-N`."""

    def __init__(
        self,
        out: Path,
        *,
        overwrite: bool,
        report: bool,
        keep_margins: bool,
        warnings: tuple[str, ...],
        notify: Callable[[str], None],
    ) -> None:
        self._owned = [*_OWNED, *(part.name for part in out.glob("part-*"))]
        _check_uncorrected(out)
        check_result_folder(out, self._owned, overwrite)
        self._out, self._overwrite, self._report = out.resolve(), overwrite, report
        self._keep_margins, self._warnings, self._notify = keep_margins, warnings, notify
        self._waiting: queue.SimpleQueue[Step | None] = queue.SimpleQueue()
        self._dropped = self._dropped_earlier = 0
        self._scratch = ExitStack()
        self._error: Exception | None = None
        self._parts: list[_Part] = []
        self._thread = threading.Thread(target=self._run, name="needletrace-recorder", daemon=True)

    def add(self, step: Step) -> None:
        if self._error is None and self._waiting.qsize() < MAX_WAITING_FRAMES:
            self._waiting.put(step)
        else:
            self._dropped += 1

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._thread.join()
        with self._scratch:
            if self._error:
                raise self._error
            for part in self._parts:
                part.write_report()

    def _run(self) -> None:
        try:
            try:
                self._record()
            finally:
                if self._parts:
                    self._close_part()
        except Exception as error:  # A robot may be steering by us, so tracking goes on.
            if isinstance(error, OSError):
                error.filename = str(self._out)
            self._error = error
            self._notify(f"Recording has stopped, and tracking goes on. {plain_message(error)}")

    def _record(self) -> None:
        while True:
            try:
                step = self._waiting.get(timeout=FLUSH_S)
            except queue.Empty:
                if self._parts:
                    self._parts[-1].flush()
                continue
            if step is None:
                return
            if not self._parts or step.settings is not self._parts[-1].settings:
                self._start_part(step)
            frame = step.frame
            if not self._keep_margins:  # They may show a patient's name.
                frame = replace(frame, pixels=frame.pixels * find_sector(frame.pixels).mask)
            self._parts[-1].add(frame, step.estimate)

    def _close_part(self) -> None:
        dropped, self._dropped_earlier = self._dropped - self._dropped_earlier, self._dropped
        warning = f"{dropped} frames were tracked but not recorded, as the disk could not keep up."
        if dropped:
            self._notify(warning)
        self._parts[-1].close([warning] * bool(dropped))

    def _start_part(self, step: Step) -> None:
        if self._parts:
            self._close_part()
            folder = self._out / f"part-{len(self._parts) + 1}"
            folder.mkdir()
            self._notify(f"Recording goes on in {folder}.")
        else:
            folder = self._out
            # An earlier recording goes only now that there is a frame to replace it with.
            with result_folder(folder, owns=self._owned, overwrite=self._overwrite):
                pass
        header = TrackHeader(
            step.settings,
            str(folder / FRAMES_NAME),
            None,
            step.model_version,
            networks=step.networks,
            warnings=self._warnings,
        )
        report = ReportDraft(self._scratch, header, None) if self._report else None
        self._parts.append(_Part(folder, header, step.frame, report))


class _Part:
    """One result folder, with frames of one size and spacing."""

    def __init__(self, folder: Path, header: TrackHeader, first: Frame, report: ReportDraft | None):
        self.settings, self._folder, self._report = header.settings, folder, report
        self._zero_s = first.time_s or 0.0
        self._count, self._unflushed, self._flushed_s = 0, 0, -math.inf
        self._files = ExitStack()
        self._track = self._files.enter_context(TrackWriter(folder, header))
        shape, spacing_mm = first.pixels.shape, header.settings.spacing_mm
        self._frames = SequenceWriter(folder / FRAMES_NAME, shape, spacing_mm)
        self._files.callback(self._frames.close)
        self._depth_log: TextIO | None = None
        self._to_show: list[Frame] = []
        self._shown = report.pictures.watch(iter(self._to_show.pop, None)) if report else None

    def add(self, frame: Frame, estimate: Estimate) -> None:
        time_s = None if frame.time_s is None else frame.time_s - self._zero_s
        estimate = replace(estimate, frame=self._count, time_s=time_s)
        self._frames.add(replace(frame, time_s=time_s))
        self._track.add(estimate)
        if frame.depth_mm is not None:
            self._log_depth(frame.depth_mm)
        if self._report and self._shown:
            self._report.add(estimate)
            self._to_show.append(frame)
            next(self._shown)
        self._count += 1
        self._unflushed += 1
        if self._unflushed >= FLUSH_FRAMES or time.perf_counter() - self._flushed_s > FLUSH_S:
            self.flush()

    def flush(self) -> None:
        """Frames go first, so that a kill never leaves a row without its picture."""
        if self._unflushed:
            self._frames.flush()
            self._track.flush()
            if self._depth_log:
                self._depth_log.flush()
        self._unflushed, self._flushed_s = 0, time.perf_counter()

    def close(self, warnings: Iterable[str]) -> None:
        self._track.warnings.extend(warnings)
        self._files.close()

    def write_report(self) -> None:
        if self._report:
            with replacing(self._folder / REPORT_HTML) as draft:
                self._report.write(draft, self._track.warnings)

    def _log_depth(self, depth_mm: float) -> None:
        if self._depth_log is None:
            self._depth_log = self._files.enter_context(open_for_text(self._folder / DEPTHS_NAME))
            self._depths = TableWriter(self._depth_log, ["frame", "depth_mm"])
        self._depths.add([self._count, depth_mm])


def _check_uncorrected(out: Path) -> None:
    if any(out.glob(CORRECTIONS_JSON)) or any(out.glob(f"part-*/{CORRECTIONS_JSON}")):
        raise InputError(
            f"{out} holds a person's corrections, which need the frames that they were made on. "
            "Choose another --out."
        )
