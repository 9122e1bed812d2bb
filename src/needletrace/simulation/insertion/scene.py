"""One probe over one piece of tissue, which can be rendered at any moment of an insertion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.simulation.imaging.backgrounds import Background, pick, tissue_patch, whole_view
from needletrace.simulation.imaging.levels import bell, decibels, gain, power
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.anatomy import Anatomy
from needletrace.simulation.insertion.display import Display
from needletrace.simulation.insertion.moment import SHAFT_POINTS, Moment
from needletrace.simulation.insertion.needle_echo import NeedleEcho
from needletrace.simulation.insertion.needle_path import NeedlePath, draw_path
from needletrace.simulation.insertion.obstacle import Obstacle
from needletrace.simulation.insertion.probe import Probe, draw_fan, flat_fan

# Brightening, where white is 1, below which nobody could point to a shaft or to a tip.
FAINTEST_SHAFT = 0.1
FAINTEST_TIP = 0.05


@dataclass(frozen=True)
class SceneNeedle:
    path: NeedlePath
    echo: NeedleEcho


@dataclass(frozen=True)
class Rendering:
    pixels: Pixels
    shaft_contrast: float = 0.0
    """How much the shaft brightens the picture, where white is 1."""
    tip_contrast: float = 0.0


class Scene:
    """The probe is at the top. `contrast_db` is that of any needles, above the tissue."""

    def __init__(
        self,
        draw: Draws,
        size_px: tuple[int, int],
        aspect: float,
        backgrounds: Sequence[Background] = (),
        convex: bool | None = None,
    ) -> None:
        self._draw = draw
        self.obstacle: Obstacle | None = None
        self.needles: list[SceneNeedle] = []
        background = pick(draw, backgrounds) if backgrounds else None
        as_recorded = background is not None and convex is None and draw.chance(0.55)
        convex = draw.chance(0.6) if convex is None else convex
        fan = flat_fan(aspect) if as_recorded else draw_fan(draw, aspect, convex)
        self.probe = Probe(draw, fan, size_px)
        self.mask = self.probe.mask
        self._anatomy = Anatomy(draw, self.probe)
        self._range_db = draw.between(34, 65)
        self.contrast_db = self._range_db * draw.scale(0.17, 0.7)
        self._speckle_db = self.probe.speckle_db(draw)
        self._real_db: Array | None = None
        if background is None:
            self._tissue_grey = draw.between(0.14, 0.5)
            self._anatomy.add_everything()
        else:
            self._use_background(background, as_recorded, size_px)
            self._anatomy.add_a_few_distractors()

    def _use_background(
        self, background: Background, whole: bool, size_px: tuple[int, int]
    ) -> None:
        draw, size = self._draw, self.probe.shape[0]
        if whole:
            pixels, imaged = whole_view(draw, background, size)
            self.mask = cv2.resize(imaged.astype(np.uint8), size_px) > 0
        else:
            pixels = tissue_patch(draw, background, size)
        grey = (pixels / np.float32(255)) ** draw.scale(0.7, 1.25) * draw.between(0.75, 1.2)
        self._tissue_grey = min(max(float(grey.mean()), 0.15), 0.5)
        self._real_db = (grey - self._tissue_grey) * self._range_db

    def draw_needle(self, shortest: float, *, level: bool = False) -> SceneNeedle | None:
        """Adds a needle that can go at least this far in, unless the sector has no room."""
        path = draw_path(self._draw, self.probe.fan, self.mask, shortest, level)
        if path is None:
            return None
        echo = NeedleEcho(self._draw, self.probe, path, self.contrast_db)
        self.needles.append(SceneNeedle(path, echo))
        return self.needles[-1]

    def add_old_track(self, *, beside_needle: bool) -> None:
        """Alone, a bright track could not be told from a needle, so then it is kept dim."""
        draw = self._draw
        rival_db = min(self.contrast_db - draw.between(0, 12), 24)
        self._anatomy.add_old_track(rival_db if beside_needle else draw.between(3, 11))

    def add_gland(self) -> None:
        self._anatomy.add_gland_in_water()

    def add_target(self, needle: SceneNeedle) -> None:
        """Needles are aimed at things, so a tip is often beside a bright border."""
        path = needle.path
        touching = path.points(np.array([path.length + self._draw.between(-0.15, 0.06)]))[0]
        self._anatomy.add_organ(tuple(touching.tolist()))

    def add_capsule(self, needle: SceneNeedle, inserted: float) -> None:
        """A wall about as bright as the needle, which its tip is near, in or just through."""
        draw = self._draw
        through = needle.path.points(np.array([inserted + draw.between(-0.15, 0.05)]))[0]
        level_db = min(self.contrast_db + draw.between(-9, 3), 30)
        self._anatomy.add_capsule(tuple(through.tolist()), level_db)

    def hides(self, moment: Moment) -> bool:
        """Whether the tip is in the obstacle's shadow."""
        return (
            self.obstacle is not None and self.obstacle.start < moment.inserted < self.obstacle.end
        )

    def finish(self) -> None:
        """Settles the tissue. Call it once, after any old track and before `render`."""
        draw, probe, anatomy = self._draw, self.probe, self._anatomy
        diffuse = power(anatomy.level_db)
        if self._real_db is None:
            in_water = draw.chance(0.04)
            intensity = probe.blur(diffuse) * (0.003 if in_water else 1) + anatomy.reflectors()
            self._tissue_db = decibels(intensity) + anatomy.attenuation_db()
            self._speckle_weight = draw.between(0.4, 1)
        else:
            self._tissue_db = decibels(diffuse * power(self._real_db) + anatomy.reflectors())
            self._speckle_weight = draw.between(0.05, 0.3)
        self._later_speckle_db = np.roll(self._speckle_db, (len(diffuse) // 3,) * 2, (0, 1))
        self._drift_db = draw.field(probe.shape, 40, 16) * draw.between(0, 4)
        self._strain_field = draw.field(probe.shape, 3, 3), draw.field(probe.shape, 4, 3)
        self._needle_speckle = draw.maybe(0.9, 0.1, 1)

        # A needle stays partly visible in bright tissue, and dims a little where the sound is weak.
        reach = len(diffuse) // 8
        local_db = cv2.blur(np.maximum(self._tissue_db, -15), (reach, reach))
        self._needle_level = power(local_db * draw.between(0.4, 0.95))
        self.display = Display(draw, self.mask, self._tissue_grey, self._range_db)

    def render(self, moment: Moment, noise: Draws) -> Rendering:
        cos, sin = math.cos(moment.drift_rad), math.sin(moment.drift_rad)
        speckle_db = self._speckle_db * cos + self._later_speckle_db * sin
        tissue_db = self._tissue_db + speckle_db * self._speckle_weight + self._drift_db * sin
        if moment.strain:
            tissue_db = self._strained(tissue_db, moment.strain)
        if self.obstacle:
            tissue_db = decibels(power(tissue_db + self.obstacle.shadow_db) + self.obstacle.echo)
        if moment.needle is None or moment.inserted <= 0:
            return Rendering(
                self.display.show(noise, self.probe.scan_convert(tissue_db, moment.sway))
            )

        drawn = self.needles[moment.needle]
        echo, haze, shadow_db = drawn.echo.render(moment.inserted)
        level = self._needle_level * gain(moment.needle_gain_db)
        if self.obstacle:
            level *= self.obstacle.needle_share
        echo *= level
        needle = echo * power(speckle_db * self._needle_speckle)
        needle += haze * level * power(speckle_db * 0.8)
        shadow_db *= min(gain(moment.needle_gain_db), 1)
        level_db = decibels(power(tissue_db + shadow_db) + needle)
        pixels = self.display.show(noise, self.probe.scan_convert(level_db, moment.sway))
        return Rendering(pixels, *self._contrasts(drawn.path, moment.inserted, echo, tissue_db))

    def shaft_px(self, moment: Moment) -> Array:
        """Where the needle shows, from its tip to its entry."""
        path = self.needles[moment.needle or 0].path
        points = path.points(np.linspace(moment.inserted, 0, SHAFT_POINTS))
        height, width = self.mask.shape
        fan = self.probe.fan
        return fan.swayed(points, moment.sway) * (width / fan.aspect, height) - 0.5

    def _strained(self, tissue_db: Array, strain: float) -> Array:
        """Tissue that slides past the needle, more so at depth than against the probe."""
        size = len(tissue_db)
        indices = np.arange(size, dtype=np.float32)
        reach = (1 - bell(self.probe.depth / 0.15)) * (strain * size)
        columns = indices[None, :] + self._strain_field[0] * reach
        rows = indices[:, None] + self._strain_field[1] * (reach * 0.6)
        return cv2.remap(tissue_db, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def _contrasts(
        self, path: NeedlePath, inserted: float, echo: Array, tissue_db: Array
    ) -> tuple[float, float]:
        """The brightening of the best stretch of the shaft, and of its very end."""
        behind = np.arange(0, inserted, 0.004)
        cells = self.probe.cell_at(path.points(inserted - behind))
        before_db = tissue_db[cells]
        after_db = decibels(power(before_db) + echo[cells])
        before, after = (
            (level_db / self._range_db + self._tissue_grey).clip(0, 0.97)
            for level_db in (before_db, after_db)
        )
        added = after - before
        return float(np.sort(added)[-25:].mean()), float(np.sort(added[:8])[-3:].mean())
