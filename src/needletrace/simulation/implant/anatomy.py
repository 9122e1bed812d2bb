"""The tissue round an implant, and everything in it that can be mistaken for a needle."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array
from needletrace.simulation.implant.echoes import Canvas, Echo
from needletrace.simulation.implant.profiles import Wave, within
from needletrace.simulation.implant.scanner import TransrectalScanner

TEXTURE_SCALES_MM = (1.0, 3.0, 9.0)


@dataclass(frozen=True)
class Body:
    """A reflector with an extent along the probe: a calcification, a fascia or a pocket of gas."""

    echo: Echo
    start_z_mm: float
    end_z_mm: float
    drift: tuple[float, float] = (0.0, 0.0)
    """Its (x, height) move for each millimetre of z."""
    shadow_db: float = 0.0
    shadow_mm: float = 1.0

    def paint(self, canvas: Canvas, z_mm: float, elevation_mm: float) -> None:
        share = within(z_mm, self.start_z_mm, self.end_z_mm, elevation_mm)
        if share < 0.02:
            return
        from_middle_mm = z_mm - (self.start_z_mm + self.end_z_mm) / 2
        echo = replace(
            self.echo,
            x_mm=self.echo.x_mm + self.drift[0] * from_middle_mm,
            height_mm=self.echo.height_mm + self.drift[1] * from_middle_mm,
            level_db=self.echo.level_db + 20 * np.log10(share),
        )
        canvas.paint(echo)
        canvas.shade(echo, self.shadow_db * share, self.shadow_mm, 0.8)


class Pelvis:
    """A gland between the rectal wall and the bladder. Levels are in dB above the gland's."""

    def __init__(self, scanner: TransrectalScanner, last_z_mm: float, rng: Generator) -> None:
        self._scanner = scanner
        self.base_z_mm = last_z_mm * rng.uniform(0.6, 0.88)
        self.rectal_wall_mm = scanner.probe_radius_mm + rng.uniform(3, 7)
        self._radii_mm = rng.uniform([17, 12, 18], [27, 19, 26])
        self._centre_mm = np.array(
            [
                rng.normal(0, 1.2),
                self.rectal_wall_mm + 1.5 + self._radii_mm[1],
                self.base_z_mm - self._radii_mm[2] + 2,
            ]
        )
        self._fat_db, self._wall_db = rng.uniform(1, 10), rng.uniform(3, 14)
        self._wall_layers = Wave(rng, rng.uniform(2, 6), 3.0)
        self._texture_db = rng.uniform([0.5, 1.0, 1.0], [2.8, 3.0, 3.5])
        self._textures = [self._texture(scale, last_z_mm, rng) for scale in TEXTURE_SCALES_MM]
        self._urethra_bend = rng.uniform(0.001, 0.012)
        self._urethra_slope = rng.normal([0, 0.05], [0.02, 0.08])
        self._urethra_lift_mm = rng.uniform(-2, 5)
        self._catheter = self._draw_catheter(rng) if rng.random() < 0.8 else None
        self._catheter_fading = Wave(rng, 4.0, 25), Wave(rng, 3.5, 18)
        self.bodies = [*self._calcifications(rng), *self._fasciae(last_z_mm, rng)]

    def offside(self, x_mm: float, height_mm: float) -> float:
        """Below 1 over the gland's widest section, and above 1 beside it."""
        return float(np.hypot(*(([x_mm, height_mm] - self._centre_mm[:2]) / self._radii_mm[:2])))

    def urethra_path(self, last_z_mm: float) -> Array:
        depths = np.linspace(0, last_z_mm, 20)
        return np.array([[*self._urethra(z_mm), z_mm] for z_mm in depths])

    def tissue_db(self, z_mm: float) -> Array:
        """The tissue's mean level in beam space."""
        ranges, angles = self._scanner.ranges_mm[::3, None], self._scanner.angles_rad[::3]
        x_mm, height_mm = ranges * np.sin(angles), ranges * np.cos(angles)
        coarse, medium, fine = (self._texture_at(index, z_mm, x_mm.shape) for index in (2, 1, 0))

        def inside(centre: Array, radii: Array) -> Array:
            offsets = zip((x_mm, height_mm, z_mm), centre.tolist(), radii.tolist(), strict=True)
            reach = sum(((at - middle) / radius) ** 2 for at, middle, radius in offsets)
            return (0.5 + (1 + 0.03 * coarse - reach) * 4).clip(0, 1)

        level = self._fat_db * (1 - inside(self._centre_mm, self._radii_mm))
        bladder = self._centre_mm + np.array([0, 14, self._radii_mm[2] + 15])
        level -= (self._fat_db + 16) * inside(bladder, np.array([24.0, 20, 20]))
        past_wall_mm = ranges - self.rectal_wall_mm + 0.25 * coarse
        level += (self._wall_db - self._fat_db / 2) * np.exp(
            -((past_wall_mm / 1.3) ** 2).clip(0, 30)
        )
        layers = np.array([self._wall_layers(at) for at in ranges[:, 0]], np.float32)
        level += (layers[:, None] - 3) * (-past_wall_mm).clip(0, 1)
        level += coarse + medium + fine
        return cv2.resize(level.astype(np.float32), self._scanner.shape[::-1])

    def paint(self, canvas: Canvas, z_mm: float) -> None:
        for body in self.bodies:
            body.paint(canvas, z_mm, self._scanner.elevation_mm)
        if self._catheter is None:
            return
        near_wall, diameter_mm = self._catheter
        x_mm, height_mm = self._urethra(z_mm)
        near, far = (fading(z_mm) for fading in self._catheter_fading)
        repeats = tuple(
            (behind, aside, level + far - near) for behind, aside, level in near_wall.repeats
        )
        echo = replace(
            near_wall,
            x_mm=x_mm,
            height_mm=height_mm - diameter_mm / 2,
            level_db=near_wall.level_db + near,
            repeats=repeats,
        )
        canvas.paint(echo)
        canvas.shade(echo, 6.0, diameter_mm / 2, diameter_mm + 1)

    def _urethra(self, z_mm: float) -> Array:
        from_middle_mm = z_mm - self._centre_mm[2]
        lift_mm = self._urethra_lift_mm + self._urethra_bend * from_middle_mm**2
        return self._centre_mm[:2] + self._urethra_slope * from_middle_mm + [0, lift_mm]

    def _draw_catheter(self, rng: Generator) -> tuple[Echo, float]:
        """A tube far wider than a needle, with an echo from each face of its two walls."""
        diameter_mm, wall_mm = rng.uniform(3.5, 6), rng.uniform(0.8, 1.6)
        if rng.random() < 0.2:  # Filled with aerated gel, it is one thick, bright mass.
            width_mm, thickness_mm = rng.uniform([0.6, 0.35], [1.2, 0.9])
            mass = Echo(0, 0, rng.uniform(14, 26), width_mm, thickness_mm, comet_db=-8, comet_mm=4)
            return mass, diameter_mm
        brightest_db, near_db = rng.uniform(10, 24), rng.choice([0, rng.uniform(-14, 0)])
        faces = (
            (wall_mm, rng.normal(0, 0.2), rng.uniform(-12, 2)),
            (diameter_mm - wall_mm, rng.normal(0, 0.2), rng.uniform(-14, -2) - near_db),
            (diameter_mm, rng.normal(0, 0.2), rng.uniform(-5, 0) - near_db),
        )
        width_mm, thickness_mm = rng.uniform(0.25, 1.0), rng.uniform(0.05, 0.3)
        echo = Echo(0, 0, brightest_db + near_db, width_mm, thickness_mm, repeats=faces)
        return replace(echo, bow_per_mm=rng.uniform(-0.05, 0.1)), diameter_mm

    def _calcifications(self, rng: Generator) -> Iterator[Body]:
        for _ in range(rng.integers(0, 9)):
            x_mm, height_mm, z_mm = self._centre_mm + rng.normal(0, 0.35, 3) * self._radii_mm
            height_mm = max(height_mm, self.rectal_wall_mm + 2)
            size_mm, length_mm = rng.uniform(0.2, 1.2), rng.uniform(1, 7)
            echo = Echo(
                x_mm, height_mm, rng.uniform(10, 26), size_mm, size_mm * rng.uniform(0, 0.6)
            )
            drift = rng.normal(0, 0.25), rng.normal(0, 0.25)
            yield Body(echo, z_mm, z_mm + length_mm, drift, rng.uniform(0, 10) * size_mm, size_mm)

    def _fasciae(self, last_z_mm: float, rng: Generator) -> Iterator[Body]:
        """Mirror-like sheets outside the gland, bright where they face the probe."""
        for _ in range(rng.integers(4, 22)):
            angle = rng.uniform(-1.2, 1.2)
            range_mm = rng.uniform(self._scanner.probe_radius_mm, self._scanner.reach_mm)
            x_mm, height_mm = range_mm * np.sin(angle), range_mm * np.cos(angle)
            if self.offside(x_mm, height_mm) < 0.9:
                continue
            level_db, start_mm = self._fat_db + rng.uniform(3, 13), rng.uniform(-10, last_z_mm)
            sizes_mm = rng.uniform(1.0, 3.5), rng.uniform(0, 0.4)
            echo = Echo(x_mm, height_mm, level_db, *sizes_mm, rng.normal(0, 0.15))
            drift = rng.normal(0, 0.2), rng.normal(0, 0.2)
            yield Body(echo, start_mm, start_mm + rng.uniform(4, 25), drift)

    def _texture(self, scale_mm: float, last_z_mm: float, rng: Generator) -> Array:
        """Random cells, twice as long along the probe as they are deep."""
        counts = np.array([last_z_mm / 2, 60, 55]) / scale_mm + 3
        return rng.standard_normal(tuple(counts.astype(int)), dtype=np.float32)

    def _texture_at(self, index: int, z_mm: float, shape: tuple[int, ...]) -> Array:
        layer, part = divmod(z_mm / (2 * TEXTURE_SCALES_MM[index]), 1)
        before, after = self._textures[index][int(layer) : int(layer) + 2]
        cells = np.cos(part * np.pi / 2) * before + np.sin(part * np.pi / 2) * after
        cells = (self._texture_db[index] * cells).astype(np.float32)
        return cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_CUBIC)
