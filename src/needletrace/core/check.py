"""What a second check of an implant found."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from needletrace.core.arrays import Pair
from needletrace.core.needle import Needle
from needletrace.core.verdicts import VERDICTS, NeedleVerdict, Tolerance, Verdict, worst
from needletrace.core.version import __version__

type Measures = dict[str, float | None]
"""By names such as `D90_gy`. None where the structure is too small, or there is no prescription."""
MEASURES_BY_ROLE = {
    "target": ("D90_gy", "V100_percent", "V150_percent", "V200_percent"),
    "organ": ("D10_gy", "D0.1cc_gy", "D2cc_gy"),
}


@dataclass(frozen=True)
class CheckSettings:
    """The options of `check`, which describes each."""

    FILES: ClassVar = ("free_lengths", "template", "model", "source_file")
    """The settings that are paths."""

    dead_space_mm: float
    tolerance: Tolerance = field(default_factory=Tolerance)
    source: str | None = None
    """The name of a shipped source."""
    source_file: str | None = None
    prescription_gy: float | None = None
    targets: tuple[str, ...] = ()
    free_lengths: str | None = None
    needle_length_mm: float | None = None
    template: str | None = None
    entry_end: str | None = None
    model: str | None = None


@dataclass(frozen=True)
class StructureDose:
    role: Literal["target", "organ"]
    volume_cc: float
    planned: Measures
    found: Measures
    """With the dwells moved on to the found needles."""
    found_range: dict[str, Pair | None]
    """With each tip anywhere within its own doubt."""
    planned_histogram: tuple[float, ...]
    """The percentage of the volume that gets each multiple of `histogram_step_gy`, from 0."""
    found_histogram: tuple[float, ...]


@dataclass(frozen=True)
class DoseEffect:
    """Doses are for one fraction."""

    source: str
    rtdose_within_2_percent: float | None
    """The share of the stored dose's voxels that were reproduced. None without a stored dose."""
    prescription_gy: float | None
    fractions: int
    unmoved: tuple[str, ...]
    """Needles whose dwells stay as planned, since the image does not place them."""
    histogram_step_gy: float
    structures: dict[str, StructureDose]

    @property
    def summary(self) -> str:
        words = f"The source is {self.source}, as given; no RTDOSE confirms it."
        if share := self.rtdose_within_2_percent:
            percent = math.floor(share * 1e4) / 100
            words = f"{self.source} reproduces the RTDOSE within 2% in {percent:g}% of voxels."
        if self.prescription_gy:
            words += f" The prescription is {self.prescription_gy:.4g} Gy."
        return words + f" Doses are for one of {self.fractions} fractions." * (self.fractions > 1)


def measure_rows(structure: StructureDose) -> list[tuple[str, str, str, str]]:
    """The measures that matter for it, as text: each one's name, planned, found and range."""
    rows = []
    for key in MEASURES_BY_ROLE[structure.role]:
        name, _, unit = key.partition("_")
        unit = " Gy" if unit == "gy" else "%"
        if spread := structure.found_range[key]:
            planned, found = (
                f"{each[key]:.1f}{unit}" for each in (structure.planned, structure.found)
            )
            rows.append((name, planned, found, "{:.1f} to {:.1f}".format(*spread)))
    return rows


@dataclass(frozen=True)
class Check:
    """A clinic's needles against those that the image shows."""

    needles: tuple[NeedleVerdict, ...]
    """One for each of the clinic's contours, worst first."""
    common_shift_mm: tuple[float, float, float] | None
    findings: tuple[str, ...]
    found: tuple[Needle, ...]
    """Under their contours' names. One without a contour is flagged `unplanned`."""
    dose: DoseEffect | None
    no_dose: str | None
    """Why there is no dose."""
    settings: CheckSettings
    warnings: tuple[str, ...] = ()
    input_path: Path | None = None
    """None for an export that was given in memory."""
    input_fingerprint: str | None = None
    version: str = __version__
    networks: dict[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        """The worst needle's. It is not `agrees` while the image shows a needle without contour."""
        verdict = worst(needle.verdict for needle in self.needles)
        return "unverified" if verdict == "agrees" and self.unplanned else verdict

    @property
    def unplanned(self) -> tuple[str, ...]:
        return tuple(needle.id for needle in self.found if "unplanned" in needle.flags)

    @property
    def tally(self) -> dict[str, int]:
        return {name: sum(each.verdict == name for each in self.needles) for name in VERDICTS}

    @property
    def summary(self) -> str:
        """The verdict in a sentence or two."""
        differ, unverified, agree = self.tally.values()
        limits = self.settings.tolerance
        within = f"{limits.shaft_mm:g} mm sideways and {limits.depth_mm:g} mm in depth"
        shafts = sum(e.verdict == "unverified" and e.shaft == "agrees" for e in self.needles)
        opening = (
            f"{differ} of {len(self.needles)} needles differ{'s' * (differ == 1)} from the contours"
            if differ
            else "No needle is shown to differ from its contour"
        )
        parts = [f"{agree} agree{'s' * (agree == 1)}"]
        parts += [
            f"{shafts} agree{'s' * (shafts == 1)} sideways, with the depth unverified"
        ] * bool(shafts)
        parts += [f"{unverified - shafts} could not be verified"] * (unverified > shafts)
        return f"{opening}, at {within}. {'; '.join(parts)}."

    @property
    def inputs(self) -> dict[str, str | Path | None]:
        paths = {role: getattr(self.settings, role) for role in CheckSettings.FILES}
        return {"input": self.input_path, **paths}
