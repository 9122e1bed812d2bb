"""`needletrace locate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from needletrace.cli.messages import print_warnings
from needletrace.cli.options import Model, NoReport, Out, Overwrite, parse_numbers

if TYPE_CHECKING:
    from needletrace.results.implant import LocateResult

Plan = Annotated[
    Path | None,
    Parameter(help="RTSTRUCT, RTPLAN, Slicer markups, needles.json, or a CSV of hole, depth_mm."),
]
Template = Annotated[
    Path | None, Parameter(help="A JSON file that places the grid, to name needles by their holes.")
]
FreeLengths = Annotated[
    Path | None, Parameter(help="A CSV of id, free_length_mm, to sharpen and check tip depths.")
]
Count = Annotated[int | None, Parameter(help="How many needles there are, if you know.")]
DeadSpace = Annotated[
    float | None,
    Parameter(help="MM from the tip to the source channel's end. rtstruct.dcm needs it."),
]
VoxelSpacing = Annotated[
    str | None,
    Parameter(help="X,Y,Z: mm between columns, rows and slices.", allow_leading_hyphen=True),
]
Method = Annotated[str, Parameter(help="default, or the published em-quadratic.")]
Axis = Annotated[
    Literal["slices", "rows", "columns"] | None,
    Parameter(help="What the needles run across, if that is guessed wrongly."),
]
EntryEnd = Annotated[
    Literal["first", "last"] | None,
    Parameter(help="The end of that axis where needles enter. Axial DICOM starts at the feet."),
]


def locate(
    input: Annotated[Path, Parameter(help="A DICOM series, a volume file or a folder of images.")],
    /,
    *,
    out: Out,
    plan: Plan = None,
    template: Template = None,
    free_lengths: FreeLengths = None,
    count: Count = None,
    dead_space: DeadSpace = None,
    spacing: VoxelSpacing = None,
    method: Method = "default",
    model: Model = None,
    axis: Axis = None,
    entry_end: EntryEnd = None,
    no_report: NoReport = False,
    overwrite: Overwrite = False,
) -> None:
    """Find every needle in a 3D brachytherapy volume."""
    from needletrace.jobs.locate import locate as locate_needles

    result = locate_needles(
        input,
        out=out,
        plan=plan,
        template=template,
        free_lengths=free_lengths,
        count=count,
        dead_space_mm=dead_space,
        spacing_mm=parse_voxel_spacing(spacing),
        method=method,
        model=model,
        axis=axis,
        entry_end=entry_end,
        report=not no_report,
        overwrite=overwrite,
    )
    print_summary(result, out)


def parse_voxel_spacing(text: str | None) -> list[float] | None:
    return None if text is None else parse_numbers(text, "--spacing", (3,), "0.2,0.2,1")


def print_summary(result: "LocateResult", out: Path) -> None:
    """Say what was found, which needles deserve a second look, and what was not written."""
    print_warnings(result.warnings)
    count = len(result.needles)
    print(f"Found {count or 'no'} needle{'' if count == 1 else 's'}. The result is in {out}.")
    for needle in result.needles:
        if needle.doubts:
            print(f"  Check {needle.id}: {', '.join(needle.doubts)}")
    if result.not_found:
        print(f"Planned but not found: {', '.join(result.not_found)}")
    if result.unplanned:
        print(f"Found but not planned: {', '.join(result.unplanned)}")
    if result.deviations:
        name, worst = max(result.deviations.items(), key=lambda item: item[1].shaft_mean_mm)
        print(f"Furthest from the plan: {name}, by {worst.shaft_mean_mm:.1f} mm on average.")
    if result.plan and result.plan.tips == "unknown":
        print("Depths were not compared, as the plan does not say where its tips are.")
    elif (
        result.plan and result.plan.tips == "channel-end" and result.settings.dead_space_mm is None
    ):
        print("Depths were not compared: the plan marks channel ends, so that needs --dead-space.")
    if result.frame_digest and result.settings.dead_space_mm is not None:
        for name, reason in result.uncontoured.items():
            print(f"  {name} has no contour: {reason}. Give --free-lengths, or review it.")
    if result.why_no_rtstruct and (
        result.frame_digest or result.settings.dead_space_mm is not None
    ):
        print(f"rtstruct.dcm was not written: {result.why_no_rtstruct}.")
