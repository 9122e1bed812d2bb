"""A batch's manifest: a row for each input, and a column for each option."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args, get_origin

from cyclopts import App, CycloptsError, Parameter

from needletrace.core.errors import InputError
from needletrace.io.tables import Row, read_table

_FREE_COLUMNS = ("input", "note", "notes", "")


def read_manifest(
    path: Path, inputs: Sequence[Path], common: Any, keywords: Callable[[Any], dict[str, Any]]
) -> dict[Path, dict[str, Any]]:
    """Each listed input's keywords. An empty cell keeps the command line's choice.

    `common` is a command's dataclass of options. Cells are parsed as its command line is.
    """
    parser = _parser(type(common))
    options = {
        name.lstrip("-").replace("-", "_"): argument
        for argument in parser.assemble_argument_collection()
        if len(argument.keys) == 1
        for name in argument.names
    }
    chosen: dict[Path, dict[str, Any]] = {}
    for row in read_table(path, required=["input"]):
        if unknown := [name for name in row.columns if name not in (*options, *_FREE_COLUMNS)]:
            known = ", ".join(each.name.lstrip("-") for each in options.values())
            raise InputError(f"{path} has a column {unknown[0]}, which is no option. Use: {known}.")
        given = _input_of(row, inputs)
        if any(given.resolve() == other.resolve() for other in chosen):
            raise row.error(f"{row.text('input')} is listed twice. Give each input one row.")
        filled = {name: each for name, each in options.items() if row.text(name)}
        words = [
            f"{each.name}={value}"
            for name, each in filled.items()
            for value in _values(row.text(name), each.hint, path.parent)
        ]
        try:
            parsed = parser(words, exit_on_error=False, print_error=False)
            fields = {each.keys[0]: getattr(parsed, each.keys[0]) for each in filled.values()}
            chosen[given] = keywords(replace(common, **fields))
        except (CycloptsError, InputError) as error:
            raise row.error(str(error)) from None
    return chosen


def _parser(options: type) -> App:
    def parse(*, choices: Any = options()) -> Any:
        return choices

    parse.__annotations__["choices"] = options
    app = App(default_parameter=Parameter(negative=()), result_action="return_value")
    app.default(parse)
    return app


def _values(cell: str, hint: Any, folder: Path) -> list[str]:
    """Paths count from the manifest's own folder, and `|` parts the values of a repeated option."""
    is_path = Path in (hint, *get_args(hint)) or cell.lower().endswith(".json")
    values = cell.split("|") if get_origin(hint) is tuple else [cell]
    return [str(folder / value.strip()) if is_path else value.strip() for value in values]


def _input_of(row: Row, inputs: Sequence[Path]) -> Path:
    """The command line's input that the row names, or else a further one."""
    if not (text := row.text("input")):
        raise row.error("it has no input. Give the path of one.")
    beside = row.path.parent / text
    same = [each for each in inputs if each.resolve() == beside.resolve()]
    same = same or [each for each in inputs if each.resolve() == Path(text).resolve()]
    named = [each for each in inputs if text in (each.name, each.stem) and not beside.exists()]
    if not same and len(named) > 1:
        raise row.error(f"{len(named)} inputs are named {text}. Give its path.")
    return next(iter(same + named), beside)
