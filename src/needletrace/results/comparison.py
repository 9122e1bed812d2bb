"""What `compare` gives."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import ClassVar, NoReturn, Self

import msgspec

from needletrace.core.arrays import Pixels
from needletrace.core.comparison import Comparison
from needletrace.core.errors import InputError
from needletrace.core.version import NOTICE
from needletrace.io.json_file import checked, read_json, write_json
from needletrace.io.kinds import COMPARE_CSV, COMPARE_JSON, COMPARISON
from needletrace.io.record import Inputs
from needletrace.locating.registration import Scan
from needletrace.results.result import Result, Table
from needletrace.viewer.overlays import implant_picture

FORMAT_VERSION = 1
_COLUMNS = [
    *("id", "after_id", "status", "slip_mm", "slip_least_mm", "slip_most_mm"),
    *("relative_mm", "sideways_mm", "reason", "notice"),
]


@dataclass(frozen=True)
class CompareResult(Comparison, Result):
    """Each needle's slip between two scans of one implant."""

    kind: ClassVar = COMPARISON
    decimals: ClassVar = 2
    _scans: tuple[Scan, Scan] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder, COMPARE_JSON)
        return cls(
            **vars(checked(read_json(path, newest_version=FORMAT_VERSION), Comparison, path))
        )

    def to_json(self, path: str | Path) -> None:
        """Write compare.json, which holds the whole result."""
        own = msgspec.to_builtins(
            {each.name: getattr(self, each.name) for each in fields(Comparison)}
        )
        write_json(path, {"format_version": FORMAT_VERSION, "notice": NOTICE, **own})

    @property
    def inputs(self) -> Inputs:
        return {}

    def counts(self) -> dict[str, int]:
        return {"needles": len(self.needles), **self.tally}

    def table(self) -> Table:
        return _COLUMNS, [
            [
                *(each.id, each.after_id, each.status, each.slip_mm, *each.slip_range_mm),
                *(each.relative_mm, each.sideways_mm, each.reason, NOTICE),
            ]
            for each in self.needles
        ]

    def picture(self) -> Pixels:
        """The earlier scan's slice that most needles cross."""
        before, _ = self._kept_scans()
        return implant_picture(before.volume, before.needles)

    def write_files(self, folder: Path) -> None:
        self.to_json(folder / COMPARE_JSON)
        self.to_csv(folder / COMPARE_CSV)

    def write_report(self, path: Path) -> None:
        from needletrace.viewer.sheets.comparison import write_comparison_report

        write_comparison_report(path, self, *self._kept_scans())

    @staticmethod
    def under_review(folder: Path, input_path: str | Path | None) -> NoReturn:
        raise InputError(
            f"{folder} holds a comparison, which is not corrected. Review each scan's result of "
            "`needletrace locate`, and compare those two folders."
        )

    def _kept_scans(self) -> tuple[Scan, Scan]:
        if self._scans is None:
            raise InputError("A loaded comparison has no images. Run `needletrace compare` again.")
        return self._scans
