"""Checking and correcting a saved result."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from needletrace.api.review.folder import CorrectedFolder
from needletrace.core.errors import InputError
from needletrace.formats.needles_json import NEEDLES_JSON
from needletrace.formats.track_files import TRACK_CSV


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
    from needletrace.api.review.session import Session
    from needletrace.viewer.server import serving

    with closing(_opened(Path(folder), input_path)) as result:
        result.load()
        with serving(Session(result)) as address:
            yield address


def reapply_corrections(folder: Path) -> list[str]:
    """Bring a new result in line with the corrections in its folder. Gives warnings to show."""
    try:
        with closing(_opened(folder, None)) as result:
            result.load()
            return result.warnings
    except InputError as error:
        return [f"The corrections in {folder} are kept, but could not be applied. {error}"]


def _opened(folder: Path, input_path: str | Path | None) -> CorrectedFolder[Any]:
    is_clip, is_volume = (folder / TRACK_CSV).is_file(), (folder / NEEDLES_JSON).is_file()
    if is_clip and is_volume:
        raise InputError(
            f"{folder} holds both {TRACK_CSV} and {NEEDLES_JSON}. Give each result its own folder."
        )
    if is_clip:
        from needletrace.api.review.clip import CorrectedClip

        return CorrectedClip(folder, input_path)
    if is_volume:
        from needletrace.api.review.volume import CorrectedVolume

        return CorrectedVolume(folder, input_path)
    raise InputError(
        f"{folder} holds no {TRACK_CSV} or {NEEDLES_JSON}. "
        "Name a folder that `track`, `locate` or `live` wrote."
    )
