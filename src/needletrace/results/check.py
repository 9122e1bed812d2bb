"""What `check` gives."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NoReturn, Self

from needletrace.core.arrays import Pixels
from needletrace.core.check import Check, CheckSettings
from needletrace.core.errors import InputError
from needletrace.core.treatment import Export
from needletrace.dose.source import Source, shipped_sources
from needletrace.io.check_files import CHECK_COLUMNS, check_rows, read_check, write_check_json
from needletrace.io.json_file import checked, read_json
from needletrace.io.kinds import CHECK, CHECK_CSV, CHECK_JSON
from needletrace.io.volumes.opening import volume_fingerprint
from needletrace.results.result import Result, Table
from needletrace.viewer.overlays import implant_picture
from needletrace.viewer.pictures import Picture, slice_pictures


@dataclass(frozen=True)
class CheckResult(Check, Result):
    """A verdict on each of a clinic's needles, and what any difference does to the dose."""

    kind: ClassVar = CHECK
    decimals: ClassVar = 2
    _export: Export | None = field(default=None, repr=False, compare=False)
    _pictures: Future[list[Picture]] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        return cls(**vars(read_check(Path(folder))))

    def to_json(self, path: str | Path) -> None:
        """Write check.json, which holds the whole result."""
        write_check_json(Path(path), self)

    def counts(self) -> dict[str, int]:
        return {"needles": len(self.needles), **self.tally, "unplanned": len(self.unplanned)}

    def table(self) -> Table:
        return CHECK_COLUMNS, check_rows(self)

    def picture(self) -> Pixels:
        """The slice that most needles cross."""
        return implant_picture(self._reopened().volume, self.found)

    def write_files(self, folder: Path) -> None:
        self.to_json(folder / CHECK_JSON)
        self.to_csv(folder / CHECK_CSV)

    def write_report(self, path: Path) -> None:
        from needletrace.viewer.sheets.check import write_check_report

        source = (
            source_of(self.settings) or shipped_sources()[self.dose.source] if self.dose else None
        )
        export = self._reopened()
        write_check_report(path, self, export, source, self._slice_pictures(export))

    @staticmethod
    def under_review(folder: Path, input_path: str | Path | None) -> NoReturn:
        raise InputError(
            f"{folder} holds a check, which is not corrected. Open its report.html or, to correct "
            "needles, review a result of `needletrace locate`."
        )

    def _slice_pictures(self, export: Export) -> Iterator[Picture]:
        yield from self._pictures.result() if self._pictures else slice_pictures(export.volume)

    def _reopened(self) -> Export:
        from needletrace.io.dicom.export import read_export

        if self._export:
            return self._export
        if self.input_path is None or not self.input_path.exists():
            raise InputError("The check's export cannot be found. Run `needletrace check` again.")
        export = read_export(self.input_path)
        if export_fingerprint(export) != self.input_fingerprint:
            raise InputError(f"{self.input_path} has changed. Run `needletrace check` again.")
        return export


def export_fingerprint(export: Export) -> str:
    return volume_fingerprint(export.volume)[:16] + export.digest[:16]


def source_of(settings: CheckSettings) -> Source | None:
    """The source that the user chose, if any."""
    if path := settings.source_file:
        return checked(read_json(path, newest_version=1), Source, path)
    return shipped_sources()[settings.source] if settings.source else None
