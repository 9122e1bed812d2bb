"""CSV files, read as people and spreadsheets save them and written so that text stays text."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import TextIO

from needletrace.core.arrays import rounded
from needletrace.core.errors import InputError

MAX_TABLE_BYTES = 256 * 2**20
MAX_TITLE_LINES = 30

type Cell = str | int | float | None

_DELIMITERS = ",;\t|"
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_NO_UNIT = {*_NO_VALUE, "#", "[-]", "(-)", "--", "\N{EN DASH}", "\N{EM DASH}", "text", "no."}
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_DECIMAL_MARK = re.compile(r"[+-]?\d*([.,])\d+(e[+-]?\d+)?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_THOUSANDS_AND_DECIMALS = re.compile(r"[+-]?\d{1,3}([., '])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
# A spreadsheet would run such text as a formula. A leading apostrophe stops that.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. A column that the table lacks reads as empty."""

    path: Path
    line: int
    columns: Mapping[str, int]
    cells: Sequence[str]
    decimal_mark: str | None
    """The mark that the table's numbers show beyond doubt, if they do."""

    def text(self, column: str) -> str:
        cell = self._cell(column)
        return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

    def number(self, column: str) -> float | None:
        """A finite number, or None for an empty cell. The column's own unit may follow it."""
        cell = self._cell(column)
        if self.decimal_mark == "." and _PLAIN_NUMBER.fullmatch(cell):
            return float(cell)
        digits = (
            unicodedata.normalize("NFKC", cell).lower().replace("\N{MINUS SIGN}", "-").lstrip("'")
        )
        if digits in _NO_VALUE:
            return None
        digits = digits.removesuffix(column.rpartition("_")[2]).rstrip()
        if plainly_grouped := _THOUSANDS_AND_DECIMALS.fullmatch(digits):
            digits = digits.replace(plainly_grouped[1], "")
        grouped = _MAYBE_THOUSANDS.fullmatch(digits)
        if grouped and grouped[1] != self.decimal_mark:
            raise self.error(
                f"{column} is '{cell}', where '{grouped[1]}' may mark decimals or thousands. "
                "Write every number with a decimal point and no thousands mark."
            )
        try:
            value = float(digits.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is '{cell}', which is not a number. Write it as in 12.5.")
        return value

    def index(self, column: str) -> int | None:
        """A whole number from 0 up, or None for an empty cell."""
        value = self.number(column)
        if value is not None and (value < 0 or not value.is_integer()):
            raise self.error(f"{column} is '{self._cell(column)}'. Use a whole number from 0 up.")
        return None if value is None else int(value)

    def _cell(self, column: str) -> str:
        at = self.columns.get(column, len(self.cells))
        return self.cells[at] if at < len(self.cells) else ""

    def error(self, problem: str) -> InputError:
        """An error that names this row's file and line."""
        return InputError(f"{self.path}, line {self.line}: {problem}")


def read_table(path: Path, *, required: Sequence[str | tuple[str, ...]]) -> Iterator[Row]:
    """The rows below the first line that names every required column.

    A tuple in `required` asks for any one of its names. Names are matched without regard to case
    or punctuation, so that "Depth (mm)" is `depth_mm`. Empty rows and `#` comments are skipped.
    """
    text = _read_text(path)
    choices = [(names,) if isinstance(names, str) else names for names in required]
    delimiter, header_line, columns = _find_header(path, text, choices)
    mark = _decimal_mark(_records(path, text, delimiter), delimiter)
    places = {name: at for at, name in enumerate(columns)}
    for line, cells in _records(path, text, delimiter):
        is_data = cells[0][:1].isdigit()
        if line <= header_line or (
            not is_data and (_is_comment(cells, columns) or _repeats_header(cells, columns))
        ):
            continue
        row = Row(path, line, places, cells, mark)
        if any(cells[len(columns) :]):
            raise row.error(
                f"it has {len(cells)} cells, but the header has {len(columns)}. "
                "Use decimal points, and put quotes round text that holds the separator."
            )
        if len(cells) < len(columns) and line > text.count("\n"):
            raise row.error("the file ends in the middle of this row. Copy or save it again.")
        yield row


def _read_text(path: Path) -> str:
    from charset_normalizer import from_path

    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path of the CSV file.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over {MAX_TABLE_BYTES >> 20} MB. Check that it is the table.")
    text = from_path(path, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=9).best()
    if text is None:
        raise InputError(f"{path} is not a text file. Save the table as CSV.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def _records(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the number of its last line."""
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Save it as CSV.") from None


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", cell).casefold()).strip("_")


def _find_header(
    path: Path, text: str, required: Sequence[tuple[str, ...]]
) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line and the columns' names."""
    top = "\n".join(text[:100_000].split("\n")[:MAX_TITLE_LINES])
    fewest_missing = list(required)
    for delimiter in _DELIMITERS:
        for line, cells in _records(path, top, delimiter):
            columns = [_column_name(cell) for cell in cells]
            missing = [names for names in required if not set(names) & set(columns)]
            if not missing:
                if twice := {name for name in columns if name and columns.count(name) > 1}:
                    raise InputError(f"{path} has two columns named {min(twice)}. Remove one.")
                return delimiter, line, columns
            fewest_missing = min(fewest_missing, missing, key=len)
    lacking, wanted = (", ".join(map(" or ".join, group)) for group in (fewest_missing, required))
    cause = f"has no column named {lacking}" if text.strip() else "is empty"
    raise InputError(f"{path} {cause}. It needs a header row with: {wanted}.")


def _decimal_mark(records: Iterable[tuple[int, list[str]]], delimiter: str) -> str | None:
    """The mark in the first number that could not be a grouped whole number, such as 12,5."""
    for _, cells in records:
        for cell in cells:
            if (match := _DECIMAL_MARK.fullmatch(cell)) and not _MAYBE_THOUSANDS.fullmatch(cell):
                return match[1]
    return None if delimiter == ";" else "."


def _is_comment(cells: list[str], columns: list[str]) -> bool:
    """Or a spreadsheet's total. A row with a number is data, as needles get names like "# 1"."""
    looks_like_one = cells[0].startswith("# " if len(cells) >= len(columns) else "#")
    if re.fullmatch(r"(grand )?total|sum|mean|average", cells[0].strip(":"), re.IGNORECASE):
        return True
    return looks_like_one and not any(re.fullmatch(r"[-+\d.,]+", cell) for cell in cells)


def _repeats_header(cells: list[str], columns: list[str]) -> bool:
    """True also for a row of the columns' own units."""
    return any(cell.lower() not in _NO_UNIT for cell in cells[: len(columns)]) and all(
        cell.lower() in _NO_UNIT or f"_{column}".endswith(f"_{_column_name(cell)}")
        for cell, column in zip(cells, columns, strict=False)
    )


class TableWriter:
    """Writes rows as they come. None becomes an empty cell, and floats keep `decimals` places."""

    def __init__(self, stream: TextIO, columns: Sequence[str], *, decimals: int = 4) -> None:
        self._stream, self._decimals = stream, decimals
        self.add(columns)

    def add(self, cells: Iterable[Cell]) -> None:
        self._stream.write(csv_line(cells, self._decimals))


def csv_line(cells: Iterable[Cell], decimals: int | None = None) -> str:
    """Without `decimals`, the floats are `rounded` already."""
    spelled = [
        rounded(cell, decimals)
        if decimals is not None and isinstance(cell, float)
        else (f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell)
        for cell in cells
    ]
    return csv.writer(SimpleNamespace(write=str), lineterminator="\n").writerow(spelled)


def open_for_text(path: Path) -> TextIO:
    """A new UTF-8 file, in which a file name that is not valid text cannot fail a write."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Iterable[Cell]], *, decimals: int = 4
) -> None:
    with open_for_text(path) as stream:
        writer = TableWriter(stream, columns, decimals=decimals)
        for cells in rows:
            writer.add(cells)
