"""What is drawn on each slice of a check, as SVG paths in the slice's own millimetres."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.cpu import on_all_cores
from needletrace.core.curve import path_length, resample
from needletrace.core.needle import Needle
from needletrace.core.treatment import Dwells, Export
from needletrace.dose.field import dose_gy
from needletrace.dose.source import Source
from needletrace.viewer.pictures import Picture
from needletrace.viewer.sheets.page import data_url

ISODOSE_PERCENTS = (50, 100, 150)
MARGIN_MM = 18.0
"""Shown round the needles."""
_DOSE_STEP_MM, _SMOOTHING = 1.0, 4
_MOST_SLICES = 60


class SliceDrawings:
    def __init__(self, export: Export, found: Sequence[Needle]) -> None:
        self._export, self._volume = export, export.volume
        self._pixel_mm = np.array(export.volume.pixel_spacing_mm)
        self._courses = {
            kind: {each.id: self._placed(_dense(each.path_mm)) for each in group}
            for kind, group in (("contours", export.plan.needles), ("found", found))
        }
        places = np.concatenate([c for group in self._courses.values() for c in group.values()])
        size_mm = np.multiply(export.volume.voxels.shape[:0:-1], self._pixel_mm)
        self._low_mm = (places[:, 1:].min(axis=0) - MARGIN_MM).clip(0, size_mm - 2)
        self._high_mm = (places[:, 1:].max(axis=0) + MARGIN_MM).clip(self._low_mm + 2, size_mm)

    @property
    def view_box(self) -> str:
        return " ".join(f"{mm:.1f}" for mm in (*self._low_mm, *(self._high_mm - self._low_mm)))

    def slices(
        self,
        pictures: Iterable[Picture],
        dwells: Mapping[str, Dwells],
        source: Source | None,
        prescription_gy: float | None,
    ) -> list[dict[str, Any]]:
        """`dwells` has the "planned" and the "found" ones, where they are known."""
        volume = self._volume
        stride = -(-len(volume.voxels) // _MOST_SLICES)
        outlines = [[*map(self._placed, each.outlines_mm)] for each in self._export.structures]
        placed = {kind: self._placed(each.positions_mm) for kind, each in dwells.items()}
        dosed = dwells if source and prescription_gy else {}

        def drawn(at: int) -> dict[str, Any]:
            return {
                "number": at + 1,
                "position_mm": float(volume.slice_origins_mm[at] @ volume.normal),
                "structures": [
                    _path(o[:, 1:] for o in group if np.abs(o[:, 0] - at).max() < 0.5)
                    for group in outlines
                ],
                "isodoses": {
                    kind: self._isodoses(at, each, source, prescription_gy)  # type: ignore[arg-type]
                    for kind, each in dosed.items()
                },
                "dwells": {
                    k: _near(each, at, stride).round(2).tolist() for k, each in placed.items()
                },
                **{
                    kind: {n: near for n, c in group.items() if (near := _crossing(c, at))}
                    for kind, group in self._courses.items()
                },
            }

        # The pictures come last, as they may still be in the making.
        drawings = on_all_cores(drawn, range(0, len(volume.voxels), stride))
        shown = map(self._shown, islice(pictures, 0, None, stride))
        return [drawing | image for drawing, image in zip(drawings, shown, strict=True)]

    def _shown(self, picture: Picture) -> dict[str, Any]:
        low_mm, high_mm = (np.reshape(picture.box, (2, 2)) - 0.5) * self._pixel_mm
        box = [*low_mm.round(2), *(high_mm - low_mm).round(2)]
        return {"image": data_url(picture.jpeg), "box": box}

    def _placed(self, points_mm: Points) -> Array:
        """As (slice, millimetres right, millimetres down)."""
        return self._volume.mm_to_index(points_mm)[:, [0, 2, 1]] * [1, *self._pixel_mm]

    def _isodoses(
        self, at: int, dwells: Dwells, source: Source, prescription_gy: float
    ) -> list[str]:
        volume = self._volume
        right, down = map(np.arange, self._low_mm, self._high_mm, [_DOSE_STEP_MM] * 2, strict=True)
        across, along = (
            np.array([volume.column_step_mm, volume.row_step_mm]) / self._pixel_mm[:, None]
        )
        grid = volume.slice_origins_mm[at] + right[:, None] * across + down[:, None, None] * along
        doses = dose_gy(source, dwells, grid.reshape(-1, 3))
        # The logarithm is what interpolates well beside a source.
        logs = np.log(doses.reshape(grid.shape[:2]) + 1e-6)
        logs = cv2.resize(logs, None, fx=_SMOOTHING, fy=_SMOOTHING, interpolation=cv2.INTER_LINEAR)
        lines = []
        for percent in ISODOSE_PERCENTS:
            inside = logs >= np.log(prescription_gy * percent / 100)
            rings, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
            cells = ((cv2.approxPolyDP(r, 0.8, True)[:, 0] + 0.5) / _SMOOTHING - 0.5 for r in rings)
            lines.append(_path(self._low_mm + each * _DOSE_STEP_MM for each in cells))
        return lines


def _dense(path_mm: Points) -> Points:
    return resample(path_mm, min(int(path_length(path_mm) / 0.2) + 2, 2000))


def _near(places: Array, at: int, slices: float) -> Array:
    return places[np.abs(places[:, 0] - at) <= slices / 2, 1:]


def _crossing(course: Array, at: int) -> dict[str, Any] | None:
    """Where a needle meets a slice and, if it lies along it, its line."""
    near = _near(course, at, 1)
    if not len(near):
        return None
    x, y = course[np.abs(course[:, 0] - at).argmin(), 1:].round(2).tolist()
    is_along = np.ptp(near, axis=0).max() > 4
    return {"x": x, "y": y, "line": _path([near[::5]], "") if is_along else ""}


def _path(lines: Iterable[Array], ending: str = "Z") -> str:
    return "".join(
        "M" + " ".join(["%.1f,%.1f"] * len(line)) % (*line.ravel().tolist(),) + ending
        for line in lines
    )
