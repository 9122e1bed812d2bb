"""What the page shows of a volume's result, besides its needles."""

from needletrace.formats.locate_result import LocateResult
from needletrace.viewer.content import LocateDetails


def locate_details(result: LocateResult) -> LocateDetails:
    return LocateDetails(
        name=result.input_path.name if result.input_path else "volume",
        method=result.settings.method,
        plan=result.plan.needles if result.plan else (),
        missing=result.not_found,
        measures={
            name: {
                "shaft_deviation_mm": round(offset.shaft_mean_mm, 2),
                "depth_deviation_mm": None
                if offset.depth_mm is None
                else round(offset.depth_mm, 2),
            }
            for name, offset in result.deviations.items()
        },
        warnings=result.warnings,
    )
