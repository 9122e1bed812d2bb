"""A track's depth, speed and bend against time, and its tip's path, as a figure for a paper."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Estimate

_SURE, _DOUBTFUL = "#0072b2", "#e69f00"


def write_plots(path: Path, estimates: Sequence[Estimate], settings: TrackSettings) -> None:
    """As SVG whose text stays text. Lines join sure tips, and dots are the doubtful ones."""
    import matplotlib
    from matplotlib.figure import Figure

    def column(name: str) -> Array:
        return np.array([getattr(each, name) for each in estimates], float)

    units = "mm" if settings.spacing_mm else "px"
    is_timed = np.isfinite(column("time_s")).all()
    times = column("time_s" if is_timed else "frame")
    is_sure = np.array([each.is_sure for each in estimates])
    series = {
        f"Length ({units})": column(f"length_{units}"),
        "Speed (mm/s)": column("speed_mm_s"),
        "Curvature (1/m)": 1000 * column("curvature_per_mm"),
        "To target (mm)": column("target_distance_mm"),
    }
    series = {label: values for label, values in series.items() if np.isfinite(values).any()}
    figure = Figure(figsize=(7.2, max(1.3 * len(series), 3)), layout="constrained")
    axes = figure.subplot_mosaic(
        [[label, "path"] for label in series] or [["path"]], width_ratios=(3, 2) if series else None
    )

    def draw(name: str, x: Array, y: Array) -> None:
        axes[name].plot(
            x,
            np.where(is_sure, y, np.nan),
            color=_SURE,
            linewidth=1.2,
            marker=".",
            markersize=1,
            label="seen",
        )
        axes[name].plot(
            x[~is_sure], y[~is_sure], ".", color=_DOUBTFUL, markersize=2, label="not seen"
        )
        axes[name].spines[["top", "right"]].set_visible(False)

    for label, values in series.items():
        draw(label, times, values)
        is_last = label == list(series)[-1]
        axes[label].set(
            ylabel=label,
            xlabel=("Time (s)" if is_timed else "Frame") * is_last,
            xlim=(times[0], times[-1] + 1e-9),
        )
        axes[label].yaxis.label.set_fontsize(8)
        if label.startswith("Curvature"):
            doubt = 1000 * column("curvature_r95_per_mm")
            axes[label].fill_between(
                times, values - doubt, values + doubt, color=_SURE, alpha=0.2, linewidth=0
            )
    draw(
        "path",
        *np.array([getattr(each, f"tip_{units}") or (np.nan, np.nan) for each in estimates]).T,
    )
    if settings.target_px and settings.spacing_mm:
        axes["path"].plot(
            *np.multiply(settings.target_px, settings.spacing_mm), "kx", label="target"
        )
    axes["path"].set(xlabel=f"x ({units})", ylabel=f"y ({units})")
    axes["path"].set_aspect("equal", "datalim")
    axes["path"].invert_yaxis()
    axes["path"].legend(frameon=False, fontsize=8)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "needletrace"}):
        figure.savefig(path, format="svg", metadata={"Date": None})
