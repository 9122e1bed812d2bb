"""What needles are painted on: real tissue in new fans, simulated tissue, gel and water."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.simulation.imaging.backgrounds import Background, pick
from needletrace.simulation.imaging.levels import decay, step
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.moment import Moment
from needletrace.simulation.insertion.probe import Fan, draw_fan
from needletrace.simulation.insertion.scene import Scene
from needletrace.simulation.painting.brush import PX, SIZE_PX, Brush
from needletrace.simulation.painting.photos import Photo, photo_of

_SHAPE = (SIZE_PX, SIZE_PX)


@dataclass(frozen=True)
class Ground:
    brush: Brush
    grey: Array
    """From 0 to 1."""
    mask: Array
    """Whether a pixel is in the sector."""
    screen: Array | float = 0.0
    """The grey outside it."""


def draw_ground(draw: Draws, backgrounds: Sequence[Background]) -> Ground:
    kind = draw.between(0, 1 if backgrounds else 0.27)
    if kind < 0.1:
        return _simulated(draw)
    return _phantom(draw) if kind < 0.27 else real_ground(draw, backgrounds)


def real_ground(draw: Draws, backgrounds: Sequence[Background]) -> Ground:
    """A real image, so bent, cut and mixed that it cannot be learnt by heart."""
    photo = photo_of(pick(draw, backgrounds))
    ground = _as_recorded(draw, photo) if draw.chance(0.45) else _in_a_new_fan(draw, photo)
    grey = ground.grey
    if draw.chance(0.4):
        other = _rescanned(draw, photo_of(pick(draw, backgrounds)), ground.brush)
        share = step(draw.field(_SHAPE, 3, 3) * draw.scale(2, 12) - 1)
        # Laid over each other, two images have crossings and loose ends that neither had.
        other = np.maximum(grey, other * draw.between(0.6, 1.2)) if draw.chance(0.35) else other
        grey = np.where(ground.mask, cv2.blendLinear(grey, other, 1 - share, share), grey)
    if draw.chance(0.6):  # Many sets are darker than a scanner that is set for a needle.
        grey = grey * (draw.between(0.6, 1.1) / max(float(grey[::4, ::4].max()), 0.3))
        grey = cv2.pow(grey, draw.scale(0.65, 1.3))
    if draw.chance(0.25):
        grey = grey * np.clip(1 + 0.4 * draw.field(_SHAPE, 3, 3), 0.1, 2)
    if draw.chance(0.08):
        grey = grey * draw.between(0.3, 0.8) + draw.between(0, 0.3)
    return replace(ground, grey=grey.clip(0, 1))


def _as_recorded(draw: Draws, photo: Photo) -> Ground:
    left, right = draw.maybe(0.5, 0, 0.25), 1 - draw.maybe(0.5, 0, 0.25)
    top, bottom = draw.maybe(0.2, 0, 0.12), 1 - draw.maybe(0.6, 0, 0.4)
    centres = (np.arange(SIZE_PX, dtype=np.float32) + 0.5) * PX
    x, y = _wobbled(
        draw, left + centres * (right - left), (top + centres * (bottom - top))[:, None]
    )
    grey, mask = _read(photo.pixels, x, y) / np.float32(255), _read(photo.mask, x, y) > 0
    fan, zoom = photo.fan, 1 / (bottom - top)
    fan = Fan(
        min(max(fan.aspect * (right - left) * zoom, 0.6), 2.6),
        fan.radius * zoom,
        fan.half_angle_rad,
        fan.reach * zoom,
        0.0,
        (fan.apex_y - top) * zoom,
    )
    apex_share = (photo.fan.apex_x / photo.fan.aspect - left) / (right - left)
    return Ground(Brush(replace(fan, apex_x=apex_share * fan.aspect)), grey, mask, grey * ~mask)


def _in_a_new_fan(draw: Draws, photo: Photo) -> Ground:
    brush = Brush(_any_fan(draw))
    return Ground(brush, _rescanned(draw, photo, brush), _mask(brush))


def _rescanned(draw: Draws, photo: Photo, brush: Brush) -> Array:
    """Some of a photo's beams and depths, spread over another fan, with layers at new slopes."""
    beam, depth = brush.fan.to_beam(brush.x, brush.y)
    half_width = draw.between(0.45, 0.97)
    beam = beam * (half_width * draw.sign()) + draw.around(0.97 - half_width)
    depth = depth * (draw.between(0.4, 1) / brush.fan.reach) + draw.maybe(0.4, 0, 0.25)
    depth = np.abs(depth + beam * np.minimum(4 * depth, 1) * draw.maybe(0.55, -0.45, 0.45))
    beam = beam + (depth - 0.5) * draw.maybe(0.25, -0.7, 0.7)
    x, y = photo.fan.from_beam(beam, depth * photo.fan.reach)
    return _read(photo.pixels, *_wobbled(draw, x / photo.fan.aspect, y)) / np.float32(255)


def _wobbled(draw: Draws, x: Array, y: Array) -> tuple[Array, Array]:
    reach = draw.maybe(0.7, 0, 0.03)
    return x + draw.field(_SHAPE, 3, 3) * reach, y + draw.field(_SHAPE, 3, 4) * reach


def _read(image: Pixels, x_share: Array, y_share: Array) -> Array:
    columns, rows = x_share * image.shape[1] - 0.5, y_share * image.shape[0] - 0.5
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _any_fan(draw: Draws) -> Fan:
    """Linear, trapezoid, convex, phased, or as tightly curved as an endoscope's."""
    kind = draw.between(0, 1)
    if kind < 0.3:
        return draw_fan(draw, draw.scale(0.7, 2.4), convex=False)
    aspect = draw.between(0.95, 1.75)
    if kind < 0.68:
        return draw_fan(draw, aspect, convex=True)
    if kind < 0.75:
        radius = draw.scale(1, 4)
        half_angle_rad = math.asin(aspect / 2 * draw.between(0.95, 1.1) / (radius + 1))
        return Fan(aspect, radius, half_angle_rad, 1.2, aspect / 2, -radius)
    radius, half_angle_rad = draw.scale(0.02, 0.25), draw.between(0.55, 1.65)
    apex_y = -radius * math.cos(half_angle_rad) + draw.around(0.03)
    reach = (1 - apex_y - radius) * draw.between(0.95, 1.4)
    apex_x = aspect * (0.5 + draw.maybe(0.3, -0.12, 0.12))
    return Fan(aspect, radius, half_angle_rad, reach, apex_x, apex_y)


def _mask(brush: Brush) -> Array:
    beam, depth = brush.fan.to_beam(brush.x, brush.y)
    return (np.abs(beam) < 1) & (depth > 0) & (depth < brush.fan.reach)


def _simulated(draw: Draws) -> Ground:
    scene = Scene(draw, _SHAPE, draw.between(0.8, 1.7))
    scene.finish()
    grey = scene.render(Moment(), draw).pixels / np.float32(255)
    return Ground(Brush(scene.probe.fan), grey, scene.mask, grey * ~scene.mask)


def _phantom(draw: Draws) -> Ground:
    """Gel or water, with specks afloat, and the floor and walls of its tank."""
    brush = Brush(_any_fan(draw))
    _, depth = brush.fan.to_beam(brush.x, brush.y)
    level = draw.between(0, 0.1) if draw.chance(0.4) else draw.between(0.1, 0.55)
    grey = level * (1 + draw.field(_SHAPE, 4, 4) * draw.between(0, 0.3))
    grey += (depth - 0.4) * draw.between(-0.15, 0.4)
    grey += draw.field(_SHAPE, 14, 10).clip(0) ** 2 * draw.maybe(0.5, 0, 0.05)
    if draw.chance(0.6):
        rough = draw.field(_SHAPE, 6, 14) * draw.maybe(0.6, 0, 0.02)
        below = brush.y + rough - draw.between(0.6, 0.95) + brush.x * draw.maybe(0.4, -0.2, 0.2)
        floor = step(below / draw.scale(0.002, 0.02)) * decay(below / draw.scale(0.02, 0.3))
        grey = grey * (1 - step(below / 0.02) * draw.between(0, 1)) + floor * draw.between(0.3, 1.1)
    if draw.chance(0.7):
        rings = 1 + 0.4 * draw.wave(depth, draw.between(100, 400))
        grey += decay(depth / draw.scale(0.006, 0.04)) * rings * draw.between(0.2, 0.8)
    if draw.chance(0.2):  # A membrane, or a layer of skin over water.
        band = np.abs(depth - draw.between(0.05, 0.25)) - draw.scale(0.008, 0.04)
        grey += step(-band / 0.004) * (0.55 + 0.25 * draw.field(_SHAPE, 20, 16)).clip(0)
    along_px = draw.scale(0.35, 1.1)
    size_px = along_px * draw.between(1.2, 4), along_px
    grey += brush.grain(draw, size_px) * np.minimum(grey * 0.45, draw.between(0.03, 0.14)).clip(0)
    if draw.chance(0.65):
        speck_px = draw.scale(0.6, 1.8)
        specks = brush.grain(draw, (speck_px * draw.between(1.2, 5), speck_px))
        grey = grey.clip(0) + (specks - draw.between(1.2, 3)).clip(0) * draw.between(0.15, 0.7)
    return Ground(brush, grey.clip(0, 1), _mask(brush))
