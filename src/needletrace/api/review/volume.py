"""A volume's needles under review."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.api.review.folder import CorrectedFolder, unknown_action
from needletrace.core.arrays import Array
from needletrace.core.corrections import NeedleCorrection, VolumeCorrections
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.paths import volume_corners
from needletrace.formats.corrections_json import (
    parse_volume_corrections,
    volume_corrections_to_json,
)
from needletrace.formats.json_file import vector
from needletrace.formats.locate_result import CSV_NAME, LocateResult
from needletrace.formats.needles_json import NEEDLES_JSON, check_names, check_needle_count
from needletrace.formats.volume_files import read_volume, volume_fingerprint
from needletrace.locating import editing
from needletrace.viewer.content import locate_content
from needletrace.viewer.locate_details import locate_details
from needletrace.viewer.pictures import ORIGINAL_QUALITY, encode_jpeg

# A tip may be put past the volume's end, but not so far that it can only be a slip.
MOST_OUTSIDE_MM = 50.0


class CorrectedVolume(CorrectedFolder[VolumeCorrections]):
    result_files = (NEEDLES_JSON, CSV_NAME)

    def __init__(self, folder: Path, input_path: str | Path | None) -> None:
        super().__init__(folder)
        automatic = LocateResult.load(self.automatic_folder)
        path = input_path or automatic.input_path
        if path is None or not Path(path).exists():
            raise InputError(
                f"The result's volume{f', {path},' if path else ''} cannot be found. "
                "Give its path with --input."
            )
        self._volume = read_volume(path, spacing_mm=automatic.settings.spacing_mm)
        self.fingerprint = volume_fingerprint(self._volume)
        if automatic.input_fingerprint not in (None, self.fingerprint):
            raise InputError(
                f"{path} is not the volume that this result was made from, or has changed. "
                "Give the original with --input, or run `needletrace locate` again."
            )
        self._result = self._automatic = replace(automatic, input_path=Path(path).absolute())

    def parse(self, document: Mapping[str, Any], source: str) -> VolumeCorrections:
        return parse_volume_corrections(document, source)

    def to_json(self, corrections: VolumeCorrections) -> dict[str, Any]:
        return volume_corrections_to_json(corrections)

    def edited(self, edit: Mapping[str, Any]) -> VolumeCorrections:
        if edit.get("action") == "add":
            added = self._snapped(edit.get("points_mm"))
            return (*self.corrections, NeedleCorrection(added, added))
        needle = next((each for each in self._result.needles if each.id == edit.get("id")), None)
        if needle is None:
            raise InputError("The edit names no needle of this result. Select one, and try again.")
        earlier = [each for each in self.corrections if each.after and each.after.id == needle.id]
        others = [each for each in self.corrections if each not in earlier]
        before = earlier[0].before if earlier else needle
        # Any other change withdraws an approval.
        is_approved = edit.get("action") == "approve" and edit.get("approved") is not False
        return (*others, NeedleCorrection(before, self._changed(needle, edit), is_approved))

    def export(self) -> None:
        self.resume()
        self._result.save(self.folder)

    def resume(self) -> None:
        needles = editing.corrected_needles(self._automatic.needles, self.corrections)
        approved = [each.after.id for each in self.corrections if each.after and each.approved]
        self._result = self._automatic.edited(needles, approved)

    def content(self) -> dict[str, Any]:
        result = self._result
        return locate_content(self._volume, result.needles, locate_details(result), result.approved)

    def picture(self, index: int) -> bytes | None:
        slices = self._volume.voxels
        return encode_jpeg(slices[index], ORIGINAL_QUALITY) if index < len(slices) else None

    def _changed(self, needle: Needle, edit: Mapping[str, Any]) -> Needle | None:
        match edit.get("action"):
            case "move-tip":
                return editing.with_tip_at(needle, self._point(edit.get("to_mm")), self._volume)
            case "move-shaft":
                ends = self._point(edit.get("from_mm")), self._point(edit.get("to_mm"))
                return editing.with_shaft_moved(needle, *ends)
            case "rename":
                renamed = replace(needle, id=str(edit.get("name") or "").strip())
                others = [each for each in self._result.needles if each is not needle]
                check_names([*others, renamed], "With that name, the result")
                return editing.flagged(renamed, "corrected", less=["name-ambiguous"])
            case "approve":
                return needle
            case "delete":
                return None
        raise unknown_action(edit)

    def _snapped(self, clicks: Any) -> Needle:
        from needletrace.locating.snapping import snap_needle

        if not isinstance(clicks, list) or len(clicks) not in (1, 2):
            raise InputError("A needle is added from one or two points. Click it again.")
        others = self._result.needles
        check_needle_count(len(others) + 1, "With one more, the result")
        name = editing.free_name("new-", {each.id for each in others})
        needle = snap_needle(self._volume, np.array([*map(self._point, clicks)]), others, name)
        for other in others:
            if editing.gap_mm(needle, other) < editing.SAME_NEEDLE_MM:
                raise InputError(f"That is needle {other.id} already. Drag it to change it.")
        return editing.flagged(needle, "corrected")

    def _point(self, value: Any) -> Array:
        point_mm, corners = vector(value, "The edit's point"), volume_corners(self._volume)
        outside_mm = np.maximum(corners.min(axis=0) - point_mm, point_mm - corners.max(axis=0))
        if outside_mm.max() > MOST_OUTSIDE_MM:
            raise InputError("That point lies far outside the volume. Choose one nearer to it.")
        return point_mm
