"""The one way to write into a folder.

A result appears whole or not at all, and under a lock. Only files that the folder's record lists,
and that nobody has changed since, are deleted. Anything else that is in the way is moved aside.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from needletrace.core.errors import InputError
from needletrace.io.files import blaming, draft_name, replacing, sync
from needletrace.io.inputs import files_read
from needletrace.io.kinds import Kind
from needletrace.io.record import (
    GROWING,
    RECORD,
    Entry,
    Inputs,
    digest,
    is_named,
    read_record,
    ways_to,
    write_record,
)

_LOCK = ".needletrace.lock"


class ResultFolder:
    """One kind of result in one folder. `notes` says what had to be moved aside."""

    def __init__(
        self, path: str | Path, kind: Kind, *, overwrite: bool = False, inputs: Inputs | None = None
    ) -> None:
        self.path, self.kind, self._overwrite = Path(path), kind, overwrite
        self._inputs = {
            role: Path(each or "") for role, each in (inputs or {}).items() if is_named(each)
        }
        self.notes: list[str] = []

    def check(self) -> None:
        """Refuse a folder that could not be filled, and change nothing."""
        out, home = self.path, self._nearest_existing()
        if out.exists() and not out.is_dir():
            raise InputError(f"{out} is a file. Give --out a folder.")
        present = self._present(self.kind.files)
        for name, given in ((a, b) for a in present for b in self._inputs.values()):
            if any(_holds(out / name, file) for file in files_read(given)):
                raise InputError(
                    f"{out / name} is an input, and would be replaced. Choose another --out."
                )
        if present and not self._overwrite:
            raise InputError(
                f"{out} already holds a result ({present[0]}). "
                "Choose another --out, or add --overwrite to replace it."
            )
        if not home.is_dir() or not os.access(home, os.W_OK):
            raise InputError(
                f"{out} cannot be written. Check its permissions, or choose another --out."
            )

    @contextmanager
    def writing(self, only: Collection[str] = ()) -> Iterator[Path]:
        """An empty folder, whose files take the earlier result's place if the block ends well.

        Enter the block before the slow work, as that is when the folder is checked. With `only`,
        the rest of the earlier result stays.
        """
        self.check()
        existed = self.path.exists()
        # On the same disk, so that moving is only renaming.
        staging = self._nearest_existing() / draft_name()
        with ExitStack() as held, blaming(self.path, staging):
            if existed:
                held.enter_context(locked(self.path))
            held.callback(shutil.rmtree, staging, ignore_errors=True)
            staging.mkdir()
            yield staging
            if self.path.exists() and not existed:
                held.enter_context(locked(self.path))
            self.check()
            self._publish(staging, only or self.kind.files)

    def clear(self) -> None:
        """Take an earlier result away, as `writing` would."""
        if self._present(self.kind.files):
            with self.writing():
                pass
        # These files will be written in place, so not even another kind's may stay.
        if in_the_way := self._present(self.kind.exports):
            self._note(in_the_way, self.set_aside(in_the_way))

    def claim(self, *, growing: bool = False) -> None:
        """Record this kind's files as ours: they are written in place, under a lock."""
        names = self.kind.exports if growing else self._present(self.kind.exports)
        files = {name: GROWING if growing else digest(self.path / name) or "" for name in names}
        with replacing(self.path / RECORD) as draft:
            self._write_record(draft, self.kind.files, files)

    def remember_inputs(self) -> None:
        with locked(self.path), replacing(self.path / RECORD) as draft:
            self._write_record(draft, (), {})

    def set_aside(self, names: Iterable[str]) -> Path:
        """Move a person's files out of the way, and never over others."""
        kept = self._spare_folder()
        _move_all([(self.path / name, kept / name) for name in self._present(names)])
        return kept

    def _publish(self, staging: Path, names: Collection[str]) -> None:
        out, entry = self.path, read_record(self.path).get(self.kind.name)
        fresh = {name: digest(staging / name) or "" for name in names if (staging / name).exists()}
        self._write_record(staging / RECORD, names, fresh)
        for name in *fresh, RECORD:
            sync(staging / name)
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            staging.rename(out)
            return
        recorded = entry.files if entry else {}
        # Earlier releases kept no record, but none of their result may stay beside a new one.
        is_unrecorded = entry is None and (out / self.kind.marker).exists()
        earlier = [n for n in self._present(names) if n in fresh or n in recorded or is_unrecorded]
        foreign = [
            name
            for name in earlier
            if not {digest(out / name) or "?", GROWING} & {recorded.get(name), fresh.get(name)}
        ]
        kept, retired = self._spare_folder(), staging / draft_name()
        leaving = [*earlier, *self._present([RECORD])]
        _move_all(
            [(out / name, (kept if name in foreign else retired) / name) for name in leaving]
            + [(staging / name, out / name) for name in (RECORD, *reversed(fresh))]
        )
        for emptied in {(out / name).parent for name in earlier} - {out}:
            with suppress(OSError):
                emptied.rmdir()
        if foreign:
            self._note(foreign, kept)

    def _note(self, names: list[str], kept: Path) -> None:
        self.notes.append(
            f"Moved {', '.join(names)} into {kept.name}: needletrace has no record of writing "
            "them as they are."
        )

    def _write_record(self, path: Path, replaced: Collection[str], files: dict[str, str]) -> None:
        record = read_record(self.path)
        entry = record.setdefault(self.kind.name, Entry())
        entry.files = {
            name: old for name, old in entry.files.items() if name not in replaced
        } | files
        if set(replaced) >= set(self.kind.files):
            entry.inputs = {}
        entry.inputs |= {role: ways_to(each, self.path) for role, each in self._inputs.items()}
        write_record(path, record)

    def _present(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if os.path.lexists(self.path / name)]

    def _spare_folder(self) -> Path:
        folders = (self.path / f"earlier-{number}" for number in count(1))
        return next(folder for folder in folders if not os.path.lexists(folder))

    def _nearest_existing(self) -> Path:
        return next(each for each in (self.path, *self.path.absolute().parents) if each.exists())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other writers out of a folder that exists. A thread may lock it again."""
    from filelock import FileLock, Timeout  # Slow to import, and a new folder needs none.

    lock = FileLock(folder.resolve() / _LOCK, timeout=1, is_singleton=True)
    with ExitStack() as held:
        try:
            held.enter_context(lock)
        except Timeout:
            raise InputError(
                f"{folder} is being written by another run. Wait for it, or choose another --out."
            ) from None
        if lock.lock_counter == 1 and os.name == "posix":  # Elsewhere the library removes it.
            held.callback(Path(lock.lock_file).unlink, missing_ok=True)
        yield


def _holds(target: Path, file: Path) -> bool:
    places = (file, *file.resolve().parents) if file.exists() and target.exists() else ()
    return any(target.samefile(place) for place in places)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """All of them or, after any error or Ctrl-C, none."""
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if not os.path.lexists(source):
                with suppress(OSError):
                    target.rename(source)
        raise
