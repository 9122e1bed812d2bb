"""Tracks a whole recording, into memory or into a folder."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from needletrace.core.arrays import Array, Box, Pair
from needletrace.core.choices import Side
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.notes import NO_NEEDLE, TRY_A_CROP
from needletrace.core.settings import TrackSettings
from needletrace.core.track import ADVICE, Estimate, Status
from needletrace.core.trial import Trial
from needletrace.io.inputs import fingerprint
from needletrace.io.kinds import CORRECTIONS_JSON, REPORT_HTML
from needletrace.io.recordings.opening import clip_from_arrays, with_series
from needletrace.io.recordings.read_ahead import read_ahead
from needletrace.io.recordings.reopening import as_tracked, open_for
from needletrace.io.track_files import TrackHeader, TrackWriter
from needletrace.jobs.track_setup import FrameSample, completed, notes_on, with_depths_zero
from needletrace.results.result import saving
from needletrace.results.track import Track
from needletrace.tracking.tracker import tracker_for
from needletrace.viewer.report import TrackReport

type Recording = str | PathLike[str] | Array | Iterable[Array] | Clip
type Progress = Callable[[int, int | None], None]
"""Told the frames done so far, and how many the file claims to have."""


@dataclass(frozen=True)
class TrackSummary:
    """What is left in memory of a recording that was tracked into a folder."""

    frames_by_status: Counter[Status]
    warnings: tuple[str, ...]
    trial: Trial

    def __str__(self) -> str:
        counts = self.frames_by_status
        parts = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        return f"{counts.total()} frame{'s' * (counts.total() != 1)}: {parts}"


def track(
    recording: Recording,
    *,
    entry_px: Pair | None = None,
    spacing_mm: float | Pair | None = None,
    fps: float | None = None,
    stills: bool = False,
    causal: bool = False,
    view: str = "in-plane",
    method: str = "default",
    model: str | Path | None = None,
    depths: str | Path | ArrayLike | None = None,
    times_s: ArrayLike | None = None,
    crop_px: Box | None = None,
    probe_at: Side | None = None,
    pose_frame: str | None = None,
    pose_config: str | Path | None = None,
    target_px: Pair | None = None,
    scale: Sequence[float] | None = None,
    topic: str | None = None,
) -> Track:
    """Follow a needle's tip through a recording.

    Parameters
    ----------
    recording
        The path of a video, a DICOM file, a PLUS sequence, an image or a folder of images. Or one
        image, or a series of them, each (rows, columns) grey or (rows, columns, 3) RGB.
    entry_px
        Roughly where the shaft enters the image, as (x, y).
    spacing_mm, fps
        A pixel's size, as one number or (x, y), and the frame rate, in place of the file's.
    stills
        Treat the frames as unrelated images, which may differ in size.
    causal
        Use no later frames, as in live tracking.
    view, method, model, crop_px, probe_at, target_px
        As for `Tracker`.
    depths
        A CSV file of a robot's `depth_mm` by `frame`, `source` or `time_s`. Or the millimetres
        themselves, one for each frame, with NaN where one is unknown.
    times_s
        The time of each frame, from any zero, in place of `fps` or the file's.
    pose_frame, pose_config
        The frame of a PLUS sequence's transforms in which to give `world_mm`, such as "Reference",
        and a device set file with the fixed transforms that the sequence lacks.
    scale
        (x1, y1, x2, y2, mm): two pixels and the distance between them, in place of `spacing_mm`.
    topic
        The images' topic, in a ROS bag that has several.

    Raises
    ------
    InputError
        The recording or an option cannot be used.

    Examples
    --------
    >>> import numpy as np
    >>> track(np.zeros((2, 400, 580), np.uint8), spacing_mm=0.2, fps=30).status.tolist()
    ['absent', 'absent']
    """
    log = depths if isinstance(depths, str | PathLike) else None
    options: dict[str, Any] = {
        "entry_px": entry_px,
        "spacing_mm": spacing_mm,
        "fps": fps,
        "stills": stills,
        "causal": causal,
        "view": view,
        "method": method,
        "model": model,
        "depths": log,
        "crop_px": crop_px,
        "probe_at": probe_at,
        "pose_frame": pose_frame,
        "pose_config": pose_config,
        "target_px": target_px,
        "scale": scale,
        "topic": topic,
    }
    settings = TrackSettings(**options)
    if times_s is not None and fps is not None:
        raise InputError("Give either times_s or fps.")
    depths_mm = None if isinstance(depths, str | PathLike) else depths
    job = _Job(recording, settings, times_s, depths_mm)
    estimates = tuple(job.estimates(job.clip))
    header = replace(job.header, warnings=job.warnings())
    return Track(header, estimates, None if isinstance(recording, Iterator) else job.clip)


def track_to_folder(
    recording: Recording,
    out: str | Path,
    settings: TrackSettings | None = None,
    *,
    overwrite: bool = False,
    report: bool = True,
    progress: Progress | None = None,
) -> TrackSummary:
    """Do what `needletrace track` does: write each frame's row as it comes, and keep none."""
    job = _Job(recording, settings or TrackSettings())
    expected = job.clip.expected_frames
    notes: list[str] = []
    with (
        saving(Path(out), Track, job.header.inputs, overwrite, notes) as staging,
        TrackWriter(staging, job.header) as writer,
        TrackReport(job.header, expected, staging) if report else nullcontext() as page,
    ):
        for estimate in job.estimates(map(page.add_frame, job.clip) if page else job.clip):
            writer.add(estimate)
            if page:
                page.add(estimate)
            if progress:
                progress(estimate.frame + 1, expected)
        writer.warnings += [*job.warnings(), *(page.warnings if page else ())]
        if page:
            page.write(staging / REPORT_HTML, writer.warnings)
    counts, warnings, trial = job.frames_by_status, writer.warnings, writer.trial
    if Path(out, CORRECTIONS_JSON).exists():
        corrected = Track.load(out)
        counts, warnings, trial = (
            Counter(corrected.status),
            list(corrected.warnings),
            corrected.trial,
        )
    return TrackSummary(counts, (*warnings, *notes), trial)


class _Job:
    """One recording, opened and checked, with the tracker that will follow it."""

    def __init__(
        self,
        recording: Recording,
        settings: TrackSettings,
        times_s: ArrayLike | None = None,
        depths_mm: ArrayLike | None = None,
    ) -> None:
        path = None
        if isinstance(recording, str | PathLike):
            clip, path = open_for(settings, Path(recording)), Path(recording).resolve()
        else:
            clip = recording if isinstance(recording, Clip) else clip_from_arrays(recording)
        settings = completed(settings, clip)
        clip = with_series(clip, times_s, depths_mm)
        settings = with_depths_zero(settings, clip, can_reread=not isinstance(recording, Iterator))
        self.clip = as_tracked(clip, settings)
        self.frames_by_status: Counter[Status] = Counter()
        self._doubts: Counter[str] = Counter()
        self._tracker, self._sample = tracker_for(settings), FrameSample()
        self.header = TrackHeader(
            settings=settings,
            input_path=str(path) if path else None,
            input_fingerprint=fingerprint(path) if path else None,
            model_version=self._tracker.model_version,
            networks=self._tracker.networks,
            start_s=clip.start_s,
        )

    def estimates(self, stream: Iterable[Frame]) -> Iterator[Estimate]:
        settings = self.header.settings
        with read_ahead(map(self._sample.add, stream)) as frames:
            if settings.stills or self.clip.expected_frames == 1:
                estimates = self._tracker.examine(frames)
            else:
                estimates = self._tracker.follow(frames, causal=settings.causal)
            for estimate in estimates:
                self.frames_by_status[estimate.status] += 1
                if estimate.status == "uncertain":
                    self._doubts[estimate.reason] += 1
                yield estimate
        if not self.frames_by_status:
            raise InputError("The recording has no frames. Pass at least one image.")

    def warnings(self) -> tuple[str, ...]:
        """Complete once every frame has been tracked."""
        settings = self.header.settings
        warnings = [*notes_on(settings, self.clip), *self._tracker.warnings.values()]
        count, expected = self.frames_by_status.total(), self.clip.expected_frames
        if expected and count < expected - 1:
            warnings.append(f"The header suggests {expected} frames, but there were {count}.")
        if self.frames_by_status["absent"] == count:
            warnings += [NO_NEEDLE, TRY_A_CROP]
        if 2 * self.frames_by_status["seen"] < count and self._sample.shows_a_spot(settings):
            warnings.append(
                "A bright spot shows. If the needle crosses the image, use --view out-of-plane."
            )
        if self._doubts.total() > self.frames_by_status["seen"]:
            [(reason, _)] = self._doubts.most_common(1)
            warnings.append(f"More tips are uncertain than seen. {ADVICE[reason]}")
        return tuple(warnings)
