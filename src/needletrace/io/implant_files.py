"""The files that an implant's needles are saved as."""

from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from needletrace.core.curve import path_length
from needletrace.core.errors import InputError
from needletrace.core.implant import Implant, LocateSettings
from needletrace.core.needle import Needle
from needletrace.core.plan import Deviation, frame_digest
from needletrace.core.version import NOTICE
from needletrace.core.volume import Volume
from needletrace.io.json_file import checked, read_json
from needletrace.io.kinds import IMPLANT, MARKUPS, NEEDLES_CSV, NEEDLES_JSON, RTSTRUCT
from needletrace.io.plans.markups import write_markups
from needletrace.io.plans.needles_json import (
    FORMAT_VERSION,
    needle_to_json,
    parse_needles,
    write_needles,
)
from needletrace.io.plans.opening import parse_plan
from needletrace.io.record import nameless, restored
from needletrace.io.tables import Cell, write_table
from needletrace.io.volumes.opening import dicom_slices, read_volume, volume_fingerprint

IMPLANT_COLUMNS = [
    "id",
    "status",
    *(f"{end}_{axis}_mm" for end in ("tip", "exit") for axis in "xyz"),
    *("length_mm", "tip_r95_mm", "confidence", "flags", "approved"),
    *(f"deviation_{each.name}" for each in fields(Deviation)),
    *("verdict", "notice"),
]


class _Input(Struct):
    path: str | None
    fingerprint: str | None


class _Stored(Struct):
    """What `needles.json` has beside its needles, if it is a whole result."""

    version: str
    input: _Input
    frame_digest: str | None
    settings: LocateSettings
    warnings: tuple[str, ...]
    approved: tuple[str, ...]
    networks: dict[str, str] = {}
    plan: dict[str, Any] | None = None


class _Known(Struct):
    settings: LocateSettings = LocateSettings()
    frame_digest: str | None = None


def write_exports(folder: Path, implant: Implant) -> None:
    write_implant_json(folder / NEEDLES_JSON, implant)
    write_table(folder / NEEDLES_CSV, IMPLANT_COLUMNS, implant_rows(implant), decimals=3)
    write_markups(folder / MARKUPS, implant.needles)
    if implant.why_no_rtstruct is None:
        write_structures(folder / RTSTRUCT, implant)


def write_implant_json(path: Path, implant: Implant) -> None:
    shared = implant.with_inputs({role: nameless(at) for role, at in implant.inputs.items()})
    source = _Input(nameless(implant.input_path), implant.input_fingerprint)
    extra = msgspec.to_builtins(
        _Stored(
            *(implant.version, source, implant.frame_digest, shared.settings),
            *(implant.warnings, implant.approved, implant.networks),
        )
    )
    del extra["plan"]
    extra["notice"] = NOTICE
    if implant.why_no_rtstruct is None:
        extra["uncontoured"] = implant.uncontoured
    if plan := implant.plan:
        extra["not_found"], extra["unplanned"] = implant.not_found, implant.unplanned
        extra["deviations"] = [
            {"id": name, **{key: value and round(value, 3) for key, value in asdict(item).items()}}
            for name, item in implant.deviations.items()
        ]
        # The figures are those of `deviations`, whose depths count the other way from a check's.
        words = "id", "verdict", "shaft", "depth", "crosses_to", "reasons"
        extra["verdicts"] = [
            {key: getattr(e, key) for key in words} for e in implant.verdicts.needles
        ]
        extra["plan"] = {"tips": plan.tips, "needles": [*map(needle_to_json, plan.needles)]}
    write_needles(path, implant.needles, extra)


def read_implant(folder: Path) -> Implant:
    path = folder / NEEDLES_JSON
    document = read_json(path, newest_version=FORMAT_VERSION)
    needles = tuple(parse_needles(document, str(path)))
    stored = checked(document, _Stored, f"{path} lists needles, but is not a whole result")
    implant = Implant(
        needles,
        stored.settings,
        parse_plan(stored.plan, str(path)) if stored.plan else None,
        stored.approved,
        Path(stored.input.path) if stored.input.path else None,
        *(stored.input.fingerprint, stored.frame_digest, stored.warnings),
        *(stored.version, stored.networks),
    )
    return implant.with_inputs(restored(implant.inputs, folder, IMPLANT))


def read_found(path: Path) -> tuple[list[Needle], float | None, str | None]:
    """The needles of any program's needles.json, and its dead space and frame if it gives them."""
    document = read_json(path, newest_version=FORMAT_VERSION)
    known = checked(document, _Known, path)
    return parse_needles(document, str(path)), known.settings.dead_space_mm, known.frame_digest


def read_as_set(path: str | Path, settings: LocateSettings) -> Volume:
    poses: dict[str, Any] = {"pose_frame": settings.pose_frame, "pose_config": settings.pose_config}
    return read_volume(path, spacing_mm=settings.spacing_mm, **poses)


def reopen_volume(implant: Implant, input_path: str | Path | None = None) -> Volume:
    """The volume that a result was made from, which is at `input_path` if it has moved."""
    path = input_path or implant.input_path
    if path is None or not Path(path).exists():
        raise InputError("The result's volume cannot be found. Give its path with --input.")
    volume = read_as_set(path, implant.settings)
    if implant.input_fingerprint not in (None, volume_fingerprint(volume)):
        raise InputError(
            f"{path} is not the volume that this result was made from, or has changed. "
            "Give the original with --input, or run `needletrace locate` again."
        )
    return volume


def write_structures(path: Path, implant: Implant) -> None:
    """It takes the patient and the study from the input's headers."""
    from needletrace.io.dicom.clip import reading_dicom
    from needletrace.io.dicom.rtstruct import write_rtstruct

    dead_space_mm, source = implant.settings.dead_space_mm, implant.input_path
    if implant.why_no_rtstruct or dead_space_mm is None or source is None:
        raise InputError(f"{path} cannot be written: {implant.why_no_rtstruct}.")
    images = [piece.header for piece in dicom_slices(source)]
    with reading_dicom(source):
        if not images or frame_digest(images[0].FrameOfReferenceUID) != implant.frame_digest:
            raise InputError(
                f"{source} no longer holds the images in which the needles were found. "
                "Give their place with --input."
            )
    left_out = implant.uncontoured
    write_rtstruct(
        path, [each for each in implant.needles if each.id not in left_out], images, dead_space_mm
    )


def implant_rows(implant: Implant) -> list[list[Cell]]:
    """A row for each needle, and one for each planned needle that was not found."""
    rows = [_row(implant, needle) for needle in implant.needles]
    rows += [[name, "not-found"] for name in implant.not_found]
    verdicts: dict[Cell, str] = {each.id: each.verdict for each in implant.verdicts.needles}
    return [
        [*row, *[None] * (len(IMPLANT_COLUMNS) - len(row) - 2), verdicts.get(row[0]), NOTICE]
        for row in rows
    ]


def _row(implant: Implant, needle: Needle) -> list[Cell]:
    offset = implant.deviations.get(needle.id)
    return [
        needle.id,
        "unplanned" if implant.plan and offset is None else "found",
        *needle.path_mm[[0, -1]].astype(float).ravel().tolist(),
        path_length(needle.path_mm),
        needle.tip_r95_mm,
        needle.confidence,
        " ".join(needle.flags),
        "yes" if needle.id in implant.approved else "no",
        *(astuple(offset) if offset else ()),
    ]
