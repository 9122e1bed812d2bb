"""Simulated tissue in beam space, full of things that could be mistaken for a needle."""

import math

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.simulation.imaging.levels import bell, decay, gain, power, step
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.probe import Probe


class Anatomy:
    """Builds `level_db`, the diffuse echo about its mean, and `bright`, linear reflectors."""

    def __init__(self, draw: Draws, probe: Probe) -> None:
        self._draw, self._probe = draw, probe
        self.level_db = np.zeros(probe.shape, np.float32)
        self.bright = np.zeros(probe.shape, np.float32)
        # Nothing alive is as straight as a needle.
        self._warped_x = probe.x + self._field(6, 6) * draw.between(0, 0.035)
        self._warp_y = self._field(6, 6) * draw.between(0, 0.035)
        self._rough = self._field(40, 36)
        self._patchy = self._field(8, 10)

    def add_everything(self) -> None:
        """A whole scene, for use without a real background."""
        draw = self._draw
        self._add_texture()
        for probability, add in (
            (0.14, self.add_gland_in_water),
            (0.45, self.add_organ),
            (0.45, self.add_organ),
            (0.3, self.add_organ),
            (0.35, self._add_layers),
            (0.55, self._add_floor),
            (0.3, self.add_fascia),
            (0.3, self.add_fascia),
            (0.35, self.add_bright_patch),
            (0.5, self._add_point_scatterers),
            (0.6, self._add_near_field),
            (0.45, self._add_edge_glare),
            *[(0.4, self.add_streak)] * 4,
        ):
            if draw.chance(probability):
                add()

    def add_a_few_distractors(self) -> None:
        """For use over a real background, which has many of its own."""
        for probability, add in (
            (0.1, self.add_organ),
            (0.25, self.add_fascia),
            (0.15, self.add_bright_patch),
            *[(0.15, self.add_streak)] * 3,
        ):
            if self._draw.chance(probability):
                add()

    def reflectors(self) -> Array:
        """The bright structures, made uneven and blurred."""
        draw = self._draw
        beads_db = self._field(56, 40) * draw.between(0, 5) + self._field(16, 16) * draw.between(
            0, 4
        )
        return self._probe.blur(self.bright * power(beads_db - 2))

    def attenuation_db(self) -> Array:
        """The loss with depth, a mis-set gain curve, and beams lost to poor contact."""
        draw, probe = self._draw, self._probe
        depth = probe.depth / probe.fan.reach
        far = step((depth - draw.between(0.55, 1)) / draw.between(0.04, 0.2))
        loss_db = far * -draw.maybe(0.6, 0, 30) + (depth - 0.4) * draw.around(6)
        band = step((draw.between(0.04, 0.25) - np.abs(probe.beam - draw.around(1.1))) / 0.04)
        below = step((depth - draw.between(-0.2, 0.6)) / 0.04)
        return loss_db - draw.maybe(0.25, 5, 22) * band * below

    def add_organ(self, touching: Pair | None = None) -> None:
        """A round body, darker or brighter than its surroundings, often with a bright capsule."""
        draw = self._draw
        radius = draw.scale(0.04, 0.55)
        x_share, y = draw.between(0.1, 0.9), draw.between(0.15, 0.8)
        if touching:
            bearing_rad = draw.between(0, math.pi)
            x_share = (touching[0] + 0.9 * radius * math.cos(bearing_rad)) / self._probe.fan.aspect
            y = touching[1] + 0.6 * radius * math.sin(bearing_rad)
        outside = self._distance_outside_oval(radius, x_share, y)
        contrast_db = draw.between(-22, 26) * (0.5 if radius > 0.25 else 1)
        self.level_db += step(-outside / draw.scale(0.002, 0.012)) * contrast_db
        if draw.chance(0.6):
            capsule_db = draw.between(8, 30) + self._patchy * draw.around(6)
            self.bright += bell(outside / draw.scale(0.002, 0.013)) * power(capsule_db)

    def add_capsule(self, through: Pair, level_db: float) -> None:
        """An organ whose thick, bright wall passes through a point, as a kidney's does."""
        draw = self._draw
        radius, flatness = draw.scale(0.1, 0.5), draw.between(0.45, 1)
        bearing_rad = draw.between(-0.3, math.pi + 0.3)
        across = (self._probe.x - through[0]) / radius - math.cos(bearing_rad)
        down = (self._probe.y - through[1]) / (radius * flatness) - math.sin(bearing_rad)
        outside = (cv2.magnitude(across, down) - 1) * radius * flatness
        outside += self._rough * draw.between(0, 0.005) + self._patchy * draw.between(0, 0.008)
        self.level_db += step(-outside / 0.005) * draw.between(-12, 6)
        self.bright += bell(outside / draw.scale(0.003, 0.013)) * power(
            level_db + self._patchy * draw.around(4)
        )
        if draw.chance(0.4):  # A bright core, with one sharp edge.
            core = step(-outside / 0.02 - 2) * step(down * draw.between(15, 60))
            self.level_db += core * draw.between(6, 18)

    def add_fascia(self) -> None:
        """A sheet that crosses the whole image."""
        draw = self._draw
        below = self._distance_below_sheet(draw.between(0.08, 0.9))
        self.bright += self._sheet(below, draw.scale(0.002, 0.009), draw.between(8, 28))

    def add_bright_patch(self) -> None:
        draw, probe = self._draw, self._probe
        across = (self._warped_x - draw.between(0, probe.fan.aspect)) / draw.between(0.1, 0.5)
        down = (probe.y + self._warp_y - draw.between(0.2, 0.8)) / draw.between(0.05, 0.25)
        inside = 1 - cv2.magnitude(across, down) + 0.25 * self._patchy + 0.08 * self._rough
        self.level_db += step(inside / draw.between(0.04, 0.2)) * draw.between(8, 26)

    def add_streak(self) -> None:
        """A short bright line or blob that no shaft joins to the edge."""
        draw = self._draw
        tilt_rad = draw.around(0.4 if draw.chance(0.6) else 1.5)
        along, across = self._axes(draw.between(0.1, 0.9), draw.between(0.08, 0.85), tilt_rad)
        across += along * along * draw.maybe(0.7, -2, 2) + self._rough * draw.between(0, 0.003)
        length = draw.scale(0.004, 0.12)
        ends = bell(along / length) if draw.chance(0.6) else step((length - np.abs(along)) / 0.005)
        self.bright += bell(across / draw.scale(0.002, 0.009)) * ends * gain(draw.between(8, 30))

    def add_old_track(self, level_db: float) -> None:
        """The beaded line of air that an earlier insertion leaves."""
        draw = self._draw
        side = draw.sign()
        tilt_rad = side * draw.between(0.1, 0.9)
        along, across = self._axes(draw.between(0.2, 0.8), draw.between(0.15, 0.7), tilt_rad)
        back = along * -side
        stretch = step(back / 0.015) * step((draw.between(0.1, 0.7) - back) / 0.03)
        line = bell(
            (across + self._rough * draw.between(0.0005, 0.002)) / draw.scale(0.0015, 0.005)
        )
        self.bright += line * stretch * power(level_db + self._rough * draw.between(2, 5))

    def _add_texture(self) -> None:
        for probability, rows, columns, strength_db in (
            (1, 4, 4, 4),
            (1, 9, 8, 3),
            (0.6, 28, 18, 3.5),
            (0.4, 64, 24, 4),
        ):
            if self._draw.chance(probability):
                self.level_db += self._field(rows, columns) * self._draw.between(0, strength_db)

    def add_gland_in_water(self) -> None:
        draw = self._draw
        radius = draw.between(0.35, 0.7)
        outside = self._distance_outside_oval(
            radius, draw.between(0.4, 0.6), draw.between(0.35, 0.6)
        )
        self.level_db -= step(outside / draw.scale(0.002, 0.008)) * draw.between(15, 40)

    def _add_layers(self) -> None:
        """Muscle fibres or fat."""
        draw, probe = self._draw, self._probe
        tilt_rad = draw.maybe(0.7, -0.5, 0.5)
        height = (probe.y + self._warp_y) * math.cos(tilt_rad) + self._warped_x * math.sin(tilt_rad)
        knots = draw.rng.standard_normal((200, 12), np.float32)
        layers = cv2.remap(
            knots,
            probe.x * draw.between(3, 9),
            height * draw.between(50, 100) + 60,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REFLECT,
        )
        where = step(self._field(4, 4) * 3 + 0.5)
        self.level_db += np.maximum(layers, -0.4) * where * draw.between(2, 8)

    def _add_floor(self) -> None:
        """A bone or the bottom of a phantom: bright, with repeats and darkness beneath."""
        draw, probe = self._draw, self._probe
        below, level_db = self._distance_below_sheet(draw.between(0.5, 0.95)), draw.between(12, 46)
        self.bright += self._sheet(below, draw.scale(0.002, 0.012), level_db)
        if draw.chance(0.35):  # Its mirror image, or a second wall, branches off it.
            branch = below - (probe.x - draw.between(0, probe.fan.aspect)) * draw.around(0.3)
            self.bright += self._sheet(
                branch, draw.scale(0.002, 0.008), level_db - draw.between(0, 10)
            )
        if draw.chance(0.6):
            repeats = np.square(np.square(np.cos(below * (math.pi / draw.between(0.015, 0.04)))))
            facing = bell((probe.beam - draw.around(0.6)) / draw.between(0.08, 0.5))
            fading = decay(below / draw.between(0.008, 0.03)) * (below > 0)
            self.bright += repeats * repeats * facing * fading * gain(level_db)
        if draw.chance(0.7):
            beneath = step((below + draw.maybe(0.4, 0, 0.2)) / draw.scale(0.005, 0.03))
            self.level_db -= beneath * draw.between(10, 35)

    def _add_point_scatterers(self) -> None:
        draw, probe = self._draw, self._probe
        count = int(draw.scale(20, 800))
        rows, columns = draw.rng.integers(probe.shape[0], size=(2, count))
        strength = 3 * probe.cell_area * (probe.shape[0] / 256) ** 2
        levels_db = draw.between(8, 19) + 3 * draw.rng.standard_normal(count)
        self.bright[rows, columns] += strength * power(levels_db)

    def _add_near_field(self) -> None:
        """Rings that follow the probe's face."""
        draw, depth = self._draw, self._probe.depth
        rings_db = draw.between(5, 28) + 5 * draw.wave(depth, draw.between(80, 300))
        self.bright += power(rings_db) * decay(depth / draw.scale(0.004, 0.035))
        if draw.chance(0.4):
            skin = bell((depth - draw.between(0.05, 0.22) + 0.3 * self._warp_y) / 0.003)
            self.bright += skin * power(draw.between(4, 16) + 3 * self._patchy)

    def _add_edge_glare(self) -> None:
        draw, probe = self._draw, self._probe
        edges = bell((np.abs(probe.beam) - 1) / draw.between(0.1, 0.35))
        edges *= step(probe.beam * (5 * draw.sign()) + draw.between(0, 6))
        self.level_db += edges * bell(probe.depth / draw.between(0.1, 0.5)) * draw.between(5, 28)

    def _sheet(self, below: Array, width: float, level_db: float) -> Array:
        """An interface, sometimes in two layers, and often bright over only part of its length."""
        draw = self._draw
        across = self._probe.x - self._probe.fan.aspect / 2
        profile = bell(below / width)
        if draw.chance(0.4):
            second = below - draw.between(0.015, 0.05) - across * draw.around(0.06)
            profile += bell(second / (width * draw.between(0.6, 1.6))) * gain(draw.between(-12, 0))
        along_db = level_db + self._patchy * draw.around(5)
        if draw.chance(0.5):
            lost = step((across * draw.sign() - draw.around(0.5)) / draw.between(0.03, 0.15))
            along_db -= lost * draw.between(10, 30)
        return profile * power(along_db)

    def _distance_below_sheet(self, height: float) -> Array:
        draw = self._draw
        along, below = self._axes(0.5, height, draw.around(0.2 if draw.chance(0.5) else 0.55))
        below += along * along * draw.maybe(0.6, -0.3, 0.3) + self._rough * draw.between(0, 0.003)
        return below + self._warp_y if draw.chance(0.6) else below

    def _distance_outside_oval(self, radius: float, x_share: float, y: float) -> Array:
        draw = self._draw
        along, across = self._axes(x_share, y, draw.around(0.6))
        minor = radius * draw.between(0.4, 1)
        along += self._warped_x - self._probe.x
        ring = cv2.magnitude(along / radius, (across + self._warp_y) / minor)
        return (ring - 1) * minor + self._rough * draw.between(0, 0.006)

    def _axes(self, x_share: float, y: float, tilt_rad: float) -> tuple[Array, Array]:
        """Distances along and below a line through a point."""
        dx, dy = self._probe.x - x_share * self._probe.fan.aspect, self._probe.y - y
        cos, sin = math.cos(tilt_rad), math.sin(tilt_rad)
        return dx * cos + dy * sin, dy * cos - dx * sin

    def _field(self, rows: int, columns: int) -> Array:
        return self._draw.field(self._probe.shape, rows, columns)
