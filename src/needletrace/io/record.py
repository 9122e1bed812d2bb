"""A folder's record of the files that needletrace wrote there, and of where its inputs lay.

A path may name a patient, and folders get shared. So the record holds a hash of each name along
the path. That picks the name out of its folder again, but cannot be read.
"""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from needletrace.io.kinds import AUTOMATIC, Kind

RECORD = ".needletrace.json"
GROWING = "growing"
"""In place of the digest of a file that is still being recorded."""
_WHOLLY_HASHED_BYTES = 2**26

type Inputs = Mapping[str, str | Path | None]
"""The files that a job read, by their role, such as "plan"."""


class Entry(Struct):
    """What one kind of job has left in a folder."""

    files: dict[str, str] = {}
    """Each file's digest, by its path in the folder."""
    inputs: dict[str, list[list[str]]] = {}
    """For each role, the way to it from the folder, and the way from the root."""


def read_record(folder: Path) -> dict[str, Entry]:
    """By kind. Empty if it is absent or damaged: then no file counts as ours, and none is lost."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / RECORD).read_bytes(), type=dict[str, Entry])
    return {}


def write_record(path: Path, record: Mapping[str, Entry]) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def digest(path: Path) -> str | None:
    """Tells whether a file has been changed. None for a link or a folder, which we never write."""
    if path.is_symlink() or not path.is_file():
        return None
    start = hashlib.sha256()
    with path.open("rb") as stream:
        for _ in range(_WHOLLY_HASHED_BYTES // 2**18):  # Small pieces need no fresh memory.
            start.update(stream.read(2**18))
    return f"{path.stat().st_size}-{start.hexdigest()[:24]}"


def ways_to(path: Path, folder: Path) -> list[list[str]]:
    """One way holds if the folder moves with its input, and the other if it moves alone."""
    path = path.absolute().parent.resolve() / path.name
    ways = [[path.anchor, *map(_hashed, path.parts[1:])]]
    with suppress(ValueError):  # It is on another drive.
        steps = Path(os.path.relpath(path, folder.resolve())).parts
        ways.append([".", *map(_hashed, steps)])
    return ways


def restored(stored: Inputs, folder: Path, kind: Kind) -> Inputs:
    """A result's inputs, wherever its record leads. Format 1 stored the paths themselves."""
    folder = folder.resolve()
    folder = folder.parent if folder.name == AUTOMATIC and not read_record(folder) else folder
    inputs = read_record(folder).get(kind.name, Entry()).inputs
    found = ((role, _followed(way, folder)) for role, ways in inputs.items() for way in ways)
    return {
        **stored,
        **{
            role: path
            for role, path in found
            if path and stored.get(role) and not is_named(stored[role])
        },
    }


def nameless(path: str | Path | None) -> str | None:
    """What stands for a path in a file that people share: its ending, such as `*.mp4`."""
    ending = Path(path or "").suffix
    return f"*{ending if len(ending) <= 5 else ''}" if path else None


def is_named(path: str | Path | None) -> bool:
    """False for an input that was not given, or whose place is not known."""
    return bool(path) and not str(path).startswith("*")


def _hashed(name: str) -> str:
    return name if name == ".." else hashlib.sha256(os.fsencode(name)).hexdigest()[:10]


def _followed(way: list[str], folder: Path) -> Path | None:
    with suppress(OSError, StopIteration, IndexError):
        here = folder / way[0]
        for step in way[1:]:
            names = (each for each in here.iterdir() if _hashed(each.name) == step)
            here = here.parent if step == ".." else next(names)
        return here
    return None
