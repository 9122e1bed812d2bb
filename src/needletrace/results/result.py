"""What every result can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import cv2

from needletrace.core.arrays import Pixels
from needletrace.core.errors import InputError
from needletrace.io.files import replacing
from needletrace.io.folder import ResultFolder
from needletrace.io.kinds import CORRECTIONS_JSON, REPORT_HTML, Kind
from needletrace.io.record import Inputs
from needletrace.io.tables import Cell, write_table
from needletrace.reviewing.folder import CorrectedFolder

if TYPE_CHECKING:
    import pandas

type Table = tuple[Sequence[str], Iterable[Iterable[Cell]]]
"""Columns and rows."""


class Result(ABC):
    kind: ClassVar[Kind]
    decimals: ClassVar[int]

    @classmethod
    @abstractmethod
    def load(cls, folder: str | Path) -> Self:
        """A result that `save` or the command wrote."""

    def save(self, out: str | Path, *, overwrite: bool = False, report: bool | None = None) -> None:
        """Write the folder that the command writes. Corrections that are in it are applied.

        A report needs the images. By default it is left out if they cannot be read again.
        """
        with saving(Path(out), type(self), self.inputs, overwrite, []) as staging:
            self.write_files(staging)
            try:
                if report is not False:
                    self.write_report(staging / REPORT_HTML)
            except InputError:
                if report:
                    raise

    def to_csv(self, path: str | Path) -> None:
        """Write the result's table alone."""
        with replacing(Path(path)) as draft:
            write_table(draft, *self.table(), decimals=self.decimals)

    def to_dataframe(self) -> pandas.DataFrame:
        """The result's table, with NaN for its empty cells. Needs pandas."""
        import pandas

        columns, rows = self.table()
        cells = [[math.nan if cell is None else cell for cell in row] for row in rows]
        return pandas.DataFrame(cells, columns=list(columns))

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows, if the images can be read again."""
        with suppress(InputError):
            return cv2.imencode(".png", self.picture())[1].tobytes()
        return None

    def __getstate__(self) -> dict[str, Any]:
        """Pickles without the images."""
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    if TYPE_CHECKING:

        @property
        def warnings(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def inputs(self) -> Inputs: ...

    @abstractmethod
    def counts(self) -> dict[str, int]:
        """The columns of a batch's summary."""

    @abstractmethod
    def table(self) -> Table: ...

    @abstractmethod
    def picture(self) -> Pixels:
        """One image with the needles drawn on, as (rows, columns, 3) BGR."""

    @abstractmethod
    def write_files(self, folder: Path) -> None: ...

    @abstractmethod
    def write_report(self, path: Path) -> None: ...

    @staticmethod
    @abstractmethod
    def under_review(folder: Path, input_path: str | Path | None) -> CorrectedFolder[Any]: ...


@contextmanager
def saving(
    out: Path, result_type: type[Result], inputs: Inputs, overwrite: bool, notes: list[str]
) -> Iterator[Path]:
    """A folder to fill. `notes` gains what a user should hear of the files that `out` held."""
    folder = ResultFolder(out, result_type.kind, overwrite=overwrite, inputs=inputs)
    with folder.writing() as staging:
        yield staging
    notes += folder.notes
    if (out / CORRECTIONS_JSON).exists():
        try:
            with closing(result_type.under_review(out, None)) as corrected:
                corrected.load()
                notes += corrected.warnings
                notes += ["The folder's corrections were applied."] * corrected.has_corrections
        except InputError as error:
            notes.append(f"The corrections in {out} are kept, but could not be applied. {error}")
