"""`needletrace batch track` and `needletrace batch locate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from needletrace.cli import locate, options
from needletrace.cli.messages import print_columns
from needletrace.cli.progress import progress_bar
from needletrace.cli.track import TrackOptions
from needletrace.core.errors import InputError

batch = App(name="batch", help="Track or locate in many inputs. Run it again to resume.")

Inputs = Annotated[
    list[Path], Parameter(name="INPUT", help="Each gets a folder of its own in --out.")
]
Jobs = Annotated[int | None, Parameter(help="How many to run at once. By default, one a core.")]


@batch.command(name="track")
def track_many(
    inputs: Inputs,
    /,
    *,
    out: options.Out,
    jobs: Jobs = None,
    choices: TrackOptions = TrackOptions(),  # noqa: B008 (frozen)
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
) -> None:
    """Follow the needle's tip through each of many 2D recordings."""
    settings = vars(choices.settings())
    _run("track", inputs, out, jobs=jobs, overwrite=overwrite, report=not no_report, **settings)


@batch.command(name="locate")
def locate_many(
    inputs: Inputs,
    /,
    *,
    out: options.Out,
    jobs: Jobs = None,
    plan: locate.Plan = None,
    template: locate.Template = None,
    free_lengths: locate.FreeLengths = None,
    count: locate.Count = None,
    dead_space: locate.DeadSpace = None,
    spacing: locate.VoxelSpacing = None,
    method: locate.Method = "default",
    model: options.Model = None,
    axis: locate.Axis = None,
    entry_end: locate.EntryEnd = None,
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
) -> None:
    """Find every needle in each of many 3D volumes."""
    files = {"plan": plan, "template": template, "free_lengths": free_lengths, "model": model}
    search = {"count": count, "method": method, "axis": axis, "entry_end": entry_end}
    sizes = {"dead_space_mm": dead_space, "spacing_mm": locate.parse_voxel_spacing(spacing)}
    saving = {"overwrite": overwrite, "report": not no_report}
    _run("locate", inputs, out, jobs=jobs, **files, **search, **sizes, **saving)


def _run(job: Literal["track", "locate"], inputs: list[Path], out: Path, **settings: Any) -> None:
    from needletrace.jobs import batch as api

    with progress_bar("Inputs") as progress:
        progress(0, len(inputs))
        rows = api.batch(job, inputs, out, progress=progress, **settings)
    columns, cells = api.summary_table(job, rows)
    print_columns([columns, *cells])
    if failed := [row for row in rows if row.outcome == "failed"]:
        raise InputError(
            f"{len(failed)} of {len(rows)} inputs failed, as listed in {out / api.SUMMARY_CSV}. "
            f"The first: {failed[0].message}"
        )
