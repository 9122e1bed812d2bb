"""What a recording adds to the user's settings, for files and replays alike."""

import math
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.arrays import Pair, box_size
from needletrace.core.clip import Clip, Frame, Region
from needletrace.core.errors import InputError
from needletrace.core.notes import several_regions
from needletrace.core.settings import RowSpacing, TrackSettings, row_spacing_mm
from needletrace.core.track import SURE_CONFIDENCE
from needletrace.io.recordings.depths import read_depth_log
from needletrace.io.recordings.opening import overridden, spacing_for
from needletrace.tracking.depth_check import matching_zero_s
from needletrace.tracking.out_of_plane import CROSS_SECTION_NOTE
from needletrace.tracking.tracker import tracker_for

FRAMES_TO_CHOOSE_REGION = 24
_SAMPLED_FRAMES = 6
_SAME_CLOCK_S = 0.5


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
    if settings.scale:
        row_mm = row_spacing_mm(settings.scale, spacing_for(clip, RowSpacing((1, 1)))[0])
        if settings.spacing_mm and not math.isclose(settings.spacing_mm[1], row_mm):
            raise InputError("--scale and --spacing give two spacings. Keep one.")
        settings = replace(settings, spacing_mm=RowSpacing((row_mm, row_mm)))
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


def with_depths_zero(settings: TrackSettings, clip: Clip, *, can_reread: bool) -> TrackSettings:
    """Sets a depth log's clock: to the frames', the recorder's, or else by the tip's movement."""
    log = (
        read_depth_log(Path(settings.depths))
        if settings.depths and settings.depths_zero_s is None
        else None
    )
    if log is None or log.times_s is None or log.depths_mm is None:
        return settings
    first_s, last_s = log.times_s[[0, -1]].tolist()
    for zero_s in clip.start_s, 0.0:
        if first_s - _SAME_CLOCK_S <= zero_s <= last_s:
            return replace(settings, depths_zero_s=zero_s)
    if not (can_reread and settings.spacing_mm):
        return replace(settings, depths_zero_s=first_s)
    found = tracker_for(settings).follow(
        overridden(clip, spacing_mm=None, fps=settings.fps), causal=True
    )
    tips = [
        (e.time_s, *e.tip_mm, e.angle_deg)
        for e in found
        if e.tip_mm and e.confidence >= SURE_CONFIDENCE
    ]
    return replace(
        settings, depths_zero_s=matching_zero_s(np.array(tips, float), log.times_s, log.depths_mm)
    )


def notes_on(settings: TrackSettings, clip: Clip | None) -> list[str]:
    notes = list(clip.warnings) if clip else []
    if clip and clip.counts and not settings.stills:
        missing = round(clip.counts[-1]) + 1 - len(clip.counts)
        notes.append(
            f"The images' numbers skip {missing}. With --fps, those count as dropped frames."
        )
    if clip and settings.depths_zero_s not in (None, 0, clip.start_s):
        notes.append(
            "The depth log has its own clock. The first frame was taken to be at "
            f"{settings.depths_zero_s:.2f} s on it."
        )
    if box := settings.region_px:
        notes.append(several_regions(box))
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
