"""`needletrace batch track`, `batch locate` and `batch check`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from needletrace.cli import options
from needletrace.cli.check import EXIT_DIFFERS, CheckOptions
from needletrace.cli.locate import LocateOptions
from needletrace.cli.messages import print_columns
from needletrace.cli.progress import progress_bar
from needletrace.cli.track import TrackOptions
from needletrace.core.errors import InputError

if TYPE_CHECKING:
    from needletrace.jobs.batch import BatchRow, Job

batch = App(name="batch", help="Track, locate or check in many inputs. Run it again to resume.")

Inputs = Annotated[Path, Parameter(name="INPUT", help="Each gets a folder of its own in --out.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    out: options.Out
    manifest: Annotated[
        Path | None, Parameter(help="A CSV with a row for each input and a column for each option.")
    ] = None
    jobs: Annotated[
        int | None, Parameter(help="How many to run at once. By default, one a core.")
    ] = None
    overwrite: options.Overwrite = False
    no_report: options.NoReport = False


@batch.command(name="track")
def track_many(*inputs: Inputs, run: BatchOptions, choices: TrackOptions = TrackOptions()) -> None:
    """Follow the needle's tip through each of many 2D recordings."""
    _run("track", inputs, run, choices, lambda each: vars(each.settings()))


@batch.command(name="locate")
def locate_many(
    *inputs: Inputs, run: BatchOptions, choices: LocateOptions = LocateOptions()
) -> None:
    """Find every needle in each of many 3D volumes."""
    _run("locate", inputs, run, choices, LocateOptions.keywords)


@batch.command(name="check")
def check_many(*inputs: Inputs, run: BatchOptions, choices: CheckOptions = CheckOptions()) -> int:
    """Second-check each of many exports. Exits with 1 if any needle differs."""
    rows = _run("check", inputs, run, choices, CheckOptions.keywords)
    return EXIT_DIFFERS if any(row.counts["differs"] for row in rows) else 0


def _run(
    job: Job,
    inputs: tuple[Path, ...],
    run: BatchOptions,
    choices: Any,
    keywords: Callable[[Any], dict[str, Any]],
) -> list[BatchRow]:
    from needletrace.cli.manifest import read_manifest
    from needletrace.jobs import batch as api

    by_input = read_manifest(run.manifest, inputs, choices, keywords) if run.manifest else {}
    paths = [*dict.fromkeys([*inputs, *by_input])]
    common = keywords(choices) if set(paths) - by_input.keys() else {}
    saving: dict[str, Any] = {"overwrite": run.overwrite, "report": not run.no_report}
    with progress_bar("Inputs") as progress:
        progress(0, len(paths))
        rows = api.batch(
            job,
            paths,
            run.out,
            by_input=by_input,
            jobs=run.jobs,
            progress=progress,
            **saving,
            **common,
        )
    columns, cells = api.summary_table(job, rows)
    filled = [each for each in zip(columns, *cells, strict=True) if set(each[1:]) - {None, ""}]
    print_columns([*zip(*filled, strict=True)])
    if job != "track":
        print(f"Every needle is in {run.out / api.COHORT_CSV}, and pooled in {api.COHORT_JSON}.")
    if failed := [row for row in rows if row.outcome == "failed"]:
        raise InputError(
            f"{len(failed)} of {len(rows)} inputs failed, as listed in "
            f"{run.out / api.SUMMARY_CSV}. The first: {failed[0].message}"
        )
    return rows
