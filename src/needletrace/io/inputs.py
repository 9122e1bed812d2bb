"""Which files an input stands for, and what tells one input from another."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from needletrace.core.errors import InputError
from needletrace.io.files import visible_files
from needletrace.io.kinds import RTSTRUCT
from needletrace.io.rasters.header import read_raster
from needletrace.io.readers import kind_of

_FINGERPRINT_BYTES = 2**20


def files_read(path: Path) -> list[Path]:
    """The files that reading `path` may open: a header's data files, or a folder's images."""
    with suppress(InputError, OSError):  # The reader will say what is wrong.
        if path.is_dir():
            files = visible_files(path)
            if [file.name.upper() for file in files] == ["DICOMDIR"]:
                return [file for file in sorted(path.rglob("[!.]*")) if file.is_file()]
            return [file for file in files if file.name != RTSTRUCT]
        if path.name.upper() == "DICOMDIR":
            return files_read(path.parent)
        if path.is_file() and kind_of(path) == "raster":
            return list(dict.fromkeys([path, *read_raster(path).files]))
    return [path]


def files_below(folder: Path) -> list[Path]:
    """The visible files of a folder and of all its visible subfolders."""
    below = (sub for sub in sorted(folder.iterdir()) if sub.is_dir() and not sub.is_symlink())
    nested = (file for sub in below if sub.name[0] != "." for file in files_below(sub))
    return [*visible_files(folder), *nested]


def whole_digest(files: Iterable[Path]) -> str:
    """Changes with any byte of any of the files."""
    digests = []
    for file in files:
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").digest())
    return hashlib.sha256(b"".join(digests)).hexdigest()


def fingerprint(path: Path) -> str:
    """Tells one input from another, wherever it is moved to.

    It hashes each file's size with its start, middle and end, so that it is quick at any size. A
    folder's hidden files and subfolders do not count.
    """
    return fingerprint_of([path] if path.is_file() else visible_files(path))


def fingerprint_of(files: Sequence[Path]) -> str:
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
