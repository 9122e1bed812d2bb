"""Results that appear whole or not at all, and the record of the input that they came from."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from needletrace.core.errors import InputError

_UNFINISHED = ".unfinished-"
_FINGERPRINT_BYTES = 2**20


@contextmanager
def result_folder(out: Path, *, owns: Collection[str], overwrite: bool) -> Iterator[Path]:
    """An empty folder to fill, whose files move to `out` if the block ends without an error.

    `owns` names every file or folder that this kind of result can have. Those of an earlier result
    are replaced or removed, and only with `overwrite`. All else in `out` stays, corrections too.
    Enter the block before the slow work, as that is when `out` is checked.
    """
    check_result_folder(out, owns, overwrite)
    # On the same disk, so that moving is only renaming.
    staging = _nearest_existing(out) / f"{_UNFINISHED}{secrets.token_hex(4)}"
    try:
        with _blaming(out, staging):
            staging.mkdir()
            yield staging
            _check_free(out, owns, overwrite)
            _publish(staging, out, owns)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `path` if the block ends without an error."""
    draft = path.with_name(f"{_UNFINISHED}{secrets.token_hex(4)}-{path.name}")
    try:
        with _blaming(path, draft):
            yield draft
            _sync(draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_result_folder(out: Path, owns: Collection[str], overwrite: bool) -> None:
    """Refuse a folder that `result_folder` could not fill, and change nothing."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    _check_free(out, owns, overwrite)
    home = _nearest_existing(out)
    if not home.is_dir() or not os.access(home, os.W_OK):
        raise InputError(
            f"{out} cannot be written. Check its permissions, or choose another --out."
        )


def _nearest_existing(out: Path) -> Path:
    return next(folder for folder in (out, *out.absolute().parents) if folder.exists())


def _check_free(out: Path, owns: Collection[str], overwrite: bool) -> None:
    earlier = [name for name in owns if (out / name).exists()]
    if earlier and not overwrite:
        raise InputError(
            f"{out} already holds a result ({earlier[0]}). "
            "Choose another --out, or add --overwrite to replace it."
        )


@contextmanager
def _blaming(target: Path, draft: Path) -> Iterator[None]:
    """Make a failure to write the hidden draft name the path that the user gave."""
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_full or str(error.filename).startswith(str(draft)):
            error.filename = str(target)
        raise


def _sync(path: Path) -> None:
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


def _publish(staging: Path, out: Path, owns: Collection[str]) -> None:
    fresh = sorted(entry.name for entry in staging.iterdir())
    for name in fresh:
        if (staging / name).is_file():
            _sync(staging / name)
    if not out.exists():
        out.parent.mkdir(parents=True, exist_ok=True)
        staging.rename(out)
        return
    retired = staging / _UNFINISHED
    retired.mkdir()
    earlier = [name for name in {*owns, *fresh} if (out / name).exists()]
    moves = [(out / name, retired / name) for name in earlier]
    moves += [(staging / name, out / name) for name in fresh]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if not source.exists():
                with suppress(OSError):
                    target.rename(source)
        raise


def fingerprint(path: Path) -> str:
    """Tells one input from another, wherever it is moved to.

    It hashes each file's size with its start, middle and end, so that it is quick at any size. A
    folder's hidden files and subfolders do not count.
    """
    files = [path] if path.is_file() else visible_files(path)
    sample_bytes = max(2048, _FINGERPRINT_BYTES // max(len(files), 1))
    digest = hashlib.sha256()
    for file in files:
        size = file.stat().st_size
        digest.update(size.to_bytes(8))
        with file.open("rb") as stream:
            for start in (0, size // 2, max(size - sample_bytes, 0)):
                stream.seek(start)
                digest.update(stream.read(sample_bytes))
    return digest.hexdigest()[:32]


def visible_files(folder: Path) -> list[Path]:
    """A folder's files by name, less hidden ones and the tables and reports kept beside images."""
    beside = {".csv", ".json", ".html", ".txt", ".md", ".db", ".ini"}
    return sorted(
        file
        for file in folder.iterdir()
        if file.name[0] != "." and file.suffix.lower() not in beside and file.is_file()
    )
