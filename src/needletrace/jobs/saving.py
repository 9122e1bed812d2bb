"""Runs a 3D job, and saves its result if a folder was given."""

from collections.abc import Callable
from copy import replace
from pathlib import Path

from needletrace.io.kinds import CORRECTIONS_JSON, REPORT_HTML
from needletrace.io.record import Inputs
from needletrace.results.result import Result, saving


def run_and_save[Made: Result](
    run: Callable[[], Made],
    kind: type[Made],
    out: str | Path | None,
    inputs: Inputs,
    report: bool,
    overwrite: bool,
) -> Made:
    """The folder is checked before the slow work. Corrections that are in it are applied."""
    if out is None:
        return run()
    notes: list[str] = []
    with saving(Path(out), kind, inputs, overwrite, notes) as staging:
        result = run()
        result.write_files(staging)
        if report:
            result.write_report(staging / REPORT_HTML)
    if Path(out, CORRECTIONS_JSON).exists():
        result = kind.load(out)
    return replace(result, warnings=(*result.warnings, *notes))  # type: ignore[arg-type]
