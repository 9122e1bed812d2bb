"""`track.csv` and `track.json`: written as frames come, and read back."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, fields, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, cast, get_args

import msgspec
import numpy as np
from msgspec import Struct

from needletrace.core.arrays import Points, Polyline, rounded
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Estimate, Status
from needletrace.core.trial import Trial, TrialLog
from needletrace.core.version import __version__
from needletrace.io.json_file import Xy, checked, read_json
from needletrace.io.kinds import TRACK, TRACK_CSV, TRACK_JSON
from needletrace.io.labels import read_point
from needletrace.io.record import Inputs, nameless, restored
from needletrace.io.tables import Cell, Row, csv_line, open_for_text, read_table

FORMAT_VERSION = 2
MAX_TRACK_JSON_BYTES = 2**30

COLUMNS = (
    *("frame", "source", "time_s", "status"),
    *("tip_x_px", "tip_y_px", "tip_x_mm", "tip_y_mm", "tip_r95_px", "angle_deg"),
    *("length_px", "length_mm", "speed_mm_s", "curvature_per_mm", "confidence", "reason"),
    *("world_x_mm", "world_y_mm", "world_z_mm"),
    *("entry_x_px", "entry_y_px", "tip_r95_mm", "curvature_r95_per_mm", "deflection_mm"),
    *("target_distance_mm", "target_miss_mm"),
)
_MEASURES, _STEERING = COLUMNS[8:14], COLUMNS[21:]
_DECIMALS = [6 if name.endswith(("time_s", "per_mm")) else 3 for name in COLUMNS]
_FLOATS = float, np.floating


@dataclass(frozen=True)
class TrackHeader:
    """Everything in `track.json` but the frames."""

    settings: TrackSettings = field(default_factory=TrackSettings)
    input_path: str | None = None
    """Absolute. None when the frames did not come from a file. `nameless` if it is lost."""
    input_fingerprint: str | None = None
    model_version: str | None = None
    product_version: str = __version__
    warnings: tuple[str, ...] = ()
    networks: dict[str, str] = field(default_factory=dict)
    start_s: float = 0.0
    """The first frame's time on the recorder's own clock."""

    @property
    def inputs(self) -> Inputs:
        paths = {role: getattr(self.settings, role) for role in TrackSettings.FILES}
        return {"input": self.input_path, **paths}

    def with_inputs(self, paths: Inputs) -> Self:
        own: dict[str, Any] = {role: path and str(path) for role, path in paths.items()}
        input_path = own.pop("input", self.input_path)
        return replace(self, input_path=input_path, settings=replace(self.settings, **own))


class _Frame(Struct):
    frame: int
    shaft_px: list[Xy] | None = None


def cells_of(estimate: Estimate) -> dict[str, Cell]:
    """An estimate as the columns of `track.csv`."""
    cells = (
        *(estimate.frame, estimate.source, estimate.time_s, estimate.status),
        *(estimate.tip_px or (None, None)),
        *(estimate.tip_mm or (None, None)),
        *attrgetter(*_MEASURES)(estimate),
        *(estimate.confidence, estimate.reason),
        *(estimate.world_mm or (None,) * 3),
        *((None, None) if estimate.shaft_px is None else _stored(estimate.shaft_px[-1])),
        *attrgetter(*_STEERING)(estimate),
    )
    return {
        name: rounded(cell, places) if isinstance(cell, _FLOATS) else cell
        for name, cell, places in zip(COLUMNS, cells, _DECIMALS, strict=True)
    }


def _stored(points_px: Points) -> list[Any]:
    return points_px.astype(float).round(2).tolist()


type Lines = tuple[str, bytes, Estimate]


def lines_of(estimate: Estimate) -> Lines:
    """An estimate's line of `track.csv`, its line of `track.json`, and what a trial reads of it."""
    shaft, cells = estimate.shaft_px, cells_of(estimate)
    frame = {"frame": estimate.frame, "shaft_px": None if shaft is None else _stored(shaft)}
    return csv_line(cells.values()), msgspec.json.encode(frame), _as_read_back(estimate, cells)


def _as_read_back(estimate: Estimate, cells: Mapping[str, Any]) -> Estimate:
    """What a trial needs, rounded as it is stored, so that saving it again changes no figure."""
    return Estimate(
        *(estimate.frame, estimate.status, estimate.confidence),
        tip_px=estimate.tip_px,
        tip_mm=estimate.tip_mm and (cells["tip_x_mm"], cells["tip_y_mm"]),
        **{name: cells[name] for name in ("time_s", *_MEASURES, *_STEERING)},
    )


class TrackWriter:
    """Writes both files as estimates come. After each `flush`, both are whole and valid."""

    def __init__(self, folder: Path, header: TrackHeader) -> None:
        self.warnings = list(header.warnings)
        """May grow until the writer closes."""
        self._log, self._stills = TrialLog(), header.settings.stills
        with ExitStack() as files:
            self._csv = files.enter_context(open_for_text(folder / TRACK_CSV))
            self._json = files.enter_context((folder / TRACK_JSON).open("wb"))
            self._csv.write(csv_line(COLUMNS))
            shared = header.with_inputs({role: nameless(at) for role, at in header.inputs.items()})
            opening = {"format_version": FORMAT_VERSION, **asdict(shared)}
            del opening["warnings"]
            self._json.write(f'{json.dumps(opening)[:-1]},\n"frames": ['.encode())
            self._pending: list[tuple[str, bytes]] = []
            self._separator = b"\n"
            self.flush()
            self._files = files.pop_all()

    def add(self, estimate: Estimate) -> None:
        self.add_all([estimate], lines_of)

    def add_all(self, estimates: Iterable[Estimate], spell: Callable[[Estimate], Lines]) -> None:
        """`spell` is `lines_of`, or something that remembers what it gave."""
        for estimate in estimates:
            row, line, stored = spell(estimate)
            self._log.add(stored)
            self._pending.append((row, self._separator + line))
            self._separator = b",\n"
        if len(self._pending) >= 25:
            self.flush()

    @property
    def trial(self) -> Trial:
        return Trial() if self._stills else self._log.trial()

    def flush(self) -> None:
        """Hand what has been added to the operating system, so that it survives a kill."""
        trial = json.dumps(asdict(self.trial))
        ending = f'\n],\n"trial": {trial},\n"warnings": {json.dumps(self.warnings)}}}\n'.encode()
        self._json.write(b"".join(line for _, line in self._pending) + ending)
        self._json.truncate()
        self._json.seek(-len(ending), os.SEEK_CUR)
        self._csv.writelines(row for row, _ in self._pending)
        self._csv.flush()
        self._pending.clear()

    def close(self) -> None:
        with self._files:
            self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def write_track(folder: Path, header: TrackHeader, estimates: Iterable[Estimate]) -> None:
    with TrackWriter(folder, header) as writer:
        for estimate in estimates:
            writer.add(estimate)


def read_track(folder: Path) -> tuple[TrackHeader, list[Estimate]]:
    """A saved result. `track.csv` alone will do, with a blank header and no shafts."""
    if not (folder / TRACK_CSV).is_file():
        raise InputError(f"{folder} holds no {TRACK_CSV}. Name a folder that `track` wrote.")
    path = folder / TRACK_JSON
    if not path.exists():
        return TrackHeader(), list(_read_estimates(folder / TRACK_CSV, {}))
    document = read_json(path, newest_version=FORMAT_VERSION, max_bytes=MAX_TRACK_JSON_BYTES)
    frames = checked(document.get("frames", []), list[_Frame], f"{path}: frames")
    shafts = {each.frame: np.array(each.shaft_px) for each in frames if each.shaft_px}
    stored = checked(document.pop("settings", {}), dict[str, Any], f"{path}: settings")
    known = {each.name for each in fields(TrackSettings)} & stored.keys()
    try:
        settings = TrackSettings(**{name: stored[name] for name in known})
    except InputError, TypeError:
        raise InputError(f"{path} has damaged settings. Track the recording again.") from None
    header = replace(checked(document, TrackHeader, path), settings=settings)
    header = header.with_inputs(restored(header.inputs, folder, TRACK))
    return header, list(_read_estimates(folder / TRACK_CSV, shafts))


def _read_estimates(path: Path, shafts: dict[int, Polyline]) -> Iterator[Estimate]:
    seen: set[int] = set()
    for row in read_table(path, required=["frame", "status", "tip_x_px", "tip_y_px"]):
        frame = row.index("frame")
        if frame is None or frame in seen:
            raise row.error("its frame number is missing or repeated. Give each frame one row.")
        seen.add(frame)
        yield _estimate(row, frame, shafts.get(frame))


def _estimate(row: Row, frame: int, shaft_px: Polyline | None) -> Estimate:
    status = cast(Status, row.text("status").lower())
    if status not in get_args(Status):
        raise row.error(f"the status '{status}' is not one of {', '.join(get_args(Status))}.")
    tip_px = read_point(row, "tip_x_px", "tip_y_px")
    if tip_px is None and status not in ("absent", "corrected"):
        raise row.error(f"the status is {status}, but there is no tip. Give one, or say absent.")
    x, y, z = (row.number(f"world_{axis}_mm") for axis in "xyz")
    return Estimate(
        frame=frame,
        status=status,
        confidence=row.number("confidence") or 0.0,
        source=row.text("source"),
        time_s=row.number("time_s"),
        tip_px=None if status == "absent" else tip_px,
        tip_mm=read_point(row, "tip_x_mm", "tip_y_mm"),
        shaft_px=shaft_px,
        reason=row.text("reason"),
        world_mm=None if x is None or y is None or z is None else (x, y, z),
        **{name: row.number(name) for name in (*_MEASURES, *_STEERING)},
    )
