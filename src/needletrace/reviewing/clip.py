"""A tracked recording under review."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.corrections import ClipCorrections
from needletrace.core.errors import InputError
from needletrace.core.notes import NO_NEEDLE, TRY_A_CROP, several_regions, zoom_changed
from needletrace.core.settings import TrackSettings, checked_box
from needletrace.core.track import Estimate
from needletrace.io.folder import ResultFolder
from needletrace.io.inputs import fingerprint
from needletrace.io.json_file import Number, Xy, checked
from needletrace.io.kinds import LABELS, LABELS_CSV, TRACK, TRACK_CSV
from needletrace.io.labels import Label, label_from, write_labels
from needletrace.io.recordings.reopening import reopen
from needletrace.io.track_files import TrackHeader, read_track
from needletrace.reviewing import clip_settings
from needletrace.reviewing.clip_exports import ClipExports
from needletrace.reviewing.clip_settings import NOUNS, holds
from needletrace.reviewing.corrections_json import (
    BY_FRAME,
    clip_corrections_to_json,
    frame_number,
    parse_clip_corrections,
)
from needletrace.reviewing.folder import CorrectedFolder, Edit, unknown_action
from needletrace.reviewing.frame_store import FrameStore
from needletrace.reviewing.images import Images
from needletrace.reviewing.retracking import Retracker
from needletrace.tracking.tracker import tracker_for
from needletrace.viewer.content import track_heading


class CorrectedClip(CorrectedFolder[ClipCorrections]):
    kind = TRACK

    def __init__(self, folder: Path, input_path: str | Path | None) -> None:
        super().__init__(folder, input_path)
        self._header, automatic = read_track(self.automatic_folder)
        if not automatic or any(at != each.frame for at, each in enumerate(automatic)):
            raise InputError(
                f"{self.automatic_folder / TRACK_CSV} does not have one row for each frame from 0. "
                "Track the recording again."
            )
        sources = [each.source for each in automatic]
        self._clip = reopen(self._header, input_path, sources)
        path = Path(input_path or self._header.input_path or "")
        self.fingerprint = self._header.input_fingerprint or fingerprint(path)
        self._images = Images(path, sources) if path.is_dir() and all(sources) else None
        settings = self._header.settings
        self._automatic = replace(settings, stills=settings.stills or len(automatic) == 1)
        self._estimates = automatic
        self._frames = FrameStore(self._clip, self._automatic)
        self._retracker = Retracker(automatic, self._frames, self._automatic)
        self._exports = ClipExports()
        self._rows: list[list[Any]] | None = None

    def carried_over(self, document: dict[str, Any]) -> dict[str, Any] | None:
        if self._images and document.get("fingerprint") != self.fingerprint:
            moved, lost = self._images.renumbered(document, self.folder)
            if any(moved[name] for name in BY_FRAME):
                if lost:
                    self.set_aside(f"{lost} labelled image(s) are no longer in the folder.")
                document = {**moved, "fingerprint": self.fingerprint}
        for name in clip_settings.newer_options(document, self._automatic):
            if document.get("fingerprint") == self.fingerprint:
                self.warnings.append(f"The new {NOUNS[name]} replaces the one set in review.")
                document = {**document, name: None}
        if "options" not in document and document.get("entry_px") and self._automatic.entry_px:
            self.warnings.append("The entry that was set in review is in force, and not --entry.")
        return super().carried_over(document)

    def parse(self, document: Mapping[str, Any], source: str) -> ClipCorrections:
        return parse_clip_corrections(document, source, len(self._estimates))

    def to_json(self, corrections: ClipCorrections) -> dict[str, Any]:
        document = clip_corrections_to_json(corrections)
        document["options"] = clip_settings.options_of(self._automatic)
        if self._images:
            frames = {*corrections.checked, *corrections.still_entries}
            document["images"] = self._images.digests(frames)
        return document

    def edited(self, edit: Mapping[str, Any]) -> Edit[ClipCorrections]:
        frame = frame_number(edit.get("frame"), "The edit", len(self._estimates))
        corrections, said = self._edited(edit, frame)
        if corrections.settings != self.corrections.settings and edit["action"] != "target":
            # The tracker knows which spacings and crops are impossible for this image.
            [still] = self._frames.frames(frame, frame + 1)
            tracker_for(self._in_force(corrections)).step(still)
        return Edit(corrections, said, frame)

    def export(self, staging: Path) -> None:
        self._estimates = self._retracker.apply(self.corrections, self._in_force(self.corrections))
        self._rows = None
        self._exports.write_track(staging, self._corrected_header(), self._estimates)
        labels = ResultFolder(self.folder, LABELS, overwrite=True)
        with labels.writing() as draft:
            if frames := sorted(self.corrections.checked):
                write_labels(draft / LABELS_CSV, map(self._label, frames))
        self.warnings += labels.notes

    def export_report(self, old: Path, new: Path) -> None:
        header = self._corrected_header()
        source = self._exports.report_for(old, new.parent, header, self._frames, self._estimates)
        super().export_report(source, new)

    def resume(self) -> None:
        _, saved = read_track(self.folder)
        if [each.frame for each in saved] != [each.frame for each in self._estimates]:
            raise InputError(
                f"{self.folder / TRACK_CSV} has lost or reordered rows since it was reviewed. "
                "Track the recording again with --overwrite, which keeps the corrections."
            )
        self._estimates = saved

    def prepare(self) -> None:
        corrections = self.corrections
        self._exports.prepare(self._retracker.apply(corrections, self._in_force(corrections)))
        self._retracker.prepare()

    def content(self) -> dict[str, Any]:
        header = self._corrected_header()
        settings = replace(header.settings, stills=self._automatic.stills)
        return track_heading(replace(header, settings=settings), self.corrections)

    def rows(self) -> list[list[Any]]:
        if self._rows is None:
            settings, frames = self._in_force(self.corrections), self.corrections.checked
            self._rows = self._exports.rows(self._estimates, settings, frames)
        return self._rows

    def picture(self, index: int) -> bytes | None:
        return self._frames.jpeg(index) if index < len(self._estimates) else None

    def close(self) -> None:
        self._frames.close()

    def _edited(self, edit: Mapping[str, Any], frame: int) -> tuple[ClipCorrections, str]:
        now = self.corrections
        where = self._estimates[frame].source if self._automatic.stills else ""
        where = where or f"frame {frame}"
        unconfirmed = replace(now, confirmed=_without(now.confirmed, frame))
        match edit.get("action"):
            case "tip":
                tips = {**now.tips, frame: self._tip(edit, frame)}
                return replace(unconfirmed, tips=tips), f"Placed the tip in {where}"
            case "absent":
                return replace(unconfirmed, tips={**now.tips, frame: None}), f"No needle in {where}"
            case "entry" if self._automatic.stills:
                entries = {**now.still_entries, frame: self._point(edit.get("point_px"), frame)}
                return replace(now, still_entries=entries), f"Set the entry in {where}"
            case "entry" | "target" as noun:
                return self._setting(f"{noun}_px", self._point(edit.get("point_px"), frame))
            case "scale":
                return self._setting("spacing_mm", self._spacing(edit, frame))
            case "crop":
                (a, b), (c, d) = self._ends(edit, frame)
                box = min(a, c), min(b, d), max(a, c), max(b, d)
                edges: Any = [edge + 0.5 for edge in box]
                return self._setting("crop_px", checked_box(edges))
            case str(action) if name := _CLEARED.get(action):
                return replace(
                    now, settings=_without(now.settings, name)
                ), f"Cleared the {NOUNS[name]}"
            case "confirm":
                confirmed = {**now.confirmed, frame: self._shown(edit, frame)}
                return replace(now, confirmed=confirmed), f"Confirmed {where}"
            case "clear":
                tips, entries = _without(now.tips, frame), _without(now.still_entries, frame)
                return replace(unconfirmed, tips=tips, still_entries=entries), f"Cleared {where}"
        raise unknown_action(edit)

    def _setting(self, name: str, value: Any) -> tuple[ClipCorrections, str]:
        now = self.corrections
        return replace(now, settings={**now.settings, name: value}), f"Set the {NOUNS[name]}"

    def _in_force(self, corrections: ClipCorrections) -> TrackSettings:
        return clip_settings.in_force(self._automatic, corrections.settings, self._clip.regions)

    def _corrected_header(self) -> TrackHeader:
        """With the settings in force, and no warning that the corrections have made untrue."""
        header, count = self._header, len(self._estimates)
        settings = replace(self._in_force(self.corrections), stills=header.settings.stills)
        untrue = [NO_NEEDLE, TRY_A_CROP] if any(each.tip_px for each in self._estimates) else []
        if (box := header.settings.region_px) and box != settings.region_px:
            untrue.append(several_regions(box))
        warnings = [each for each in header.warnings if each not in untrue]
        if "spacing_mm" in self.corrections.settings and self._frames.facts(count - 1).is_zoomed:
            zoomed = next(at for at in range(count) if self._frames.facts(at).is_zoomed)
            warnings = list(dict.fromkeys([*warnings, zoom_changed(zoomed)]))
        return replace(header, settings=settings, warnings=tuple(warnings))

    def _point(self, value: Any, frame: int) -> Pair:
        x, y = checked(value, tuple[Number, Number], "The edit's point")
        if not holds((0, 0, *self._frames.facts(frame).size_px), (x, y)):
            raise InputError(f"{x:.0f},{y:.0f} lies outside the image. Click inside it.")
        return round(x, 2), round(y, 2)

    def _ends(self, edit: Mapping[str, Any], frame: int) -> list[Pair]:
        points = checked(edit.get("points_px"), tuple[Xy, Xy], "The edit's points_px")
        return [self._point(each, frame) for each in points]

    def _tip(self, edit: Mapping[str, Any], frame: int) -> Pair:
        tip_px, settings = (
            self._point(edit.get("point_px"), frame),
            self._in_force(self.corrections),
        )
        if (box := settings.crop_px or settings.region_px) and not holds(box, tip_px):
            raise InputError(
                "That point lies outside the outlined part of the screen, which is the one that is "
                "tracked and measured. Draw the crop round the other part to use that."
            )
        return tip_px

    def _spacing(self, edit: Mapping[str, Any], frame: int) -> Pair:
        if self._frames.facts(frame).is_zoomed:
            raise InputError(
                "The scanner's zoom changed before this frame. Measure on an earlier one."
            )
        length_mm = checked(edit.get("length_mm"), Number, "The length")
        settings = self._in_force(self.corrections)
        return clip_settings.measured_spacing(self._ends(edit, frame), length_mm, settings)

    def _shown(self, edit: Mapping[str, Any], frame: int) -> Estimate:
        """The frame's estimate, unless an edit still under way had moved it from what was shown."""
        estimate = self._estimates[frame]
        shown = edit.get("shown_px", estimate.tip_px)
        shown_px = shown and checked(shown, tuple[Number, Number], "The edit's shown_px")
        if math.dist(shown_px or (-9, -9), estimate.tip_px or (-9, -9)) > 0.02:
            raise InputError(
                f"Frame {frame} is not confirmed: its tip moved meanwhile. Look at it once more."
            )
        return estimate

    def _label(self, frame: int) -> Label:
        """Only what a person gave or confirmed: a placed tip says nothing of a shaft."""
        corrections, estimate = self.corrections, self._estimates[frame]
        label = label_from(estimate)
        if frame not in corrections.confirmed:
            label = replace(label, entry_px=None, angle_deg=None)
        entry_px = corrections.still_entries.get(frame)
        if entry_px is None or label.tip_px is None:
            return label
        if label.angle_deg is None:
            settings = self._in_force(corrections)
            way = np.subtract(label.tip_px, entry_px) * clip_settings.pixel_shape(settings)
            label = replace(label, angle_deg=math.degrees(math.atan2(way[1], way[0])))
        return replace(label, entry_px=entry_px)


_CLEARED = {f"clear-{noun}": name for name, noun in NOUNS.items()}


def _without[Key, Value](values: Mapping[Key, Value], key: Key) -> dict[Key, Value]:
    return {own: value for own, value in values.items() if own != key}
