"""Tracks, locates or checks in many inputs, with one folder for each and one summary."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from typing import Any, Literal, get_args

from needletrace.core.cpu import usable_cores
from needletrace.core.errors import InputError, plain_message
from needletrace.core.implant import LocateSettings
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Status
from needletrace.core.verdicts import VERDICTS
from needletrace.core.version import NOTICE, __version__
from needletrace.detection.runner import WEIGHTS
from needletrace.evaluation.cohorts import pool_checks, pool_implants
from needletrace.io.check_files import CHECK_COLUMNS
from needletrace.io.folder import ResultFolder, locked
from needletrace.io.implant_files import IMPLANT_COLUMNS
from needletrace.io.inputs import files_below, files_read, whole_digest
from needletrace.io.json_file import write_json
from needletrace.io.kinds import COHORT_CSV, COHORT_JSON, SUMMARY, SUMMARY_CSV
from needletrace.io.readers import kind_of
from needletrace.io.tables import Cell, write_table
from needletrace.jobs.workers import in_processes
from needletrace.results.opening import RESULT_TYPES

_LEDGER = ".batch"
_FILE_OPTIONS = (*TrackSettings.FILES, *LocateSettings.FILES)
_COUNTS = {
    "track": ("frames", *get_args(Status)),
    "locate": ("needles", "flagged"),
    "check": ("needles", *VERDICTS, "unplanned"),
}
"""The columns of a summary even if every input fails."""

Job = Literal["track", "locate", "check"]


@dataclass(frozen=True)
class BatchRow:
    """What became of one input."""

    input: Path
    folder: Path
    outcome: Literal["done", "skipped", "failed"]
    """`skipped` means that an earlier run finished it, with the same input and options."""
    counts: Mapping[str, float | None] = field(default_factory=dict)
    message: str = ""
    """The cause of a failure, or else the result's warnings."""


@dataclass(frozen=True)
class _Task:
    job: str
    input: Path
    folder: Path
    options: Mapping[str, Any]
    overwrite: bool
    report: bool

    @property
    def has_result(self) -> bool:
        return (self.folder / RESULT_TYPES[self.job].kind.marker).exists()


def batch(
    job: Job,
    inputs: Iterable[str | Path],
    out: str | Path,
    *,
    by_input: Mapping[Any, Mapping[str, Any]] | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    report: bool = True,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> list[BatchRow]:
    """Run one job on every input, carrying on past those that fail. Run it again to resume.

    `options` are the fields of `TrackSettings`, or the keywords of `locate` or `check`. `by_input`
    has further ones for single inputs, by their paths. `jobs` is the number of processes, by
    default one a core. They import the calling script, so guard its top level with
    `if __name__ == "__main__"`.
    """
    paths, out = list({Path(path).resolve(): Path(path) for path in inputs}.values()), Path(out)
    own = {Path(path).resolve(): each for path, each in (by_input or {}).items()}
    if strangers := own.keys() - {path.resolve() for path in paths}:
        raise InputError(f"{min(strangers)} has options of its own, but is not among the inputs.")
    chosen = {path: {**options, **own.get(path.resolve(), {})} for path in paths}
    _check(job, paths, out, jobs)
    for each in {ascii(each): each for each in chosen.values()}.values():
        _check_options(job, each, options)
    # A summary beside a ledger is an earlier batch's, and is brought up to date.
    is_resumed = (out / _LEDGER).is_dir()
    summary = ResultFolder(out, SUMMARY, overwrite=overwrite or is_resumed)
    summary.check()
    (out / _LEDGER).mkdir(parents=True, exist_ok=True)
    tasks = [
        _Task(job, path, out / name, chosen[path], overwrite, report)
        for path, name in zip(paths, _folder_names(paths), strict=True)
    ]
    rows: dict[Path, BatchRow] = {}
    crashed = "Its process died, perhaps for want of memory. Try it alone, or fewer --jobs."
    with (
        summary.writing() as staging,
        closing(in_processes(_attempt, tasks, jobs or usable_cores())) as finished,
    ):
        for task, row in finished:
            rows[task.input] = row or BatchRow(task.input, task.folder, "failed", message=crashed)
            if progress:
                progress(len(rows), len(tasks))
        ordered = [rows[path] for path in paths]
        write_table(staging / SUMMARY_CSV, *summary_table(job, ordered))
        if job != "track":
            _write_cohort(staging, job, [row.folder for row in ordered if row.outcome != "failed"])
    return ordered


def _write_cohort(staging: Path, job: Job, folders: Sequence[Path]) -> None:
    """One table of every needle, and the figures of all together."""
    results: list[Any] = [RESULT_TYPES[job].load(folder) for folder in folders]
    columns, pool = (
        (CHECK_COLUMNS, pool_checks) if job == "check" else (IMPLANT_COLUMNS, pool_implants)
    )
    named = zip(folders, results, strict=True)
    rows = ([folder.name, *row] for folder, result in named for row in result.table()[1])
    write_table(staging / COHORT_CSV, ["folder", *columns], rows, decimals=3)
    write_json(staging / COHORT_JSON, {"format_version": 1, "notice": NOTICE, **pool(results)})


def summary_table(job: str, rows: Sequence[BatchRow]) -> tuple[list[str], list[list[Cell]]]:
    """The columns and the rows of `summary.csv`."""
    names = [*dict.fromkeys([*_COUNTS[job], *(name for row in rows for name in row.counts)])]
    return ["input", "folder", "outcome", *names, "message"], [
        [str(row.input), row.folder.name, row.outcome, *map(row.counts.get, names), row.message]
        for row in rows
    ]


def _check(job: str, paths: list[Path], out: Path, jobs: int | None) -> None:
    if job not in _COUNTS or not paths:
        raise InputError("A batch needs a job, track, locate or check, and at least one input.")
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs {jobs} is not a number of processes. Give 1 or more.")
    if out.is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")


def _check_options(job: str, options: Mapping[str, Any], common: Mapping[str, Any]) -> None:
    """Refuse bad options at once. A missing file of one input's own fails that input alone."""
    for name in _FILE_OPTIONS:
        if common.get(name) and not Path(common[name]).exists():
            raise InputError(f"{common[name]} does not exist. Check the path.")
    if job == "track":
        from needletrace.tracking.tracker import tracker_for

        _check_names(options, signature(TrackSettings).parameters)
        tracker_for(TrackSettings(**options))
    else:
        _, *names = signature(_volume_job(job)).parameters
        _check_names(options, set(names) - {"out"})
        if job == "check" and options.get("dead_space_mm") is None:
            raise InputError("A check needs dead_space_mm, for all inputs or for each.")


def _volume_job(job: str) -> Callable[..., object]:
    from needletrace.jobs.check import check
    from needletrace.jobs.locate import locate

    return check if job == "check" else locate


def _check_names(options: Mapping[str, Any], known: Collection[str]) -> None:
    if unknown := options.keys() - known:
        raise InputError(
            f"There is no option {', '.join(sorted(unknown))}. Use: {', '.join(sorted(known))}."
        )


def _folder_names(paths: list[Path]) -> list[str]:
    """Each input's own name, with its parent's and a hash of its path where names would clash."""
    whole = [path.resolve() for path in paths]
    stems = [(path.name if path.is_dir() else path.stem).lstrip(".") or "input" for path in whole]
    uses = Counter(name.casefold() for name in [*stems, *SUMMARY.exports])
    return [
        stem if uses[stem.casefold()] == 1 else f"{path.parent.name}-{stem}-{_digest(path)[:6]}"
        for path, stem in zip(whole, stems, strict=True)
    ]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _attempt(task: _Task) -> BatchRow:
    try:
        was_run = _run_unless_finished(task)
        result = RESULT_TYPES[task.job].load(task.folder)
    except (InputError, OSError) as error:
        return BatchRow(task.input, task.folder, "failed", message=plain_message(error))
    outcome: Literal["done", "skipped"] = "done" if was_run else "skipped"
    return BatchRow(task.input, task.folder, outcome, result.counts(), " ".join(result.warnings))


def _run_unless_finished(task: _Task) -> bool:
    """The ledger says what each folder's result, if it has one, was made from."""
    if not task.input.exists():
        raise InputError(f"{task.input} does not exist. Check the path.")
    given = {name: task.options.get(name) for name in _FILE_OPTIONS}
    if Path(task.options.get("source") or "").is_file():
        given["source"] = task.options["source"]
    files = {name: whole_digest([Path(path)]) for name, path in given.items() if path}
    chosen = [
        (name, value, type(value))
        for name, value in sorted({**task.options, **files}.items())
        if value is not None
    ]
    options = _digest([task.job, task.report, chosen])
    networks = whole_digest([WEIGHTS / "manifest.json"])
    recipe = f"{options} {_digest([__version__, networks, whole_digest(_files_of(task))])}"
    entry = task.folder.parent / _LEDGER / task.folder.name
    earlier = entry.read_text() if entry.exists() else ""
    if not task.has_result:
        # Results appear whole or not at all, so the entry can go first and no kill parts them.
        entry.write_text(recipe)
    elif task.overwrite:
        entry.unlink(missing_ok=True)
    elif earlier == recipe:
        return False
    elif earlier.startswith(options) or (earlier and " " not in earlier):
        # The input or needletrace has changed. The old result cannot be made again, so it is kept.
        kind = RESULT_TYPES[task.job].kind
        with locked(task.folder):
            ResultFolder(task.folder, kind).set_aside(kind.files)
        entry.write_text(recipe)
    else:
        raise InputError(
            f"{task.folder} holds a result from another input or other options. "
            "Choose another --out, or add --overwrite to replace it."
        )
    _run(task)
    entry.write_text(recipe)
    return True


def _files_of(task: _Task) -> list[Path]:
    """One slice of a DICOM series stands for all of it."""
    if task.job == "check":
        return files_below(task.input if task.input.is_dir() else task.input.parent)
    is_slice = task.job != "track" and task.input.is_file() and kind_of(task.input) == "dicom"
    return files_read(task.input.parent if is_slice else task.input)


def _run(task: _Task) -> None:
    saving = {"overwrite": task.overwrite, "report": task.report}
    if task.job == "track":
        from needletrace.jobs.track import track_to_folder

        track_to_folder(
            task.input, task.folder, TrackSettings(**task.options), progress=None, **saving
        )
    else:
        _volume_job(task.job)(task.input, out=task.folder, **{**task.options, **saving})
