"""From two scans of one implant to each needle's slip."""

from functools import partial
from pathlib import Path
from statistics import median

from needletrace.core.comparison import slips_of
from needletrace.core.errors import InputError
from needletrace.core.volume import Volume
from needletrace.io.kinds import NEEDLES_CSV, NEEDLES_JSON
from needletrace.jobs.locate import locate
from needletrace.jobs.saving import run_and_save
from needletrace.locating.registration import Scan, align
from needletrace.results.comparison import CompareResult
from needletrace.results.implant import LocateResult

type ScanInput = str | Path | Volume | LocateResult


def compare(
    before: ScanInput,
    after: ScanInput,
    *,
    out: str | Path | None = None,
    plan: str | Path | None = None,
    tolerance_mm: float = 3.0,
    report: bool = True,
    overwrite: bool = False,
) -> CompareResult:
    """Measure how far each needle has slipped against the anatomy, in any two frames of reference.

    Parameters
    ----------
    before, after
        Volumes, as `locate` takes them. Or results of `locate`, or their folders: use those to
        give it options, or to correct needles first.
    out
        A folder to save the result in. Without it, nothing is written.
    plan
        Names the needles of `before`, as in `locate`.
    tolerance_mm
        A needle that has moved further has `slipped`.
    report, overwrite
        Whether `out` gets report.html, and whether an earlier result there may be replaced.

    Raises
    ------
    InputError
        If a scan cannot be used, or the two do not show the same implant.
    """
    if not 0 < tolerance_mm <= 50:
        raise InputError(f"--tolerance {tolerance_mm:g} is not a length above 0 and up to 50 mm.")
    given = {"before": before, "after": after, "plan": plan}
    inputs = {role: each for role, each in given.items() if isinstance(each, str | Path)}
    run = partial(_run, before, after, plan, tolerance_mm)
    return run_and_save(run, CompareResult, out, inputs, report, overwrite)


def _run(
    before: ScanInput, after: ScanInput, plan: str | Path | None, tolerance_mm: float
) -> CompareResult:
    results = _located(before, plan), _located(after, None)
    earlier, later = (Scan(each.volume(), each.needles) for each in results)
    if (alignment := align(earlier, later)) is None:
        names = (each if isinstance(each, str | Path) else "a scan" for each in (before, after))
        raise InputError(
            "{} and {} do not show the same implant: ".format(*names)
            + f"their {len(earlier.needles)} and {len(later.needles)} needles make no common "
            "pattern of three or more. See what `needletrace locate` finds in each."
        )
    partners = {own: alignment.moved(later.needles[at]) for own, at in alignment.pairs}
    pairs = [(needle, partners.get(at)) for at, needle in enumerate(earlier.needles)]
    slips = slips_of(pairs, alignment.doubt_mm, tolerance_mm)
    measured = [each.slip_mm for each in slips if each.slip_mm is not None]
    paired = {each.after_id for each in slips}
    new = tuple(each.id for each in later.needles if each.id not in paired)
    warnings = [
        f"{word} scan: {warning}"
        for word, result in zip(("Earlier", "Later"), results, strict=True)
        for warning in result.warnings
    ]
    if new:
        warnings.append(f"The later scan has needles that the earlier lacks: {', '.join(new)}.")
    return CompareResult(
        tuple(slips),
        round(median(measured), 2) if measured else None,
        new,
        tuple(map(tuple, alignment.matrix.round(6).tolist())),
        round(alignment.correlation, 3),
        alignment.doubt_mm and round(alignment.doubt_mm, 2),
        float(tolerance_mm),
        tuple(warnings),
        networks=results[0].networks,
        _scans=(earlier, later),
    )


def _located(scan: ScanInput, plan: str | Path | None) -> LocateResult:
    if isinstance(scan, str | Path) and all(
        Path(scan, n).is_file() for n in (NEEDLES_JSON, NEEDLES_CSV)
    ):
        scan = LocateResult.load(scan)
    if not isinstance(scan, LocateResult):
        return locate(scan, plan=plan)
    if plan:
        raise InputError("The earlier scan's needles already have names. Leave --plan out.")
    return scan
