"""What tracking a recording gives, and how it is saved."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import ClassVar, Self, get_args

import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.core.clip import Clip
from needletrace.core.track import Estimate, Status
from needletrace.io.kinds import TRACK
from needletrace.io.record import Inputs
from needletrace.io.recordings.reopening import reopen
from needletrace.io.track_files import COLUMNS, TrackHeader, cells_of, read_track, write_track
from needletrace.results.result import Result, Table
from needletrace.reviewing.clip import CorrectedClip
from needletrace.viewer.overlays import frame_picture
from needletrace.viewer.report import TrackReport


@dataclass(frozen=True)
class Track(Result):
    """A needle's tip in every frame of a recording.

    The arrays are read-only, have one row a frame, and hold NaN where `track.csv` is empty.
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

    @cached_property
    def status(self) -> Array:
        """Strings, so that `track.tip_mm[track.status == "seen"]` picks the sure tips."""
        return self._column("status", dtype=object)

    @cached_property
    def reason(self) -> Array:
        """Why each frame is not `seen`, and "" where it is."""
        return self._column("reason", dtype=object)

    @cached_property
    def time_s(self) -> Array:
        return self._column("time_s")

    @cached_property
    def tip_px(self) -> Array:
        """(frames, 2), as (x, y)."""
        return self._column("tip_px", (np.nan, np.nan))

    @cached_property
    def tip_mm(self) -> Array:
        """(frames, 2), as (x, y). All NaN without spacing."""
        return self._column("tip_mm", (np.nan, np.nan))

    @cached_property
    def world_mm(self) -> Array:
        """(frames, 3): the tip in the frame of the probe's poses. NaN without a valid pose."""
        return self._column("world_mm", (np.nan,) * 3)

    @cached_property
    def tip_r95_px(self) -> Array:
        """The true tip lies within this radius 95 times in 100."""
        return self._column("tip_r95_px")

    @cached_property
    def angle_deg(self) -> Array:
        """Where the tip points in physical space: 0 is right and 90 is down."""
        return self._column("angle_deg")

    @cached_property
    def length_px(self) -> Array:
        return self._column("length_px")

    @cached_property
    def length_mm(self) -> Array:
        return self._column("length_mm")

    @cached_property
    def speed_mm_s(self) -> Array:
        return self._column("speed_mm_s")

    @cached_property
    def curvature_per_mm(self) -> Array:
        return self._column("curvature_per_mm")

    @cached_property
    def confidence(self) -> Array:
        return self._column("confidence")

    def counts(self) -> dict[str, int]:
        by_status = {name: int((self.status == name).sum()) for name in get_args(Status)}
        return {"frames": len(self), **by_status}

    def table(self) -> Table:
        return COLUMNS, (cells_of(each).values() for each in self.estimates)

    def picture(self) -> Pixels:
        """The frame in which the needle is furthest in, with the tip's trail."""
        at = max(
            self.estimates, key=lambda each: (each.status == "seen", each.length_px or 0)
        ).frame
        [frame] = islice(self._frames(), at, at + 1)
        trail = () if self.header.settings.stills else self.estimates[:at]
        return frame_picture(frame.pixels, self.estimates[at], trail)

    def write_files(self, folder: Path) -> None:
        write_track(folder, self.header, self.estimates)

    def write_report(self, path: Path) -> None:
        with TrackReport(self.header, len(self), path.parent) as report:
            for frame, estimate in zip(self._frames(), self.estimates, strict=True):
                report.add_frame(frame)
                report.add(estimate)
            report.write(path, self.warnings)

    @staticmethod
    def under_review(folder: Path, input_path: str | Path | None) -> CorrectedClip:
        return CorrectedClip(folder, input_path)

    def _frames(self) -> Clip:
        return self._clip or reopen(self.header, order=[each.source for each in self.estimates])

    def _column(self, name: str, empty: object = np.nan, dtype: type = float) -> Array:
        values = (getattr(estimate, name) for estimate in self.estimates)
        column: Array = np.array([empty if value is None else value for value in values], dtype)
        column.flags.writeable = False
        return column
