"""What `locate` returns, and the files that it is saved as."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from needletrace.core.curve import path_length
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.plan import Deviation, Plan, deviation, frame_digest
from needletrace.core.version import __version__
from needletrace.formats.dataframe import as_dataframe
from needletrace.formats.json_file import read_json
from needletrace.formats.markups import write_markups
from needletrace.formats.needles_json import (
    FORMAT_VERSION,
    NEEDLES_JSON,
    check_names,
    check_needle_count,
    needle_to_json,
    parse_needles,
    write_needles,
)
from needletrace.formats.output import replacing
from needletrace.formats.plan_files import parse_plan
from needletrace.formats.table import Cell, write_table
from needletrace.formats.volume_files import dicom_slices

if TYPE_CHECKING:
    import pandas

CSV_NAME = "needles.csv"
MARKUPS_NAME = "needles.mrk.json"
RTSTRUCT_NAME = "rtstruct.dcm"

_CSV_COLUMNS = [
    "id",
    "status",
    *(f"{end}_{axis}_mm" for end in ("tip", "exit") for axis in "xyz"),
    *("length_mm", "tip_r95_mm", "confidence", "flags", "approved"),
    *(f"deviation_{each.name}" for each in fields(Deviation)),
]


@dataclass(frozen=True)
class LocateSettings:
    """The options that a result was made with. Files are given by name."""

    method: str = "default"
    count: int | None = None
    axis: str | None = None
    entry_end: str | None = None
    spacing_mm: tuple[float, ...] | None = None
    dead_space_mm: float | None = None
    plan: str | None = None
    template: str | None = None
    free_lengths: str | None = None
    model: str | None = None


@dataclass(frozen=True)
class LocateResult:
    """Every needle in a volume. No needles is a result too."""

    needles: tuple[Needle, ...]
    settings: LocateSettings
    plan: Plan | None = None
    approved: tuple[str, ...] = ()
    """The names of the needles that a person has checked."""
    input_path: Path | None = None
    """None for a volume that was given in memory."""
    input_fingerprint: str | None = None
    frame_digest: str | None = None
    """Identifies the frame of reference of DICOM input. None for any other."""
    warnings: tuple[str, ...] = ()
    version: str = __version__
    networks: dict[str, str] = field(default_factory=dict)
    """The start of the SHA-256 of each network that found the needles, by name."""

    @cached_property
    def deviations(self) -> dict[str, Deviation]:
        """For each needle that the plan names, how far it lies from its planned path."""
        if self.plan is None:
            return {}
        gaps_mm = {"physical": 0.0, "channel-end": self.settings.dead_space_mm, "unknown": None}
        planned = {needle.id: needle.path_mm for needle in self.plan.needles}
        return {
            needle.id: deviation(
                needle.path_mm,
                planned[needle.id],
                None if "tip-beyond-volume" in needle.flags else gaps_mm[self.plan.tips],
            )
            for needle in self.needles
            if needle.id in planned
        }

    @property
    def not_found(self) -> tuple[str, ...]:
        """The names of planned needles that the image does not show."""
        planned = self.plan.needles if self.plan else ()
        return tuple(needle.id for needle in planned if needle.id not in self.deviations)

    @property
    def unplanned(self) -> tuple[str, ...]:
        """The names of found needles that the plan lacks. Empty without a plan."""
        found = self.needles if self.plan else ()
        return tuple(needle.id for needle in found if needle.id not in self.deviations)

    @property
    def why_no_rtstruct(self) -> str | None:
        """Why `save` writes no structure set, or None if it writes one."""
        if self.frame_digest is None or self.input_path is None:
            return "it needs DICOM input with positions and a frame of reference"
        if self.settings.dead_space_mm is None:
            return "it needs --dead-space MM, as a wrong guess would shift every dwell position"
        return None if self.needles else "there are no needles"

    def edited(self, needles: Iterable[Needle], approved: Iterable[str] = ()) -> Self:
        """This result with a person's needles in place of its own."""
        needles, checked = tuple(needles), set(approved)
        check_needle_count(len(needles), "The result")
        check_names(needles, "The result")
        if self.plan:
            needles = tuple(map(self.plan.flagged, needles))
        return replace(
            self, needles=needles, approved=tuple(n.id for n in needles if n.id in checked)
        )

    def save(self, folder: str | Path) -> None:
        """Write every export into a folder that exists. If one fails, none is replaced."""
        folder = Path(folder)
        writers = {NEEDLES_JSON: self.to_json, CSV_NAME: self.to_csv, MARKUPS_NAME: self.to_markups}
        if self.why_no_rtstruct is None:
            writers[RTSTRUCT_NAME] = self.to_rtstruct
        with ExitStack() as drafts:
            for name, write in writers.items():
                write(drafts.enter_context(replacing(folder / name)))
        if RTSTRUCT_NAME not in writers:
            (folder / RTSTRUCT_NAME).unlink(missing_ok=True)

    def to_json(self, path: str | Path) -> None:
        """Write needles.json, which holds the whole result."""
        extra: dict[str, Any] = {
            "version": self.version,
            "networks": self.networks,
            "input": {
                "path": str(self.input_path) if self.input_path else None,
                "fingerprint": self.input_fingerprint,
            },
            "frame_digest": self.frame_digest,
            "settings": asdict(self.settings),
            "warnings": self.warnings,
            "approved": self.approved,
        }
        if self.plan:
            extra["not_found"], extra["unplanned"] = self.not_found, self.unplanned
            extra["deviations"] = [
                {"id": name, **_rounded(asdict(item))} for name, item in self.deviations.items()
            ]
            planned = [*map(needle_to_json, self.plan.needles)]
            extra["plan"] = {"tips": self.plan.tips, "needles": planned}
        write_needles(path, self.needles, extra)

    def to_csv(self, path: str | Path) -> None:
        """Write a row for each needle, and one for each planned needle that was not found."""
        write_table(Path(path), _CSV_COLUMNS, self._table(), decimals=3)

    def to_dataframe(self) -> "pandas.DataFrame":
        """The table of `needles.csv`. Needs pandas."""
        return as_dataframe(_CSV_COLUMNS, self._table())

    def to_markups(self, path: str | Path) -> None:
        """Write curves for 3D Slicer."""
        write_markups(Path(path), self.needles)

    def to_rtstruct(self, path: str | Path) -> None:
        """Write a DICOM structure set. It takes the patient and study from the input's headers."""
        from needletrace.formats.dicom_clip import reading_dicom
        from needletrace.formats.rtstruct import write_rtstruct

        dead_space_mm, source = self.settings.dead_space_mm, self.input_path
        if self.why_no_rtstruct or dead_space_mm is None or source is None:
            raise InputError(f"{path} cannot be written: {self.why_no_rtstruct}.")
        images = [piece.header for piece in dicom_slices(source)]
        with reading_dicom(source):
            if not images or frame_digest(images[0].FrameOfReferenceUID) != self.frame_digest:
                raise InputError(
                    f"{source} no longer holds the images in which the needles were found. "
                    "Give their place with --input."
                )
        write_rtstruct(Path(path), self.needles, images, dead_space_mm)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The result that `save` wrote into a folder."""
        path = Path(folder, NEEDLES_JSON)
        document = read_json(path, newest_version=FORMAT_VERSION)
        needles = tuple(parse_needles(document, str(path)))
        try:
            known = {each.name for each in fields(LocateSettings)} & document["settings"].keys()
            settings = LocateSettings(**{name: document["settings"][name] for name in known})
            source = document["input"]["path"]
            return cls(
                needles,
                replace(settings, spacing_mm=tuple(settings.spacing_mm or ()) or None),
                parse_plan(document["plan"], str(path)) if "plan" in document else None,
                tuple(document["approved"]),
                Path(source) if source else None,
                document["input"]["fingerprint"],
                document["frame_digest"],
                tuple(document["warnings"]),
                document["version"],
                document.get("networks", {}),
            )
        except (KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path} lists needles, but is not a whole result. Run `needletrace locate` again."
            ) from None

    def _table(self) -> list[list[Cell]]:
        blank: list[Cell] = [None] * len(_CSV_COLUMNS)
        rows = [self._row(needle) for needle in self.needles]
        rows += [[name, "not-found"] for name in self.not_found]
        return [row + blank[len(row) :] for row in rows]

    def _row(self, needle: Needle) -> list[Cell]:
        offset = self.deviations.get(needle.id)
        return [
            needle.id,
            "unplanned" if self.plan and offset is None else "found",
            *needle.path_mm[[0, -1]].astype(float).ravel().tolist(),
            path_length(needle.path_mm),
            needle.tip_r95_mm,
            needle.confidence,
            " ".join(needle.flags),
            "yes" if needle.id in self.approved else "no",
            *(astuple(offset) if offset else ()),
        ]


def _rounded(values: dict[str, float | None]) -> dict[str, float | None]:
    return {name: None if value is None else round(value, 3) for name, value in values.items()}
