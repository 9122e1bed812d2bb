"""`needletrace evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from needletrace.cli.messages import print_columns

if TYPE_CHECKING:
    from needletrace.evaluation.sensor import SensorScore
    from needletrace.evaluation.tracks import TrackScore
    from needletrace.evaluation.volumes import VolumeScore

_VOLUME_ERRORS = {
    "shaft_error_mm": ("Shaft error, mean", "mm"),
    "axis_error_deg": ("Axis error, mean", "deg"),
    "tip_error_mm": ("Tip error, mean", "mm"),
    "worst_tip_error_mm": ("Tip error, worst", "mm"),
    "tip_offset_mm": ("Tips' common offset in depth", "mm"),
    "tip_spread_mm": ("Tips' spread about that offset", "mm"),
}


def evaluate(
    result: Annotated[Path, Parameter(name="DIR", help="A folder that track or locate wrote.")],
    /,
    *,
    labels: Annotated[
        Path, Parameter(help="labels.csv or a sensor's log for a clip, any plan for a volume.")
    ],
    as_json: Annotated[bool, Parameter(name="--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a result against labels."""
    from needletrace.evaluation.sensor import SensorScore
    from needletrace.evaluation.tracks import TrackScore
    from needletrace.jobs.evaluate import evaluate as score_result

    score = score_result(result, labels)
    if as_json:
        print(json.dumps(score.to_dict(), indent=2, allow_nan=False))
    elif isinstance(score, SensorScore):
        print_columns(_sensor_lines(score))
    else:
        print_columns(
            _track_lines(score) if isinstance(score, TrackScore) else _volume_lines(score)
        )


def _track_lines(score: TrackScore) -> list[tuple[str, str]]:
    units = score.units
    lines = [
        ("Labelled frames", f"{score.labelled_frames}, {score.needle_frames} with a needle"),
        (f"Within {score.tolerance:g} {units}", _percent(score.within_tolerance)),
        ("Missed (called absent)", str(score.missed_frames)),
        ("Tip error, mean", _amount(score.tip_error_mean, units)),
        ("Tip error, median", _amount(score.tip_error_median, units)),
        ("Tip error, 95th percentile", _amount(score.tip_error_p95, units)),
        ("Angle error, mean", _amount(score.angle_error_mean_deg, "deg")),
        ("Angle error, median", _amount(score.angle_error_median_deg, "deg")),
        ("False alarms", f"{score.false_alarms} of {score.needle_free_frames} needle-free frames"),
        ("  of which seen", str(score.seen_false_alarms)),
        ("Seen", f"{_percent(score.seen_share)} of frames with a needle"),
        ("  but wrong", f"{score.seen_wrong}, {_percent(score.seen_wrong_share)} of seen"),
        ("Uncertain", str(score.uncertain_frames)),
        ("Why not seen", ", ".join(f"{n} {why}" for why, n in score.reasons.items()) or "-"),
        ("Radius holds the truth", _percent(score.radius_holds)),
        ("Radius, median", _amount(score.radius_median_px, "px")),
        (
            "Confident errors",
            f"{score.confident_errors}, {_percent(score.confident_error_share)} of seen",
        ),
    ]
    if score.missed_frames:
        lines.insert(4, ("  of tips that were given", _amount(score.found_tip_error_mean, units)))
    return lines


def _sensor_lines(score: SensorScore) -> list[tuple[str, str]]:
    rows = ([*row, shift] for row, shift in zip(score.rotation, score.translation_mm, strict=True))
    matrix = [" ".join(f"{value:9.4f}" for value in row) for row in rows]
    return [
        ("Seen tips compared", f"{score.compared_frames} of {score.frames} frames"),
        ("The images lag by", f"{1000 * score.lag_s:.0f} ms"),
        *zip(("Sensor to track, mm", "", ""), matrix, strict=True),
        ("Tip error, mean", _amount(score.tip_error_mean, "mm")),
        ("Tip error, median", _amount(score.tip_error_median, "mm")),
        ("Tip error, 95th percentile", _amount(score.tip_error_p95, "mm")),
    ]


def _volume_lines(score: VolumeScore) -> list[tuple[str, ...]]:
    figures = score.to_dict()
    groups = [figures[name] for name in ("all", "fully_visible", "partly_visible")]
    errors = (
        (title, *(_amount(group[key], units) for group in groups))
        for key, (title, units) in _VOLUME_ERRORS.items()
    )
    return [
        ("", "All", "Fully visible", "Partly visible"),
        (f"Found, of {figures['labelled']} labelled", *(str(group["needles"]) for group in groups)),
        *errors,
        ("Radius holds the truth", *(_percent(group["within_radius"]) for group in groups)),
        ("Missed", _listed(score.missed), "", ""),
        ("False", _listed(score.false), "", ""),
    ]


def _listed(names: tuple[str, ...]) -> str:
    return f"{len(names)} ({', '.join(names)})" if names else "0"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def _amount(value: float | None, units: str) -> str:
    if value is None:
        return "-"
    return "unbounded, because of misses" if value == float("inf") else f"{value:.2f} {units}"
