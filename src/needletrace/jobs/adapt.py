"""Adapts the detector to a user's scanner, and measures what that gained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from needletrace.core.clip import Frame
from needletrace.core.errors import InputError
from needletrace.detection.detector import Detector
from needletrace.evaluation.tracks import TrackScore, pool, score_frame
from needletrace.jobs.confirmed_frames import read_recordings
from needletrace.jobs.train import model_file, require_training_extra
from needletrace.tracking.tracker import Tracker
from needletrace.training.confirmed_frame import ConfirmedFrame

_FEWEST_FRAMES = 4


@dataclass(frozen=True)
class Adapted:
    """Scores are in pixels, on frames that training never saw, each judged as a still."""

    trained_frames: int
    held_back: tuple[str, ...]
    before: TrackScore
    after: TrackScore
    warnings: tuple[str, ...]


def adapt(
    labels: Sequence[str | Path],
    out: str | Path,
    *,
    inputs: Sequence[str | Path] = (),
    hold_back: Sequence[str] = (),
    model: str | Path | None = None,
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Adapted:
    """Teach the detector confirmed frames, and save it for `model=`. Needs the `train` extra.

    Parameters
    ----------
    labels
        Reviewed result folders, or `labels.csv` files.
    inputs
        The recording for each of `labels`, where that is not in a result or beside the file.
    hold_back
        Parts of the names of the recordings to test on. By default, a third are drawn by lot.
    model
        The weights to start from, in place of the shipped ones.
    """
    require_training_extra()
    from needletrace.training.detector import adaptation

    with model_file(Path(out), overwrite, steps, seed, [model, *labels, *inputs]) as draft:
        recordings = read_recordings([*map(Path, labels)], [*map(Path, inputs)])
        warnings = []
        if hold_back:
            held_back = [name for name in recordings if any(part in name for part in hold_back)]
            if len(held_back) in (0, len(recordings)):
                raise InputError(
                    f"--hold-back must match some of these, but not all: {', '.join(recordings)}."
                )
        elif len(recordings) == 1:
            recordings = _split_in_time(*recordings.popitem())
            held_back = list(recordings)[1:]
            warnings.append(
                "All frames are of one recording, so those held back resemble the rest and the "
                "gain is overstated. Add labels from another recording."
            )
        else:
            shuffled = np.random.default_rng(seed).permutation(list(recordings)).tolist()
            held_back = sorted(shuffled[: max(round(len(shuffled) / 3), 1)])
        test = [frame for name in held_back for frame in recordings.pop(name)]
        train = [frame for frames in recordings.values() for frame in frames]
        start = Detector(Path(model) if model else None)
        draft.write_bytes(adaptation.adapt(start, train, steps or adaptation.STEPS, seed, progress))
        before, after = _score(test, model), _score(test, draft)
    if (after.within_tolerance or 0) < (before.within_tolerance or 0):
        warnings.append("The adapted model finds fewer held-back tips. Label more, and try again.")
    return Adapted(len(train), tuple(held_back), before, after, tuple(warnings))


def _split_in_time(name: str, frames: list[ConfirmedFrame]) -> dict[str, list[ConfirmedFrame]]:
    if len(frames) < _FEWEST_FRAMES:
        raise InputError(
            f"{name} has only {len(frames)} labelled frames. Confirm at least {_FEWEST_FRAMES}, "
            "and better some dozens from several recordings."
        )
    cut = len(frames) * 3 // 4
    return {name: frames[:cut], f"the last quarter of {name}": frames[cut:]}


def _score(frames: Sequence[ConfirmedFrame], model: str | Path | None) -> TrackScore:
    estimates = Tracker(model=model).examine(Frame(frame.pixels) for frame in frames)
    pairs = zip(estimates, frames, strict=True)
    return pool([score_frame(estimate, frame.label) for estimate, frame in pairs], "px")
