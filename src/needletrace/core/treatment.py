"""What a clinic's export says besides its needles: dwells, organs and the dose that it expects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from needletrace.core.arrays import Array, Points, Polyline, same_fields
from needletrace.core.plan import Plan
from needletrace.core.volume import Volume


@dataclass(frozen=True)
class Dwells:
    """Where a source stops, and what it gives off there."""

    positions_mm: Points
    """(dwells, 3): the source's centre."""
    directions: Array
    """(dwells, 3): unit vectors along the source, towards the needle's tip."""
    strengths_u_h: Array
    """Air-kerma strength times time, for one fraction. 1 U is 1 µGy m²/h."""

    __eq__ = same_fields

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


@dataclass(frozen=True)
class Channel:
    """The dwells of one needle, tip first."""

    needle_id: str
    dwells: Dwells
    distances_mm: Array
    """How far the afterloader draws the source back from its furthest position, for each dwell."""

    __eq__ = same_fields


@dataclass(frozen=True)
class Treatment:
    """One fraction of a brachytherapy plan."""

    channels: tuple[Channel, ...]
    prescription_gy: float | None = None
    fractions: int = 1
    half_life_days: float | None = None
    active_length_mm: float | None = None

    @property
    def dwells(self) -> Dwells:
        return Dwells.joined([channel.dwells for channel in self.channels])


@dataclass(frozen=True)
class Structure:
    """A target or an organ, as closed outlines in parallel planes. One in another is a hole."""

    name: str
    is_target: bool
    outlines_mm: tuple[Polyline, ...]


@dataclass(frozen=True)
class DoseSamples:
    """Voxels of a planning system's dose."""

    points_mm: Points
    doses_gy: Array


@dataclass(frozen=True)
class Export:
    """A planning system's account of one implant. Only the images and the needles are required."""

    volume: Volume
    plan: Plan
    """The clinic's own reconstruction of each needle."""
    treatment: Treatment | None = None
    structures: tuple[Structure, ...] = ()
    stored_dose: DoseSamples | None = None
    no_treatment: str = "there is no plan with dwell times"
    no_stored_dose: str = "there is no RTDOSE"
    warnings: tuple[str, ...] = ()
    digest: str = ""
    """Changes with any byte of the structure set, the plan or the dose."""
