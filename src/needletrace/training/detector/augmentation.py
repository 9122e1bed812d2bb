"""Shows a sample as another scanner, or a figure in a paper, would: framed, filtered, marked."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels, Polyline
from needletrace.core.curve import path_length, points_at
from needletrace.detection.layout import INPUT_PX
from needletrace.simulation.imaging.annotations import draw_annotations
from needletrace.simulation.imaging.overlays import draw_overlay
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.training.detector.samples import Sample

type Filter = Callable[[Array], Array]

_SQUARE = (INPUT_PX, INPUT_PX)
_TIP_MARGIN_PX = 6
_SHORTEST_SHAFT_PX = 25
_FRAMING_TRIES = 6


def on_another_scanner(draw: Draws, sample: Sample) -> Sample:
    """Both frames are changed alike. A still, whose `earlier` is its `frame`, stays one."""
    matrix, shaft_px = _draw_framing(draw, sample.shaft_px)
    margin = draw.between(0, 255) if draw.chance(0.25) else 0

    def framed(pixels: Pixels) -> Array:
        return cv2.warpAffine(pixels, matrix, _SQUARE, borderValue=(margin,))

    changed = draw_scanner(draw, _SQUARE, shaft_px, framed)
    frame = changed(sample.frame)
    earlier = frame if sample.earlier is sample.frame else changed(sample.earlier)
    return replace(sample, frame=frame, earlier=earlier, shaft_px=shaft_px)


def draw_scanner(
    draw: Draws, shape: tuple[int, ...], shaft_px: Polyline | None, *framing: Filter
) -> Filter:
    """What one scanner does to each of its pictures. `shape` and the shaft are as framed."""
    marks = _draw_marks(draw, shape, shaft_px)
    filters = [*_draw_processing(draw), *framing, *marks, *_draw_export(draw)]
    return lambda pixels: reduce(lambda changed, apply: apply(changed), filters, pixels)


def _draw_framing(draw: Draws, shaft_px: Polyline | None) -> tuple[Array, Array | None]:
    """A crop, or a margin such as a sector found too loosely has, unless that loses the needle."""
    last, kind = INPUT_PX - 1, draw.between(0, 1)
    if kind < 0.26:
        zoom = draw.scale(1.1, 1.7) if kind < 0.18 else draw.scale(1.7, 3)
        scale = zoom * np.array([1, draw.scale(0.85, 1.25)])
    elif kind < 0.36:
        scale = np.array([draw.scale(0.55, 1), draw.scale(0.65, 1)])
    else:
        scale = np.array([draw.scale(0.9, 1.12), draw.scale(0.9, 1.2)])
    for _ in range(_FRAMING_TRIES):
        shift = last * (1 - scale) * (draw.between(0, 1), draw.between(0, 1) ** 3)
        if shaft_px is None or not _is_lost(shaft_px * scale + shift):
            break
    # Unresampled pictures must be common, as only they have all of their detail.
    if kind > 0.7 or (shaft_px is not None and _is_lost(shaft_px * scale + shift)):
        scale, shift = np.ones(2), np.zeros(2)
    if draw.chance(0.5):
        scale[0], shift[0] = -scale[0], last - shift[0]
    matrix = np.column_stack([np.diag(scale), shift])
    return matrix, None if shaft_px is None else _within_square(shaft_px * scale + shift)


def _is_lost(shaft_px: Polyline) -> bool:
    is_cramped = np.abs(shaft_px[0] - INPUT_PX / 2).max() > INPUT_PX / 2 - _TIP_MARGIN_PX
    shortest_px = min(_SHORTEST_SHAFT_PX, 0.8 * path_length(shaft_px))
    return bool(is_cramped) or path_length(_within_square(shaft_px)) < shortest_px


def _within_square(shaft_px: Polyline) -> Array:
    distances_px = np.linspace(0, path_length(shaft_px), 64)
    is_out = np.abs(points_at(shaft_px, distances_px) - INPUT_PX / 2).max(axis=1) > INPUT_PX / 2 + 2
    length_px = max(distances_px[is_out.argmax() if is_out.any() else -1], 1)
    return points_at(shaft_px, np.linspace(0, length_px, len(shaft_px)))


def _draw_processing(draw: Draws) -> list[Filter]:
    """Compounding and speckle reduction smooth a picture, and edge enhancement sharpens it."""
    filters: list[Filter] = []
    if draw.chance(0.2):
        filters.append(_draw_refraction(draw))
    if draw.chance(0.15):  # Any other filter that moves nothing.
        kernel = draw.rng.normal(0, 0.06, (3, 5))
        kernel += kernel[::-1, ::-1]
        kernel[1, 2] += 1 - kernel.sum()
        filters.append(lambda pixels: cv2.filter2D(pixels, -1, kernel))
    if draw.chance(0.08):
        filters.append(cv2.createCLAHE(draw.between(1, 3), (4, 4)).apply)
    if draw.chance(0.12):
        filters.append(lambda pixels: cv2.medianBlur(pixels, 3))
    if draw.chance(0.14):
        greys = draw.scale(12, 60)
        filters.append(lambda pixels: cv2.bilateralFilter(pixels, 5, greys, 3))
    if draw.chance(0.18):
        across_px, down_px = draw.between(0.4, 1.6), draw.between(0.3, 1)
        filters.append(lambda pixels: cv2.GaussianBlur(pixels, (7, 5), across_px, sigmaY=down_px))
    if draw.chance(0.1):
        glow, glow_px = draw.between(0.25, 0.6), draw.between(2, 5)

        def compounded(pixels: Pixels) -> Array:
            smooth = cv2.bilateralFilter(pixels, 5, 50, 3)
            soft = cv2.stackBlur(smooth, (2 * round(2 * glow_px) + 1, 2 * round(glow_px) + 1))
            return cv2.addWeighted(smooth, 1 - glow, soft, glow, 0)

        filters.append(compounded)
    if draw.chance(0.22):
        amount, blur_px = draw.between(0.3, 1.5), draw.between(0.8, 2.5)

        def sharpened(pixels: Pixels) -> Array:
            soft = cv2.GaussianBlur(pixels, (9, 9), blur_px)
            return cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0)

        filters.append(sharpened)
    grey = np.linspace(0, 1, 256) ** draw.scale(0.68, 1.5) - draw.maybe(0.15, 0, 0.15)
    white = 255 * (draw.scale(0.5, 1.6) if draw.chance(0.25) else draw.between(0.8, 1.2))
    curve = (grey * white + draw.maybe(0.15, 0, 45)).clip(0, 255).astype(np.uint8)
    return [*filters, lambda pixels: cv2.LUT(pixels, curve)]


def _draw_refraction(draw: Draws) -> Filter:
    """Sound's speed varies, so that no real needle looks quite straight."""
    knots = draw.rng.normal(0, draw.between(0.2, 0.7), (4 + draw.index(12), 6 + draw.index(20)))

    def refracted(pixels: Pixels) -> Array:
        rows, columns = np.indices(pixels.shape, np.float32)
        rows += cv2.resize(knots.astype(np.float32), pixels.shape[::-1])
        return cv2.remap(pixels, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    return refracted


def _draw_marks(draw: Draws, shape: tuple[int, ...], shaft_px: Polyline | None) -> list[Filter]:
    filters: list[Filter] = []
    if draw.chance(0.3):
        overlay = draw_overlay(draw, shape)
        filters.append(lambda pixels: np.maximum(pixels, overlay))
    if draw.chance(0.25):
        opacity = draw_annotations(draw, shape, shaft_px) / np.float32(255)
        # Coloured ink turns to a middling grey.
        ink = np.full(shape, draw.between(200, 255) if draw.chance(0.7) else draw.index(200), "B")
        filters.append(lambda pixels: cv2.blendLinear(pixels, ink, 1 - opacity, opacity))
    return filters


def _draw_export(draw: Draws) -> list[Filter]:
    if not draw.chance(0.1):
        return []
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(draw.between(30, 85))]
    return [lambda pixels: np.asarray(cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], 0))]
