"""One model of source, and its dose rate by the 2D line-source formalism of AAPM TG-43."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from needletrace.core.arrays import Array

SOURCES = Path(__file__).parent / "sources"
CAPSULE_RADIUS_CM = 0.04
_ON_AXIS_CM = 1e-4


@dataclass(frozen=True)
class Source:
    """The tables as they are published, in centimetres. An angle of 0 points to the tip."""

    name: str
    dose_rate_constant_cgy_per_h_u: float
    active_length_cm: float
    radial_distances_cm: tuple[float, ...]
    radial_dose: tuple[float, ...]
    """g_L(r), for the line-source geometry function."""
    anisotropy_distances_cm: tuple[float, ...]
    anisotropy_angles_deg: tuple[float, ...]
    anisotropy: tuple[tuple[float, ...], ...]
    """F(r, θ): a row for each angle, with a number for each distance."""
    half_life_days: float | None = None
    title: str = ""
    citation: str = ""

    def __post_init__(self) -> None:
        """Raises ValueError, in words that a reader of files can pass on."""
        radii, angles = self.radial_distances_cm, self.anisotropy_angles_deg
        distances = self.anisotropy_distances_cm
        if not 0.1 < self.dose_rate_constant_cgy_per_h_u < 2 or not 0 < self.active_length_cm <= 2:
            raise ValueError("Give the dose-rate constant in cGy/(h U), and the length in cm")
        for axis in radii, angles, distances:
            if len(axis) < 2 or not all(0 <= a < b <= 180 for a, b in pairwise(axis)):
                raise ValueError("Distances and angles must rise, and be at least two each")
        if len(self.radial_dose) != len(radii):
            raise ValueError("radial_dose needs a number for each of radial_distances_cm")
        if [*map(len, self.anisotropy)] != [len(distances)] * len(angles):
            raise ValueError("anisotropy needs a row for each angle, a number for each distance")
        if not all(0 < value < 10 for row in (self.radial_dose, *self.anisotropy) for value in row):
            raise ValueError("radial_dose and anisotropy must lie between 0 and 10")
        if (angles[0], angles[-1]) != (0, 180):
            raise ValueError("The angles must run from 0 to 180 degrees")
        # The formalism defines both, so they show up a wrong unit or a transposed table.
        across = self._anisotropy_at(np.array(distances), np.full(len(distances), 90.0))
        if not np.allclose([np.interp(1, radii, self.radial_dose), *across], 1, atol=0.005):
            raise ValueError("radial_dose must be 1 at 1 cm, and anisotropy 1 at 90 degrees")

    def dose_rate(self, along_cm: Array, away_cm: Array) -> Array:
        """In cGy/(h U), at distances along the source's axis from its centre and away from it."""
        angles_deg = np.degrees(np.arctan2(away_cm, along_cm))
        return self.polar_dose_rate(np.hypot(along_cm, away_cm), angles_deg)

    def polar_dose_rate(self, radii_cm: Array, angles_deg: Array) -> Array:
        """In cGy/(h U). A column of radii and a row of angles give a table."""
        angles = np.radians(angles_deg)
        along_cm, away_cm = radii_cm * np.cos(angles), radii_cm * np.sin(angles)
        geometry = self._geometry(along_cm, away_cm) / self._geometry(np.zeros(1), np.ones(1))
        tables = self._radial_dose_at(radii_cm) * self._anisotropy_at(radii_cm, angles_deg)
        return self.dose_rate_constant_cgy_per_h_u * geometry * tables

    def _geometry(self, along_cm: Array, away_cm: Array) -> Array:
        """The angle that the source subtends, over its length and the distance from its axis."""
        half_cm = self.active_length_cm / 2
        # On the active line itself the formalism has no finite answer.
        is_beside = np.abs(along_cm) < half_cm + CAPSULE_RADIUS_CM
        away_cm = np.maximum(away_cm, np.where(is_beside, CAPSULE_RADIUS_CM, _ON_AXIS_CM))
        subtended = np.arctan2(2 * half_cm * away_cm, along_cm**2 + away_cm**2 - half_cm**2)
        return subtended / (2 * half_cm * away_cm)

    def _radial_dose_at(self, radii_cm: Array) -> Array:
        """Monotone cubics through the table, and past it an exponential.

        Straight lines between entries 2 cm apart would miss one along-away table by 0.24%.
        """
        knots_cm, table = np.array(self.radial_distances_cm), np.array(self.radial_dose)
        below, share = _between(radii_cm, self.radial_distances_cm)
        rise, slopes = np.diff(table)[below], _monotone_slopes(knots_cm, table)
        first, last = (slopes[at] * np.diff(knots_cm)[below] - rise for at in (below, below + 1))
        curve = table[below] + share * (rise + (1 - share) * ((1 - share) * first - share * last))
        (near_cm, far_cm), (near, far) = knots_cm[-2:], table[-2:]
        return curve * min(far / near, 1) ** ((radii_cm - far_cm).clip(0) / (far_cm - near_cm))

    def _anisotropy_at(self, radii_cm: Array, angles_deg: Array) -> Array:
        table = np.array(self.anisotropy)
        row, down = _between(angles_deg, self.anisotropy_angles_deg)
        column, right = _between(radii_cm, self.anisotropy_distances_cm)
        upper, lower = (
            table[at, column] * (1 - right) + table[at, column + 1] * right for at in (row, row + 1)
        )
        return upper * (1 - down) + lower * down


def _monotone_slopes(knots: Array, values: Array) -> Array:
    """Weighted harmonic means of the chords on either side, and 0 where the curve turns."""
    steps, chords = np.diff(knots), np.diff(values) / np.diff(knots)
    before, after = 2 * steps[1:] + steps[:-1], steps[1:] + 2 * steps[:-1]
    both = chords[:-1] * chords[1:]
    slopes = np.gradient(values, knots, edge_order=2 if len(knots) > 2 else 1)
    slopes[[0, -1]] *= slopes[[0, -1]] * chords[[0, -1]] > 0
    weighed = np.where(both > 0, before * chords[1:] + after * chords[:-1], np.inf)
    slopes[1:-1] = (before + after) * both / weighed
    return slopes


def _between(values: Array, axis: tuple[float, ...]) -> tuple[Array, Array]:
    """The entry below each value, and the share of the way to the next."""
    places = np.interp(values, axis, np.arange(len(axis)))
    below = np.minimum(places.astype(int), len(axis) - 2)
    return below, places - below


@cache
def shipped_sources() -> dict[str, Source]:
    paths = sorted(SOURCES.glob("*.json"))
    return {path.stem: msgspec.json.decode(path.read_bytes(), type=Source) for path in paths}
