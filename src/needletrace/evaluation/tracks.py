"""Scores a 2D track against labelled frames."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.errors import InputError
from needletrace.core.track import Estimate, Status
from needletrace.io.labels import Label

TOLERANCE_MM = 3.0
TOLERANCE_PX = 15.0


@dataclass(frozen=True, slots=True)
class FrameScore:
    """One labelled frame's errors. A miss, and a tip where there is no needle, are infinite."""

    status: Status
    has_needle: bool
    error: float
    """In millimetres where the spacing is known, and in pixels otherwise."""
    error_px: float
    radius_px: float | None
    angle_error_deg: float | None
    reason: str = ""


@dataclass(frozen=True)
class TrackScore:
    """Shares run from 0 to 1. None means that no frame could give the figure."""

    units: str
    """Of the tip errors and the tolerance: "mm", or "px" without spacing."""
    tolerance: float
    labelled_frames: int
    needle_frames: int
    missed_frames: int
    """Frames with a needle that were called absent."""
    within_tolerance: float | None
    """Of the frames with a needle. A miss counts against it."""
    tip_error_mean: float | None
    """Infinite as soon as one frame is missed."""
    tip_error_median: float | None
    tip_error_p95: float | None
    """In the median and the 95th percentile, a miss ranks as the largest error."""
    found_tip_error_mean: float | None
    """Over just the frames that got a tip, so read it beside `missed_frames`."""
    angle_error_mean_deg: float | None
    angle_error_median_deg: float | None
    needle_free_frames: int
    false_alarms: int
    """Needle-free frames that got a tip, whatever its status."""
    false_alarm_share: float | None
    radius_holds: float | None
    """Of the tips given with a radius for a real needle, the share with the truth inside it."""
    radius_median_px: float | None
    confident_errors: int
    """Frames that are `seen`, yet off by more than both the tolerance and the radius."""
    confident_error_share: float | None
    """Of the labelled frames that are `seen`. One with no needle counts as an error."""
    seen_share: float | None
    """Of the frames with a needle."""
    uncertain_frames: int
    """Of the frames with a needle."""
    seen_wrong: int
    """Frames that are `seen`, yet off by more than the tolerance or without a needle."""
    seen_wrong_share: float | None
    """Of the labelled frames that are `seen`."""
    seen_false_alarms: int
    reasons: dict[str, int]
    """Why frames with a needle are not `seen`, the commonest first."""

    def to_dict(self) -> dict[str, Any]:
        """Valid JSON, which has no infinity: an error that misses make unbounded is null."""
        return {name: None if value == math.inf else value for name, value in asdict(self).items()}


def score_track(
    estimates: Sequence[Estimate], labels: Iterable[Label], spacing_mm: Pair | None = None
) -> TrackScore:
    frames = [score_frame(*pair, spacing_mm) for pair in match_labels(estimates, labels)]
    return pool(frames, "mm" if spacing_mm else "px")


def match_labels(
    estimates: Sequence[Estimate], labels: Iterable[Label]
) -> list[tuple[Estimate, Label]]:
    """Each label with its frame's estimate. A label that has none is an error, not left out."""
    by_frame = {estimate.frame: estimate for estimate in estimates}
    by_source = {_file_name(estimate.source): estimate for estimate in estimates if estimate.source}
    pairs = []
    for label in labels:
        if label.source and (by_source or label.frame is None):
            estimate = by_source.get(_file_name(label.source))
        else:
            estimate = None if label.frame is None else by_frame.get(label.frame)
        if estimate is None:
            name = label.source or f"frame {label.frame}"
            known = f"images such as {next(iter(by_source))}" if by_source else "frames from 0"
            raise InputError(
                f"The labels name {name}, but the result has {len(estimates)} {known}. "
                "Check that both are of the same recording."
            )
        pairs.append((estimate, label))
    return pairs


def score_frame(estimate: Estimate, label: Label, spacing_mm: Pair | None = None) -> FrameScore:
    tip_px, true_px = estimate.tip_px, label.tip_px
    radius_px, reason = estimate.tip_r95_px, estimate.reason
    if tip_px is None or true_px is None:
        error = 0.0 if tip_px == true_px else math.inf
        status = "absent" if tip_px is None else estimate.status
        return FrameScore(status, true_px is not None, error, error, radius_px, None, reason)
    scale = np.array(spacing_mm or (1.0, 1.0))
    true_deg = label.angle_deg
    if true_deg is None and label.entry_px not in (None, true_px):
        dx, dy = (np.array(true_px) - label.entry_px) * scale
        true_deg = math.degrees(math.atan2(dy, dx))
    angle_error_deg = None
    if true_deg is not None and estimate.angle_deg is not None:
        angle_error_deg = abs((estimate.angle_deg - true_deg + 180) % 360 - 180)
    error, error_px = math.dist(tip_px * scale, true_px * scale), math.dist(tip_px, true_px)
    return FrameScore(estimate.status, True, error, error_px, radius_px, angle_error_deg, reason)


def pool(frames: Sequence[FrameScore], units: str) -> TrackScore:
    """The score of any frames whose errors are in the same units, of one recording or many."""
    tolerance = TOLERANCE_MM if units == "mm" else TOLERANCE_PX
    needles = [frame for frame in frames if frame.has_needle]
    found = [frame for frame in needles if frame.status != "absent"]
    errors = [frame.error for frame in needles]
    angles = [frame.angle_error_deg for frame in found if frame.angle_error_deg is not None]
    radii = [(frame.error_px, frame.radius_px) for frame in found if frame.radius_px is not None]
    alarms = [frame.status != "absent" for frame in frames if not frame.has_needle]
    seen = [frame for frame in frames if frame.status == "seen"]
    wrong = [frame.error > tolerance for frame in seen]
    confidently_wrong = [
        frame.error > tolerance and frame.error_px > (frame.radius_px or 0) for frame in seen
    ]
    return TrackScore(
        units=units,
        tolerance=tolerance,
        labelled_frames=len(frames),
        needle_frames=len(needles),
        missed_frames=len(needles) - len(found),
        within_tolerance=_mean([error <= tolerance for error in errors]),
        tip_error_mean=_mean(errors),
        tip_error_median=_quantile(errors, 0.5),
        tip_error_p95=_quantile(errors, 0.95),
        found_tip_error_mean=_mean([frame.error for frame in found]),
        angle_error_mean_deg=_mean(angles),
        angle_error_median_deg=_quantile(angles, 0.5),
        needle_free_frames=len(alarms),
        false_alarms=sum(alarms),
        false_alarm_share=_mean(alarms),
        radius_holds=_mean([error_px <= radius_px for error_px, radius_px in radii]),
        radius_median_px=_quantile([radius_px for _, radius_px in radii], 0.5),
        confident_errors=sum(confidently_wrong),
        confident_error_share=_mean(confidently_wrong),
        seen_share=_mean([frame.status == "seen" for frame in needles]),
        uncertain_frames=sum(frame.status == "uncertain" for frame in needles),
        seen_wrong=sum(wrong),
        seen_wrong_share=_mean(wrong),
        seen_false_alarms=sum(not frame.has_needle for frame in seen),
        reasons=dict(Counter(frame.reason for frame in needles if frame.reason).most_common()),
    )


def _file_name(source: str) -> str:
    """Labels may give a path with either slash, and macOS stores accents in another form."""
    return unicodedata.normalize("NFC", PureWindowsPath(source).name)


def _mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def _quantile(values: Sequence[float], share: float) -> float | None:
    """Interpolated as numpy does by default, which would make NaN of infinite values."""
    if not values:
        return None
    ordered, place = sorted(values), share * (len(values) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return above if above == math.inf else below + (above - below) * (place % 1)
