import errno
import shutil
from pathlib import Path

import pytest

from needletrace import InputError
from needletrace.io.files import replacing
from needletrace.io.folder import ResultFolder
from needletrace.io.inputs import fingerprint
from needletrace.io.kinds import Kind
from needletrace.io.record import RECORD

OWNS = ("a.csv", "report.html")
KIND = Kind("test", OWNS)


def result_folder(out, overwrite, kind=KIND, inputs=None):
    return ResultFolder(out, kind, overwrite=overwrite, inputs=inputs).writing()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def earlier(tmp_path):
    with result_folder(tmp_path, overwrite=False) as staging:
        for name in OWNS:
            (staging / name).write_text("old")
    (tmp_path / "corrections.json").write_text("old")
    return tmp_path


def test_a_result_appears_only_when_whole(tmp_path):
    out = tmp_path / "new" / "out"
    with result_folder(out, overwrite=False) as staging:
        (staging / "a.csv").write_text("new")
        assert not out.parent.exists()
    assert contents(tmp_path) == {"new/out/a.csv": "new"}


def test_an_earlier_result_is_refused_before_any_work(earlier):
    with (
        pytest.raises(InputError, match="--overwrite"),
        result_folder(earlier, overwrite=False),
    ):
        pytest.fail("the work began")


def test_overwriting_drops_stale_files_and_keeps_the_rest(earlier):
    with result_folder(earlier, overwrite=True) as staging:
        (staging / "a.csv").write_text("new")
    assert contents(earlier) == {"a.csv": "new", "corrections.json": "old"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failure_loses_nothing(earlier, failure):
    before = contents(earlier)
    with pytest.raises(type(failure)), result_folder(earlier, overwrite=True) as staging:
        (staging / "a.csv").write_text("new")
        raise failure
    assert contents(earlier) == before


@pytest.mark.parametrize("moves_done", range(6))
def test_ctrl_c_between_moves_restores_the_earlier_result(earlier, monkeypatch, moves_done):
    before, rename, calls = contents(earlier), Path.rename, iter(range(99))

    def interrupted(source, target):
        if next(calls) == moves_done:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), result_folder(earlier, overwrite=True) as new:
        for name in OWNS:
            (new / name).write_text("new")
    assert contents(earlier) == before


def test_a_file_is_replaced_whole_or_not_at_all(earlier):
    with pytest.raises(KeyboardInterrupt), replacing(earlier / "a.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    with replacing(earlier / "report.html") as draft:
        draft.write_text("new")
    assert contents(earlier) == {"a.csv": "old", "report.html": "new", "corrections.json": "old"}


def test_a_fingerprint_follows_content_not_place(tmp_path):
    (first := tmp_path / "first").mkdir()
    (first / "0.png").write_bytes(b"one")
    moved = shutil.copytree(first, tmp_path / "moved")
    for beside in (".DS_Store", "labels.csv"):
        (moved / beside).write_text("x")
    assert fingerprint(moved) == fingerprint(first)
    (moved / "0.png").write_bytes(b"two")
    assert fingerprint(moved) != fingerprint(first)
