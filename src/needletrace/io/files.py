"""Replaces a file whole or not at all, and lists a folder."""

import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from needletrace.core.errors import InputError


def draft_name() -> str:
    return f".unfinished-{secrets.token_hex(4)}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `path` if the block ends without an error."""
    draft = path.with_name(f"{draft_name()}-{path.name}")
    try:
        with blaming(path, draft):
            yield draft
            sync(draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_file(out: Path, overwrite: bool, inputs: Iterable[str | Path | None]) -> Iterator[Path]:
    """As `replacing`, for a file that the user names. It is checked before the slow work."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file.")
    if out.exists() and any(each and Path(each).exists() and out.samefile(each) for each in inputs):
        raise InputError(f"{out} is an input, and would be replaced. Choose another --out.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite to replace it.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft:
        draft.touch()
        yield draft


@contextmanager
def blaming(target: Path, draft: Path) -> Iterator[None]:
    """Make a failure to write the hidden draft name the path that the user gave."""
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_full or str(error.filename).startswith(str(draft)):
            error.filename = str(target)
        raise


def sync(path: Path) -> None:
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


def visible_files(folder: Path) -> list[Path]:
    """A folder's files by name, less hidden ones and the tables and reports kept beside images."""
    beside = {".csv", ".json", ".html", ".txt", ".md", ".db", ".ini"}
    return sorted(
        file
        for file in folder.iterdir()
        if file.name[0] != "." and file.suffix.lower() not in beside and file.is_file()
    )
