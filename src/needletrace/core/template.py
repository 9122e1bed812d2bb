"""The grid of holes through which needles go in."""

import re
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array, Points


@dataclass(frozen=True)
class Template:
    """A flat grid in LPS millimetres. A hole's name is its column's and then its row's."""

    origin_mm: Points
    """(3,): the first column's first hole."""
    column_step_mm: Array
    row_step_mm: Array
    insertion_direction: Array
    """The unit vector along which needles go in."""
    columns: tuple[str, ...]
    rows: tuple[str, ...]
    is_face_known: bool
    """Whether `origin_mm` lies on the face that touches the patient, or only in line with it."""
    thickness_mm: float = 0.0
    """From that face back to the one from which free lengths are measured."""
    is_placed: bool = True
    """False while `origin_mm` is still to be found in the image."""
    is_anchored: bool = False
    """Whether a grid in the image rules out that it is off by a whole pitch."""

    @property
    def names(self) -> list[str]:
        """Every hole's name, row by row."""
        return [column + row for row in self.rows for column in self.columns]

    @property
    def holes_mm(self) -> Array:
        """(holes, 3), in the order of `names`."""
        rows, columns = np.divmod(np.arange(len(self.rows) * len(self.columns)), len(self.columns))
        return (
            self.origin_mm
            + columns[:, None] * self.column_step_mm
            + rows[:, None] * self.row_step_mm
        )


def find_name(typed: str, names: list[str]) -> str | None:
    """The one of `names` that a person meant: "c 2,50" is "c2.5", and "07" is "7".

    Case is forgiven only where no name depends on it, since holes b3 and B3 are neighbours.
    """
    if typed in names:
        return typed
    letters = set("".join(names))
    has_small_holes = any(re.fullmatch(r"[a-z][\d.,]+", name) for name in names)
    is_hole = bool(re.fullmatch(r"[A-Za-z][\d.,]+", _plain(typed)))
    keeps_case = is_hole and (has_small_holes or not letters & set("HIJKLM"))
    fold = _plain if keeps_case else lambda name: _plain(name).casefold()
    matches = [name for name in names if fold(name) == fold(typed)]
    return matches[0] if len(matches) == 1 else None


def _plain(name: str) -> str:
    name = re.sub(r"[\s_-]+", "", name).replace(",", ".")
    return re.sub(r"\d+(\.\d+)?", lambda digits: f"{float(digits[0]):.12g}", name)
