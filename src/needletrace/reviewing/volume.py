"""A volume's needles under review."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.corrections import NeedleCorrection, VolumeCorrections
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle, check_names, check_needle_count
from needletrace.core.paths import volume_corners
from needletrace.io.implant_files import read_implant, reopen_volume, write_exports
from needletrace.io.json_file import Number, checked
from needletrace.io.kinds import IMPLANT
from needletrace.io.volumes.opening import volume_fingerprint
from needletrace.reviewing import needle_edits as needle_edits
from needletrace.reviewing.corrections_json import (
    parse_volume_corrections,
    volume_corrections_to_json,
)
from needletrace.reviewing.folder import CorrectedFolder, unknown_action
from needletrace.viewer.content import locate_content
from needletrace.viewer.pictures import ORIGINAL_QUALITY, encode_jpeg

# A tip may be put past the volume's end, but not so far that it can only be a slip.
MOST_OUTSIDE_MM = 50.0


class CorrectedVolume(CorrectedFolder[VolumeCorrections]):
    kind = IMPLANT

    def __init__(self, folder: Path, input_path: str | Path | None) -> None:
        super().__init__(folder, input_path)
        automatic = read_implant(self.automatic_folder)
        self._volume = reopen_volume(automatic, input_path)
        self.fingerprint = volume_fingerprint(self._volume)
        place = {"input": input_path or automatic.input_path}
        self._result = self._automatic = automatic.with_inputs(place)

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

    def export(self, staging: Path) -> None:
        self.resume()
        write_exports(staging, self._result)

    def resume(self) -> None:
        needles = needle_edits.corrected_needles(self._automatic.needles, self.corrections)
        approved = [each.after.id for each in self.corrections if each.after and each.approved]
        self._result = self._automatic.edited(needles, approved)

    def content(self) -> dict[str, Any]:
        return locate_content(self._volume, self._result)

    def picture(self, index: int) -> bytes | None:
        slices = self._volume.voxels
        return encode_jpeg(slices[index], ORIGINAL_QUALITY) if index < len(slices) else None

    def _changed(self, needle: Needle, edit: Mapping[str, Any]) -> Needle | None:
        match edit.get("action"):
            case "move-tip":
                return needle_edits.with_tip_at(
                    needle, self._point(edit.get("to_mm")), self._volume
                )
            case "move-shaft":
                ends = self._point(edit.get("from_mm")), self._point(edit.get("to_mm"))
                return needle_edits.with_shaft_moved(needle, *ends)
            case "rename":
                renamed = replace(needle, id=str(edit.get("name") or "").strip())
                others = [each for each in self._result.needles if each is not needle]
                check_names([*others, renamed], "With that name, the result")
                return needle_edits.flagged(renamed, "corrected", less=["name-ambiguous"])
            case "approve":
                return needle
            case "delete":
                return None
        raise unknown_action(edit)

    def _snapped(self, clicks: Any) -> Needle:
        from needletrace.locating.linked_echoes.snapping import snap_needle

        if not isinstance(clicks, list) or len(clicks) not in (1, 2):
            raise InputError("A needle is added from one or two points. Click it again.")
        others = self._result.needles
        check_needle_count(len(others) + 1, "With one more, the result")
        name = needle_edits.free_name("new-", {each.id for each in others})
        needle = snap_needle(self._volume, np.array([*map(self._point, clicks)]), others, name)
        for other in others:
            if needle_edits.gap_mm(needle, other) < needle_edits.SAME_NEEDLE_MM:
                raise InputError(f"That is needle {other.id} already. Drag it to change it.")
        return needle_edits.flagged(needle, "corrected")

    def _point(self, value: Any) -> Array:
        point_mm, corners = (
            np.array(checked(value, tuple[Number, Number, Number], "The edit's point")),
            volume_corners(self._volume),
        )
        outside_mm = np.maximum(corners.min(axis=0) - point_mm, point_mm - corners.max(axis=0))
        if outside_mm.max() > MOST_OUTSIDE_MM:
            raise InputError("That point lies far outside the volume. Choose one nearer to it.")
        return point_mm
