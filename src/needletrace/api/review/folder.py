"""A result folder in which the exports follow from the automatic result and the corrections."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

from needletrace.core.errors import InputError
from needletrace.formats.corrections_json import (
    AUTOMATIC,
    CORRECTIONS_JSON,
    read_corrections,
    write_corrections,
)
from needletrace.formats.labels import LABELS_CSV
from needletrace.formats.output import replacing, result_folder
from needletrace.viewer.page import result_line
from needletrace.viewer.report import REPORT_HTML, replace_result

# A copy of the corrections that the exports reflect. It is absent while they are being rewritten.
_EXPORTED = ".exported.json"

Corrections = TypeVar("Corrections")


class CorrectedFolder(ABC, Generic[Corrections]):
    """Corrections are saved first and exports after, so a kill at any moment loses no edit."""

    result_files: tuple[str, ...]
    """What `automatic` keeps a copy of. The first holds the result itself."""
    fingerprint: str
    corrections: Corrections

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.warnings: list[str] = []
        self._path = folder / CORRECTIONS_JSON
        self._exported = folder / AUTOMATIC / _EXPORTED

    @property
    def automatic_folder(self) -> Path:
        """Where the result lies as no person has touched it."""
        return self.folder / AUTOMATIC if (self.folder / AUTOMATIC).is_dir() else self.folder

    def load(self) -> None:
        """Read the corrections, and rewrite the exports if they are behind."""
        document = read_corrections(self._path) if self._path.exists() else None
        if document is not None and document.get("fingerprint") != self.fingerprint:
            kept = self._set_aside(CORRECTIONS_JSON, LABELS_CSV)
            self.warnings.append(
                f"The corrections were made on other images, so they do not apply. See {kept}."
            )
            document = None
        self.corrections = self.parse(document or {}, str(self._path))
        if document is None and self.automatic_folder == self.folder:
            return
        if document and self._exported.exists() and read_corrections(self._exported) == document:
            self.resume()
        else:
            self._write(self.corrections)

    def save(self, corrections: Corrections) -> None:
        """Make these the corrections. If any file cannot be written, the earlier ones stay."""
        earlier = self.corrections
        try:
            self._write(corrections)
        except Exception:
            with suppress(InputError, OSError):
                self._write(earlier)
            raise

    def stamp(self) -> list[tuple[int, int]]:
        """Changes whenever any program replaces the result or the corrections."""
        paths = (self.folder / self.result_files[0], self._path)
        return [(path.stat().st_ino, path.stat().st_mtime_ns) for path in paths if path.exists()]

    def _write(self, corrections: Corrections) -> None:
        if self.automatic_folder == self.folder:
            self._keep_automatic()
        self._exported.unlink(missing_ok=True)
        with replacing(self._path) as draft:
            write_corrections(draft, self.fingerprint, self.to_json(corrections))
        self.corrections = corrections
        self.export()
        if (self.folder / REPORT_HTML).exists():
            replace_result(self.folder / REPORT_HTML, result_line(self.content(), self.rows()))
        with replacing(self._exported) as draft:
            shutil.copyfile(self._path, draft)

    def _keep_automatic(self) -> None:
        if not self._path.exists() and (self.folder / LABELS_CSV).exists():
            kept = self._set_aside(LABELS_CSV)
            self.warnings.append(f"The folder had labels from elsewhere. They are now in {kept}.")
        with result_folder(self.folder / AUTOMATIC, owns=(), overwrite=False) as staging:
            for name in self.result_files:
                if (self.folder / name).exists():
                    shutil.copyfile(self.folder / name, staging / name)

    def _set_aside(self, *names: str) -> Path:
        """Move a person's files out of the way, and never over others."""
        kept = next(path for at in count(1) if not (path := self.folder / f"earlier-{at}").exists())
        kept.mkdir()
        for name in names:
            if (self.folder / name).exists():
                (self.folder / name).rename(kept / name)
        return kept

    @abstractmethod
    def parse(self, document: Mapping[str, Any], source: str) -> Corrections:
        """The corrections in a file's fields. No fields mean no corrections."""

    @abstractmethod
    def to_json(self, corrections: Corrections) -> dict[str, Any]: ...

    @abstractmethod
    def edited(self, edit: Mapping[str, Any]) -> Corrections:
        """The corrections with one more edit from the page. Nothing is saved."""

    @abstractmethod
    def export(self) -> None:
        """Work out the corrected result, and write its files."""

    @abstractmethod
    def resume(self) -> None:
        """Take up the corrected result whose files are already written."""

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """What the page shows of the corrected result."""

    def rows(self) -> Iterable[list[Any]]:
        """A clip's frames, as the page reads them."""
        return ()

    @abstractmethod
    def picture(self, index: int) -> bytes | None:
        """A frame or a slice as a JPEG, or None if there is none of that number."""

    def close(self) -> None:
        """Let go of whatever holds the images."""


def unknown_action(edit: Mapping[str, Any]) -> InputError:
    return InputError(f"There is no edit called {str(edit.get('action'))[:40]!r}. Reload the page.")
