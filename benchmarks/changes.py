"""Ways in which another scanner, or its export, would change an image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array, Pair
from needletrace.io.labels import Label


@dataclass(frozen=True)
class Changed:
    """A changed image. A point of the original is now at point * scale + shift."""

    pixels: Array
    scale: Pair = (1.0, 1.0)
    shift: Pair = (0.0, 0.0)

    def to_original(self, points_px: Array) -> Array:
        return (points_px - self.shift) / self.scale


Change = Callable[[Array, Label, Generator], Changed]


def unchanged(pixels: Array, label: Label, rng: Generator) -> Changed:
    return Changed(pixels)


def scaled(across: float, down: float, pixels: Array, label: Label, rng: Generator) -> Changed:
    rows, columns = pixels.shape
    size = round(columns * across), round(rows * down)
    smoothing = cv2.INTER_AREA if across * down < 1 else cv2.INTER_LINEAR
    x, y = size[0] / columns, size[1] / rows
    return Changed(
        cv2.resize(pixels, size, interpolation=smoothing), (x, y), ((x - 1) / 2, (y - 1) / 2)
    )


def mirrored(pixels: Array, label: Label, rng: Generator) -> Changed:
    return Changed(cv2.flip(pixels, 1), (-1, 1), (pixels.shape[1] - 1, 0))


def upside_down(pixels: Array, label: Label, rng: Generator) -> Changed:
    return Changed(cv2.flip(pixels, 0), (1, -1), (0, pixels.shape[0] - 1))


def toned(gain: float, gamma: float, pixels: Array, label: Label, rng: Generator) -> Changed:
    levels = 255 * gain * (np.arange(256) / 255) ** gamma
    return Changed(cv2.LUT(pixels, levels.round().clip(0, 255).astype(np.uint8)))


def blurred(sigma_px: float, pixels: Array, label: Label, rng: Generator) -> Changed:
    return Changed(cv2.GaussianBlur(pixels, (0, 0), sigma_px))


def compressed(quality: int, pixels: Array, label: Label, rng: Generator) -> Changed:
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return Changed(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))


def on_screen(panel_grey: int, pixels: Array, label: Label, rng: Generator) -> Changed:
    """Text, two rulers, a grey bar and a ruled banner round the image."""
    top, bottom, left, right = (
        int(side) for side in rng.integers([50, 40, 70, 90], [110, 90, 180, 200])
    )
    screen = cv2.copyMakeBorder(
        pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=panel_grey
    )
    rows, columns = screen.shape
    ruler_x, ruler_y = columns - right + 10, rows - bottom + 10

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(screen, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 235, 1, cv2.LINE_AA)

    write("PHANTOM LAB    C5-2 ABDOMEN    MI 0.9  TIS 0.2    12:30:45", 12, 22)
    cv2.line(screen, (0, 34), (columns, 34), 200, 2)
    for line, text in enumerate(["FR 28Hz", "Gn 52", "DR 60", "Map C", "D 12.0"]):
        write(text, ruler_x + 28, top + 20 + 20 * line)
    cv2.line(screen, (ruler_x, top), (ruler_x, rows - bottom), 255)
    cv2.line(screen, (left, ruler_y), (columns - right, ruler_y), 255)
    for tick, y in enumerate(range(top, rows - bottom, 20)):
        cv2.line(screen, (ruler_x, y), (ruler_x + (5 if tick % 5 else 12), y), 255)
    for tick, x in enumerate(range(left, columns - right, 50)):
        cv2.line(screen, (x, ruler_y), (x, ruler_y + 7), 255)
        write(str(tick), x - 4, ruler_y + 23)
    screen[top : top + 160, 14:32] = np.linspace(255, 0, 160)[:, None]
    return Changed(screen, shift=(left, top))


def template_dots(pixels: Array, label: Label, rng: Generator) -> Changed:
    marked, pitch = pixels.copy(), int(rng.integers(28, 42))
    for y in range(rng.integers(pitch), pixels.shape[0], pitch):
        for x in range(pitch // 2, pixels.shape[1], pitch):
            cv2.circle(marked, (x, y), 2, 255, cv2.FILLED)
    return Changed(marked)


def contours(pixels: Array, label: Label, rng: Generator) -> Changed:
    marked, size = pixels.copy(), np.array(pixels.shape[::-1])
    turn = np.linspace(0, 2 * np.pi, 90)
    for share in (0.28, 0.1):
        radius = share * (1 + 0.1 * np.sin(3 * turn + rng.uniform(0, 6)))
        outline = rng.uniform(0.38, 0.58, 2) + (radius * [np.cos(turn), np.sin(turn)]).T
        points = (outline * size).astype(np.int32)
        cv2.polylines(marked, [points], True, 240, int(rng.integers(1, 3)), cv2.LINE_AA)
    return Changed(marked)


def shadowed(pixels: Array, label: Label, rng: Generator) -> Changed:
    """A band down the whole image, 30 px wide and 80% dark, across the shaft but not the tip."""
    columns = np.arange(pixels.shape[1])
    middle = rng.uniform(0, len(columns))
    if label.tip_px and label.entry_px:
        reach = label.entry_px[0] - label.tip_px[0]
        middle = label.tip_px[0] + np.sign(reach) * max(abs(reach) * rng.uniform(0.3, 0.7), 35)
    darkness = 0.8 * np.exp(-(((columns - middle) / 16) ** 4))
    return Changed((pixels * (1 - darkness)).astype(np.uint8))


CHANGES: dict[str, Change] = {
    "none": unchanged,
    **{f"scale {factor}x": partial(scaled, factor, factor) for factor in (0.5, 0.7, 1.4, 2)},
    "stretched 1.3x across": partial(scaled, 1.3, 1),
    "mirrored": mirrored,
    "upside down": upside_down,
    **{f"gain {gain}": partial(toned, gain, 1) for gain in (0.5, 1.4)},
    **{f"gamma {gamma}": partial(toned, 1, gamma) for gamma in (0.6, 1.6)},
    "blur 2 px": partial(blurred, 2),
    "JPEG quality 20": partial(compressed, 20),
    "text and rulers, black screen": partial(on_screen, 0),
    "text and rulers, grey screen": partial(on_screen, 48),
    "template dots": template_dots,
    "contours": contours,
    "shadow across the shaft": shadowed,
}
