"""A comparison's report."""

from pathlib import Path

from needletrace.core.comparison import Comparison
from needletrace.locating.registration import Scan
from needletrace.viewer.sheets.page import write_page
from needletrace.viewer.sheets.strips import STRIP_BOX, strip_picture


def write_comparison_report(path: Path, comparison: Comparison, before: Scan, after: Scan) -> None:
    earlier, later = (
        {each.id: strip_picture(scan.volume, each.path_mm) for each in scan.needles}
        for scan in (before, after)
    )
    write_page(
        path,
        "comparison.html",
        len(comparison.needles) + 2 * len(comparison.warnings),
        comparison=comparison,
        earlier=earlier,
        later=later,
        strip_box=STRIP_BOX,
    )
