"""Finds the imaged sector in a picture that may hold a scanner's whole screen.

A screen is drawn in a few flat greys. Whatever differs from them over a thick area is tissue.
The thinner marks that remain are echoes if they are smeared sideways, as the beam smears them,
and graphics otherwise. The sector is the convex outline of the tissue and the echoes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array

Box = tuple[int, int, int, int]

# The image is judged in square cells of 3 x 3 samples, so every size below is relative to it.
_CELL = 3
_CELLS_ACROSS = 214
_LEVEL_TOLERANCE = 3
_FAINTEST_MARK = 24
_LEAST_TISSUE_SHARE = 0.04


@dataclass(frozen=True)
class Sector:
    """Where an image shows ultrasound."""

    box: Box
    """(left, top, right, bottom) as slice bounds. The whole image where no screen surrounds it."""
    mask: Array
    """Boolean, of the image's size, and false outside the box and on text in the margins."""


def find_sector(image: Array) -> Sector:
    """The imaged sector of one 8-bit grey image.

    A part of the sector that is perfectly black looks like the screen round it, so the answer
    can grow as echoes appear. For a recording, take the union over several frames.
    """
    rows, columns = image.shape
    samples = _resampled(image)
    ink, panels = _ink_and_panels(samples)
    patches = _thick_patches(ink)
    tissue = _tissue(patches, samples)
    echoes, text, graphics = _sort_marks(ink, tissue)

    screen = text | graphics | panels | (patches & ~tissue)
    if tissue.any():
        inside = _convex_outline(tissue | echoes)
        box = _widened(cv2.boundingRect(inside), tissue, screen)
        inside = _grown(inside, 3)
    else:
        inside, box = ~panels, (0, 0, tissue.shape[1], tissue.shape[0])
        text = text | graphics
    inside = inside & ~(_grown(text, 5) & ~tissue)

    scale = np.array([columns / inside.shape[1], rows / inside.shape[0]] * 2)
    left, top, right, bottom = (int(edge) for edge in np.rint(box * scale))
    right, bottom = max(right, left + 1), max(bottom, top + 1)
    mask = np.zeros(image.shape, bool)
    enlarged = cv2.resize(inside, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    mask[top:bottom, left:right] = enlarged[top:bottom, left:right]
    return Sector((left, top, right, bottom), mask)


def _resampled(image: Array) -> Array:
    scale = _CELLS_ACROSS / max(image.shape)
    rows, columns = (_CELL * max(round(side * scale), 1) for side in image.shape)
    return cv2.resize(image, (columns, rows), interpolation=cv2.INTER_LINEAR)


def _ink_and_panels(samples: Array) -> tuple[Array, Array]:
    """How far each sample lies from the screen's flat greys, and the cells of lighter panels."""
    means = _cell_means(samples)
    flat = cv2.morphologyEx(means, cv2.MORPH_GRADIENT, _square(5)) <= 1
    counts = np.convolve(np.bincount(means[flat], minlength=256), [1, 2, 1], "same")
    darkest = int(cv2.blur(means, (3, 3)).min())
    black = darkest + int(counts[darkest : darkest + 12].argmax()) if darkest < 48 else 0
    ink = cv2.subtract(samples, (black,))
    panels = np.zeros_like(means)
    counts[: black + 2 * _LEVEL_TOLERANCE] = 0
    for _ in range(3):
        level = int(counts.argmax())
        # Echoes that saturate are flat too, so white has to cover far more to be a panel.
        if counts[level] < 2 * means.size * (0.1 if level > 245 else 0.008):
            break
        counts[max(level - _LEVEL_TOLERANCE, 0) : level + _LEVEL_TOLERANCE + 1] = 0
        panel = _grown(_cells(flat & (cv2.absdiff(means, (level,)) <= 1)), 5)
        # Closing reaches under the text on a panel.
        panel = cv2.morphologyEx(panel, cv2.MORPH_CLOSE, _square(15))
        under = cv2.resize(panel, samples.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        cv2.copyTo(cv2.min(ink, cv2.absdiff(samples, (level,))), under, ink)
        if level > 40:
            panels |= panel
    return ink, panels


def _thick_patches(ink: Array) -> Array:
    """The cells of areas without the gaps that lie between letters and round lines."""
    filled = _cell_means(cv2.compare(ink, (_LEVEL_TOLERANCE,), cv2.CMP_GT))
    cores = _cells(cv2.blur(filled, (7, 7), borderType=cv2.BORDER_REPLICATE) > 235)
    cores = cv2.morphologyEx(cores, cv2.MORPH_OPEN, _square(3))
    return _grown(cores, 7) & _cells(filled > 127)


def _tissue(patches: Array, samples: Array) -> Array:
    """The patches but grey bars, thumbnails and blocks of text. None if all are too small."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(patches, connectivity=4)
    areas = stats[1:, cv2.CC_STAT_AREA]
    keep = np.zeros(count, np.uint8)
    if areas.sum() >= _LEAST_TISSUE_SHARE * patches.size:
        keep[1:] = 255 * (areas >= 0.25 * areas.max())
    return keep.take(labels)


def _sort_marks(ink: Array, tissue: Array) -> tuple[Array, Array, Array]:
    """The cells of echoes, of text and of other graphics, among the marks outside the tissue."""
    marks = _cells(_cell_peaks(ink) > _FAINTEST_MARK) & ~_grown(tissue, 3)
    marks = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones((1, 3), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(marks)
    where = np.flatnonzero(marks)
    owner = labels.ravel()[where]

    def total(values: Array) -> Array:
        return np.bincount(owner, values.ravel()[where], count) + 1e-6

    across, down = (
        total(_cell_means(cv2.morphologyEx(ink, cv2.MORPH_GRADIENT, np.ones(shape, np.uint8))))
        for shape in ((1, 3), (3, 1))
    )
    width, height = stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]
    fill = stats[:, cv2.CC_STAT_AREA] / np.maximum(width * height, 1)
    is_streak = (np.hypot(width, height) > 16) & (fill < 0.35) & (width > 0.35 * height)
    is_echo = (is_streak | (across < 0.5 * down)) & (width >= 5)
    is_text = ~is_echo & (across > 0.6 * down) & (width >= 5) & (height >= 2)
    kinds = np.select([is_echo, is_text], [1, 2], 3).astype(np.uint8)
    kinds[0] = 0
    kind = kinds.take(labels)
    return _cells(kind == 1), _cells(kind == 2), _cells(kind == 3)


def _convex_outline(cells: Array) -> Array:
    contours, _ = cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.fillConvexPoly(np.zeros_like(cells), cv2.convexHull(np.vstack(contours)), (255,))


def _widened(bounds: cv2.typing.Rect, tissue: Array, screen: Array) -> Box:
    """The bounds, moved out over empty black as far as the screen, where no edge shows."""
    left, top, width, height = bounds
    right, bottom = left + width, top + height
    rows, columns = slice(top, bottom), slice(left, right)
    return (
        left - _room(tissue[rows, left:].T, screen[rows, :left].T[::-1]),
        top - _room(tissue[top:, columns], screen[:top, columns][::-1]),
        right + _room(tissue[rows, :right].T[::-1], screen[rows, right:].T),
        bottom + _room(tissue[:bottom, columns][::-1], screen[bottom:, columns]),
    )


def _room(tissue_inwards: Array, screen_outwards: Array) -> int:
    """How many lines of cells one side of the box may move out."""
    if len(screen_outwards) <= 2:
        return len(screen_outwards)
    if tissue_inwards[:2].any(axis=0).mean() > 0.6:
        return 0
    blocked = np.flatnonzero(screen_outwards[2:].any(axis=1))
    return int(blocked[0]) if len(blocked) else len(screen_outwards)


def _cell_means(samples: Array) -> Array:
    return cv2.blur(samples, (_CELL, _CELL))[1::_CELL, 1::_CELL].copy()


def _cell_peaks(samples: Array) -> Array:
    return _grown(samples, _CELL)[1::_CELL, 1::_CELL]


def _cells(chosen: Array) -> Array:
    return chosen.view(np.uint8) * np.uint8(255)


def _grown(cells: Array, size: int) -> Array:
    return cv2.dilate(cells, _square(size))


def _square(size: int) -> Array:
    return np.ones((size, size), np.uint8)
