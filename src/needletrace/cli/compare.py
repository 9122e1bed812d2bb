"""`needletrace compare`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from needletrace.cli import locate, options
from needletrace.cli.messages import print_columns, print_warnings
from needletrace.core.version import NOTICE


def compare(
    before: Annotated[Path, Parameter(help="The earlier volume, or its folder from locate.")],
    after: Annotated[Path, Parameter(help="The later one.")],
    /,
    *,
    out: options.Out,
    plan: locate.Plan = None,
    tolerance: Annotated[float, Parameter(help="MM that a needle may slip.")] = 3.0,
    no_report: options.NoReport = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure each needle's slip between two scans, against the anatomy."""
    from needletrace.jobs.compare import compare as compare_scans

    saving = {"report": not no_report, "overwrite": overwrite}
    result = compare_scans(before, after, out=out, plan=plan, tolerance_mm=tolerance, **saving)
    print_warnings(result.warnings)
    print(result.summary)
    rows = [(e.id, e.status, e.slip_mm, e.relative_mm, e.reason) for e in result.needles]
    print_columns([("needle", "", "slip, mm", "against the rest", ""), *rows])
    print(f"Saved in {out}. {NOTICE}")
