"""What `locate` gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

from needletrace.core.arrays import Pixels
from needletrace.core.implant import Implant
from needletrace.core.volume import Volume
from needletrace.io.implant_files import (
    IMPLANT_COLUMNS,
    implant_rows,
    read_implant,
    reopen_volume,
    write_exports,
    write_implant_json,
    write_structures,
)
from needletrace.io.kinds import IMPLANT
from needletrace.io.plans.markups import write_markups
from needletrace.results.result import Result, Table
from needletrace.reviewing.volume import CorrectedVolume
from needletrace.viewer.overlays import implant_picture
from needletrace.viewer.report import write_locate_report


@dataclass(frozen=True)
class LocateResult(Implant, Result):
    """Every needle in a volume. No needles is a result too."""

    kind: ClassVar = IMPLANT
    decimals: ClassVar = 3
    _volume: Volume | None = field(default=None, repr=False, compare=False)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        return cls(**vars(read_implant(Path(folder))))

    def to_json(self, path: str | Path) -> None:
        """Write needles.json, which holds the whole result."""
        write_implant_json(Path(path), self)

    def to_markups(self, path: str | Path) -> None:
        """Write curves for 3D Slicer."""
        write_markups(Path(path), self.needles)

    def to_rtstruct(self, path: str | Path) -> None:
        """Write a DICOM structure set. It takes the patient and study from the input's headers."""
        write_structures(Path(path), self)

    def volume(self) -> Volume:
        """The images, which are read again if need be."""
        return self._volume or reopen_volume(self)

    def counts(self) -> dict[str, int]:
        flagged = sum(bool(needle.doubts) for needle in self.needles)
        return {"needles": len(self.needles), "flagged": flagged}

    def table(self) -> Table:
        return IMPLANT_COLUMNS, implant_rows(self)

    def picture(self) -> Pixels:
        """The slice that most needles cross."""
        return implant_picture(self.volume(), self.needles)

    def write_files(self, folder: Path) -> None:
        write_exports(folder, self)

    def write_report(self, path: Path) -> None:
        write_locate_report(path, self.volume(), self)

    @staticmethod
    def under_review(folder: Path, input_path: str | Path | None) -> CorrectedVolume:
        return CorrectedVolume(folder, input_path)
