"""A result as a video, a still, plots or markups."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from needletrace.core.clip import UNTIMED_INTERVAL_S
from needletrace.core.errors import InputError
from needletrace.io.files import new_file
from needletrace.io.kinds import CORRECTIONS_JSON
from needletrace.io.recordings.read_ahead import read_ahead
from needletrace.io.recordings.video_writer import write_h264
from needletrace.io.tip_markups import write_tips
from needletrace.results.check import CheckResult
from needletrace.results.implant import LocateResult
from needletrace.results.opening import type_in
from needletrace.results.result import Result
from needletrace.results.track import Track
from needletrace.viewer.plots import write_plots

_FIGURE_WIDTH_PX = 1600
_STILL_S = 0.5
_LIBRARIES = {".mp4": "av", ".svg": "matplotlib", ".png": None, ".json": None}


def export(
    result: str | Path | Result,
    out: str | Path,
    *,
    input_path: str | Path | None = None,
    overwrite: bool = False,
) -> None:
    """Write a result, or the one in a folder, in the form that the file's ending names.

    Parameters
    ----------
    out
        For a track: .mp4 is H.264 with the overlay, .png its deepest frame with the trail and a
        scale bar, .svg its plots, and .mrk.json its tips for 3D Slicer. For a volume: .png.
    input_path
        The recording, the volume or the export, if it has moved.

    Raises
    ------
    InputError
        If the result, its images or the file cannot be used, or the `export` extra is missing.
    """
    out, ending = Path(out), Path(out).suffix.lower()
    if ending not in _LIBRARIES:
        raise InputError(f"{out} names no form to export. End it in .mp4, .png, .svg or .mrk.json.")
    if (library := _LIBRARIES[ending]) and not find_spec(library):
        raise InputError(
            f'Writing {ending} needs {library}. Add it with pip install ".[export]" in a clone.'
        )
    own_files: list[Path] = []
    if not isinstance(result, Result):
        folder = Path(result)
        result = type_in(folder).load(folder)
        own_files = [folder / name for name in (*result.kind.files, CORRECTIONS_JSON)]
    if not isinstance(result, Track) and ending != ".png":
        raise InputError(f"Only a track can be exported as {ending}. Ask for a .png.")
    if input_path and isinstance(result, LocateResult | CheckResult):
        result = replace(result, input_path=Path(input_path))
    with new_file(out, overwrite, [input_path, *result.inputs.values(), *own_files]) as draft:
        if not isinstance(result, Track):
            draft.write_bytes(cv2.imencode(".png", result.picture())[1].tobytes())
        elif ending == ".png":
            draft.write_bytes(
                cv2.imencode(".png", result.picture(input_path, _FIGURE_WIDTH_PX))[1].tobytes()
            )
        elif ending == ".svg":
            write_plots(draft, result.estimates, result.header.settings)
        elif ending == ".json":
            write_tips(draft, result.estimates)
        else:
            pace_s = _STILL_S if result.header.settings.stills else UNTIMED_INTERVAL_S
            is_timed = np.isfinite(result.time_s).all() and not result.header.settings.stills
            times_s = result.time_s if is_timed else np.arange(len(result)) * pace_s
            with read_ahead(result.pictures(input_path)) as pictures:
                write_h264(draft, pictures, times_s.tolist())
