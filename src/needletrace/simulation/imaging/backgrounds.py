"""Real needle-free images, as tissue for simulated needles."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.core.errors import InputError
from needletrace.simulation.imaging.levels import step
from needletrace.simulation.imaging.random_draws import Draws

_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff"}
_STORED_SIZE_PX = 448


@dataclass(frozen=True, eq=False)
class Background:
    """One image, with the probe at the top."""

    name: str
    """Its path within the folder of backgrounds."""
    pixels: Pixels
    imaged: Array
    """255 inside the sector."""
    inner_box: tuple[float, float, float, float]
    """Left, top, right and bottom of a box of tissue, as shares of the image's size."""
    weight: float
    """Evens out sets of different sizes."""
    aspect: float = 1.0
    """The image's width over its height, before it was stored as a square."""


def load_backgrounds(
    folder: str | Path, *, leave_out: Collection[str] = (), only: Collection[str] = ("",)
) -> list[Background]:
    """Every image under a folder, each subfolder being one set.

    `leave_out` holds the beginnings of names to skip, such as "usgra" or "plus/bone", and `only`
    those of names to keep.
    """
    folder = Path(folder)
    paths = {
        name: path
        for path in sorted(folder.rglob("[!.]*"))
        if path.suffix.lower() in _SUFFIXES
        and not (name := path.relative_to(folder).as_posix()).startswith(tuple(leave_out))
        and name.startswith(tuple(only))
    }
    if not paths:
        raise InputError(
            f"{folder} holds no images. Give a folder of needle-free ultrasound images."
        )
    sets = [path.parent for path in paths.values()]
    return [_load(name, path, sets.count(path.parent) ** -0.5) for name, path in paths.items()]


def _load(name: str, path: Path, weight: float) -> Background:
    size = (_STORED_SIZE_PX, _STORED_SIZE_PX)
    decoded = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if decoded is None:
        raise InputError(f"{path} is not a readable image. Remove it from the backgrounds.")
    pixels = cv2.resize(decoded, size, interpolation=cv2.INTER_AREA)
    lit = np.greater(cv2.medianBlur(pixels, 5), 2).astype(np.uint8)
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    imaged = np.zeros_like(pixels)
    if outlines:
        cv2.fillConvexPoly(imaged, cv2.convexHull(np.concatenate(outlines)), 255)
    rows, columns = decoded.shape
    return Background(name, pixels, imaged, _inner_box(imaged > 0), weight, columns / rows)


def _inner_box(imaged: Array) -> tuple[float, float, float, float]:
    """Shrinks a box from whichever side lies most outside the sector."""
    small = imaged[::8, ::8]
    size = len(small)
    box = [0, 0, size, size]
    while min(box[2] - box[0], box[3] - box[1]) > size // 3:
        inside = small[box[1] : box[3], box[0] : box[2]]
        shares = [side.mean() for side in (inside[:, 0], inside[0], inside[:, -1], inside[-1])]
        worst = int(np.argmin(shares))
        if shares[worst] > 0.95:
            break
        box[worst] += 1 if worst < 2 else -1
    return box[0] / size, box[1] / size, box[2] / size, box[3] / size


def pick(draw: Draws, backgrounds: Sequence[Background]) -> Background:
    weights = np.cumsum([background.weight for background in backgrounds])
    return backgrounds[int(np.searchsorted(weights, draw.between(0, weights[-1])))]


def invented(draw: Draws, backgrounds: Sequence[Background]) -> Background:
    """One of the images, bent and perhaps patched with another, so that none is learnt by heart."""
    base = pick(draw, backgrounds)
    pixels, shape = base.pixels, base.pixels.shape
    if draw.chance(0.3):
        patch = tissue_patch(draw, pick(draw, backgrounds), _STORED_SIZE_PX)
        share = step(draw.field(shape, 3, 3) * 4 - 1) * (base.imaged > 0)
        pixels = cv2.blendLinear(pixels, patch, 1 - share, share)
    axis, reach_px = np.arange(_STORED_SIZE_PX, dtype=np.float32), draw.between(3, 25)
    columns = axis + draw.field(shape, 3, 3) * reach_px
    rows = axis[:, None] + draw.field(shape, 3, 4) * reach_px
    pixels, imaged = (
        cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        for image in (pixels, base.imaged)
    )
    return replace(base, pixels=pixels, imaged=imaged)


def whole_view(draw: Draws, background: Background, size: int) -> tuple[Array, Array]:
    """Nearly all of the image, and its sector, as square arrays."""
    left, right = draw.maybe(0.6, 0, 0.15), 1 - draw.maybe(0.6, 0, 0.15)
    box = (left, 0.0, right, 1 - draw.maybe(0.6, 0, 0.3))
    views = [_cut(image, box, size) for image in (background.pixels, background.imaged)]
    return views[0], views[1] > 127


def tissue_patch(draw: Draws, background: Background, size: int) -> Array:
    """A square of tissue alone, sheared so that its layers take new slopes."""
    left, top, right, bottom = background.inner_box
    spare_x, spare_y = (
        (right - left) * draw.between(0, 0.45),
        (bottom - top) * draw.between(0, 0.45),
    )
    shift_x, shift_y = draw.between(0, spare_x), draw.between(0, spare_y) * draw.between(0, 1)
    box = (left + shift_x, top + shift_y, right - spare_x + shift_x, bottom - spare_y + shift_y)
    shear = draw.maybe(0.6, -0.5, 0.5)
    matrix = np.array([[1, 0, 0], [shear, 1, -shear * size / 2]])
    patch = _cut(background.pixels, box, size)
    return cv2.warpAffine(patch, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)


def _cut(image: Pixels, box: tuple[float, float, float, float], size: int) -> Array:
    left, top, right, bottom = (round(share * _STORED_SIZE_PX) for share in box)
    return cv2.resize(image[top:bottom, left:right], (size, size), interpolation=cv2.INTER_AREA)
