"""Finds the images that a labels file speaks of, and groups them by recording."""

import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.track import Estimate
from needletrace.detection.looks import LOOK_BACK_S
from needletrace.evaluation.tracks import match_labels
from needletrace.io.kinds import LABELS_CSV, TRACK_JSON
from needletrace.io.labels import read_labels
from needletrace.io.recordings.opening import open_clip
from needletrace.io.recordings.reopening import reopen
from needletrace.io.track_files import read_track
from needletrace.training.confirmed_frame import ConfirmedFrame

# More would add memory but little else: neighbouring frames are much alike.
_MOST_PER_FILE = 300


def read_recordings(
    labels: Sequence[Path], inputs: Sequence[Path]
) -> dict[str, list[ConfirmedFrame]]:
    """Labelled frames by recording. Stills whose names differ only in a last number are one."""
    if inputs and len(inputs) != len(labels):
        raise InputError(
            f"There are {len(labels)} --labels but {len(inputs)} --input. Give one each."
        )
    recordings: dict[str, list[ConfirmedFrame]] = {}
    for index, given in enumerate(labels):
        path = given / LABELS_CSV if given.is_dir() else given
        if not path.is_file():
            raise InputError(f"There is no {path}. Confirm some frames in `needletrace review`.")
        clip = _recording_of(path, inputs[index] if inputs else None)
        for source, frame in _labelled_frames(clip, path):
            series = re.sub(r"\d+(?=\D*$)", "*", source)
            recordings.setdefault(f"{given} {series}".strip(), []).append(frame)
    return recordings


def _recording_of(labels: Path, given: Path | None) -> Clip:
    folder = labels.parent
    if (folder / TRACK_JSON).exists():
        header, estimates = read_track(folder)
        return reopen(header, given, [each.source for each in estimates])
    beside = [*folder.glob("images"), *folder.glob("video.*"), *folder.glob("clip.*")]
    if given is None and len(beside) != 1:
        raise InputError(f"It is not clear which recording {labels} is of. Give it with --input.")
    return open_clip(given or beside[0])


def _labelled_frames(clip: Clip, path: Path) -> list[tuple[str, ConfirmedFrame]]:
    names = [Estimate(index, "absent", 0, frame.source) for index, frame in enumerate(clip)]
    matched = match_labels(names, read_labels(path))
    wanted = {name.frame: label for name, label in matched[:: -(-len(matched) // _MOST_PER_FILE)]}
    found = []
    recent: deque[Frame] = deque()
    for index, frame in enumerate(clip):
        recent.append(frame)
        while len(recent) > 1 and not _is_just_before(recent[0], frame):
            recent.popleft()
        if index in wanted:
            found.append(
                (frame.source, ConfirmedFrame(frame.pixels, recent[0].pixels, wanted[index]))
            )
    return found


def _is_just_before(earlier: Frame, frame: Frame) -> bool:
    return (
        earlier.time_s is not None
        and frame.time_s is not None
        and frame.time_s - earlier.time_s <= LOOK_BACK_S
        and earlier.pixels.shape == frame.pixels.shape
    )
