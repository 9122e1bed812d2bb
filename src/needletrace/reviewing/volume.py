"""A volume's needles under review."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.corrections import PERSON, NeedleCorrection, VolumeCorrections
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle, check_names, check_needle_count
from needletrace.core.paths import volume_corners
from needletrace.io.implant_files import read_implant, reopen_volume, write_exports
from needletrace.io.json_file import Number, checked
from needletrace.io.kinds import IMPLANT
from needletrace.io.volumes.opening import volume_fingerprint
from needletrace.locating.linked_echoes.snapping import snap_needle
from needletrace.reviewing.corrections_json import (
    parse_volume_corrections,
    volume_corrections_to_json,
)
from needletrace.reviewing.folder import CorrectedFolder, Edit, unknown_action
from needletrace.reviewing.naming import free_name
from needletrace.reviewing.needle_edits import (
    SAME_NEEDLE_MM,
    flagged,
    gap_mm,
    paired,
    with_shaft_moved,
    with_tip_at,
)
from needletrace.reviewing.revision import Reviser, Standing
from needletrace.viewer.content import locate_content
from needletrace.viewer.pictures import ORIGINAL_QUALITY, encode_jpeg

# A tip may be put past the volume's end, but not so far that it can only be a slip.
MOST_OUTSIDE_MM = 50.0


class CorrectedVolume(CorrectedFolder[VolumeCorrections]):
    kind = IMPLANT
    parse = staticmethod(parse_volume_corrections)
    to_json = staticmethod(volume_corrections_to_json)

    def __init__(self, folder: Path, input_path: str | Path | None) -> None:
        super().__init__(folder, input_path)
        automatic = read_implant(self.automatic_folder)
        self._volume = reopen_volume(automatic, input_path)
        self.fingerprint = volume_fingerprint(self._volume)
        automatic = automatic.with_inputs({"input": input_path or automatic.input_path})
        self._reviser = Reviser(automatic, self._volume)
        self.warnings += self._reviser.warnings
        self._result, self._standings = self._reviser.revised(())

    def edited(self, edit: Mapping[str, Any]) -> Edit[VolumeCorrections]:
        if edit.get("action") == "add":
            return self._added(edit.get("points_mm"))
        own = next((each for each in self._standings if each.needle.id == edit.get("id")), None)
        if own is None:
            raise InputError("The edit names no needle of this result. Select one, and try again.")
        needle, name = own.needle, own.needle.id
        match edit.get("action"):
            case "move-tip":
                moved = with_tip_at(needle, self._point(edit.get("to_mm")), self._volume)
                far_mm = math.dist(moved.path_mm[0], needle.path_mm[0])
                said = f"Moved the tip of {name} by {far_mm:.1f} mm"
                change = self._correction(own, after=moved, unsharpened=None)
            case "move-shaft":
                ends = self._point(edit.get("from_mm")), self._point(edit.get("to_mm"))
                moved, bare = (
                    with_shaft_moved(each, *ends, self._volume)
                    for each in (needle, self._reviser.unsharpened(own))
                )
                said = f"Moved the shaft of {name} by {math.dist(*ends):.1f} mm"
                is_placed = moved.tip_r95_mm is None
                change = self._correction(own, after=moved, unsharpened=None if is_placed else bare)
            case "rename":
                return self._renamed(own, str(edit.get("name") or "").strip(), edit)
            case "approve" if edit.get("approved") is False:
                said, change = f"Withdrew the approval of {name}", self._correction(own)
            case "approve":
                said, change = f"Approved {name}", self._correction(own, approved=True)
                change = replace(change, named_by=change.named_by or self._reviser.namer.scheme)
            case "delete":
                said = f"Deleted {name}"
                change = self._correction(own, after=None, unsharpened=None)
            case _:
                raise unknown_action(edit)
        return Edit(self._with(change), said, self._place_of(needle))

    def export(self, staging: Path) -> None:
        self.resume()
        write_exports(staging, self._result)

    def resume(self) -> None:
        self._result, self._standings = self._reviser.revised(self.corrections)

    def content(self) -> dict[str, Any]:
        return locate_content(self._volume, self._result)

    def picture(self, index: int) -> bytes | None:
        slices = self._volume.voxels
        return encode_jpeg(slices[index], ORIGINAL_QUALITY) if index < len(slices) else None

    def prepare(self) -> None:
        self._reviser.found  # noqa: B018 (cached)

    def _correction(self, own: Standing, **changes: Any) -> NeedleCorrection:
        """The needle's correction, with changes. Any but an approval withdraws an approval."""
        earlier, bare = own.correction, self._reviser.unsharpened(own)
        correction = NeedleCorrection(
            earlier.before if earlier else own.needle,
            own.needle,
            named_by=PERSON if earlier and earlier.named_by == PERSON else "",
            unsharpened=bare if self._result.settings.free_lengths else None,
        )
        return replace(correction, **changes)

    def _with(self, *changes: NeedleCorrection) -> VolumeCorrections:
        """The corrections, with these in place of any earlier ones of the same needles."""
        kept = (old for old in self.corrections if all(old.before is not x.before for x in changes))
        return (*kept, *changes)

    def _renamed(self, own: Standing, typed: str, edit: Mapping[str, Any]) -> Edit[Any]:
        def called(standing: Standing, name: str) -> NeedleCorrection:
            correction = self._correction(standing, named_by=PERSON)
            bare = correction.unsharpened and flagged(correction.unsharpened, "corrected")
            after = flagged(replace(standing.needle, id=name), "corrected", less=["name-ambiguous"])
            return replace(correction, after=after, unsharpened=bare)

        old, place = own.needle.id, self._place_of(own.needle)
        others = {each.needle.id: each for each in self._standings if each is not own}
        name = self._reviser.namer.meant(typed, others)
        check_names([replace(own.needle, id=name)], "With that name, the result")
        if name == old and ("name-ambiguous" not in own.needle.flags or own.is_pinned):
            return Edit(self.corrections, f"{old} already has that name", place)
        # The first name that a person gives may show that the whole template is off.
        is_first = self._reviser.is_unanchored and not any(x.is_pinned for x in others.values())
        if name not in others or is_first:
            said = f"Confirmed the name {old}" if name == old else f"Renamed {old} to {name}"
            return Edit(self._with(called(own, name)), said, place)
        if edit.get("swap") is not True:
            raise InputError(f"Another needle is named {name}. Swap the two, or name this another.")
        swapped = self._with(called(own, name), called(others[name], old))
        return Edit(swapped, f"Swapped the names {old} and {name}", place)

    def _added(self, clicks: Any) -> Edit[VolumeCorrections]:
        if not isinstance(clicks, list) or len(clicks) not in (1, 2):
            raise InputError("A needle is added from one or two points. Click it again.")
        others, reviser = self._result.needles, self._reviser
        check_needle_count(len(others) + 1, "With one more, the result")
        points_mm = np.array([*map(self._point, clicks)])
        needle = snap_needle(
            self._volume, points_mm, others, found=reviser.found, model=reviser.model
        )
        for other in others:
            if gap_mm(needle, other) < SAME_NEEDLE_MM:
                raise InputError(f"That is needle {other.id} already. Drag it to change it.")
        # A needle that was deleted comes back as itself, and so with its number and free length.
        deleted = [each.before for each in self.corrections if each.after is None]
        earlier = next((deleted[at] for at in paired([needle], deleted).values()), None)
        taken = {each.id for each in others}
        name = earlier.id if earlier and earlier.id not in taken else free_name("new-", taken)
        needle = flagged(replace(needle, id=name), "corrected")
        correction = NeedleCorrection(earlier or needle, needle)
        return Edit(self._with(correction), "Added a needle", self._place_of(needle))

    @staticmethod
    def _place_of(needle: Needle) -> list[float]:
        """Names change, so the page finds the needle of an edit by where it enters."""
        return needle.path_mm[-1].tolist()

    def _point(self, value: Any) -> Array:
        point_mm = np.array(checked(value, tuple[Number, Number, Number], "The edit's point"))
        corners = volume_corners(self._volume)
        outside_mm = np.maximum(corners.min(axis=0) - point_mm, point_mm - corners.max(axis=0))
        if outside_mm.max() > MOST_OUTSIDE_MM:
            raise InputError("That point lies far outside the volume. Choose one nearer to it.")
        return point_mm
