"""From a planning system's export to a verdict on each needle, and on the dose."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from needletrace.core.check import CheckSettings
from needletrace.core.errors import InputError
from needletrace.core.implant import check_dead_space
from needletrace.core.needle import Needle
from needletrace.core.paths import common_heading
from needletrace.core.treatment import Export
from needletrace.core.verdicts import Tolerance, judge
from needletrace.dose.effect import NoDose, choose_source, dose_effect
from needletrace.dose.moving import move_channels
from needletrace.dose.source import shipped_sources
from needletrace.io.plans.opening import read_free_lengths
from needletrace.io.plans.template_json import read_template
from needletrace.jobs.saving import run_and_save
from needletrace.locating.free_lengths import apply_free_lengths, known_reach
from needletrace.locating.locator import find_needles, network_versions
from needletrace.locating.naming.names import check_plan_fits
from needletrace.locating.naming.pairing import name_by_contours
from needletrace.locating.stack import EntryEnd
from needletrace.results.check import CheckResult, export_fingerprint, source_of
from needletrace.viewer.pictures import slice_pictures


def check(
    export: str | Path | Export,
    *,
    dead_space_mm: float,
    out: str | Path | None = None,
    tolerance_mm: Sequence[float] = (2.0, 3.0),
    source: str | Path | None = None,
    prescription_gy: float | None = None,
    targets: Sequence[str] = (),
    free_lengths: str | Path | None = None,
    needle_length_mm: float | None = None,
    template: str | Path | None = None,
    entry_end: EntryEnd | None = None,
    model: str | Path | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> CheckResult:
    """Find an implant's needles without looking at the clinic's, and then compare the two.

    Parameters
    ----------
    export
        A folder of DICOM files with the images, structure set, plan and dose; the plan's own file,
        in a folder with several; or an `Export`.
    dead_space_mm
        From a needle's physical tip to the point where the clinic's contours start.
    out
        A folder to save the result in. Without it, nothing is written.
    tolerance_mm
        How far a contour may be off: sideways, and in depth.
    source
        The name of a shipped source, or a JSON file of TG-43 tables. By default, it is the
        shipped source that reproduces the export's own dose.
    prescription_gy, targets
        The prescription for one fraction, and the names of the target structures, in place of
        those that the export gives.
    free_lengths, needle_length_mm, template, entry_end, model
        As for `locate`. The template only gives its face, from which free lengths count.
    report, overwrite
        Whether `out` gets report.html, and whether an earlier result there may be replaced.

    Raises
    ------
    InputError
        If the images or the needles cannot be used. A dose that cannot be trusted is no error:
        `dose` is then None, and `no_dose` says why.

    Examples
    --------
    >>> from needletrace import Export, Plan, VolumeSettings, simulate_volume
    >>> implant = simulate_volume(101, VolumeSettings(8, slice_spacing_mm=2, shadows=False))
    >>> export = Export(implant.volume, Plan(tuple(implant.needles)))
    >>> check(export, dead_space_mm=0).tally["differs"]
    0
    """
    check_dead_space(dead_space_mm)
    if prescription_gy is not None and not 0 < prescription_gy <= 200:
        raise InputError(f"--prescription {prescription_gy:g} is no dose. Give gray a fraction.")
    name, source_file = _source_choice(source)
    files = {"free_lengths": free_lengths, "template": template, "model": model}
    paths: dict[str, Any] = {role: os.fspath(path) for role, path in files.items() if path}
    settings = CheckSettings(
        dead_space_mm=float(dead_space_mm),
        tolerance=Tolerance.of(tolerance_mm),
        source=name,
        source_file=source_file,
        prescription_gy=prescription_gy,
        targets=(targets,) if isinstance(targets, str) else tuple(targets),
        needle_length_mm=needle_length_mm,
        entry_end=entry_end,
        **paths,
    )
    inputs = {role: getattr(settings, role) for role in CheckSettings.FILES}
    inputs["input"] = None if isinstance(export, Export) else export
    run = partial(_run, export, settings, report and out is not None)
    return run_and_save(run, CheckResult, out, inputs, report, overwrite)


def _source_choice(source: str | Path | None) -> tuple[str | None, str | None]:
    """A shipped source's name, or a file."""
    if source is None:
        return None, None

    def plain(name: object) -> str:
        return "".join(filter(str.isalnum, str(name).casefold()))

    for name in shipped_sources():
        if plain(name) == plain(source):
            return name, None
    with suppress(OSError):
        if Path(source).is_file():
            return None, os.fspath(source)
    raise InputError(
        f"The source {source} is unknown, and is no file. Use one of: "
        f"{', '.join(shipped_sources())}; or give a JSON file of TG-43 tables."
    )


def _run(given: str | Path | Export, settings: CheckSettings, report: bool) -> CheckResult:
    source, networks = source_of(settings), network_versions(settings.model)
    export = _as_chosen(_opened(given), settings)
    check_plan_fits(export.plan, export.volume, _name(given))
    template = read_template(settings.template) if settings.template else None
    reach = known_reach(settings.needle_length_mm, template, settings.free_lengths)
    path = settings.free_lengths
    lengths_mm = read_free_lengths(path, export.plan) if path else None

    # Neither the source nor the report's pictures need wait for the needles.
    aside = ThreadPoolExecutor(1)
    chosen = aside.submit(choose_source, export, source)
    pictures = aside.submit(list, slice_pictures(export.volume)) if report else None
    aside.shutdown(wait=False)

    # The clinic's needles play no part in the search, or the check would not be a second one.
    entry_end = cast("EntryEnd | None", settings.entry_end)
    found = find_needles(export.volume, entry_end=entry_end, model=settings.model, with_faint=True)
    found, contours = name_by_contours(found, export.plan), export.plan.needles
    warnings = [*export.warnings, *_search_warnings(found, contours)]
    if lengths_mm:
        names = [each.id for each in contours]
        found, notes = apply_free_lengths(found, lengths_mm, names, str(path), reach)
        warnings += notes
    gap_mm = export.plan.short_of_tip_mm(settings.dead_space_mm)
    verdicts = judge(found, contours, gap_mm, settings.tolerance)
    dose, no_dose = None, None
    try:
        channels = move_channels(export, found, verdicts.needles, gap_mm or 0.0)
        dose, notes = dose_effect(export, channels, *chosen.result())
        warnings += notes
    except NoDose as why:
        no_dose = f"There is no dose, as {why}."
    return CheckResult(
        *(verdicts.needles, verdicts.common_shift_mm, verdicts.findings, tuple(found)),
        *(dose, no_dose, settings, tuple(warnings)),
        input_path=None if isinstance(given, Export) else Path(given).absolute(),
        input_fingerprint=export_fingerprint(export),
        networks=networks,
        _pictures=pictures,
        _export=export,
    )


def _name(given: str | Path | Export) -> str:
    return "the export" if isinstance(given, Export) else str(given)


def _opened(given: str | Path | Export) -> Export:
    from needletrace.io.dicom.export import read_export

    if not isinstance(given, Export):
        return read_export(given)
    if not given.plan.needles:
        raise InputError("The export's plan holds no needles, so there is nothing to check.")
    return given


def _as_chosen(export: Export, settings: CheckSettings) -> Export:
    """With the user's prescription and targets in place of its own."""
    if settings.prescription_gy and export.treatment:
        treatment = replace(export.treatment, prescription_gy=settings.prescription_gy)
        export = replace(export, treatment=treatment)
    if not settings.targets:
        return export
    names = [each.name for each in export.structures]
    if unknown := [name for name in settings.targets if name not in names]:
        raise InputError(
            f"--target {unknown[0]} is not a structure of the export, which has: "
            f"{', '.join(names) or 'none'}."
        )
    chosen = (replace(e, is_target=e.name in settings.targets) for e in export.structures)
    return replace(export, structures=tuple(chosen))


def _search_warnings(found: Sequence[Needle], contours: Sequence[Needle]) -> list[str]:
    warnings = []
    extra = [each.id for each in found if "unplanned" in each.flags]
    if 2 * (paired := len(found) - len(extra)) < len(contours):
        warnings.append(
            f"The image shows needles at only {paired} of {len(contours)} contours, so this check "
            "says little. See whether these are the right images."
        )
    if extra:
        warnings.append(f"The image shows needles that have no contour: {', '.join(extra)}.")
    ways = [
        common_heading(each.path_mm for each in group) for group in (found or contours, contours)
    ]
    if ways[0] @ ways[1] < 0:
        warnings.append(
            "The found needles point against the contours, so no depth is compared. If the found "
            "tips are at the wrong end, give --entry-end."
        )
    return warnings
