"""Finds the imaged sector in a picture that may hold a scanner's whole screen.

A screen is drawn in flat greys. Whatever differs from them over a thick area is tissue. The
thinner marks that remain are sorted by their strokes into echoes, text and ruled lines. The
sector is the convex outline of the tissue and the echoes.
"""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from needletrace.core.arrays import Array, Box, Pixels
from needletrace.detection.cells import (
    CELL,
    as_map,
    cell_centres,
    cell_means,
    closed,
    convex_outline,
    grown,
    opened,
    parts_of,
    rim,
    shrunk,
    spread,
)

# Every size below is in cells, and so is relative to the image's longer side.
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
    tissue: Array = field(default_factory=lambda: np.zeros((1, 1), np.uint8))
    """A map of cells, as is `lettering`: whatever seems to be a screen's text or panels."""
    lettering: Array = field(default_factory=lambda: np.zeros((1, 1), np.uint8))


@dataclass(frozen=True)
class _Marks:
    text: Array
    ruled: Array
    echoes: Array
    unsure: Array
    """Kept in the box, so that no needle is lost, but out of the mask, so that no name shows."""


def find_sector(image: Pixels) -> Sector:
    """The imaged sector of one 8-bit grey image.

    A part of the sector that is perfectly black looks like the screen round it, so the answer
    can grow as echoes appear. For a recording, take the union over several frames.
    """
    ink = _ink(image)
    peaks = cell_centres(grown(ink, CELL))
    panels = _panels(ink)
    tissue = _tissue(ink, peaks, panels)
    marks = _sort_marks(ink, peaks, tissue, panels)
    if tissue.any():
        inside = convex_outline(tissue | marks.echoes)
        screen = (marks.text | marks.ruled | panels) & ~inside
        box = _widened(_bounds(inside | marks.unsure), peaks, screen)
        inside = grown(inside, 3) & ~(panels & ~convex_outline(tissue))
    else:  # A water tank, say: an echo may appear anywhere.
        inside = opened(~panels, 15) if panels.any() else ~panels
        box = _bounds(inside if inside.any() else ~inside)
    hidden = grown(marks.text, 5) & ~tissue | _writing(ink)
    return replace(
        _in_pixels(box, inside & ~hidden, image.shape),
        tissue=tissue,
        lettering=hidden | panels & ~inside,
    )


def _ink(image: Pixels) -> Array:
    """The image at the working size, less the level of the screen's black."""
    scale = _CELLS_ACROSS / max(image.shape)
    rows, columns = (CELL * max(round(side * scale), 1) for side in image.shape)
    samples = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_LINEAR)
    means = cell_means(samples)
    darkest = int(cv2.blur(means, (3, 3)).min())
    counts = np.bincount(means[spread(means, 5, 5) <= 2], minlength=256)[darkest : darkest + 12]
    is_black = darkest < 60 and counts.sum() > 0.005 * means.size
    black = darkest + int(counts.argmax()) if is_black else 0
    return cv2.subtract(samples, np.full_like(samples, black))


def _panels(ink: Array) -> Array:
    """Flat grey or white areas near the image's edge, with whatever is written on them."""
    means = cell_means(ink)
    flat = as_map(_is_flat(means, int(ink.max())))
    if not flat.any():
        return flat
    parts = parts_of(grown(flat, 3))
    seeds = parts.map_of((parts.areas >= 150) & (parts.mean(rim(flat.shape, 12)) > 0))
    # Round writing, the panel is still the darkest thing near or, if it is white, the lightest.
    lightest, darkest = grown(means & seeds & flat, 15), ~grown(~means & seeds & flat, 15)
    floor, ceiling = shrunk(means, 3), grown(means, 3)
    under_light = (cv2.absdiff(floor, lightest) <= 6) | (cv2.absdiff(floor, darkest) <= 6)
    under_dark = (cv2.absdiff(ceiling, lightest) <= 6) & (lightest > 160)
    # Tissue may match those too, but it seldom has the panel's very level, as gaps in writing do.
    is_bare = np.minimum(cv2.absdiff(means, lightest), cv2.absdiff(means, darkest)) <= 2
    has_gaps = cv2.blur(as_map(is_bare), (5, 5)) > 50
    written = (under_light & (lightest > 0) & (floor > _NOISE) | under_dark) & has_gaps
    return closed(seeds | as_map(written), 9, 9) & as_map(means > _NOISE)


def _is_flat(means: Array, top_level: int) -> Array:
    is_even = (spread(means, 3, 11) <= 1) | (spread(means, 11, 3) <= 1) | (spread(means, 7, 7) <= 3)
    is_flat = is_even & (means > _VISIBLE)
    # Echoes that saturate are flat too, so the top level has to cover far more to be a panel.
    is_top = is_flat & (means >= top_level - 2)
    if is_top.mean() < 0.1:
        is_flat &= ~is_top
    # Dark tissue can be flat as well. A dark panel is known by running round the image.
    round_edge = means[rim(means.shape, 2)]
    level = int(np.bincount(round_edge).argmax())
    at_level = np.abs(np.arange(256) - level) <= 2
    if level > _NOISE and at_level[round_edge].mean() > 0.4:
        is_flat |= shrunk(cv2.LUT(means, as_map(at_level)), 3) > 0
    return is_flat


def _tissue(ink: Array, peaks: Array, panels: Array) -> Array:
    """The large areas without the gaps that lie between letters and round lines."""
    filled: Array = cell_means(as_map(ink > _NOISE)) & ~panels
    density = cv2.blur(filled, (7, 7), borderType=cv2.BORDER_REPLICATE)
    cores = opened(as_map(density > 235), 3)
    # Dim speckle has gaps, but text is never so dim.
    dim = as_map((density > 60) & (grown(peaks, 7) < _BRIGHT) & (grown(panels, 5) == 0))
    patches = grown(cores, 7) & as_map(filled > 127) | dim
    # A grey bar or a strip of panel that touches the sector must not pass for a part of it.
    parts = parts_of(patches & grown(opened(closed(patches, 3, 3), 15), 7))
    # Thumbnails and smeared blocks of text are far smaller than the sector.
    largest = parts.areas.max()
    is_sizeable = largest >= _LEAST_TISSUE_SHARE * patches.size
    return parts.map_of((parts.areas >= 0.25 * largest) & is_sizeable)


def _sort_marks(ink: Array, peaks: Array, tissue: Array, panels: Array) -> _Marks:
    """Sorts what shows outside the tissue. Specks are left out."""
    cells = closed(as_map(peaks > _VISIBLE) & ~grown(tissue | panels, 3), 1, 3)
    marks = parts_of(cells)
    width, height = marks.widths, np.maximum(marks.heights, 1)
    fill = marks.areas / np.maximum(width * height, 1)
    across, down = cell_means(spread(ink, 1, 3)), cell_means(spread(ink, 3, 1))
    brightness = np.maximum(marks.mean(peaks), 1)
    sideways, upright = marks.mean(across) / brightness, marks.mean(down) / brightness

    # The beam smears echoes sideways, whereas letters are mostly upright strokes.
    edges_per_row = 1.5 * sideways * marks.areas / height
    is_text = (sideways > 0.65 * upright) & (edges_per_row > 3.5) & (brightness > 0.7 * _BRIGHT)
    is_text &= (sideways > 0.3) | (fill > 0.6) | (height <= 7)
    aligned = (np.minimum(across, down) <= 1 + np.maximum(across, down) // 16) & (peaks > _BRIGHT)
    is_crisp = np.maximum(sideways, upright) > 0.35
    is_ruled = is_crisp & (marks.mean(aligned) > 0.45) & (np.maximum(width, height) > 12)
    edge = cells > shrunk(cells, 3)
    is_on_panel = marks.mean(edge & (grown(panels, 5) > 0)) > 0.55 * marks.mean(edge)
    is_streak = (np.hypot(width, height) > 16) & (fill < 0.35) & (3 * width > height)
    is_smear = (sideways < 0.5 * upright) & (width >= 5)
    is_soft = (sideways < 0.2) & (fill < 0.8) & (width >= 8) & (3 * width > height)
    is_open = ~(is_text | is_ruled | is_on_panel)
    return _Marks(
        text=marks.map_of(is_text),
        ruled=marks.map_of(is_ruled),
        echoes=marks.map_of(is_open & (is_streak | is_smear | is_soft)),
        unsure=marks.map_of(is_open & (width >= 12) & (fill < 0.75)),
    )


def _writing(ink: Array) -> Array:
    """Rows of thin, bright, upright strokes, even where they touch the tissue or lie on it."""
    thin = cv2.morphologyEx(ink, cv2.MORPH_TOPHAT, np.ones((1, 7), np.uint8))
    height = cell_centres(grown(thin, CELL))
    is_on_even_ground = spread(cell_centres(shrunk(ink, 7)), 1, 5) <= 8
    strokes = as_map((height > 90) | (height > 45) & is_on_even_ground)
    rows_of_them = as_map(cv2.blur(strokes, (7, 3)) > 165)
    return cv2.dilate(rows_of_them, np.ones((5, 11), np.uint8))


def _bounds(cells: Array) -> Box:
    left, top, width, height = cv2.boundingRect(cells)
    return left, top, left + width, top + height


def _widened(box: Box, peaks: Array, screen: Array) -> Box:
    """The box, moved out over the dark where the sector may go on unseen."""
    left, top, right, bottom = box
    rows, columns = slice(top, bottom), slice(left, right)
    within, is_framed = peaks[rows, columns], bool(screen.any())
    return (
        left - _room(within.T, screen[rows, :left].T[::-1], is_framed),
        top - _room(within, screen[:top, columns][::-1], is_framed),
        right + _room(within.T[::-1], screen[rows, right:].T, is_framed),
        bottom + _room(within[::-1], screen[bottom:, columns], is_framed),
    )


def _room(peaks_inwards: Array, screen_outwards: Array, is_framed: bool) -> int:
    """How many lines of cells one side of the box may move out."""
    edge = peaks_inwards[:3].max(axis=0)
    if len(screen_outwards) <= 2:
        return len(screen_outwards)
    if np.mean(edge > _VISIBLE) > 0.6:
        return 0
    blocked = np.flatnonzero(screen_outwards.any(axis=1))
    room = int(blocked[0]) if len(blocked) else len(screen_outwards)
    # On a screen, a side that ends brightly is the sector's own edge. A dim one has faded out.
    return min(room, 2) if is_framed and edge.max() > _BRIGHT else room


def _in_pixels(box: Box, inside: Array, shape: tuple[int, ...]) -> Sector:
    (rows, columns), (cell_rows, cell_columns) = shape, inside.shape
    left, right = box[0] * columns // cell_columns, -(-box[2] * columns // cell_columns)
    top, bottom = box[1] * rows // cell_rows, -(-box[3] * rows // cell_rows)
    enlarged = cv2.resize(inside & 1, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = enlarged[top:bottom, left:right].view(bool)
    return Sector((left, top, right, bottom), mask)
