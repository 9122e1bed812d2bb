"""Turns a stream of frames and estimates into a result folder, without keeping either in memory."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from needletrace.core.clip import Frame
from needletrace.core.track import Estimate
from needletrace.formats.corrections_json import AUTOMATIC, CORRECTIONS_JSON
from needletrace.formats.output import result_folder
from needletrace.formats.track_files import TRACK_CSV, TRACK_JSON, TrackHeader, TrackWriter
from needletrace.viewer.content import TrackDetails
from needletrace.viewer.pictures import ClipPictures
from needletrace.viewer.report import REPORT_HTML, write_track_report

RESULT_FILES = (TRACK_CSV, TRACK_JSON, REPORT_HTML, AUTOMATIC)


class TrackSaver:
    """Takes each frame and each estimate as it passes."""

    def __init__(self, writer: TrackWriter, report: "ReportDraft | None") -> None:
        self._writer, self._report = writer, report
        self.warnings = writer.warnings

    def watch(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        """The same frames, of which the report keeps some."""
        return self._report.pictures.watch(frames) if self._report else frames

    def add(self, estimate: Estimate) -> None:
        self._writer.add(estimate)
        if self._report:
            self._report.add(estimate)


@contextmanager
def saving_track(
    out: Path, header: TrackHeader, expected_frames: int | None, overwrite: bool, report: bool
) -> Iterator[TrackSaver]:
    """The result appears in `out` when the block ends, with any earlier corrections applied."""
    with (
        result_folder(out, owns=RESULT_FILES, overwrite=overwrite) as staging,
        TrackWriter(staging, header) as writer,
        ExitStack() as scratch,
    ):
        draft = ReportDraft(scratch, header, expected_frames) if report else None
        saver = TrackSaver(writer, draft)
        yield saver
        if draft:
            draft.write(staging / REPORT_HTML, saver.warnings)
    if (out / CORRECTIONS_JSON).exists():
        from needletrace.api.review import reapply_corrections

        saver.warnings.extend(reapply_corrections(out))


class ReportDraft:
    """A report's pictures and estimates, which wait on disk until the last warning is known."""

    def __init__(self, scratch: ExitStack, header: TrackHeader, expected_frames: int | None):
        self.pictures = ClipPictures(expected_frames, stills=header.settings.stills)
        scratch.enter_context(self.pictures)
        self._spool = scratch.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._header, self._count = header, 0

    def add(self, estimate: Estimate) -> None:
        pickle.dump(estimate, self._spool)
        self._count += 1

    def write(self, path: Path, warnings: Iterable[str]) -> None:
        settings = self._header.settings
        details = TrackDetails(
            name=Path(self._header.input_path or "").name,
            spacing_mm=settings.spacing_mm,
            entry_px=settings.entry_px,
            view=settings.view,
            method=settings.method,
            stills=settings.stills,
            warnings=tuple(warnings),
        )
        self._spool.seek(0)
        estimates = (pickle.load(self._spool) for _ in range(self._count))
        write_track_report(path, self.pictures, estimates, details)
