"""Tracks or locates in many inputs, with one folder for each and one summary."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from typing import Any, Literal, get_args

from needletrace.api.workers import in_processes
from needletrace.core.cores import usable_cores
from needletrace.core.errors import InputError
from needletrace.core.os_errors import plain_message
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Status
from needletrace.core.version import __version__
from needletrace.formats.needles_json import NEEDLES_JSON
from needletrace.formats.output import fingerprint, replacing
from needletrace.formats.table import Cell, write_table
from needletrace.formats.track_files import TRACK_CSV, read_track

SUMMARY_CSV = "summary.csv"
_LEDGER = ".batch"
_FILE_OPTIONS = ("model", "depths", "plan", "template", "free_lengths")
_COUNTS = {"track": ("frames", *get_args(Status)), "locate": ("needles", "flagged")}


@dataclass(frozen=True)
class BatchRow:
    """What became of one input."""

    input: Path
    folder: Path
    outcome: Literal["done", "skipped", "failed"]
    """`skipped` means that an earlier run finished it, with the same input and options."""
    counts: Mapping[str, int] = field(default_factory=dict)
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
        return (self.folder / (TRACK_CSV if self.job == "track" else NEEDLES_JSON)).exists()


def batch(
    job: Literal["track", "locate"],
    inputs: Iterable[str | Path],
    out: str | Path,
    *,
    jobs: int | None = None,
    overwrite: bool = False,
    report: bool = True,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> list[BatchRow]:
    """Run one job on every input, carrying on past those that fail. Run it again to resume.

    `options` are the fields of `TrackSettings`, or the keywords of `locate`. `jobs` is the number
    of processes, by default one a core. They import the calling script, so guard its top level
    with `if __name__ == "__main__"`.
    """
    paths, out = list({Path(path).resolve(): Path(path) for path in inputs}.values()), Path(out)
    _check(job, paths, out, jobs, options)
    (out / _LEDGER).mkdir(parents=True, exist_ok=True)
    tasks = [
        _Task(job, path, out / name, options, overwrite, report)
        for path, name in zip(paths, _folder_names(paths), strict=True)
    ]
    rows: dict[Path, BatchRow] = {}
    crashed = "Its process died, perhaps for want of memory. Try it alone, or fewer --jobs."
    with closing(in_processes(_attempt, tasks, jobs or usable_cores())) as finished:
        for task, row in finished:
            rows[task.input] = row or BatchRow(task.input, task.folder, "failed", message=crashed)
            if progress:
                progress(len(rows), len(tasks))
    in_order = [rows[path] for path in paths]
    with replacing(out / SUMMARY_CSV) as draft:
        write_table(draft, *summary_table(job, in_order))
    return in_order


def summary_table(job: str, rows: Iterable[BatchRow]) -> tuple[list[str], list[list[Cell]]]:
    """The columns and the rows of `summary.csv`."""
    names = _COUNTS[job]
    return ["input", "folder", "outcome", *names, "message"], [
        [str(row.input), row.folder.name, row.outcome, *map(row.counts.get, names), row.message]
        for row in rows
    ]


def _check(
    job: str, paths: list[Path], out: Path, jobs: int | None, options: Mapping[str, Any]
) -> None:
    """Refuse once what would fail for every input."""
    if job not in _COUNTS or not paths:
        raise InputError("A batch needs a job, track or locate, and at least one input.")
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs {jobs} is not a number of processes. Give 1 or more.")
    if out.is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")
    for name in _FILE_OPTIONS:
        if options.get(name) and not Path(options[name]).exists():
            raise InputError(f"{options[name]} does not exist. Check the path.")
    if job == "track":
        from needletrace.tracking.tracker import tracker_for

        _check_names(options, signature(TrackSettings).parameters)
        tracker_for(TrackSettings(**options))
    else:
        from needletrace.api.locate import locate

        _check_names(options, signature(locate).parameters.keys() - {"volume", "out"})


def _check_names(options: Mapping[str, Any], known: Collection[str]) -> None:
    if unknown := options.keys() - known:
        raise InputError(
            f"There is no option {', '.join(sorted(unknown))}. Use: {', '.join(sorted(known))}."
        )


def _folder_names(paths: list[Path]) -> list[str]:
    """Each input's own name, with its parent's and a hash of its path where names would clash."""
    whole = [path.resolve() for path in paths]
    stems = [(path.name if path.is_dir() else path.stem).lstrip(".") or "input" for path in whole]
    uses = Counter(name.casefold() for name in [*stems, SUMMARY_CSV])
    return [
        stem if uses[stem.casefold()] == 1 else f"{path.parent.name}-{stem}-{_digest(path)[:6]}"
        for path, stem in zip(whole, stems, strict=True)
    ]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _attempt(task: _Task) -> BatchRow:
    try:
        was_run = _run_unless_finished(task)
        counts, warnings = _count(task)
    except (InputError, OSError) as error:
        return BatchRow(task.input, task.folder, "failed", message=plain_message(error))
    outcome: Literal["done", "skipped"] = "done" if was_run else "skipped"
    return BatchRow(task.input, task.folder, outcome, counts, " ".join(warnings))


def _run_unless_finished(task: _Task) -> bool:
    """The ledger says what each folder's result, if it has one, was made from."""
    if not task.input.exists():
        raise InputError(f"{task.input} does not exist. Check the path.")
    files = {
        name: fingerprint(Path(task.options[name]))
        for name in _FILE_OPTIONS
        if task.options.get(name)
    }
    options = sorted({**task.options, **files}.items())
    recipe = _digest([__version__, task.job, task.report, options, fingerprint(task.input)])
    entry = task.folder.parent / _LEDGER / task.folder.name
    if not task.has_result:
        # Results appear whole or not at all, so the entry can go first and no kill parts them.
        entry.write_text(recipe)
    elif task.overwrite:
        entry.unlink(missing_ok=True)
    elif entry.exists() and entry.read_text() == recipe:
        return False
    else:
        raise InputError(
            f"{task.folder} holds a result from another input or other options. "
            "Choose another --out, or add --overwrite to replace it."
        )
    _run(task)
    entry.write_text(recipe)
    return True


def _run(task: _Task) -> None:
    saving = {"overwrite": task.overwrite, "report": task.report}
    if task.job == "track":
        from needletrace.api.track import track_to_folder

        track_to_folder(
            task.input, task.folder, TrackSettings(**task.options), progress=None, **saving
        )
    else:
        from needletrace.api.locate import locate

        locate(task.input, out=task.folder, **{**task.options, **saving})


def _count(task: _Task) -> tuple[dict[str, int], tuple[str, ...]]:
    if task.job == "track":
        header, estimates = read_track(task.folder)
        counts = Counter(estimate.status for estimate in estimates)
        by_status = {status: counts[status] for status in get_args(Status)}
        return {"frames": len(estimates), **by_status}, header.warnings
    from needletrace.formats.locate_result import LocateResult

    result = LocateResult.load(task.folder)
    flagged = sum(bool(needle.doubts) for needle in result.needles)
    return {"needles": len(result.needles), "flagged": flagged}, result.warnings
