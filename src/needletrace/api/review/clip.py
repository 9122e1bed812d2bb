"""A tracked recording under review."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from needletrace.api.reopening import reopen
from needletrace.api.review.folder import CorrectedFolder, unknown_action
from needletrace.core.arrays import Pair
from needletrace.core.corrections import ClipCorrections
from needletrace.core.errors import InputError
from needletrace.core.track import Estimate
from needletrace.formats.corrections_json import (
    clip_corrections_to_json,
    frame_number,
    pair,
    parse_clip_corrections,
)
from needletrace.formats.labels import LABELS_CSV, Label, label_from, write_labels
from needletrace.formats.output import fingerprint, replacing, result_folder
from needletrace.formats.track_files import TRACK_CSV, TRACK_JSON, read_track, write_track
from needletrace.tracking.mending import Mender
from needletrace.tracking.tracker import tracker_for
from needletrace.viewer.content import TrackDetails, frame_row, track_heading
from needletrace.viewer.frame_store import FrameStore

Value = TypeVar("Value")


class CorrectedClip(CorrectedFolder[ClipCorrections]):
    result_files = (TRACK_CSV, TRACK_JSON)

    def __init__(self, folder: Path, input_path: str | Path | None) -> None:
        super().__init__(folder)
        self._header, automatic = read_track(self.automatic_folder)
        if not automatic or any(at != each.frame for at, each in enumerate(automatic)):
            raise InputError(
                f"{self.automatic_folder / TRACK_CSV} does not have one row for each frame from 0. "
                "Track the recording again."
            )
        clip = reopen(self._header, input_path)
        self._input = Path(input_path or self._header.input_path or "")
        self.fingerprint = self._header.input_fingerprint or fingerprint(self._input)
        settings = self._header.settings
        self._stills = settings.stills or len(automatic) == 1
        self._estimates = automatic
        self._written: list[Estimate] | None = None
        self._rows: dict[int, tuple[Estimate, list[Any]]] = {}
        self._frames = FrameStore(clip)
        self._mender = Mender(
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

    def export(self) -> None:
        self._estimates = self._mender.apply(self.corrections)
        if self._written is None or any(
            new is not old for new, old in zip(self._estimates, self._written, strict=True)
        ):
            with result_folder(self.folder, owns=self.result_files, overwrite=True) as staging:
                write_track(staging, self._header, self._estimates)
            self._written = self._estimates
        if labels := [self._label(frame) for frame in sorted(self.corrections.checked)]:
            with replacing(self.folder / LABELS_CSV) as draft:
                write_labels(draft, labels)
        else:
            (self.folder / LABELS_CSV).unlink(missing_ok=True)

    def resume(self) -> None:
        _, saved = read_track(self.folder)
        if [each.frame for each in saved] != [each.frame for each in self._estimates]:
            raise InputError(
                f"{self.folder / TRACK_CSV} has lost or reordered rows since it was reviewed. "
                "Track the recording again with --overwrite, which keeps the corrections."
            )
        self._mender.remember(self.corrections, saved)
        self._estimates = saved

    def content(self) -> dict[str, Any]:
        settings, corrections = self._header.settings, self.corrections
        details = TrackDetails(
            name=self._input.name,
            spacing_mm=settings.spacing_mm,
            entry_px=corrections.entry_px or settings.entry_px,
            view=settings.view,
            method=settings.method,
            stills=self._stills,
            warnings=self._header.warnings,
        )
        return track_heading(details, corrections)

    def rows(self) -> list[list[Any]]:
        for at, estimate in enumerate(self._estimates):
            if at not in self._rows or self._rows[at][0] is not estimate:
                self._rows[at] = estimate, frame_row(estimate)
        return [row for _, row in self._rows.values()]

    def picture(self, index: int) -> bytes | None:
        return self._frames.jpeg(index) if index < len(self._estimates) else None

    def close(self) -> None:
        self._frames.close()

    def _point(self, edit: Mapping[str, Any], index: int) -> Pair:
        x, y = pair(edit.get("point_px"), "The edit's point_px")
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
