"""What a recording adds to the user's settings, for files and replays alike."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.arrays import Pair, box_size
from needletrace.core.clip import Clip, Frame, Region
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.io.recordings.opening import spacing_for
from needletrace.tracking.out_of_plane import CROSS_SECTION_NOTE
from needletrace.tracking.tracker import tracker_for

FRAMES_TO_CHOOSE_REGION = 24
_SAMPLED_FRAMES = 6


def completed(settings: TrackSettings, clip: Clip) -> TrackSettings:
    """The settings with what the recording adds, and with paths that work from any folder."""
    if clip.why_only_stills and not settings.stills:
        raise InputError(
            f"{clip.why_only_stills} Keep one recording in the folder, or use --stills."
        )
    if clip.regions:
        region = _region_with_needle(clip, settings)
        clip, settings = (
            replace(clip, spacing_mm=region.spacing_mm),
            replace(settings, region_px=region.box),
        )
    given = {role: getattr(settings, role) for role in settings.FILES}
    paths: dict[str, Any] = {role: Path(path).resolve() for role, path in given.items() if path}
    return replace(
        settings,
        spacing_mm=spacing_for(clip, settings.spacing_mm)
        if settings.spacing_mm
        else clip.spacing_mm,
        probe_at=settings.probe_at or clip.probe_at,
        pixel_aspect=clip.pixel_aspect,
        **paths,
    )


def notes_on(settings: TrackSettings, clip: Clip | None) -> list[str]:
    notes = list(clip.warnings) if clip else []
    if clip and clip.counts and not settings.stills:
        missing = round(clip.counts[-1]) + 1 - len(clip.counts)
        notes.append(
            f"The images' numbers skip {missing}. With --fps, those count as dropped frames."
        )
    if box := settings.region_px:
        notes.append(
            f"The screen has several tissue regions. Followed the one at x {box[0]} to "
            f"{box[2] - 1}, y {box[1]} to {box[3] - 1}. Give --entry in another to follow that."
        )
    return notes + [CROSS_SECTION_NOTE] * (settings.view == "out-of-plane")


class FrameSample:
    """A few frames from all through a stream of any length."""

    def __init__(self) -> None:
        self._frames: list[Frame] = []
        self._count, self._stride = 0, 1

    def add(self, frame: Frame) -> Frame:
        if self._count % self._stride == 0:
            self._frames.append(frame)
            if len(self._frames) > _SAMPLED_FRAMES:
                self._frames, self._stride = self._frames[::2], 2 * self._stride
        self._count += 1
        return frame

    def shows_a_spot(self, settings: TrackSettings) -> bool:
        """Whether the out-of-plane view, if it is not in use, would be sure of most of them."""
        if settings.view != "in-plane" or settings.stills:
            return False
        tracker = tracker_for(replace(settings, view="out-of-plane", method="default", model=None))
        return 2 * sum(each.status == "seen" for each in tracker.examine(self._frames)) > len(
            self._frames
        )


def _region_with_needle(clip: Clip, settings: TrackSettings) -> Region:
    """The region of the entry or the crop, or else the one where some frames show a needle best."""
    point_px = (
        np.reshape(settings.crop_px, (2, 2)).mean(axis=0) if settings.crop_px else settings.entry_px
    )
    if point_px is not None:
        x, y = point_px

        def distance(region: Region) -> Pair:
            """An inset lies over the region round it."""
            left, top, right, bottom = region.box
            return max(left - x, x - right + 1, top - y, y - bottom + 1, 0), box_size(region.box)

        return min(clip.regions, key=distance)
    stride = max(1, (clip.expected_frames or 1) // FRAMES_TO_CHOOSE_REGION)

    def evidence(region: Region) -> float:
        """A tip that lies in an inset is no credit to the region round it."""
        insets = [each.box for each in clip.regions if box_size(each.box) < box_size(region.box)]
        found = tracker_for(replace(settings, region_px=region.box)).examine(
            islice(clip, 0, None, stride)
        )
        return sum(
            each.confidence
            for each in found
            if (at := each.tip_px)
            and not any(a <= at[0] < c and b <= at[1] < d for a, b, c, d in insets)
        )

    return max(clip.regions, key=evidence)
