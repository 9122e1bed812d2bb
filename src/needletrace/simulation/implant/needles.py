"""Where an implant's needles run, and how each of them echoes."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array
from needletrace.core.curve import distances_to_path
from needletrace.simulation.implant.anatomy import Pelvis
from needletrace.simulation.implant.echoes import Echo
from needletrace.simulation.implant.profiles import Wave, within

PITCH_MM = 5.0
COLUMNS = "AaBbCcDdEeFfG"
CLOSEST_MM = 2.2
"""Between two needles' axes, when they are nearly touching."""
CATHETER_CLEARANCE_MM = 4.0


@dataclass(frozen=True)
class Make:
    """What one implant's needles have in common: steel or plastic, hollow or filled."""

    level_db: float
    fading_db: float
    width_mm: float
    thickness_mm: float
    wings_db: float
    wings_mm: float
    split_mm: float
    far_wall_mm: float
    far_wall_db: float
    repeat_mm: float
    repeat_db: float
    comet_db: float
    comet_mm: float
    shadow_db: float

    @classmethod
    def draw(cls, rng: Generator) -> Make:
        def sometimes(chance: float, low: float, high: float, otherwise: float) -> float:
            return rng.uniform(low, high) if rng.random() < chance else otherwise

        return cls(
            level_db=rng.uniform(19, 31),
            fading_db=rng.uniform(1.5, 4.0),
            width_mm=rng.uniform(0.1, 0.4),
            thickness_mm=sometimes(0.35, 0.1, 0.35, 0.0),
            wings_db=sometimes(0.6, -14, -3, -60),
            wings_mm=rng.uniform(0.4, 1.0),
            split_mm=sometimes(0.25, 0.2, 0.6, 0.0),
            far_wall_mm=rng.uniform(0.7, 1.9),
            far_wall_db=sometimes(0.45, -15, -1, -60),
            repeat_mm=rng.uniform(0.8, 3.2),
            repeat_db=sometimes(0.65, -13, -4, -60),
            comet_db=sometimes(0.65, -20, -5, -60),
            comet_mm=float(np.exp(rng.uniform(np.log(1.5), np.log(14)))),
            shadow_db=sometimes(0.6, 0.5, 3.5, 0.0),
        )


class ImplantedNeedle:
    """A needle that enters through a template hole and bends on its way to its tip."""

    def __init__(self, hole: str, course: Array, tip_z_mm: float, make: Make, rng: Generator):
        """`course` holds the (x, height) coefficients of a cubic in z, lowest power first."""
        self.hole, self.tip_z_mm, self.make = hole, tip_z_mm, make
        self._course, self._slipped_mm = course, 0.0
        self._level_db = make.level_db + rng.normal(0, 2.5)
        self._fading = Wave(rng, make.fading_db, rng.uniform(8, 30))
        self._tip_glint_db = rng.choice([0.0, rng.uniform(-5, 6)])
        self._tilt = rng.normal(0, 0.1)
        self._bow_per_mm = rng.uniform(-0.005, 0.03)
        self._tail_change = Wave(rng, 4.0, 20)
        self._repeat_change = Wave(rng, 3.0, 15)
        self._repeat_drift = rng.normal(0, 0.1)

    def slip(self, deeper_mm: float) -> None:
        """Along its track. The changes in its echo go with it."""
        self.tip_z_mm += deeper_mm
        self._slipped_mm += deeper_mm

    def position(self, z_mm: Array | float) -> Array:
        """(x, height) at each depth."""
        return np.polynomial.polynomial.polyval(z_mm, self._course).T

    def path(self, last_z_mm: float) -> Array:
        """(x, height, z) from the tip, or from the last slice if that comes first, to z = 0."""
        end_mm = min(self.tip_z_mm, last_z_mm)
        depths = np.linspace(end_mm, 0, int(end_mm / 2.5) + 2)
        return np.column_stack([self.position(depths), depths])

    def share(self, z_mm: float, elevation_mm: float) -> float:
        """How much of the slice's thickness the needle fills."""
        return within(z_mm, -np.inf, self.tip_z_mm, elevation_mm)

    def echo(self, z_mm: float, share: float, rng: Generator) -> Echo:
        make = self.make
        x_mm, height_mm = self.position(z_mm) + rng.normal(0, [0.12, 0.04])
        own_mm = z_mm - self._slipped_mm
        level_db = self._level_db + self._fading(own_mm) + rng.normal(0, 1.2) + 20 * np.log10(share)
        level_db += self._tip_glint_db * within(z_mm, self.tip_z_mm - 3, np.inf, 1.0)
        return Echo(
            x_mm,
            height_mm,
            level_db,
            make.width_mm * rng.uniform(0.7, 1.4),
            make.thickness_mm,
            self._tilt + rng.normal(0, 0.04),
            self._bow_per_mm,
            make.wings_db + rng.normal(0, 2),
            make.wings_mm,
            make.split_mm * rng.uniform(0.3, 1.3),
            self._repeats(own_mm, level_db, rng),
            min(make.comet_db + self._tail_change(own_mm), -3.0),
            make.comet_mm,
        )

    def _repeats(
        self, z_mm: float, level_db: float, rng: Generator
    ) -> tuple[tuple[float, float, float], ...]:
        make = self.make
        repeats = [(make.far_wall_mm, rng.normal(0, 0.15), make.far_wall_db + rng.normal(0, 2.5))]
        first_db = make.repeat_db + self._repeat_change(z_mm)
        for order in range(1, 6):
            behind_mm = order * make.repeat_mm
            aside_mm = self._repeat_drift * behind_mm + rng.normal(0, 0.15)
            repeats.append((behind_mm, aside_mm, first_db * order**0.8 + rng.normal(0, 2)))
        return tuple(repeat for repeat in repeats if level_db + repeat[2] > -6)


def implant(
    count: int, anatomy: Pelvis, first_row_mm: float, last_z_mm: float, rng: Generator
) -> list[ImplantedNeedle]:
    """`count` needles in and round the gland, clear of the urethra and of one another."""
    make = Make.draw(rng)
    common_slope = rng.normal(0, [0.02, 0.04])
    wander = rng.uniform(0.4, 1.3)
    tip_spread_mm = rng.choice([rng.uniform(0.5, 3), rng.uniform(3, 9)])
    catheter = anatomy.urethra_path(last_z_mm)
    needles: list[ImplantedNeedle] = []
    paths: list[Array] = []
    for hole, start in _holes(anatomy, first_row_mm, rng):
        if len(needles) == count:
            break
        tip_z_mm = anatomy.base_z_mm + 3 - abs(rng.normal(0, tip_spread_mm)) + rng.normal(0, 1)
        course = _course(start, common_slope, wander, rng)
        needle = ImplantedNeedle(hole, course, max(tip_z_mm, 0.4 * anatomy.base_z_mm), make, rng)
        path = needle.path(last_z_mm)
        if (
            np.hypot(path[:, 0], path[:, 1]).min() > anatomy.rectal_wall_mm + 1
            and distances_to_path(path, catheter).min() > CATHETER_CLEARANCE_MM
            and all(distances_to_path(path, other).min() > CLOSEST_MM for other in paths)
        ):
            needles.append(needle)
            paths.append(path)
    return needles


def _holes(anatomy: Pelvis, first_row_mm: float, rng: Generator) -> list[tuple[str, Array]]:
    """Every hole that the scanner sees, in the order of use: over the gland first."""
    holes = [
        (f"{letter}{1 + row / 2:g}", np.array([(at - 6) * PITCH_MM, first_row_mm + row * PITCH_MM]))
        for at, letter in enumerate(COLUMNS)
        for row in range(9)
    ]
    holes = [(name, at) for name, at in holes if abs(at[0]) < 1.6 * at[1] and np.hypot(*at) < 58]
    return sorted(holes, key=lambda hole: max(anatomy.offside(*hole[1]), 1) + rng.uniform(0, 0.2))


def _course(start: Array, common_slope: Array, wander: float, rng: Generator) -> Array:
    """A bevel bends a needle steadily one way; one needle in seven is badly deflected."""
    wander *= 2.2 if rng.random() < 1 / 7 else 1.0
    offset, slope, bend, twist = rng.normal(0, wander, (4, 2)) * [[0.6], [0.022], [4e-4], [3e-6]]
    return np.stack([start + offset, common_slope + slope, bend, twist])
