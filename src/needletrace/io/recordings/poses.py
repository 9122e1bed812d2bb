"""A tracked probe's poses, from a PLUS sequence's transforms and its device set's fixed ones."""

import math
import re
from collections import deque
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.errors import InputError
from needletrace.io.rasters.header import Raster

_IMAGE = "Image"
_NAME = re.compile(r"(\w+?)To([^a-z]\w*?)Transform")


class SequencePoses:
    """Chains whatever transforms lead from the image to the named frame, forwards or backwards."""

    def __init__(
        self,
        raster: Raster,
        frame_name: str,
        config: str | None,
        orientation: str,
        size_px: tuple[int, int],
        spacing_mm: Pair | None,
    ) -> None:
        self._fields, self._fixed = raster.frame_fields, _fixed_transforms(config)
        moving = (match.groups() for name in self._fields if (match := _NAME.fullmatch(name)))
        links = [*((a, b) for a, b in moving), *self._fixed]
        self._chain = _chain(links, frame_name)
        if not self._chain:
            known = ", ".join(f"{a}To{b}" for a, b in links) or "none"
            raise InputError(
                f"No chain of transforms leads from Image to {frame_name} in {raster.path}, "
                f"which has: {known}. Check --pose-frame, or give the probe's calibration "
                "with --pose-config."
            )
        self._to_marked_far, self._spacing_mm = _to_marked_far(orientation, *size_px), spacing_mm

    def at(self, index: int) -> Array | None:
        """None where any transform of the chain is missing or marked as invalid."""
        pose = np.eye(4)
        for link, is_forward in self._chain:
            name = "{}To{}Transform".format(*link)
            if name in self._fields:
                is_ok = self._fields.get(f"{name}Status", {}).get(index, "OK").upper() == "OK"
                matrix = _matrix(self._fields[name].get(index, "")) if is_ok else None
            else:
                matrix = self._fixed[link]
            if matrix is None:
                return None
            pose = (matrix if is_forward else np.linalg.inv(matrix)) @ pose
        pose = (pose @ self._to_marked_far)[:3]
        # A rigid transform starts from the image's own millimetres, and any other from its pixels.
        if spacing_of(pose) is None:
            return pose * (*self._spacing_mm, 1, 1) if self._spacing_mm else None
        return pose

    def spacing_mm(self, count: int) -> Pair | None:
        poses = (pose for index in range(count) if (pose := self.at(index)) is not None)
        return next(map(spacing_of, poses), None)


def spacing_of(pose: Array) -> Pair | None:
    """A matrix's pixel size. Exactly 1, as far as its digits go, means that it is unknown."""
    x, y = (math.hypot(*step) for step in pose.T.tolist()[:2])
    return None if max(abs(x - 1), abs(y - 1)) < 1e-3 else (x, y)


def _chain(links: list[tuple[str, str]], target: str) -> list[tuple[tuple[str, str], bool]]:
    """The fewest links from the image to the target, each with whether it is taken forwards."""
    ways: dict[str, list[tuple[tuple[str, str], bool]]] = {_IMAGE.lower(): []}
    waiting = deque(ways)
    while waiting:
        here = waiting.popleft()
        for link in links:
            for start, end in (0, 1), (1, 0):
                if link[start].lower() == here and link[end].lower() not in ways:
                    ways[link[end].lower()] = [*ways[here], (link, start == 0)]
                    waiting.append(link[end].lower())
    return ways.get(target.lower(), [])


def _to_marked_far(orientation: str, columns: int, rows: int) -> Array:
    """PLUS's transforms start from the image as it is once turned to the orientation MF."""
    matrix = np.diag([0.0, 0.0, 1.0, 1.0])
    letters = orientation if re.match(r"[MU][FN]|[FN][MU]", orientation) else "MF"
    for stored, size in enumerate((columns, rows)):
        turned, is_flipped = int(letters[stored] in "FN"), letters[stored] in "UN"
        matrix[turned, stored], matrix[turned, 3] = (-1, size - 1) if is_flipped else (1, 0)
    return matrix


def _matrix(text: str) -> Array | None:
    with suppress(ValueError):
        matrix = np.asarray_chkfinite(text.replace(",", " ").split(), float).reshape(4, 4)
        return matrix if np.linalg.det(matrix) else None
    return None


def _fixed_transforms(config: str | None) -> dict[tuple[str, str], Array]:
    if config is None:
        return {}
    try:
        items = ElementTree.parse(config).iterfind(".//CoordinateDefinitions/Transform")
    except ElementTree.ParseError as error:
        raise InputError(f"{config} is not XML ({error}). Give PLUS's device set file.") from None
    fixed = {}
    for item in items:
        link, matrix = (item.get("From", ""), item.get("To", "")), _matrix(item.get("Matrix", ""))
        if matrix is None:
            raise InputError(
                f"{config}: the Matrix from {link[0]} to {link[1]} is not 16 numbers. Mend it."
            )
        fixed[link] = matrix
    return fixed
