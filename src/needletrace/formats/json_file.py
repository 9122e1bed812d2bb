"""The one reader and writer of JSON files."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.errors import InputError

MAX_JSON_BYTES = 32 * 2**20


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
    if newest_version is not None:
        _check_version(document.get("format_version", 1), newest_version, path)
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


def number(value: Any, what: str) -> float:
    """A JSON value as a finite number. `what` names the file and the field, for the message."""
    try:
        if not isinstance(value, bool) and math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} is {json.dumps(value)[:40]}, but must be a number such as 12.5.")


def vector(value: Any, what: str, size: int = 3) -> Array:
    """A JSON list of `size` finite numbers."""
    if not isinstance(value, list) or len(value) != size:
        raise InputError(f"{what} is {json.dumps(value)[:40]}, but must list {size} numbers.")
    return np.array([number(item, f"{what} holds a value that") for item in value])


def objects(value: Any, what: str) -> list[dict[str, Any]]:
    """A JSON list of objects."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f"{what} is missing or is not a list of objects. Check the file's kind.")
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the field {key[:40]!r} is given twice")
    return fields


def _check_version(value: Any, newest: int, path: Path) -> None:
    version = number(value, f"{path}: format_version")
    if version > newest:
        raise InputError(
            f"{path} has format_version {version:g}, but this needletrace reads up to {newest}. "
            "Update needletrace."
        )
