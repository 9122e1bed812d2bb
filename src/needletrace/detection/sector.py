"""Finds the imaged sector in a picture that may hold a scanner's whole screen.

A screen is drawn in flat greys. Whatever differs from them over a thick area is tissue. The
thinner marks that remain are sorted by their strokes into echoes, text and ruled lines. The
sector is the convex outline of the tissue and the echoes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array

Box = tuple[int, int, int, int]

# An image is judged in cells of 3 x 3 samples, so every size below is relative to the image.
# Maps of cells are 8-bit, 0 or 255, which is what OpenCV is fastest at.
_CELL = 3
_CELLS_ACROSS = 214
_LEAST_TISSUE_SHARE = 0.05

# Grey levels above the screen's black.
_NOISE = 3
_VISIBLE = 20
_BRIGHT = 64


@dataclass(frozen=True)
class Sector:
    """Where an image shows ultrasound."""

    box: Box
    """(left, top, right, bottom) as slice bounds. The whole image where no screen surrounds it."""
    mask: Array
    """Boolean, of the image's size, and false outside the box and on text in the margins."""


@dataclass(frozen=True)
class _Marks:
    text: Array
    ruled: Array
    echoes: Array
    unsure: Array
    """Kept in the box, so that no needle is lost, but out of the mask, so that no name shows."""


def find_sector(image: Array) -> Sector:
    """The imaged sector of one 8-bit grey image.

    A part of the sector that is perfectly black looks like the screen round it, so the answer
    can grow as echoes appear. For a recording, take the union over several frames.
    """
    ink = _ink(image)
    peaks = _cells_of(_grown(ink, _CELL))
    panels = _panels(ink)
    tissue = _tissue(ink, peaks, panels)
    marks = _sort_marks(ink, peaks, tissue, panels)
    if tissue.any():
        inside = _convex_outline(tissue | marks.echoes)
        screen = (marks.text | marks.ruled | panels) & ~inside
        box = _widened(cv2.boundingRect(inside | marks.unsure), peaks, screen)
        inside = _grown(inside, 3) & ~(panels & ~_convex_outline(tissue))
    else:  # A water tank, say: an echo may appear anywhere.
        inside = cv2.morphologyEx(~panels, cv2.MORPH_OPEN, _square(15))
        left, top, width, height = cv2.boundingRect(inside if inside.any() else ~inside)
        box = left, top, left + width, top + height
    return _in_pixels(box, inside & ~(_grown(marks.text, 5) & ~tissue), image.shape)


def _ink(image: Array) -> Array:
    """The image at the working size, less the level of the screen's black."""
    scale = _CELLS_ACROSS / max(image.shape)
    rows, columns = (_CELL * max(round(side * scale), 1) for side in image.shape)
    samples = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_LINEAR)
    means = _means(samples)
    darkest = int(cv2.blur(means, (3, 3)).min())
    flat = _spread(means, (5, 5)) <= 2
    counts = np.bincount(means[flat], minlength=256)[darkest : darkest + 12]
    is_black = darkest < 60 and counts.sum() > 0.005 * means.size
    return cv2.subtract(samples, (darkest + int(counts.argmax()) if is_black else 0,))


def _panels(ink: Array) -> Array:
    """Flat grey or white areas near the image's edge, with whatever is written on them."""
    means = _means(ink)
    even = (_spread(means, (3, 11)) <= 1) | (_spread(means, (11, 3)) <= 1)
    flat = (even | (_spread(means, (7, 7)) <= 3)) & (means > _VISIBLE)
    # Echoes that saturate are flat too, so the top level has to cover far more to be a panel.
    top = flat & (means >= int(ink.max()) - 2)
    if np.count_nonzero(top) < 0.1 * top.size:
        flat &= ~top
    # Dark tissue can be flat as well. A dark panel is known by running round the image.
    rim = means[_rim(means.shape, 2)]
    level = int(np.bincount(rim).argmax())
    at_level = np.abs(np.arange(256) - level) <= 2
    if level > _NOISE and at_level[rim].mean() > 0.4:
        flat |= cv2.erode(cv2.LUT(means, _map(at_level)), _square(3)) > 0
    seeds = _touching(_grown(_map(flat), 3), _rim(flat.shape, 12), least_cells=150)
    if not seeds.any():
        return seeds
    # Round writing, the panel is still the darkest thing near, or the lightest.
    levels = means & seeds & _map(flat)
    lightest, darkest = _grown(levels, 15), ~_grown(~means & seeds & _map(flat), 15)
    floor, ceiling = cv2.erode(means, _square(3)), _grown(means, 3)
    written = (cv2.absdiff(floor, lightest) <= 6) | (cv2.absdiff(floor, darkest) <= 6)
    written |= (lightest > 160) & (cv2.absdiff(ceiling, lightest) <= 6)
    panels = seeds | _map(written & (lightest > 0) & (floor > _NOISE) | written & (lightest > 160))
    return cv2.morphologyEx(panels, cv2.MORPH_CLOSE, _square(9)) & _map(means > _NOISE)


def _tissue(ink: Array, peaks: Array, panels: Array) -> Array:
    """The large areas without the gaps that lie between letters and round lines."""
    filled = _means(cv2.compare(ink, (_NOISE,), cv2.CMP_GT)) & ~panels
    density = cv2.blur(filled, (7, 7), borderType=cv2.BORDER_REPLICATE)
    cores = cv2.morphologyEx(_map(density > 235), cv2.MORPH_OPEN, _square(3))
    # Dim speckle has gaps, but text is never so dim.
    dim = _map((density > 60) & (_grown(peaks, 7) < _BRIGHT) & (_grown(panels, 5) == 0))
    patches = _grown(cores, 7) & _map(filled > 127) | dim
    # A grey bar or a strip of panel that touches the sector must not pass for a part of it.
    whole = cv2.morphologyEx(patches, cv2.MORPH_CLOSE, _square(3))
    patches &= _grown(cv2.morphologyEx(whole, cv2.MORPH_OPEN, _square(15), borderValue=(0,)), 7)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(patches, connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    # Grey bars, thumbnails and smeared blocks of text are far smaller than the sector.
    keep = (areas >= 0.25 * areas.max()) & (areas.max() >= _LEAST_TISSUE_SHARE * patches.size)
    return _map(keep).take(labels)


def _sort_marks(ink: Array, peaks: Array, tissue: Array, panels: Array) -> _Marks:
    """Sorts what shows outside the tissue. Specks are left out."""
    marks = _map(peaks > _VISIBLE) & ~_grown(tissue | panels, 3)
    marks = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones((1, 3), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(marks)
    where = np.flatnonzero(marks > 0)
    owners = labels.ravel()[where]

    def mean(values: Array) -> Array:
        return np.bincount(owners, values.ravel()[where], count) / stats[:, cv2.CC_STAT_AREA]

    across, down = _means(_spread(ink, (1, 3))), _means(_spread(ink, (3, 1)))
    width, height, area = stats[:, 2:].T
    sideways, upright, brightness = mean(across), mean(down), mean(peaks) + 1e-6
    edges_per_row = 1.5 * sideways / brightness * area / height
    # The beam smears echoes sideways, whereas letters are mostly upright strokes.
    text = (sideways > 0.65 * upright) & (edges_per_row > 3.5) & (brightness > 0.7 * _BRIGHT)
    text &= (sideways > 0.3 * brightness) | (area > 0.6 * width * height) | (height <= 7)
    is_aligned = (cv2.min(across, down) <= 1 + cv2.max(across, down) // 16) & (peaks > _BRIGHT)
    is_crisp = np.maximum(sideways, upright) > 0.35 * brightness
    ruled = ~text & is_crisp & (mean(is_aligned) > 0.45) & (np.maximum(width, height) > 12)
    streak = (np.hypot(width, height) > 16) & (area < 0.35 * width * height) & (3 * width > height)
    smeared = (sideways < 0.5 * upright) & (width >= 5)
    edge = marks > cv2.erode(marks, _square(3))
    on_panel = mean(edge & (_grown(panels, 5) > 0)) > 0.55 * mean(edge)
    echoes = (streak | smeared) & ~on_panel
    unsure = (width >= 12) & (area < 0.75 * width * height) & ~on_panel
    kinds = np.select([text, ruled, echoes, unsure], [1, 2, 3, 4]).astype(np.uint8)
    kinds[0] = 0
    kind = kinds.take(labels)
    return _Marks(*(_map(kind == number) for number in (1, 2, 3, 4)))


def _widened(bounds: cv2.typing.Rect, peaks: Array, screen: Array) -> Box:
    """The bounds, moved out over the dark where the sector may go on unseen."""
    left, top, width, height = bounds
    right, bottom = left + width, top + height
    rows, columns = slice(top, bottom), slice(left, right)
    within, framed = peaks[rows, columns], bool(screen.any())
    return (
        left - _room(within.T, screen[rows, :left].T[::-1], framed),
        top - _room(within, screen[:top, columns][::-1], framed),
        right + _room(within.T[::-1], screen[rows, right:].T, framed),
        bottom + _room(within[::-1], screen[bottom:, columns], framed),
    )


def _room(peaks_inwards: Array, screen_outwards: Array, framed: bool) -> int:
    """How many lines of cells one side of the box may move out."""
    edge = peaks_inwards[:3].max(axis=0)
    if len(screen_outwards) <= 2:
        return len(screen_outwards)
    if np.mean(edge > _VISIBLE) > 0.6:
        return 0
    blocked = np.flatnonzero(screen_outwards.any(axis=1))
    room = int(blocked[0]) if len(blocked) else len(screen_outwards)
    # On a screen, a side that ends brightly is the sector's own edge. A dim one has faded out.
    return min(room, 2) if framed and edge.max() > _VISIBLE * 2 else room


def _in_pixels(box: Box, inside: Array, shape: tuple[int, ...]) -> Sector:
    rows, columns = shape
    scale = np.array([columns / inside.shape[1], rows / inside.shape[0]])
    left, top = (int(edge) for edge in np.floor(box[:2] * scale + 1e-6))
    right, bottom = (int(edge) for edge in np.ceil(box[2:] * scale - 1e-6))
    enlarged = cv2.resize(inside & 1, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = enlarged[top:bottom, left:right].view(bool)
    return Sector((left, top, right, bottom), mask)


def _touching(cells: Array, place: Array, *, least_cells: int) -> Array:
    """The connected parts of a map that are large enough and reach a place."""
    if not cells.any():
        return cells
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cells)
    keep = (np.bincount(labels[place], minlength=count) > 0) & (stats[:, 4] >= least_cells)
    keep[0] = False
    return _map(keep).take(labels)


def _rim(shape: tuple[int, ...], width: int) -> Array:
    rim = np.ones(shape, bool)
    rim[width:-width, width:-width] = False
    return rim


def _convex_outline(cells: Array) -> Array:
    contours, _ = cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.fillConvexPoly(np.zeros_like(cells), cv2.convexHull(np.vstack(contours)), (255,))


def _spread(levels: Array, window: tuple[int, int]) -> Array:
    return cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones(window, np.uint8))


def _means(samples: Array) -> Array:
    return _cells_of(cv2.blur(samples, (_CELL, _CELL)))


def _cells_of(samples: Array) -> Array:
    return samples[1::_CELL, 1::_CELL].copy()


def _map(chosen: Array) -> Array:
    return chosen.view(np.uint8) * np.uint8(255)


def _grown(levels: Array, size: int) -> Array:
    return cv2.dilate(levels, _square(size))


def _square(size: int) -> Array:
    return np.ones((size, size), np.uint8)
