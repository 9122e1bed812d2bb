"""Reads either format's header into one description."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.errors import InputError

_MAX_LINE_BYTES = 2**24
_MAX_DATA_FILES = 20_000
_FIELD = re.compile(r"(.+?)\s*(?::=|:|=)\s*(.*)")
_FRAME_FIELD = re.compile(r"Seq_Frame(\d+)_(\w+)", re.IGNORECASE)
_SAMPLE_TYPES = {
    "u1": "met_uchar|uint8(_t)?|uchar|unsigned char",
    "i1": "met_char|int8(_t)?|signed char",
    "u2": "met_ushort|uint16(_t)?|ushort|unsigned short( int)?",
    "i2": "met_short|int16(_t)?|(signed )?short( int)?",
    "u4": "met_u(int|long)|uint32(_t)?|uint|unsigned int",
    "i4": "met_(int|long)|int32(_t)?|(signed )?int",
    "u8": "met_ulong_long|uint64(_t)?|ulonglong|unsigned long long( int)?",
    "i8": "met_long_long|int64(_t)?|longlong|(signed )?long long( int)?",
    "f4": "met_float|float",
    "f8": "met_double|double",
}
_MILLIMETRES = {"": 1, "?": 1, "mm": 1, "cm": 10, "m": 1000, "um": 1e-3, "micron": 1e-3}
_SHORT = {"milli": "mm", "centi": "cm", "micro": "um", None: "m"}
_TO_LPS = {
    "ras|right.anterior.superior": (-1, -1, 1),
    "las|left.anterior.superior": (1, -1, 1),
    "lps|left.posterior.superior|scanner|3d|$": (1, 1, 1),
}


@dataclass
class Raster:
    """Axes are listed fastest first. Colour, where there is any, is the first."""

    path: Path
    fields: dict[str, str]
    """By their names in lower case, without spaces."""
    frame_fields: dict[str, dict[int, str]]
    """PLUS's, by name and then by frame."""
    sizes: list[int] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    """Each is "domain" for an axis in space, or "" where the header does not say."""
    steps_mm: list[Array | None] = field(default_factory=list)
    """In LPS. None where the header gives no spacing."""
    origin_mm: Points = field(default_factory=lambda: np.zeros(3))
    files: list[Path] = field(default_factory=list)
    header_bytes: int = 0
    dtype: np.dtype = field(default_factory=lambda: np.dtype("u1"))
    encoding: str = "raw"


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is cut off or damaged. Copy or export it again.")


def read_raster(path: Path, *, transforms: bool = False) -> Raster:
    """`transforms` keeps a tracker's poses too, which take far more memory than the rest."""
    raster = Raster(path, {}, defaultdict(dict))
    fields = raster.fields
    with path.open("rb") as stream:
        is_nrrd = stream.peek(4)[:4] == b"NRRD"
        while raw := stream.readline(_MAX_LINE_BYTES):
            line = raw.decode(errors="replace").strip()
            if is_nrrd and not line:
                break
            if line.startswith("#") or not (match := _FIELD.fullmatch(line)):
                continue
            if not (of_frame := _FRAME_FIELD.fullmatch(match[1])):
                fields[name := match[1].lower().replace(" ", "")] = match[2]
                if name == "elementdatafile" or (name, match[2][:4]) == ("datafile", "LIST"):
                    break
            elif transforms or "Transform" not in of_frame[2]:
                raster.frame_fields[of_frame[2]][int(of_frame[1])] = match[2]
        raster.header_bytes = stream.tell()
        try:
            _read_nrrd_axes(raster) if is_nrrd else _read_metaimage_axes(raster)
            _read_storage(raster, stream)
        except InputError:
            raise
        except KeyError, ValueError, IndexError, TypeError:
            raise damaged(path) from None
    return raster


def _read_nrrd_axes(raster: Raster) -> None:
    fields = raster.fields
    raster.sizes = [int(size) for size in fields["sizes"].split()]
    blanks = [""] * len(raster.sizes)
    raster.kinds = fields.get("kinds", "").lower().replace("space", "domain").split() or blanks
    if "spacedirections" in fields:
        space = fields.get("space", "").lower()
        signs = [each for names, each in _TO_LPS.items() if re.match(names, space)]
        if not signs:
            raise InputError(f"{raster.path} has the space {space[:40]!r}. Save it in LPS or RAS.")
        units = [*re.findall(r'"(.*?)"', fields.get("spaceunits", "")), *[""] * 3][:3]
        to_mm = np.multiply(signs[0], [_unit_mm(raster, unit) for unit in units])
        directions = re.findall(r"none|\(.*?\)", fields["spacedirections"])
        raster.steps_mm = [None if each == "none" else _xyz(each) * to_mm for each in directions]
        raster.origin_mm = _xyz(fields.get("spaceorigin", "0")) * to_mm
    else:
        spacings = [float(each) for each in fields.get("spacings", "").split()]
        units = re.findall(r'"(.*?)"', fields.get("units", "")) or blanks
        starts = fields.get("axismins", "").split() or ["nan"] * len(blanks)
        centres = (fields.get("centers") or fields.get("centerings", "")).split() or blanks
        in_space = [at for at, size in enumerate(spacings) if math.isfinite(size)]
        raster.steps_mm = [None] * len(blanks)
        for at, unit in zip(in_space, np.eye(3), strict=False):
            if raster.kinds[at] in ("domain", ""):
                unit = unit * _unit_mm(raster, units[at])
                raster.steps_mm[at] = unit * spacings[at]
                start = float(starts[at]) + spacings[at] / 2 * (centres[at] != "node")
                raster.origin_mm += unit * np.nan_to_num(start)
    if not len(raster.sizes) == len(raster.kinds) == len(raster.steps_mm):
        raise ValueError


def _read_metaimage_axes(raster: Raster) -> None:
    def numbers(*names: str) -> list[float]:
        text = next((raster.fields[name] for name in names if name in raster.fields), "")
        return [float(each) for each in text.split()]

    raster.sizes = [int(size) for size in raster.fields["dimsize"].split()]
    count, to_mm = len(raster.sizes), _unit_mm(raster, raster.fields.get("distanceunits", ""))
    raster.kinds = [*raster.fields.get("kinds", "").lower().split(), *[""] * count][:count]
    # Each run of numbers is one axis's direction.
    matrix = numbers("transformmatrix", "rotation", "orientation")
    side = math.isqrt(len(matrix))
    axes = np.eye(max(count, side, 3))
    axes[:side, :side] = np.reshape(matrix, (side, side))
    spacing = numbers("elementspacing", "elementsize")
    steps = [axis[:3] * size * to_mm for axis, size in zip(axes, spacing, strict=False)]
    raster.steps_mm = [*steps, *[None] * count][:count]
    origin = numbers("imageposition", "origin", "offset", "position")
    raster.origin_mm = np.array([*origin, 0, 0, 0][:3]) * to_mm
    if (channels := int(raster.fields.get("elementnumberofchannels", 1))) != 1:
        raster.sizes.insert(0, channels)
        raster.kinds.insert(0, "vector")
        raster.steps_mm.insert(0, None)


def _read_storage(raster: Raster, stream: BinaryIO) -> None:
    fields, path = raster.fields, raster.path

    def is_true(*names: str) -> bool:
        return next((fields[name][:1] in "Tt1" for name in names if name in fields), False)

    if 0 in raster.sizes:  # PLUS's tracking data alone.
        return
    sample = (fields.get("elementtype") or fields["type"]).lower().removesuffix("_array")
    codes = [code for code, names in _SAMPLE_TYPES.items() if re.fullmatch(names, sample)]
    if not codes:
        raise InputError(f"{path} has samples of type {sample[:40]}. Save it with plain numbers.")
    is_big = (
        is_true("binarydatabyteordermsb", "elementbyteordermsb") or fields.get("endian") == "big"
    )
    raster.dtype = np.dtype("<>"[is_big] + codes[0])
    raster.encoding = fields.get("encoding", "gz" if is_true("compresseddata") else "raw").lower()
    if "binarydata" in fields and not is_true("binarydata"):
        raster.encoding = "text"
    name = fields.get("elementdatafile") or fields.get("datafile", "LOCAL")
    if name.upper() == "LOCAL":
        raster.files = [path]
        return
    if re.fullmatch(r"LIST( \d+D?)?", name):
        names = stream.read(_MAX_LINE_BYTES).decode(errors="replace").splitlines()
    elif match := re.fullmatch(r"(.*%\d*d\S*)((?: +-?\d+)*)", name):
        given = [int(each) for each in match[2].split()]
        first = [*given, 1][0]
        last, step = [*given[1:], first + raster.sizes[-1] - 1][0], [*given[2:], 1][0]
        numbers = range(first, last + (1 if step > 0 else -1), step)[:_MAX_DATA_FILES]
        names = [match[1] % number for number in numbers]
    else:
        names = [name]
    raster.files, raster.header_bytes = [path.parent / each.strip() for each in names if each], 0
    for file in raster.files:
        if not file.is_file():
            raise InputError(
                f"{path} keeps its pixels in {file.name}, which is missing. Copy that too."
            )


def _xyz(text: str) -> Points:
    return np.asarray_chkfinite([*map(float, text.strip("() ").split(",")), 0.0, 0.0][:3])


def _unit_mm(raster: Raster, unit: str) -> float:
    name = re.sub(r"(milli|centi|micro)?met(er|re)s?", lambda word: _SHORT[word[1]], unit.lower())
    name = name.replace("\N{MICRO SIGN}", "u").removesuffix("s") if name != "s" else name
    if name not in _MILLIMETRES:
        raise InputError(f"{raster.path} is in {unit[:20]!r}. Save it in millimetres.")
    return _MILLIMETRES[name]
