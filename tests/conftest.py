import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from needletrace.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings, which is not part of the project."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NEEDLETRACE_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("the real data is absent: put it in ../shared/data or set NEEDLETRACE_DATA")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds an outside program, as in `program("dciodvfy", "dicom3tools")`, or skips the test."""

    def find(name, debian_package):
        return shutil.which(name) or pytest.skip(f"{name} is absent: install {debian_package}")

    return find


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs the command in this process, as in `cli("track", path, "--out", folder).code`."""

    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capfd.readouterr())

    return call
