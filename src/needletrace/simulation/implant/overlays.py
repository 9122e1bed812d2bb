"""What scanners and planning systems burn into the slices."""

import cv2
import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array, Pair


def draw_screen(voxels: Array, rng: Generator) -> None:
    """Add the same text and rulers round every slice."""
    rows, columns = voxels.shape[1:]
    ink = np.zeros((rows, columns), np.uint8)
    for line, words in enumerate(("9.0 MHz", "Gain 54%", "MI 0.8", "6.5 cm")):
        cv2.putText(ink, words, (8, 16 + 15 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255)
    pitch = int(rng.integers(20, 60))
    ink[::pitch, -7:] = ink[-7:, ::pitch] = ink[rows // 4 :, 3:5] = 255
    _stamp(voxels, ink, rng.uniform(180, 255))


def draw_template(voxels: Array, holes_px: Array, pixel_mm: float, rng: Generator) -> None:
    """Mark each (x, y) with the same dot, ring or cross in every slice."""
    ink = np.zeros(voxels.shape[1:], np.uint8)
    radius = max(round(rng.uniform(0.15, 0.5) / pixel_mm), 1)
    style = rng.choice(["dot", "dot", "ring", "cross"])
    line = cv2.LINE_AA if rng.random() < 0.3 else cv2.LINE_8
    for x, y in holes_px.round().astype(int).tolist():
        if style == "cross":
            cv2.drawMarker(ink, (x, y), 255, cv2.MARKER_CROSS, 2 * radius + 2)
        else:
            cv2.circle(ink, (x, y), radius, 255, -1 if style == "dot" else 1, line)
    _stamp(voxels, ink, rng.choice([255, rng.uniform(130, 255)]))


def draw_contours(voxels: Array, centre_px: Pair, radii_px: Pair, rng: Generator) -> None:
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


def _stamp(voxels: Array, ink: Array, grey: float) -> None:
    rows, columns = np.nonzero(ink)
    opacity = ink[rows, columns] / 255
    voxels[:, rows, columns] = voxels[:, rows, columns] * (1 - opacity) + grey * opacity
