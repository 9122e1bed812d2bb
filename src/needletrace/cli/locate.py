"""`needletrace locate`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from needletrace.cli.messages import print_warnings
from needletrace.cli.options import Model, NoReport, Out, Overwrite, parse_numbers

if TYPE_CHECKING:
    from needletrace.core.verdicts import NeedleVerdict
    from needletrace.results.implant import LocateResult

Plan = Annotated[
    Path | None,
    Parameter(help="RTSTRUCT, RTPLAN, Slicer markups, needles.json, or a CSV of hole, depth_mm."),
]
Template = Annotated[
    Path | None, Parameter(help="A JSON file that places the grid, to name needles by their holes.")
]
FreeLengths = Annotated[
    Path | None,
    Parameter(help="A CSV of id or channel, and free_length_mm, to sharpen and check tip depths."),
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
Tolerance = Annotated[
    str,
    Parameter(help="SHAFT_MM,DEPTH_MM: how far a needle may be off.", allow_leading_hyphen=True),
]
NeedleLength = Annotated[
    float | None,
    Parameter(help="MM from the tip to the free length's mark, to place tips past the scan."),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class LocateOptions:
    """The options that `locate` and `batch locate` share."""

    plan: Plan = None
    template: Template = None
    free_lengths: FreeLengths = None
    needle_length: NeedleLength = None
    count: Count = None
    dead_space: DeadSpace = None
    tolerance: Tolerance = "2,3"
    spacing: VoxelSpacing = None
    method: Method = "default"
    model: Model = None
    axis: Axis = None
    entry_end: EntryEnd = None
    pose_frame: Annotated[
        str | None, Parameter(help="The frame to build a PLUS sweep in. By default, Reference.")
    ] = None
    pose_config: Annotated[
        Path | None, Parameter(help="PLUS's device set file, for a sweep's probe calibration.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """As `needletrace.locate` takes them."""
        keywords = dict(vars(self))
        for name in "needle_length", "dead_space", "tolerance", "spacing":
            keywords[f"{name}_mm"] = keywords.pop(name)
        sizes = self.spacing and parse_numbers(self.spacing, "--spacing", (3,), "0.2,0.2,1")
        return keywords | {"tolerance_mm": parse_tolerance(self.tolerance), "spacing_mm": sizes}


def locate(
    input: Annotated[
        Path, Parameter(help="A DICOM series, a volume file, a PLUS sweep or a folder of images.")
    ],
    /,
    *,
    out: Out,
    choices: LocateOptions = LocateOptions(),
    no_report: NoReport = False,
    overwrite: Overwrite = False,
) -> None:
    """Find every needle in a 3D brachytherapy volume."""
    from needletrace.jobs.locate import locate as locate_needles

    keywords = choices.keywords()
    keywords.update(report=not no_report, overwrite=overwrite)
    print_summary(locate_needles(input, out=out, **keywords), out)


def parse_tolerance(text: str) -> list[float]:
    return parse_numbers(text, "--tolerance", (2,), "2,3")


def print_verdicts(needles: Iterable[NeedleVerdict]) -> None:
    for each in needles:
        words = "differs" if each.verdict == "differs" else "is unverified"
        print(f"  {each.id} {words}: {'; '.join(each.reasons)}")


def print_summary(result: LocateResult, out: Path) -> None:
    """Say what was found, which needles deserve a second look, and what was not written."""
    print_warnings(result.warnings)
    count = len(result.needles)
    print(f"Found {count or 'no'} needle{'' if count == 1 else 's'}. The result is in {out}.")
    if differing := [each for each in result.verdicts.needles if each.verdict == "differs"]:
        print(f"Out of tolerance against the plan: {len(differing)}.", *result.verdicts.findings)
        print_verdicts(differing)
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
