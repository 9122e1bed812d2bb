"""What tracking a recording gives, and how it is saved."""

from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from needletrace.api.reopening import reopen
from needletrace.api.track_saving import saving_track
from needletrace.core.arrays import Array
from needletrace.core.clip import Clip
from needletrace.core.errors import InputError
from needletrace.core.track import Estimate
from needletrace.formats.dataframe import as_dataframe
from needletrace.formats.output import replacing
from needletrace.formats.table import write_table
from needletrace.formats.track_files import (
    COLUMNS,
    TrackHeader,
    cells_of,
    read_track,
)

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Track:
    """A needle's tip in every frame of a recording.

    The arrays are read-only, have one row a frame, and hold NaN where `track.csv` is empty.
    """

    header: TrackHeader
    """The settings, the input, and the product's and the model's versions."""
    estimates: tuple[Estimate, ...] = field(repr=False)
    """Everything that is known about each frame, its shaft included."""
    _clip: Clip | None = field(default=None, repr=False, compare=False)

    @classmethod
    def load(cls, folder: str | Path) -> "Track":
        """A result that `save` or the command wrote."""
        header, estimates = read_track(Path(folder))
        return cls(header, tuple(estimates))

    def __len__(self) -> int:
        return len(self.estimates)

    def __getitem__(self, frame: int) -> Estimate:
        return self.estimates[frame]

    def __getstate__(self) -> dict[str, object]:
        """Pickles without the open recording."""
        return {"header": self.header, "estimates": self.estimates}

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

    def to_csv(self, path: str | Path) -> None:
        """Write the table of `track.csv` alone."""
        rows = (cells_of(estimate).values() for estimate in self.estimates)
        with replacing(Path(path)) as draft:
            write_table(draft, COLUMNS, rows, decimals=6)

    def to_dataframe(self) -> "pandas.DataFrame":
        """The table of `track.csv`. Needs pandas."""
        return as_dataframe(COLUMNS, (cells_of(each).values() for each in self.estimates))

    def save(self, out: str | Path, *, overwrite: bool = False, report: bool = True) -> None:
        """Write the folder that the command writes. The report reads the recording again."""
        clip = self._clip
        if report and clip is None:
            if self.header.input_path is None:
                raise InputError("This track's frames cannot be read again. Pass report=False.")
            clip = reopen(self.header)
        with saving_track(Path(out), self.header, len(self), overwrite, report) as saver:
            if report and clip is not None:
                deque(saver.watch(clip), maxlen=0)
            for estimate in self.estimates:
                saver.add(estimate)

    def _column(self, name: str, empty: object = np.nan, dtype: type = float) -> Array:
        values = (getattr(estimate, name) for estimate in self.estimates)
        column: Array = np.array([empty if value is None else value for value in values], dtype)
        column.flags.writeable = False
        return column
