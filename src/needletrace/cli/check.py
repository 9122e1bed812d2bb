"""`needletrace check`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from needletrace.cli import locate, options
from needletrace.cli.messages import print_columns, print_warnings
from needletrace.core.errors import InputError
from needletrace.core.version import NOTICE

if TYPE_CHECKING:
    from needletrace.results.check import CheckResult

EXIT_DIFFERS = 1


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """The options that `check` and `batch check` share."""

    dead_space: Annotated[
        float | None,
        Parameter(help="MM from a needle's tip to where the clinic's contours start. Required."),
    ] = None
    tolerance: locate.Tolerance = "2,3"
    source: Annotated[
        str | None,
        Parameter(
            help="gammamed-plus, flexisource, m-19, vs2000 or a JSON file. "
            "By default, the one that reproduces the export's dose."
        ),
    ] = None
    prescription: Annotated[
        float | None, Parameter(help="GY for one fraction, in place of the plan's.")
    ] = None
    target: Annotated[
        tuple[str, ...], Parameter(help="A structure to report as a target. May be repeated.")
    ] = ()
    free_lengths: locate.FreeLengths = None
    needle_length: locate.NeedleLength = None
    template: Annotated[
        Path | None, Parameter(help="A JSON file that places its face, for --needle-length.")
    ] = None
    entry_end: locate.EntryEnd = None
    model: options.Model = None

    def keywords(self) -> dict[str, Any]:
        """As `needletrace.check` takes them."""
        if self.dead_space is None:
            raise InputError(
                "check needs --dead-space MM: the distance from a needle's physical tip to the "
                "point where the clinic's contours start. A guess would shift every depth."
            )
        return {
            "dead_space_mm": self.dead_space,
            "tolerance_mm": locate.parse_tolerance(self.tolerance),
            "source": self.source,
            "prescription_gy": self.prescription,
            "targets": self.target,
            "free_lengths": self.free_lengths,
            "needle_length_mm": self.needle_length,
            "template": self.template,
            "entry_end": self.entry_end,
            "model": self.model,
        }


def check(
    export: Annotated[
        Path, Parameter(help="The folder with the images, structure set, plan and dose.")
    ],
    /,
    *,
    out: options.Out,
    choices: CheckOptions = CheckOptions(),
    no_report: options.NoReport = False,
    overwrite: options.Overwrite = False,
) -> int:
    """Second-check a clinic's needles and dose. Exits with 1 if any needle differs."""
    from needletrace.jobs.check import check as check_export

    keywords = choices.keywords()
    keywords.update(report=not no_report, overwrite=overwrite)
    result = check_export(export, out=out, **keywords)
    print_warnings(result.warnings)
    print(f"{result.verdict.upper()}. {result.summary}", *result.findings, sep="\n")
    locate.print_verdicts(each for each in result.needles if each.verdict != "agrees")
    _print_dose(result)
    print(f"Saved in {out}. {NOTICE}")
    return EXIT_DIFFERS if result.verdict == "differs" else 0


def _print_dose(result: CheckResult) -> None:
    from needletrace.core.check import measure_rows

    if result.dose is None:
        print(result.no_dose)
        return
    print(result.dose.summary)
    rows = [
        (name, *row) for name, each in result.dose.structures.items() for row in measure_rows(each)
    ]
    if rows:
        print_columns([("", "", "planned", "found", "range"), *rows])
