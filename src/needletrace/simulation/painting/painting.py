"""A ground with its look-alikes and needles, which can be painted at any moment."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.levels import bell, gain, step
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.moment import SHAFT_POINTS, Moment
from needletrace.simulation.painting.brush import PX, SIZE_PX, blank
from needletrace.simulation.painting.grounds import Ground
from needletrace.simulation.painting.lookalikes import Lookalikes
from needletrace.simulation.painting.needle import PaintedNeedle
from needletrace.simulation.painting.paths import Curve, draw_needle_path

_SHAPE = (SIZE_PX, SIZE_PX)
_WARP_CELLS = 32
# Brightening, where white is 1, below which nobody could point to a shaft or to a tip.
_FAINTEST_SHAFT, _FAINTEST_TIP = 0.13, 0.09


class Painting:
    """`bare` leaves the ground as it is, so that its own false alarms can be found."""

    def __init__(
        self, draw: Draws, ground: Ground, backgrounds: Sequence[Background], *, bare: bool = False
    ) -> None:
        self._draw, self._ground, self._backgrounds = draw, ground, backgrounds
        self._brush = brush = ground.brush
        self.needles: list[PaintedNeedle] = []
        self._tissue = Lookalikes(draw, ground, backgrounds)
        # It comes into the plane and leaves it again, so that change alone marks no needle.
        self._restless = None
        if not bare:
            self._tissue.add_some()
            if draw.chance(0.15):
                self._restless = self._tissue.line() * draw.scale(0.15, 0.7), draw.around(3)
        size_px = draw.scale(0.6, 2.8), draw.scale(0.4, 1.1)
        self._grains = brush.grain(draw, size_px), brush.grain(draw, size_px)
        self._speckle = draw.scale(0.02, 0.2)
        self._patches = draw.field(_SHAPE, 8 + draw.index(50), 6 + draw.index(20))
        self._patches *= draw.between(0, 0.2)
        knots = 3 + draw.index(4)
        self._strain = [draw.field((_WARP_CELLS,) * 2, knots, knots) for _ in "xy"]
        # Lung, liver and muscle slide under the layers above them.
        below = np.linspace(0, 1, _WARP_CELLS)[:, None] - draw.between(0, 0.5)
        self._strain[0] = self._strain[0] + draw.maybe(0.2, -8, 8) * step(below / 0.015)
        self._drag, self._pivot = draw.maybe(0.5, 0, 0.012), draw.maybe(0.4, -1, 1)
        self._shadow: Array | None = None
        self._hidden = (0.0, 0.0)

    def draw_needle(self, shortest: float, *, throughout: bool = False) -> PaintedNeedle | None:
        """Adds a needle, if there is room and light for one.

        It shows, however faintly, at the end of its path or else `throughout` it.
        """
        draw = self._draw
        for _ in range(3):
            if (path := draw_needle_path(draw, self._ground, shortest)) is None:
                break
            if draw.chance(0.25):
                self._tissue.add_lesion(path.points(np.array([path.length]))[0])
            if draw.chance(0.1):
                met = path.length * (1 - draw.maybe(0.6, 0, 0.5))
                self._tissue.add_capsule(path.points(np.array([met]))[0], path.heading(met))
            needle = PaintedNeedle(draw, self._brush, path, self._backgrounds)
            shares = (1, 0.7, 0.45) if throughout else (1,)
            shortfall = max(self._shortfall(needle, share * path.length) for share in shares)
            if shortfall * needle.contrast < 1:
                needle.contrast *= max(shortfall, 1)
                self.needles.append(needle)
                return needle
        return None

    def add_old_track(self, track: PaintedNeedle, share: float) -> None:
        """What an earlier pass has left: a needle's line, `share` as bright, and without a tip."""
        along = np.arange(self._draw.maybe(0.5, 0, 0.5) * track.path.length, track.path.length, PX)
        ends = step(np.minimum(along - along[0], along[-1] - along) / 0.012 - 2)
        beads = (1 + 0.5 * self._draw.wave(along, self._draw.scale(40, 200))).clip(0)
        points = track.path.points(along)
        points[:, 1] += self._draw.wave(along, 40) * self._draw.between(0, 0.003)
        layer = blank()
        self._brush.stroke(layer, points, ends * beads / 1.5, track.look.blur_px)
        self._tissue.grey = track.ink.laid_on(self._tissue.grey, layer, track.contrast * share)

    def add_obstacle(self, needle: PaintedNeedle, start: float, end: float) -> None:
        """A bright cap whose shadow covers a stretch of the needle, unless that is too steep."""
        draw, brush = self._draw, self._brush
        angles, ranges = brush.polar(*needle.path.points(np.array([start, end])).T)
        half_rad, distance = float(np.ptp(angles)) / 2, float(ranges.min())
        if half_rad * distance < 0.25 * (end - start):
            return
        inside = half_rad - np.abs(brush.angle - float(angles.mean()))
        covered = step(inside * (distance / draw.between(0.002, 0.006)))
        depth = float(brush.fan.to_beam(*needle.path.points(np.array([start])).T)[1][0])
        below = brush.range - distance + 0.03 + depth * draw.between(0.1, 1.1)
        below += np.minimum(inside * distance, 0.1) * draw.between(0, 0.4)
        self._shadow = covered * step(below / 0.003)
        cap = bell((below + 0.008) / draw.scale(0.002, 0.008)) * covered * draw.between(0.1, 0.8)
        self._tissue.grey = self._tissue.grey * (1 - draw.between(0.55, 1) * self._shadow) + cap
        self._hidden = start, end

    def hides(self, moment: Moment) -> bool:
        return self._hidden[0] < moment.inserted < self._hidden[1]

    def render(self, moment: Moment, *others: Moment) -> Array:
        """8-bit pixels. `others` are the moments of further needles."""
        cos, sin = math.cos(moment.drift_rad), math.sin(moment.drift_rad)
        grain = cv2.addWeighted(self._grains[0], cos, self._grains[1], sin, 0)
        grey = self._tissue.grey
        if self._restless:
            layer, phase = self._restless
            grey = grey + layer * (0.5 + 0.5 * math.cos(phase + 3 * moment.drift_rad))
        grey = self._moved(grey, moment) * (1 + self._patches * sin + grain * self._speckle)
        for own in (moment, *others):
            if own.is_in:
                grey = self._with_needle(grey.clip(0), self.needles[own.needle or 0], own, grain)
        grey = np.where(self._ground.mask, np.maximum(grey, 0), self._ground.screen)
        return cv2.convertScaleAbs(grey, alpha=255)

    def shaft_px(self, moment: Moment) -> Array:
        """From the tip to the entry."""
        needle = self.needles[moment.needle or 0]
        along = np.linspace(moment.inserted, 0, SHAFT_POINTS)
        return self._brush.to_px(self._moved_path(needle, moment).points(along))

    def _moved_path(self, needle: PaintedNeedle, moment: Moment) -> Curve:
        """The probe sways, and a hand levers a needle about its entry."""
        path = needle.path
        (dx, dy), lever_rad = path.heading(0), 2 * self._pivot * moment.strain
        course = path.course + path.along[:, None] * (-dy * lever_rad, dx * lever_rad)
        return replace(path, course=self._brush.fan.swayed(course, moment.sway))

    def _with_needle(self, grey: Array, needle: PaintedNeedle, own: Moment, grain: Array) -> Array:
        layer, shade = blank(), blank()
        needle.paint(layer, shade, self._moved_path(needle, own), own.inserted)
        if self._shadow is not None:
            layer *= 1 - self._shadow
        # Grey is logarithmic, so a needle 30 dB down has gone.
        strength = max(1 + own.needle_gain_db / 30, 0)
        layer *= (1 + grain * needle.grain) * strength
        shaded = grey * (1 - shade * min(gain(own.needle_gain_db), 1))
        return needle.ink.laid_on(shaded, layer, needle.contrast)

    def _moved(self, grey: Array, moment: Moment) -> Array:
        """The tissue under a swaying probe, strained by itself and dragged by the needle."""
        fan, step_px = self._brush.fan, SIZE_PX // _WARP_CELLS
        x = self._brush.x[:, step_px // 2 :: step_px].astype(float)
        y = self._brush.y[step_px // 2 :: step_px].astype(float)
        beam, depth = fan.to_beam(x, y)
        sway = moment.sway
        from_x, from_y = fan.from_beam(
            beam + sway.sideways, depth * (1 + sway.squeeze + sway.tilt * beam)
        )
        strain = moment.strain * (1 - bell(depth / 0.15))
        shift = np.stack([from_x - x, from_y - y]) + strain * np.array(self._strain)
        if moment.is_in:
            path = self.needles[moment.needle or 0].path
            tip_x, tip_y = path.points(np.array([moment.inserted]))[0]
            pull = bell(np.hypot(x - tip_x, y - tip_y) / 0.12) * self._drag
            shift -= pull * path.heading(moment.inserted)[:, None, None]
        columns, rows = (
            cv2.resize((axis * SIZE_PX / scale).astype(np.float32), _SHAPE)
            for axis, scale in zip(shift, (fan.aspect, 1), strict=True)
        )
        pixels = np.arange(SIZE_PX, dtype=np.float32)
        columns, rows = columns + pixels, rows + pixels[:, None]
        return cv2.remap(grey, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _shortfall(self, needle: PaintedNeedle, inserted: float) -> float:
        """How many times brighter the needle must be to stand out from the clutter round it."""
        path, before = needle.path, self._tissue.grey.clip(0, 1)
        after = self._with_needle(before, needle, Moment(0, inserted), blank()).clip(0, 1)
        points = path.points(np.arange(inserted, 0, -PX))
        added = self._brush.sample(after - before, points)
        clutter = float(np.abs(np.diff(self._brush.sample(before, points[::4]))).mean())
        shaft, tip = float(np.sort(added)[len(added) // 2 :].mean()), float(added[:6].max())
        return max(
            (_FAINTEST_SHAFT + 0.8 * clutter) / max(shaft, 1e-3),
            (_FAINTEST_TIP + 0.5 * clutter) / max(tip, 1e-3),
        )
