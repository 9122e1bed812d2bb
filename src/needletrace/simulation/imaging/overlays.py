"""What scanners and planning systems burn into their pictures."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array, Pair, Pixels, Points
from needletrace.simulation.imaging.random_draws import Draws

_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_screen(voxels: Pixels, rng: Generator) -> None:
    """Add the same text and rulers round every slice."""
    rows, columns = voxels.shape[1:]
    ink = np.zeros((rows, columns), np.uint8)
    for line, words in enumerate(("9.0 MHz", "Gain 54%", "MI 0.8", "6.5 cm")):
        cv2.putText(ink, words, (8, 16 + 15 * line), _FONT, 0.4, 255)
    pitch = int(rng.integers(20, 60))
    ink[::pitch, -7:] = ink[-7:, ::pitch] = ink[rows // 4 :, 3:5] = 255
    _stamp(voxels, ink, rng.uniform(180, 255))


def draw_template(voxels: Pixels, holes_px: Points, pixel_mm: float, rng: Generator) -> None:
    """Mark each (x, y) with the same dot, ring or cross in every slice."""
    ink = np.zeros(voxels.shape[1:], np.uint8)
    radius = max(round(rng.uniform(0.15, 0.5) / pixel_mm), 1)
    style = rng.choice(["dot", "dot", "ring", "cross"])
    line = cv2.LINE_AA if rng.random() < 0.3 else cv2.LINE_8
    _dots(ink, holes_px.round(), radius, 255, style, line)
    _stamp(voxels, ink, rng.choice([255, rng.uniform(130, 255)]))


def draw_contours(voxels: Pixels, centre_px: Pair, radii_px: Pair, rng: Generator) -> None:
    """Outline a gland, a margin round it and a urethra, all changing from slice to slice."""
    grey = float(rng.choice([255, rng.uniform(110, 255)]))
    thickness = int(rng.integers(1, 3))
    line = cv2.LINE_AA if rng.random() < 0.3 else cv2.LINE_8
    turn = np.linspace(0, 2 * np.pi, 48)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    for image, along in zip(voxels, np.linspace(-0.8, 0.8, len(voxels)), strict=True):
        lobes = 1 + 0.04 * np.sin(3 * turn + along) + 0.01 * np.sin(5 * turn + rng.uniform(0, 6))
        gland = circle * radii_px * lobes[:, None] * np.sqrt(1 - along**2)
        outlines = [gland, 1.15 * gland, circle * 0.14 * radii_px[0] + [0, along * 8]]
        points = [(outline + centre_px).round().astype(np.int32) for outline in outlines]
        cv2.polylines(image, points, True, grey, thickness, line)


def _dots(
    canvas: Array, points_px: Points, radius: int, grey: int, style: str = "dot", line: int = 8
) -> None:
    for point in points_px.reshape(-1, 2).astype(int).tolist():
        if style == "cross":
            cv2.drawMarker(canvas, point, grey, cv2.MARKER_CROSS, 2 * radius + 2)
        else:
            cv2.circle(canvas, point, radius, grey, -1 if style == "dot" else 1, line)


def _stamp(voxels: Pixels, ink: Array, grey: float) -> None:
    rows, columns = np.nonzero(ink)
    opacity = ink[rows, columns] / 255
    voxels[:, rows, columns] = voxels[:, rows, columns] * (1 - opacity) + grey * opacity


def draw_overlay(draw: Draws, shape: tuple[int, ...]) -> Array:
    """Marks that are burnt into the picture. Drawn large and shrunk, as a screen's would be."""
    marks = [
        add_mark
        for probability, add_mark in (
            (0.25, _draw_ruler),
            (0.25, _draw_text),
            (0.08, _draw_guide_line),
            (0.08, _draw_template_dots),
            (0.08, _draw_contour),
            (0.05, _draw_border),
        )
        if draw.chance(probability)
    ]
    if not marks:
        return np.zeros(shape, np.uint8)
    canvas = np.zeros((512, 512), np.uint8)
    for add_mark in marks:
        add_mark(draw, canvas, int(draw.between(130, 255)))
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA)


def _draw_ruler(draw: Draws, canvas: Array, grey: int) -> None:
    x = int(draw.between(3, 35) if draw.chance(0.5) else draw.between(470, 505))
    length = int(draw.between(2, 9))
    for y in range(draw.index(20), 512, int(draw.between(18, 70))):
        cv2.line(canvas, (x, y), (x + length, y), grey, 2 + (length < 4) * 2)
    if draw.chance(0.3):
        cv2.line(canvas, (x, 0), (x, 511), grey, 1)


def _draw_text(draw: Draws, canvas: Array, grey: int) -> None:
    letters = string.ascii_letters + string.digits + "   ./"
    for _ in range(1 + draw.index(5)):
        text = "".join(letters[draw.index(len(letters))] for _ in range(3 + draw.index(9)))
        x = draw.index(40) if draw.chance(0.5) else 400 + draw.index(80)
        scale = draw.between(0.3, 0.7)
        cv2.putText(canvas, text, (x, 12 + draw.index(495)), _FONT, scale, grey)


def _draw_guide_line(draw: Draws, canvas: Array, grey: int) -> None:
    """The dotted line along which a biopsy guide should steer the needle."""
    start = np.array([draw.between(0, 120), draw.between(0, 150)])
    end = np.array([draw.between(250, 511), draw.between(350, 511)])
    mirror, radius = draw.chance(0.5), 1 + draw.index(2)
    points = np.linspace(start, end, int(draw.between(15, 60))).astype(int)
    _dots(canvas, points * (-1, 1) + (511, 0) if mirror else points, radius, grey)


def _draw_template_dots(draw: Draws, canvas: Array, grey: int) -> None:
    pitch, radius = int(draw.between(25, 60)), 1 + draw.index(2)
    _dots(canvas, np.mgrid[30:490:pitch, 20 + draw.index(pitch) : 490 : pitch].T, radius, grey)


def _draw_contour(draw: Draws, canvas: Array, grey: int) -> None:
    centre = int(draw.between(150, 360)), int(draw.between(150, 360))
    axes = int(draw.between(40, 200)), int(draw.between(40, 160))
    cv2.ellipse(canvas, centre, axes, draw.around(40), 0, 360, grey, 1 + draw.index(2))


def _draw_border(draw: Draws, canvas: Array, grey: int) -> None:
    inset = draw.index(25)
    cv2.rectangle(canvas, (inset, inset), (511 - inset, 511 - inset), grey, 1)
