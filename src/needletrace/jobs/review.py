"""Checking and correcting a saved result."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from needletrace.results.opening import type_in
from needletrace.reviewing.session import Session
from needletrace.viewer.server import serving


@contextmanager
def review(folder: str | Path, *, input_path: str | Path | None = None) -> Iterator[str]:
    """Serve a result's viewer with editing on, until the block ends. Gives the page's address.

    Parameters
    ----------
    folder
        What `track`, `locate` or `live` wrote.
    input_path
        The recording or the volume, if it has moved since.

    Raises
    ------
    InputError
        The folder holds no result, or its images cannot be found or have changed.
    """
    session = Session(lambda: type_in(Path(folder)).under_review(Path(folder), input_path))
    with closing(session), serving(session) as address:
        yield address
