"""Tracks a whole recording, into memory or into a folder."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from needletrace.api.reopening import as_tracked
from needletrace.api.track_result import Track
from needletrace.api.track_saving import saving_track
from needletrace.core.arrays import Array, Box, Pair
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.core.track import ADVICE, Estimate, Status
from needletrace.formats.output import fingerprint
from needletrace.formats.read_ahead import read_ahead
from needletrace.formats.recording import clip_from_arrays, open_clip, with_series
from needletrace.formats.regions import Region, SplitClip, only_region
from needletrace.formats.track_files import TrackHeader
from needletrace.tracking.tracker import tracker_for

Recording = str | PathLike[str] | Array | Iterable[Array] | Clip
Progress = Callable[[int, int | None], None]
"""Told the frames done so far, and how many the file claims to have."""

FRAMES_TO_CHOOSE_REGION = 24


@dataclass(frozen=True)
class TrackSummary:
    """What is left in memory of a recording that was tracked into a folder."""

    frames_by_status: Counter[Status]
    warnings: tuple[str, ...]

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
    view, method, model
        As for `Tracker`.
    depths
        A CSV file of a robot's `depth_mm` by `frame`, `source` or `time_s`. Or the millimetres
        themselves, one for each frame, with NaN where one is unknown.
    times_s
        The time of each frame, from any zero, in place of `fps` or the file's.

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
    settings = TrackSettings(entry_px, spacing_mm, fps, stills, causal, view, method, model, log)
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
    with saving_track(Path(out), job.header, expected, overwrite, report) as saver:
        for estimate in job.estimates(saver.watch(job.clip)):
            saver.add(estimate)
            if progress:
                progress(estimate.frame + 1, expected)
        saver.warnings.extend(job.warnings())
    return TrackSummary(job.frames_by_status, tuple(saver.warnings))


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
            clip, path = open_clip(Path(recording)), Path(recording).resolve()
        else:
            clip = recording if isinstance(recording, Clip) else clip_from_arrays(recording)
        settings = _completed(settings, clip)
        self.clip = as_tracked(with_series(clip, times_s, depths_mm), settings)
        self.frames_by_status: Counter[Status] = Counter()
        self._doubts: Counter[str] = Counter()
        self._tracker = tracker_for(settings)
        self.header = TrackHeader(
            settings=settings,
            input_path=str(path) if path else None,
            input_fingerprint=fingerprint(path) if path else None,
            model_version=self._tracker.model_version,
            networks=self._tracker.networks,
        )

    def estimates(self, stream: Iterable[Frame]) -> Iterator[Estimate]:
        settings = self.header.settings
        with read_ahead(stream) as frames:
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
        warnings = list(self.clip.warnings)
        count, expected = self.frames_by_status.total(), self.clip.expected_frames
        if box := self.header.settings.region_px:
            warnings.append(region_warning(box))
        if self.header.settings.view == "out-of-plane":
            from needletrace.tracking.out_of_plane import CROSS_SECTION_NOTE

            warnings.append(CROSS_SECTION_NOTE)
        if expected and count < expected - 1:
            warnings.append(f"The header suggests {expected} frames, but there were {count}.")
        if self.frames_by_status["absent"] == count:
            warnings.append("No needle was found: nothing looked enough like one in any frame.")
        if self._doubts.total() > self.frames_by_status["seen"]:
            [(reason, _)] = self._doubts.most_common(1)
            warnings.append(f"More tips are uncertain than seen. {ADVICE[reason]}")
        return tuple(warnings)


def _completed(settings: TrackSettings, clip: Clip) -> TrackSettings:
    """The settings with what the recording adds, and with paths that work from any folder."""
    file_spacing_mm, region_px = clip.spacing_mm, settings.region_px
    if isinstance(clip, SplitClip):
        region = region_with_needle(clip, settings)
        file_spacing_mm, region_px = region.spacing_mm, region.box
    return replace(
        settings,
        spacing_mm=settings.spacing_mm or file_spacing_mm,
        region_px=region_px,
        model=settings.model and str(Path(settings.model).resolve()),
        depths=settings.depths and str(Path(settings.depths).resolve()),
    )


def region_warning(box: Box) -> str:
    return (
        f"The screen has several tissue regions. Followed the one at x {box[0]} to "
        f"{box[2] - 1}, y {box[1]} to {box[3] - 1}. Give --entry in another to follow that."
    )


def region_with_needle(clip: SplitClip, settings: TrackSettings) -> Region:
    """The region nearest the entry, or else the one where some frames show a needle best."""
    if settings.entry_px is not None:
        x, y = settings.entry_px

        def distance(region: Region) -> float:
            left, top, right, bottom = region.box
            return max(left - x, x - right + 1, top - y, y - bottom + 1, 0)

        return min(clip.regions, key=distance)
    stride = max(1, (clip.expected_frames or 1) // FRAMES_TO_CHOOSE_REGION)

    def evidence(region: Region) -> float:
        tracker = tracker_for(
            replace(settings, spacing_mm=settings.spacing_mm or region.spacing_mm)
        )
        sample = islice(only_region(clip, region.box), 0, None, stride)
        return sum(estimate.confidence for estimate in tracker.examine(sample) if estimate.tip_px)

    return max(clip.regions, key=evidence)
