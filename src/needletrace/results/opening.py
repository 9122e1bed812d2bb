"""Tells which kind of result a folder holds."""

from pathlib import Path

from needletrace.core.errors import InputError
from needletrace.results.check import CheckResult
from needletrace.results.comparison import CompareResult
from needletrace.results.implant import LocateResult
from needletrace.results.result import Result
from needletrace.results.track import Track

RESULT_TYPES: dict[str, type[Result]] = {
    each.kind.name: each for each in (Track, LocateResult, CheckResult, CompareResult)
}
"""By the command that makes each."""


def types_in(folder: Path) -> list[type[Result]]:
    """At least one."""
    present = [each for each in RESULT_TYPES.values() if (folder / each.kind.marker).is_file()]
    if not present:
        markers = " or ".join(each.kind.marker for each in RESULT_TYPES.values())
        raise InputError(f"{folder} holds no {markers}. Name the --out folder of an earlier run.")
    return present


def type_in(folder: Path) -> type[Result]:
    first, *others = types_in(folder)
    if others:
        raise InputError(
            f"{folder} holds both {first.kind.marker} and {others[0].kind.marker}. "
            "Give each result its own folder."
        )
    return first
