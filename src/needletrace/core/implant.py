"""Every needle found in a volume, with the plan and the options that went into it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from needletrace.core.curve import path_length
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle, check_names, check_needle_count
from needletrace.core.plan import Deviation, Plan, deviation
from needletrace.core.verdicts import Tolerance, Verdicts, judge
from needletrace.core.version import __version__

KNOWN_TIP_MM = 5.0
"""A tip with a wider radius gets no contour until a person approves it."""
MAX_DEAD_SPACE_MM = 30


def check_dead_space(dead_space_mm: float) -> None:
    if not 0 <= dead_space_mm <= MAX_DEAD_SPACE_MM:
        raise InputError(
            f"--dead-space {dead_space_mm:g} is not from 0 to {MAX_DEAD_SPACE_MM} mm. "
            "Give the distance from the needle's tip to the end of its source channel."
        )


@dataclass(frozen=True)
class LocateSettings:
    """The options that a result was made with."""

    FILES: ClassVar = ("plan", "template", "free_lengths", "model", "pose_config")
    """The settings that are paths."""

    method: str = "default"
    count: int | None = None
    axis: str | None = None
    entry_end: str | None = None
    spacing_mm: tuple[float, ...] | None = None
    dead_space_mm: float | None = None
    plan: str | None = None
    template: str | None = None
    free_lengths: str | None = None
    model: str | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    needle_length_mm: float | None = None
    pose_frame: str | None = None
    pose_config: str | None = None


@dataclass(frozen=True)
class Implant:
    """Every needle in a volume. No needles is a result too."""

    needles: tuple[Needle, ...]
    settings: LocateSettings
    plan: Plan | None = None
    approved: tuple[str, ...] = ()
    """The names of the needles that a person has checked."""
    input_path: Path | None = None
    """None for a volume that was given in memory."""
    input_fingerprint: str | None = None
    frame_digest: str | None = None
    """Identifies the frame of reference of DICOM input. None for any other."""
    warnings: tuple[str, ...] = ()
    version: str = __version__
    networks: dict[str, str] = field(default_factory=dict)
    """The start of the SHA-256 of each network that found the needles, by name."""

    @cached_property
    def deviations(self) -> dict[str, Deviation]:
        """For each needle that the plan names, how far it lies from its planned path."""
        if self.plan is None:
            return {}
        gap_mm = self.plan.short_of_tip_mm(self.settings.dead_space_mm)
        planned = {needle.id: needle.path_mm for needle in self.plan.needles}
        return {
            needle.id: deviation(
                needle.path_mm,
                planned[needle.id],
                None if "tip-beyond-volume" in needle.flags else gap_mm,
            )
            for needle in self.needles
            if needle.id in planned
        }

    @cached_property
    def verdicts(self) -> Verdicts:
        """Each planned needle against the tolerances, worst first, as `check` judges it."""
        plan, settings = self.plan or Plan(()), self.settings
        gap_mm = plan.short_of_tip_mm(settings.dead_space_mm)
        return judge(self.needles, plan.needles, gap_mm, settings.tolerance)

    @property
    def not_found(self) -> tuple[str, ...]:
        """The names of planned needles that the image does not show."""
        planned = self.plan.needles if self.plan else ()
        return tuple(needle.id for needle in planned if needle.id not in self.deviations)

    @property
    def unplanned(self) -> tuple[str, ...]:
        """The names of found needles that the plan lacks. Empty without a plan."""
        found = self.needles if self.plan else ()
        return tuple(needle.id for needle in found if needle.id not in self.deviations)

    @property
    def why_no_rtstruct(self) -> str | None:
        """Why `save` writes no structure set, or None if it writes one."""
        if self.frame_digest is None or self.input_path is None:
            return "it needs DICOM input with positions and a frame of reference"
        if self.settings.dead_space_mm is None:
            return "it needs --dead-space MM, as a wrong guess would shift every dwell position"
        if self.needles and len(self.uncontoured) == len(self.needles):
            return "no needle's tip is known"
        return None if self.needles else "there are no needles"

    @property
    def uncontoured(self) -> dict[str, str]:
        """Why each needle that the structure set leaves out gets no contour, by name."""
        reasons = {}
        for needle in self.needles:
            if "tip-beyond-volume" in needle.flags and "tip-by-free-length" not in needle.flags:
                reasons[needle.id] = "its tip lies beyond the scan"
            elif (needle.tip_r95_mm or 0) > KNOWN_TIP_MM and needle.id not in self.approved:
                reasons[needle.id] = f"its tip may be {needle.tip_r95_mm:.0f} mm off"
            elif path_length(needle.path_mm) < (self.settings.dead_space_mm or 0) + 1:
                reasons[needle.id] = "it is no longer than the dead space"
        return reasons

    @property
    def inputs(self) -> dict[str, str | Path | None]:
        paths = {role: getattr(self.settings, role) for role in LocateSettings.FILES}
        return {"input": self.input_path, **paths}

    def with_inputs(self, paths: Mapping[str, str | Path | None]) -> Self:
        own: dict[str, Any] = {role: path and str(path) for role, path in paths.items()}
        given = own.pop("input", self.input_path)
        return replace(
            self, input_path=given and Path(given), settings=replace(self.settings, **own)
        )

    def edited(self, needles: Iterable[Needle], approved: Iterable[str] = ()) -> Self:
        """This result with a person's needles in place of its own."""
        needles, checked = tuple(needles), set(approved)
        check_needle_count(len(needles), "The result")
        check_names(needles, "The result")
        if self.plan:
            needles = tuple(map(self.plan.flagged, needles))
        return replace(
            self, needles=needles, approved=tuple(n.id for n in needles if n.id in checked)
        )
