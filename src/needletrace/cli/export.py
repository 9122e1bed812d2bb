"""`needletrace export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def export(
    result: Annotated[Path, Parameter(name="RESULT")],
    /,
    *,
    out: Path,
    input_path: Annotated[Path | None, Parameter(name="--input")] = None,
    overwrite: bool = False,
) -> None:
    """Make a video, a still or plots of a result, fit for a paper.

    Parameters
    ----------
    result
        A folder that track, live, locate, check or compare wrote.
    out
        FILE.mp4 for a video, FILE.png for a still, FILE.svg for plots, or FILE.mrk.json for Slicer.
    input_path
        The recording, the volume or the export, if it has moved.
    overwrite
        Replace an existing --out.
    """
    import needletrace

    needletrace.export(result, out, input_path=input_path, overwrite=overwrite)
    print(f"Saved {out}")
