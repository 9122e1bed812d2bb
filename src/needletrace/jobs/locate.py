"""From a volume to named needles, and the files that a planning system takes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from needletrace.core.errors import InputError
from needletrace.core.implant import Implant, LocateSettings, check_dead_space
from needletrace.core.plan import Plan, frame_digest
from needletrace.core.verdicts import Tolerance
from needletrace.core.volume import Volume
from needletrace.io.implant_files import read_as_set
from needletrace.io.plans.opening import read_free_lengths, read_plan
from needletrace.io.plans.template_json import read_template
from needletrace.io.volumes.opening import volume_fingerprint
from needletrace.jobs.saving import run_and_save
from needletrace.locating.free_lengths import apply_free_lengths, known_reach
from needletrace.locating.locator import find_needles, network_versions
from needletrace.locating.naming.grid import on_burnt_grid
from needletrace.locating.naming.names import check_plan_fits, check_template_fits, name_needles
from needletrace.locating.stack import Axis, EntryEnd
from needletrace.results.implant import LocateResult


def locate(
    volume: str | Path | Volume,
    *,
    out: str | Path | None = None,
    plan: str | Path | None = None,
    template: str | Path | None = None,
    free_lengths: str | Path | None = None,
    needle_length_mm: float | None = None,
    count: int | None = None,
    dead_space_mm: float | None = None,
    tolerance_mm: Sequence[float] = (2.0, 3.0),
    spacing_mm: Sequence[float] | None = None,
    method: str = "default",
    model: str | Path | None = None,
    axis: Axis | None = None,
    entry_end: EntryEnd | None = None,
    pose_frame: str | None = None,
    pose_config: str | Path | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> LocateResult:
    """Find every needle in a 3D ultrasound volume, in LPS millimetres.

    Parameters
    ----------
    volume
        A DICOM series, an NRRD, NIfTI or MetaImage file, a tracked PLUS sweep, a folder of
        images, or a `Volume`.
    out
        A folder to save the result in. Without it, nothing is written.
    plan
        An RTSTRUCT, an RTPLAN, Slicer markups, a needles.json, or a CSV of `hole, depth_mm`.
    template
        A JSON file that places the template's grid, so that needles are named by their holes.
    free_lengths
        A CSV of `id, free_length_mm`, which sharpens tip depths. With an RTPLAN, `channel` may
        stand for `id`.
    needle_length_mm
        From the tip to the mark that free lengths are measured to. With the template's face, it
        places tips past the scan even where no other tip shows.
    count
        How many needles there are, if that is known.
    dead_space_mm
        From a needle's physical tip to the end of its source channel. rtstruct.dcm needs it.
    tolerance_mm
        How far a needle may be from the plan: sideways, and in depth.
    spacing_mm
        The distance between columns, rows and slices, for input that does not say.
    method
        "default", or the published "em-quadratic", which needs a plan.
    model
        An ONNX file from `needletrace train --method echoes`, in place of the shipped weights.
    axis, entry_end
        Whether needles run across the "slices", "rows" or "columns", and whether they enter at the
        "first" or "last" of those. Both are worked out if not given.
    pose_frame, pose_config
        For a PLUS sweep: the frame to build it in, and the device set file with its calibration.
    report, overwrite
        Whether `out` gets report.html, and whether an earlier result there may be replaced.

    Raises
    ------
    InputError
        If any input cannot be used. Nothing is written then.

    Examples
    --------
    >>> from needletrace.simulation.volume import VolumeSettings, simulate_volume
    >>> empty = simulate_volume(1, VolumeSettings(needle_count=0, slice_spacing_mm=4)).volume
    >>> locate(empty).needles
    ()
    """
    check_dead_space(dead_space_mm or 0)
    spacing = None if spacing_mm is None else tuple(map(float, spacing_mm))
    files = zip(
        LocateSettings.FILES, (plan, template, free_lengths, model, pose_config), strict=True
    )
    paths: dict[str, Any] = {role: os.fspath(path) for role, path in files if path}
    settings = replace(
        LocateSettings(method, count, axis, entry_end, spacing, dead_space_mm, **paths),
        tolerance=Tolerance.of(tolerance_mm),
        needle_length_mm=needle_length_mm,
        pose_frame=pose_frame,
    )
    inputs = Implant((), settings).inputs | {
        "input": None if isinstance(volume, Volume) else volume
    }
    return run_and_save(
        partial(_run, volume, settings), LocateResult, out, inputs, report, overwrite
    )


def _run(source: str | Path | Volume, settings: LocateSettings) -> LocateResult:
    if settings.model and settings.method != "default":
        raise InputError(f"--method {settings.method} uses no network. Leave --model out.")
    networks = network_versions(settings.model) if settings.method == "default" else {}
    template = read_template(settings.template) if settings.template else None
    reach = known_reach(settings.needle_length_mm, template, settings.free_lengths)
    volume, path = _opened(source, settings)
    warnings: list[str] = []
    if template:
        template, warnings = on_burnt_grid(template, volume)
        check_template_fits(template, volume, str(settings.template))
    plan = read_plan(settings.plan, volume, template) if settings.plan else None
    if plan:
        check_plan_fits(plan, volume, str(settings.plan))
    lengths_mm = read_free_lengths(settings.free_lengths, plan) if settings.free_lengths else None

    needles = find_needles(
        volume,
        method=settings.method,
        plan=plan.needles if plan else (),
        count=settings.count,
        axis=cast("Axis | None", settings.axis),
        entry_end=cast("EntryEnd | None", settings.entry_end),
        model=settings.model,
        warnings=warnings,
    )
    needles, notes = name_needles(needles, plan, template, list(lengths_mm or ()))
    warnings += notes
    if settings.count is not None and len(needles) != settings.count:
        warnings.append(f"--count is {settings.count}, but the image shows {len(needles)} needles.")
    if lengths_mm:
        planned = [needle.id for needle in plan.needles] if plan else []
        needles, notes = apply_free_lengths(
            needles, lengths_mm, planned, str(settings.free_lengths), reach
        )
        warnings += notes
        if not plan and not template:
            warnings.append(
                "Free lengths were matched to the numbers that needletrace gives needles by "
                "position. If they follow your own numbering, add --plan or --template."
            )
    return LocateResult(
        tuple(needles),
        settings,
        plan,
        input_path=path,
        input_fingerprint=volume_fingerprint(volume),
        frame_digest=frame_digest(volume.frame_of_reference),
        warnings=(*volume.warnings, *_plan_warnings(plan, volume), *warnings),
        networks=networks,
        _volume=volume,
    )


def _opened(source: str | Path | Volume, settings: LocateSettings) -> tuple[Volume, Path | None]:
    if not isinstance(source, Volume):
        return read_as_set(source, settings), Path(source).absolute()
    if settings.spacing_mm is not None:
        raise InputError("A Volume has its own spacing. Leave spacing_mm out.")
    return source, None


def _plan_warnings(plan: Plan | None, volume: Volume) -> list[str]:
    if plan is None:
        return []
    is_unchecked = plan.frame_digest is not None and volume.frame_of_reference is None
    unchecked = "The volume names no frame of reference, so the plan's could not be checked."
    return [*plan.warnings, *[unchecked] * is_unchecked]
