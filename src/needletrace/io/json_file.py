"""The one reader and writer of JSON files."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from needletrace.core.errors import InputError

MAX_JSON_BYTES = 32 * 2**20

Number = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]
"""Finite."""
type Xy = tuple[Number, Number]
type Xyz = tuple[Number, Number, Number]

_PLAIN_TERMS = {
    r"float [<>]= \S+": "a finite number",
    r"\bfloat\b": "a number",
    r"\bint\b": "a whole number",
    r"\bstr\b": "text",
    r"\barray\b": "a list",
    r"^Object missing required field": "It has no",
    r"^Invalid enum value": "There is no such choice as",
}


class _Any(Struct):
    format_version: Number = 1


def read_json(
    path: str | Path, *, newest_version: int | None = None, max_bytes: int = MAX_JSON_BYTES
) -> dict[str, Any]:
    """The object that a JSON file holds.

    With `newest_version`, a file whose `format_version` is higher is refused. A file without one
    is taken as version 1, since people write labels and templates by hand.
    """
    path = Path(path)
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(
                f"{path} is larger than the {max_bytes // 2**20} MB allowed for such a file. "
                "Check that it is the right one."
            )
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except InputError:
        raise
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as JSON in UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON, or is cut off: {error}. Mend it, or export it again."
        ) from None
    if not isinstance(document, dict):
        raise InputError(f"{path} does not hold a JSON object. It should start with '{{'.")
    if (
        newest_version
        and (version := checked(document, _Any, path).format_version) > newest_version
    ):
        raise InputError(
            f"{path} has format_version {version:g}, but this needletrace reads up to "
            f"{newest_version}. Update needletrace."
        )
    return document


def write_json(path: str | Path, document: dict[str, Any]) -> None:
    """Write an object as UTF-8, with a line for each of its fields and each item of their lists."""

    def line(value: Any) -> str:
        return json.dumps(value, allow_nan=False)

    def block(value: Any) -> str:
        if isinstance(value, list | tuple) and value and isinstance(value[0], dict | str):
            return "[\n  " + ",\n  ".join(map(line, value)) + "\n ]"
        return line(value)

    fields = ",\n".join(f" {line(key)}: {block(value)}" for key, value in document.items())
    Path(path).write_text(f"{{\n{fields}\n}}\n", encoding="utf-8")


def checked[Shape](value: Any, shape: type[Shape], source: object) -> Shape:
    """JSON values as the given type. Numbers may be quoted, and further fields are passed over."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).replace("`", "").partition(" - at $")
        for term, words in _PLAIN_TERMS.items():
            problem = re.sub(term, words, problem)
        where = f", at {place.lstrip('.')}" if place else ""
        raise InputError(
            f"{source}{where}: {problem[:120]}. Mend it, or export it again."
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the field {key[:40]!r} is given twice")
    return fields
