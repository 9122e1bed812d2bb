"""What tracking a recording gives, and how it is saved."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args

import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels
from needletrace.core.clip import Clip
from needletrace.core.track import Estimate, Status
from needletrace.core.trial import Trial, trial_of
from needletrace.detection.margins import Margins
from needletrace.io.files import replacing
from needletrace.io.kinds import TRACK
from needletrace.io.record import Inputs
from needletrace.io.recordings.reopening import reopen
from needletrace.io.tip_markups import write_tips
from needletrace.io.track_files import COLUMNS, TrackHeader, cells_of, read_track, write_track
from needletrace.results.result import Result, Table
from needletrace.viewer.overlays import frame_picture
from needletrace.viewer.report import TrackReport

if TYPE_CHECKING:
    from needletrace.reviewing.clip import CorrectedClip


class _Column:
    """The field of `Estimate` that has this attribute's name, as an array."""

    def __init__(self, width: int = 0, dtype: type = float) -> None:
        self._empty, self._dtype = (np.nan,) * width or np.nan, dtype

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, track: Any, _: type | None = None) -> Array:
        values = (getattr(each, self._name) for each in (track.estimates if track else ()))
        column: Array = np.array(
            [self._empty if each is None else each for each in values], self._dtype
        )
        column.flags.writeable = False
        if track:
            vars(track)[self._name] = column
        return column


@dataclass(frozen=True)
class Track(Result):
    """A needle's tip in every frame of a recording.

    Each field of `Estimate` is also a read-only array, with a row for each frame and NaN where
    `track.csv` is empty.
    """

    kind: ClassVar = TRACK
    decimals: ClassVar = 6
    header: TrackHeader
    """The settings, the input, and the product's and the model's versions."""
    estimates: tuple[Estimate, ...] = field(repr=False)
    """Everything that is known about each frame, its shaft included."""
    _clip: Clip | None = field(default=None, repr=False, compare=False)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        header, estimates = read_track(Path(folder))
        return cls(header, tuple(estimates))

    def __len__(self) -> int:
        return len(self.estimates)

    def __getitem__(self, frame: int) -> Estimate:
        return self.estimates[frame]

    @property
    def inputs(self) -> Inputs:
        return self.header.inputs

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.header.warnings

    status = _Column(dtype=object)
    """Strings, so that `track.tip_mm[track.status == "seen"]` picks the sure tips."""
    reason = _Column(dtype=object)
    tip_px, tip_mm, entry_px, world_mm = _Column(2), _Column(2), _Column(2), _Column(3)
    time_s, confidence, tip_r95_px, tip_r95_mm = _Column(), _Column(), _Column(), _Column()
    angle_deg, length_px, length_mm, speed_mm_s = _Column(), _Column(), _Column(), _Column()
    curvature_per_mm, curvature_r95_per_mm, deflection_mm = _Column(), _Column(), _Column()
    target_distance_mm, target_miss_mm = _Column(), _Column()

    @property
    def trial(self) -> Trial:
        """The insertion, summed up."""
        return Trial() if self.header.settings.stills else trial_of(self.estimates)

    def to_markups(self, path: str | Path) -> None:
        """Write the `seen` and `corrected` tips for 3D Slicer, in world coordinates if any."""
        with replacing(Path(path)) as draft:
            write_tips(draft, self.estimates)

    def counts(self) -> dict[str, Any]:
        by_status = {name: int((self.status == name).sum()) for name in get_args(Status)}
        return {"frames": len(self), **by_status, **asdict(self.trial)}

    def table(self) -> Table:
        return COLUMNS, (cells_of(each).values() for each in self.estimates)

    def picture(self, input_path: str | Path | None = None, least_width_px: int = 0) -> Pixels:
        """The frame in which the needle is furthest in, with the tip's trail."""
        deepest = max(self.estimates, key=lambda each: (each.is_sure, each.length_px or 0))
        return next(self.pictures(input_path, least_width_px, first=deepest.frame))

    def pictures(
        self, input_path: str | Path | None = None, least_width_px: int = 0, first: int = 0
    ) -> Iterator[Pixels]:
        """Each frame from the `first`, without margins, on square pixels, with the overlay."""
        settings, clip = self.header.settings, self.frames(input_path)
        margins = Margins(settings.crop_px, stills=settings.stills)
        trail_px: dict[tuple[int, int], Pair] = {}
        aspect = np.divide(*settings.spacing_mm) if settings.spacing_mm else settings.pixel_aspect
        for frame in islice(clip, margins.lead_frames):
            margins.watch(frame.pixels)
        for frame, estimate in zip(clip, self.estimates, strict=False):
            if estimate.frame >= first:
                margins.watch(frame.pixels)
                down = max(least_width_px / (frame.pixels.shape[1] * aspect), 1 / aspect, 1)
                yield frame_picture(
                    margins.blanked(frame.pixels),
                    estimate,
                    trail_px.values(),
                    settings,
                    (down * aspect, down),
                )
            if estimate.tip_px and estimate.is_sure and not settings.stills:
                trail_px[round(estimate.tip_px[0] / 3), round(estimate.tip_px[1] / 3)] = (
                    estimate.tip_px
                )

    def write_files(self, folder: Path) -> None:
        write_track(folder, self.header, self.estimates)

    def write_report(self, path: Path) -> None:
        with TrackReport(self.header, len(self), path.parent) as report:
            for frame, estimate in zip(self.frames(), self.estimates, strict=True):
                report.add_frame(frame)
                report.add(estimate)
            report.write(path, self.warnings)

    @staticmethod
    def under_review(folder: Path, input_path: str | Path | None) -> CorrectedClip:
        from needletrace.reviewing.clip import CorrectedClip  # Slow to import.

        return CorrectedClip(folder, input_path)

    def frames(self, input_path: str | Path | None = None) -> Clip:
        """The recording, which is at `input_path` if it has moved."""
        return self._clip or reopen(
            self.header, input_path, [each.source for each in self.estimates]
        )
