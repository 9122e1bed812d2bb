"""A check's report. Printed, it is one sheet to sign."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from needletrace.core.check import Check, DoseEffect, measure_rows
from needletrace.core.cpu import on_all_cores
from needletrace.core.treatment import Export
from needletrace.dose.effect import found_dwells
from needletrace.dose.moving import move_channels
from needletrace.dose.source import Source
from needletrace.viewer.pictures import Picture
from needletrace.viewer.sheets.page import write_page
from needletrace.viewer.sheets.slices import ISODOSE_PERCENTS, SliceDrawings
from needletrace.viewer.sheets.strips import STRIP_BOX, strip_picture

COLOURS = ("#e69f00", "#3fa7e0", "#d55e00", "#00a578", "#cc79a7", "#8f8fe8", "#a89a1c", "#888888")
_LETTERS_A_LINE, _LETTERS_A_CELL = 120, 62


def write_check_report(
    path: Path, check: Check, export: Export, source: Source | None, pictures: Iterable[Picture]
) -> None:
    dose, dwells = check.dose, {}
    if export.treatment:
        dwells["planned"] = export.treatment.dwells
    if dose:
        gap_mm = export.plan.short_of_tip_mm(check.settings.dead_space_mm) or 0.0
        dwells["found"] = found_dwells(move_channels(export, check.found, check.needles, gap_mm))
    strips = on_all_cores(lambda e: (e.id, strip_picture(export.volume, e.path_mm)), check.found)
    drawings = SliceDrawings(export, check.found)
    slices = drawings.slices(pictures, dwells, source, dose.prescription_gy if dose else None)
    rows = {name: measure_rows(each) for name, each in dose.structures.items()} if dose else {}
    write_page(
        path,
        "check.html",
        _printed_lines(check),
        check=check,
        source=source,
        measures=rows,
        strips=dict(strips),
        strip_box=STRIP_BOX,
        contour_tips_mm=_contour_tips_mm(check),
        verdicts={each.id: each.verdict for each in check.needles},
        colours={e.name: COLOURS[at % len(COLOURS)] for at, e in enumerate(export.structures)},
        slices=slices,
        first_slice=_most_telling(slices, check),
        view_box=drawings.view_box,
        isodose_percents=ISODOSE_PERCENTS,
        histograms=dose and _histograms(dose),
    )


def _contour_tips_mm(check: Check) -> dict[str, float]:
    """Where each contour puts the tip, from the found one, even if that is the end of the scan."""
    back_mm = {each.id: each.tip_limits_mm[0] for each in check.found}
    return {
        each.id: round(each.depth_range_mm[1] + back_mm[each.id], 2)
        for each in check.needles
        if each.depth_range_mm
    }


def _printed_lines(check: Check) -> float:
    notes = (*check.findings, *check.warnings, check.no_dose or "")
    reasons = ("; ".join((*each.reasons, *each.flags)) for each in check.needles)
    return (
        sum(1.2 + len(note) // _LETTERS_A_LINE for note in notes)
        + sum(1 + len(reason) // _LETTERS_A_CELL for reason in reasons)
        + len(check.unplanned)
        + (2 * len(check.dose.structures) + 2 if check.dose else 0)
    )


def _most_telling(slices: list[dict[str, Any]], check: Check) -> int:
    """Where the worst contour is furthest aside, or else the slice with most dwells and needles."""
    worst = check.needles[0]

    def interest(at: int) -> tuple[float, int, float]:
        each, gap_mm = slices[at], 0.0
        ends = [each[kind].get(worst.id) for kind in ("found", "contours")]
        if worst.shaft == "differs" and all(ends):
            gap_mm = abs(complex(ends[0]["x"] - ends[1]["x"], ends[0]["y"] - ends[1]["y"]))
        marks = len(each["dwells"].get("planned", ())) + len(each["found"])
        return round(gap_mm, 1), marks, -abs(at - len(slices) / 2)

    return max(range(len(slices)), key=interest)


def _histograms(dose: DoseEffect) -> dict[str, Any]:
    """Curves and ticks in a box of 100 by 100, with the dose to the right."""
    curves, most_gy = {}, 1.0
    for name, each in dose.structures.items():
        steps = len(each.planned_histogram) - 1
        most_gy = steps * dose.histogram_step_gy
        curves[name] = [
            " ".join(f"{100 * at / steps:.1f},{100 - share:.1f}" for at, share in enumerate(shares))
            for shares in (each.planned_histogram, each.found_histogram)
        ]
    tick_gy = next((step for step in (1, 2, 5, 10, 20, 50) if most_gy / step <= 9), 100)
    ticks = {gy: round(100 * gy / most_gy, 1) for gy in range(0, int(most_gy) + 1, tick_gy)}
    prescription = dose.prescription_gy and round(100 * dose.prescription_gy / most_gy, 1)
    return {"curves": curves, "ticks": ticks, "prescription": prescription}
