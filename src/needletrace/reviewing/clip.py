"""A tracked recording under review."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.corrections import ClipCorrections
from needletrace.core.errors import InputError
from needletrace.core.track import Estimate
from needletrace.io.folder import ResultFolder
from needletrace.io.inputs import fingerprint
from needletrace.io.json_file import Number, checked
from needletrace.io.kinds import LABELS, LABELS_CSV, TRACK, TRACK_CSV
from needletrace.io.labels import Label, label_from, write_labels
from needletrace.io.recordings.reopening import reopen
from needletrace.io.track_files import read_track, write_track
from needletrace.reviewing.corrections_json import (
    clip_corrections_to_json,
    frame_number,
    parse_clip_corrections,
)
from needletrace.reviewing.folder import CorrectedFolder, unknown_action
from needletrace.reviewing.frame_store import FrameStore
from needletrace.reviewing.retracking import Retracker
from needletrace.tracking.tracker import tracker_for
from needletrace.viewer.content import frame_rows, track_heading

Value = TypeVar("Value")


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
        clip = reopen(self._header, input_path, [each.source for each in automatic])
        self._input = Path(input_path or self._header.input_path or "")
        self.fingerprint = self._header.input_fingerprint or fingerprint(self._input)
        settings = self._header.settings
        self._stills = settings.stills or len(automatic) == 1
        self._estimates = automatic
        self._frames = FrameStore(clip)
        self._retracker = Retracker(
            automatic,
            self._frames.frames,
            lambda entry_px: tracker_for(replace(settings, entry_px=entry_px or settings.entry_px)),
            spacing_mm=settings.spacing_mm,
            stills=self._stills,
            causal=settings.causal,
            spreads=settings.method == "default",
        )

    def parse(self, document: Mapping[str, Any], source: str) -> ClipCorrections:
        return parse_clip_corrections(document, source, len(self._estimates))

    def to_json(self, corrections: ClipCorrections) -> dict[str, Any]:
        return clip_corrections_to_json(corrections)

    def edited(self, edit: Mapping[str, Any]) -> ClipCorrections:
        now = self.corrections
        frame = frame_number(edit.get("frame"), "The edit", len(self._estimates))
        unconfirmed = replace(now, confirmed=_without(now.confirmed, frame))
        match edit.get("action"):
            case "tip":
                return replace(unconfirmed, tips={**now.tips, frame: self._point(edit, frame)})
            case "absent":
                return replace(unconfirmed, tips={**now.tips, frame: None})
            case "entry" if self._stills:
                entries = {**now.still_entries, frame: self._point(edit, frame)}
                return replace(unconfirmed, still_entries=entries)
            case "entry":
                return replace(now, entry_px=self._point(edit, frame))
            case "clear-entry":
                return replace(now, entry_px=None)
            case "confirm" if frame in now.tips:
                return now
            case "confirm":
                return replace(now, confirmed={**now.confirmed, frame: self._shown(edit, frame)})
            case "clear":
                entries = _without(now.still_entries, frame)
                return replace(unconfirmed, tips=_without(now.tips, frame), still_entries=entries)
        raise unknown_action(edit)

    def export(self, staging: Path) -> None:
        self._estimates = self._retracker.apply(self.corrections)
        write_track(staging, self._header, self._estimates)
        labels = ResultFolder(self.folder, LABELS, overwrite=True)
        with labels.writing() as draft:
            if frames := sorted(self.corrections.checked):
                write_labels(draft / LABELS_CSV, map(self._label, frames))
        self.warnings += labels.notes

    def resume(self) -> None:
        _, saved = read_track(self.folder)
        if [each.frame for each in saved] != [each.frame for each in self._estimates]:
            raise InputError(
                f"{self.folder / TRACK_CSV} has lost or reordered rows since it was reviewed. "
                "Track the recording again with --overwrite, which keeps the corrections."
            )
        self._retracker.remember(self.corrections, saved)
        self._estimates = saved

    def content(self) -> dict[str, Any]:
        settings = replace(self._header.settings, stills=self._stills)
        return track_heading(replace(self._header, settings=settings), self.corrections)

    def rows(self) -> list[list[Any]]:
        tipped = [each.frame for each in self._estimates if each.tip_px] or [0]
        span, settings = range(tipped[0], tipped[-1]), self._header.settings
        return list(frame_rows(self._estimates, settings, span, self.corrections.checked))

    def picture(self, index: int) -> bytes | None:
        return self._frames.jpeg(index) if index < len(self._estimates) else None

    def close(self) -> None:
        self._frames.close()

    def _point(self, edit: Mapping[str, Any], index: int) -> Pair:
        x, y = checked(edit.get("point_px"), tuple[Number, Number], "The edit's point_px")
        [frame] = self._frames.frames(index, index + 1)
        rows, columns = frame.pixels.shape
        if not (-0.5 <= x <= columns - 0.5 and -0.5 <= y <= rows - 0.5):
            raise InputError(f"{x:g},{y:g} lies outside the image. Click inside it.")
        return round(x, 2), round(y, 2)

    def _shown(self, edit: Mapping[str, Any], frame: int) -> Estimate:
        """The frame's estimate, unless an edit still under way had moved it from what was shown."""
        estimate = self._estimates[frame]
        tip_px = estimate.tip_px and np.round(estimate.tip_px, 2).tolist()
        if edit.get("shown_px", tip_px) != tip_px:
            raise InputError(f"Frame {frame} was tracked again meanwhile. Look at it once more.")
        return estimate

    def _label(self, frame: int) -> Label:
        label = label_from(self._estimates[frame])
        entry_px = self.corrections.still_entries.get(frame) or label.entry_px
        return replace(label, entry_px=entry_px) if label.tip_px else label


def _without(values: Mapping[int, Value], frame: int) -> dict[int, Value]:
    return {at: value for at, value in values.items() if at != frame}
