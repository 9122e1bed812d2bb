"""Saves frames and their track as they come, from a thread that never holds up the tracker."""

import queue
import re
import threading
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Self

from needletrace.core.errors import InputError, plain_message
from needletrace.detection.margins import Margins
from needletrace.io.folder import ResultFolder, locked
from needletrace.io.kinds import CORRECTIONS_JSON, FRAMES_HEADER, LIVE_FRAMES, TRACK
from needletrace.io.record import Inputs
from needletrace.io.track_files import TrackHeader
from needletrace.live.follower import TrackedFrame
from needletrace.live.updates import is_plus_name
from needletrace.results.recorded_part import FLUSH_S, RecordedPart
from needletrace.viewer.report import TrackReport

MAX_WAITING_FRAMES = 40


class Recorder:
    """Records into `out`. Each change of image size or depth starts a result in `out/part-N`."""

    def __init__(
        self,
        out: Path,
        *,
        overwrite: bool,
        report: bool,
        keep_margins: bool,
        inputs: Inputs,
        warnings: Callable[[], list[str]],
        notify: Callable[[str], None],
    ) -> None:
        self._out, self._overwrite, self._inputs = out.resolve(), overwrite, inputs
        self._report, self._keep_margins = report, keep_margins
        self._warnings, self._notify = warnings, notify
        for earlier in self._earlier_results():
            if (earlier.path / CORRECTIONS_JSON).exists():
                raise InputError(
                    f"{out} holds a person's corrections, which need the frames that they were "
                    "made on. Choose another --out."
                )
            with locked(earlier.path) if earlier.path.is_dir() else nullcontext():
                earlier.check()
        self._waiting: queue.SimpleQueue[tuple[TrackedFrame, str] | None] = queue.SimpleQueue()
        self._dropped = self._dropped_earlier = 0
        self._error: Exception | None = None
        self._parts: list[RecordedPart] = []
        self._thread = threading.Thread(target=self._run, name="needletrace-recorder", daemon=True)

    def add(self, step: TrackedFrame, space: str) -> None:
        if self._error is None and self._waiting.qsize() < MAX_WAITING_FRAMES:
            self._waiting.put((step, space))
        else:
            self._dropped += 1

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._thread.join()
        if self._error:
            raise self._error

    def _earlier_results(self) -> list[ResultFolder]:
        parts = (each for each in self._out.glob("part-*") if re.fullmatch(r"part-\d+", each.name))
        return [
            ResultFolder(folder, kind, overwrite=self._overwrite, inputs=self._inputs)
            for folder in (self._out, *parts)
            for kind in (TRACK, LIVE_FRAMES)
        ]

    def _run(self) -> None:
        try:
            with ExitStack() as held:
                try:
                    self._record(held)
                finally:
                    if self._parts:
                        self._close_part()
                for part in self._parts:
                    part.finish()
        except Exception as error:  # A robot may be steering by us, so tracking goes on.
            if isinstance(error, OSError):
                error.filename = str(self._out)
            self._error = error
            self._notify(f"Recording has stopped, and tracking goes on. {plain_message(error)}")

    def _record(self, held: ExitStack) -> None:
        while True:
            try:
                item = self._waiting.get(timeout=FLUSH_S)
            except queue.Empty:
                if self._parts:
                    self._parts[-1].flush()
                continue
            if item is None:
                return
            if not self._parts or item[0].settings is not self._parts[-1].settings:
                self._start_part(*item, held)
            self._parts[-1].add(item[0])

    def _close_part(self) -> None:
        dropped, self._dropped_earlier = self._dropped - self._dropped_earlier, self._dropped
        warning = f"{dropped} frames were tracked but not recorded, as the disk could not keep up."
        if dropped:
            self._notify(warning)
        self._parts[-1].close([*self._warnings(), *[warning] * bool(dropped)])

    def _start_part(self, step: TrackedFrame, space: str, held: ExitStack) -> None:
        folder = self._out / f"part-{len(self._parts) + 1}" if self._parts else self._out
        if self._parts:
            self._close_part()
            self._notify(f"Recording goes on in {folder}.")
        folder.mkdir(parents=True, exist_ok=True)
        held.enter_context(locked(folder))
        # An earlier recording goes only now that there is a frame to replace it with.
        for earlier in [] if self._parts else self._earlier_results():
            earlier.clear()
            for note in earlier.notes:
                self._notify(note)
        pose_frame = step.settings.pose_frame or (space if is_plus_name(space) else "Reference")
        is_posed = step.frame.pose is not None or step.frame.doubt == "pose-invalid"
        is_posed &= pose_frame != "Image"
        header = TrackHeader(
            replace(step.settings, pose_frame=pose_frame if is_posed else None),
            str(folder / FRAMES_HEADER),
            None,
            step.model_version,
            networks=step.networks,
            warnings=tuple(self._warnings()),
        )
        report = held.enter_context(TrackReport(header, None, folder)) if self._report else None
        margins = None if self._keep_margins else Margins(step.settings.crop_px)
        self._parts.append(RecordedPart(folder, header, step, report, margins, self._notify))
