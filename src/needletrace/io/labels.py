"""`labels.csv`: where the tip truly is, in some frames of a recording."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from needletrace.core.arrays import Pair
from needletrace.core.errors import InputError
from needletrace.core.track import Estimate
from needletrace.io.tables import Row, read_table, write_table

_POINT_COLUMNS = ("tip_x_px", "tip_y_px", "entry_x_px", "entry_y_px")


@dataclass(frozen=True, slots=True)
class Label:
    """One labelled frame, known by its file's name (`source`), its number or both."""

    frame: int | None
    tip_px: Pair | None
    """None means that there is no needle."""
    entry_px: Pair | None = None
    source: str = ""
    angle_deg: float | None = None
    """Where the tip points. Without it, a needle is taken to run straight from entry to tip."""


def label_from(estimate: Estimate) -> Label:
    """A simulated truth, or an estimate that a person confirmed, as a label."""
    return Label(
        estimate.frame, estimate.tip_px, estimate.entry_px, estimate.source, estimate.angle_deg
    )


def read_labels(path: Path) -> list[Label]:
    labels: dict[int | str, Label] = {}
    for row in read_table(path, required=[("source", "frame"), "tip_x_px", "tip_y_px"]):
        label = Label(
            frame=row.index("frame"),
            tip_px=read_point(row, "tip_x_px", "tip_y_px"),
            entry_px=read_point(row, "entry_x_px", "entry_y_px"),
            source=row.text("source"),
            angle_deg=row.number("angle_deg"),
        )
        key = label.source or label.frame
        if key is None:
            raise row.error("it names no source or frame. Fill one in, or remove the row.")
        if labels.setdefault(key, label) != label:
            raise row.error(f"frame {key} already has a different label. Remove one of them.")
    if not labels:
        raise InputError(f"{path} has no rows below its header. Add one for each labelled frame.")
    return list(labels.values())


def read_point(row: Row, x_column: str, y_column: str) -> Pair | None:
    x, y = row.number(x_column), row.number(y_column)
    if x is None and y is None:
        return None
    if x is None or y is None:
        raise row.error(f"only one of {x_column} and {y_column} is filled. Give both or neither.")
    return x, y


def write_labels(path: Path, labels: Iterable[Label]) -> None:
    """Frames are named by `source` where they all have one, and by number otherwise."""
    labels = list(labels)
    key = "source" if labels and all(label.source for label in labels) else "frame"
    blank = (None, None)
    rows = (
        (getattr(label, key), *(label.tip_px or blank), *(label.entry_px or blank), label.angle_deg)
        for label in labels
    )
    write_table(path, (key, *_POINT_COLUMNS, "angle_deg"), rows, decimals=2)
