"""A result folder in which the exports follow from the automatic result and the corrections."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from needletrace.core.errors import InputError
from needletrace.io.files import replacing
from needletrace.io.folder import ResultFolder, locked
from needletrace.io.kinds import (
    AUTOMATIC,
    CORRECTIONS_JSON,
    EXPORTED,
    LABELS_CSV,
    REPORT_HTML,
    Kind,
)
from needletrace.reviewing.corrections_json import read_corrections, write_corrections
from needletrace.viewer.page import result_line
from needletrace.viewer.report import replace_result


@dataclass(frozen=True)
class Edit[Corrections]:
    """One step of a review."""

    corrections: Corrections
    """As they are after it."""
    said: str = ""
    """What was done, in words for the page."""
    place: Any = None
    """Where to look for it: a frame's number, or a point on a needle."""


class CorrectedFolder[Corrections](ABC):
    """Corrections are saved first and exports after, so a kill at any moment loses no edit."""

    kind: Kind
    fingerprint: str
    corrections: Corrections

    def __init__(self, folder: Path, input_path: str | Path | None) -> None:
        self.folder, self._path = folder, folder / CORRECTIONS_JSON
        self._input_path = input_path
        self._writer = ResultFolder(folder, self.kind, overwrite=True, inputs={"input": input_path})
        self.warnings = self._writer.notes
        self.has_corrections = False

    @property
    def automatic_folder(self) -> Path:
        """Where the result lies as no person has touched it."""
        copies = self.folder / AUTOMATIC
        return copies if (copies / self.kind.marker).is_file() else self.folder

    def load(self) -> None:
        """Read the corrections, and rewrite the exports if they are behind."""
        stored = read_corrections(self._path) if self._path.exists() else None
        document = None if stored is None else self.carried_over(stored)
        self.corrections = self.parse(document or {}, str(self._path))
        self.has_corrections, exported = document is not None, self.folder / EXPORTED
        if document and exported.exists() and read_corrections(exported) == document:
            self.resume()
        elif document is not None or self.automatic_folder != self.folder:
            self._write(self.corrections)
        if self._input_path:
            with suppress(InputError, OSError):  # A folder that is only looked at may be read-only.
                self._writer.remember_inputs()

    def carried_over(self, document: dict[str, Any]) -> dict[str, Any] | None:
        """What still holds of the stored corrections, for the result as it is now."""
        if document.get("fingerprint") == self.fingerprint:
            return document
        self.set_aside("The corrections were made on other images, so they do not apply.")
        return None

    def set_aside(self, why: str) -> None:
        kept = self._writer.set_aside([CORRECTIONS_JSON, LABELS_CSV])
        self.warnings.append(f"{why} See {kept.name}.")

    def save(self, corrections: Corrections) -> None:
        """Make these the corrections. If any file cannot be written, the earlier ones stay."""
        earlier = self.corrections
        with locked(self.folder):
            try:
                self._write(corrections)
            except Exception:
                with suppress(InputError, OSError):
                    self._write(earlier)
                raise

    def stamp(self) -> list[tuple[int, int]]:
        """Changes whenever any program replaces the result or the corrections."""
        paths = (self.folder / self.kind.marker, self._path)
        return [(path.stat().st_ino, path.stat().st_mtime_ns) for path in paths if path.exists()]

    def _write(self, corrections: Corrections) -> None:
        if self.automatic_folder == self.folder:
            copies = {name: f"{AUTOMATIC}/{name}" for name in self.kind.originals}
            with self._writer.writing(copies.values()) as staging:
                (staging / AUTOMATIC).mkdir()
                for name, copy in copies.items():
                    if (self.folder / name).exists():
                        shutil.copyfile(self.folder / name, staging / copy)
        with replacing(self._path) as draft:
            write_corrections(draft, self.fingerprint, self.to_json(corrections))
        self.corrections, report = corrections, self.folder / REPORT_HTML
        with self._writer.writing([EXPORTED, *self.kind.exports]) as staging:
            self.export(staging)
            if report.exists():
                self.export_report(report, staging / REPORT_HTML)
            (staging / AUTOMATIC).mkdir()
            shutil.copyfile(self._path, staging / EXPORTED)

    def export_report(self, old: Path, new: Path) -> None:
        replace_result(old, new, result_line(self.content(), self.rows()))

    @abstractmethod
    def parse(self, document: Mapping[str, Any], source: str) -> Corrections:
        """The corrections in a file's fields. No fields mean no corrections."""

    @abstractmethod
    def to_json(self, corrections: Corrections) -> dict[str, Any]: ...

    @abstractmethod
    def edited(self, edit: Mapping[str, Any]) -> Edit[Corrections]:
        """The corrections with one more edit from the page. Nothing is saved."""

    @abstractmethod
    def export(self, staging: Path) -> None:
        """Work out the corrected result, and write its files."""

    @abstractmethod
    def resume(self) -> None:
        """Take up the corrected result whose files are already written."""

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """What the page shows of the corrected result."""

    def rows(self) -> Sequence[list[Any]]:
        """A clip's frames, as the page reads them."""
        return ()

    @abstractmethod
    def picture(self, index: int) -> bytes | None:
        """A frame or a slice as a JPEG, or None if there is none of that number."""

    def prepare(self) -> None:  # noqa: B027
        """Do now, on any thread, what would otherwise slow the first edit."""

    def close(self) -> None:  # noqa: B027
        """Let go of whatever holds the images."""


def unknown_action(edit: Mapping[str, Any]) -> InputError:
    return InputError(f"There is no edit called {str(edit.get('action'))[:40]!r}. Reload the page.")
