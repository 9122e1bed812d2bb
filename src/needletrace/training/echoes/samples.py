"""Simulated slices, prepared as the locator prepares real ones, and the crops that are learnt."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array, Pixels
from needletrace.locating.linked_echoes.beams import (
    BEAM_PITCH_MM,
    RANGE_STEP_MM,
    BeamGrid,
    grey_table,
)
from needletrace.locating.linked_echoes.markings import find_marks, unrest_of, without_marks
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.levels import power
from needletrace.simulation.implant.painted import PaintedScene
from needletrace.simulation.implant.scene import ImplantScene
from needletrace.simulation.volume import Screen, VolumeSettings

SLICES_A_SCENE = 5
PAINTED_SHARE = 0.25
LENGTH_MM = 64.0
CROP = (160, 64)
TARGET_CELLS = (0.85, 1.15)
"""The sigmas of the bump that marks a needle in the output."""
PLAIN_FROM_DB = 4.0
LEAST_GREY_STEP = 6


@dataclass(frozen=True)
class SliceSample:
    """One unrolled slice. Needles are fractional (row, column) cells of it."""

    pixels: Pixels
    table: Array
    plain: Array
    """The needles that the network must find."""
    doubtful: Array
    """Hidden needles and the fading echoes past tips, which it may take either way."""


def scene_samples(rng: Generator, backgrounds: Sequence[Background]) -> list[SliceSample]:
    """A few slices of one random implant."""
    if rng.random() < 0.06:
        return [_phantom_sample(rng) for _ in range(SLICES_A_SCENE)]
    maker = PaintedScene if rng.random() < PAINTED_SHARE else ImplantScene
    scene = maker(int(rng.integers(6, 31)), LENGTH_MM, True, rng)
    pixel_mm = float(np.exp(rng.uniform(np.log(0.14), np.log(0.42))))
    screen = Screen(scene, VolumeSettings(pixel_mm=pixel_mm), rng)
    depths_mm = np.linspace(0, scene.anatomy.base_z_mm + 2, SLICES_A_SCENE) + rng.uniform(0, 5)
    kind = rng.choice(["simulated", "real", "water"], p=[0.56, 0.41, 0.03])
    sections = [
        scene.section(z, _tissue(kind, scene, backgrounds, rng)) for z in depths_mm.tolist()
    ]
    voxels = _degraded(screen.show(sections), pixel_mm, rng)

    if rng.random() < 0.15:
        for image in voxels:
            _scribble(image, rng)

    spacing = pixel_mm, pixel_mm
    probe_x, probe_y = screen.probe_px * pixel_mm + rng.normal(0, 2, 2)
    unrest = unrest_of(voxels)
    if rng.random() < 0.8:  # Sometimes marks go unnoticed, as when they move between slices.
        marks = find_marks(voxels, unrest, spacing)
        voxels = np.stack([*without_marks(voxels, marks, spacing, (probe_x, probe_y))])
    if not unrest.any():
        return []
    grid = BeamGrid.covering(unrest > 0, spacing, (probe_x, probe_y))
    unrolled = grid.unroll(voxels, spacing)
    if np.less(grid.shape, CROP).any():
        return []
    table = grey_table(unrolled)
    samples = []
    for pixels, section in zip(unrolled, sections, strict=True):
        cells = np.column_stack(grid.cells(screen.to_px(section.positions_mm) * pixel_mm @ [1, 1j]))
        plain = (section.shares > 0.5) & (section.contrasts_db > PLAIN_FROM_DB)
        plain &= _stand_out(pixels, cells)
        samples.append(
            SliceSample(pixels, table, cells[plain], cells[~plain & (section.shares > 0.2)])
        )
    return samples


def crop(sample: SliceSample, rng: Generator) -> tuple[Array, Array, Array]:
    """The network's input, its target, and the weight of each cell in the loss."""
    room = np.subtract(sample.pixels.shape, CROP)
    if len(sample.plain) and rng.random() < 0.8:
        wanted = rng.choice(sample.plain) - rng.uniform([0.1, 0.1], [0.8, 0.9]) * CROP
    else:
        wanted = rng.uniform(-0.1, 1.1, 2) * room
    top, left = corner = wanted.clip(0, room).astype(int)
    table = sample.table * np.float32(np.exp(rng.normal(0, 0.2))) + np.float32(rng.normal(0, 0.1))
    image = cv2.LUT(sample.pixels[top : top + CROP[0], left : left + CROP[1]], table)
    bumps, near = _bumps(sample.plain - corner, 1.0), _bumps(sample.plain - corner, 1.6)
    judged = np.maximum(1 - 2 * _bumps(sample.doubtful - corner, 1.5), bumps)
    on_needle = bumps > 0.5
    target = np.stack([bumps, on_needle])
    weight = judged * np.stack(
        [1 + 4 * near, 1.5 * on_needle + 1.5 * (near < 0.25)], dtype=np.float32
    )
    way = rng.choice([-1, 1])
    return image[:, ::way], target[..., ::way], weight[..., ::way]


def _stand_out(pixels: Pixels, cells: Array) -> Array:
    """Whether anything is left of each echo. Learning invisible ones would teach guessing."""
    rows, columns = (cells.round().astype(int).clip(0, np.subtract(pixels.shape, 1))).T
    echoes = cv2.dilate(pixels, np.ones((3, 3), np.uint8))[rows, columns].astype(int)
    in_front = cv2.erode(cv2.blur(pixels, (3, 3)), np.ones((7, 1), np.uint8))
    return echoes - in_front[(rows - 5).clip(0), columns] >= LEAST_GREY_STEP


def _bumps(cells: Array, widening: float) -> Array:
    """The output has half as many rows as the input."""
    cells = cells[((cells > -6) & (cells < np.add(CROP, 6))).all(axis=1)]
    down = (np.arange(CROP[0] // 2) - (cells[:, :1] - 0.5) / 2) / (TARGET_CELLS[0] * widening)
    across = (np.arange(CROP[1]) - cells[:, 1:]) / (TARGET_CELLS[1] * widening)
    down, across = (np.exp(-np.minimum(offsets**2, 40) / 2) for offsets in (down, across))
    return (down.T @ across).clip(0, 1).astype(np.float32)


def _tissue(
    kind: str, scene: ImplantScene, backgrounds: Sequence[Background], rng: Generator
) -> Array | None:
    """An intensity in beam space to stand in for the simulated tissue, or None to keep that."""
    rows, columns = scene.scanner.shape
    if kind == "water":
        return np.full((rows, columns), 1e-3, np.float32)
    if kind == "simulated" or not backgrounds:
        return None
    weights = np.array([background.weight for background in backgrounds])
    background = backgrounds[rng.choice(len(weights), p=weights / weights.sum())]
    left, top, right, bottom = (round(at * len(background.pixels)) for at in background.inner_box)
    size = int(rng.integers(90, 260)), int(rng.integers(250, 520))
    patch = cv2.resize(
        background.pixels[top:bottom, left:right], size, interpolation=cv2.INTER_AREA
    )
    down, across = rng.integers(size[::-1])
    tiled = np.pad(patch, ((0, rows + down), (0, columns + across)), "symmetric")
    grey = tiled[down : down + rows, across : across + columns].astype(np.float32)
    usual, bright = np.percentile(patch, [50, 99.5])
    return power((grey - usual) * rng.uniform(9, 19) / max(bright - usual, 30)).astype(np.float32)


def _degraded(voxels: Pixels, pixel_mm: float, rng: Generator) -> Array:
    """Another gain and grey map, and sometimes blur, noise or compression."""
    gain, gamma = np.exp(rng.normal(0, [0.25, 0.25]))
    table = (255 * gain * np.linspace(0, 1, 256) ** gamma).clip(0, 255).astype(np.uint8)
    blur, noisy, compressed = rng.random(3) < [0.25, 0.12, 0.15]
    sigma_px, quality = rng.uniform(0.1, 0.4) / pixel_mm, int(rng.integers(20, 80))
    noise = rng.normal(0, rng.uniform(2, 10), voxels.shape[1:]) if noisy else None
    for image in voxels:
        cv2.LUT(image, table, dst=image)
        if blur:
            cv2.GaussianBlur(image, (0, 0), sigma_px, dst=image)
        if noise is not None:
            image[:] = (image + np.roll(noise, rng.integers(noise.size))).clip(0, 255)
        if compressed:
            _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
            image[:] = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)
    return voxels


def _scribble(image: Pixels, rng: Generator) -> None:
    """Lines, rings, handles and labels, which differ between slices and so are never removed."""
    for _ in range(12):
        start, end = (rng.uniform(0.15, 0.85, (2, 2)) * image.shape[::-1]).astype(int).tolist()
        grey, size = rng.uniform(120, 255), int(rng.integers(1, 4))
        match rng.integers(5):
            case 0:
                cv2.line(image, start, end, grey, 1)
            case 1:
                cv2.circle(image, start, 3 * size, grey, 1)
            case 2:
                cv2.rectangle(image, start, [at + size for at in start], grey, -1)
            case 3:
                cv2.drawMarker(image, start, grey, cv2.MARKER_CROSS, 4 * size)
            case _:
                cv2.putText(image, str(end[0]), start, cv2.FONT_HERSHEY_SIMPLEX, 0.35, grey)


def _phantom_sample(rng: Generator) -> SliceSample:
    """Plain round or oval spots in an even medium, as in a compounded volume of a phantom."""
    shape, steps_mm = (240, 128), np.array([RANGE_STEP_MM, BEAM_PITCH_MM])
    grain = rng.uniform(0.08, 0.5) * np.array([1, rng.uniform(1, 2.5)]) / steps_mm
    field = cv2.GaussianBlur(rng.normal(size=(*shape, 2)), (0, 0), grain[1], sigmaY=grain[0])
    medium = np.linalg.norm(field, axis=2) / field.std()
    level = rng.choice([rng.uniform(0, 3), rng.uniform(10, 35), rng.uniform(10, 35)])
    grey = level * (medium + rng.uniform(0, 1.5))
    lattice = np.indices((8, 8)).reshape(2, -1).T * 5.8 + 3
    cells = (rng.permutation(lattice)[: rng.integers(0, 14)] + rng.uniform(-1, 1, 2)) / steps_mm
    sigmas = rng.uniform(0.25, 0.9) * np.array([1, rng.uniform(1, 2)])
    for row, column in cells:
        down, across = np.minimum(sigmas, 1.4) * rng.uniform(0.85, 1.15) / steps_mm
        rows, columns = (np.arange(shape[0]) - row) / down, (np.arange(shape[1]) - column) / across
        spot = np.outer(np.exp(-(rows**2) / 2), np.exp(-(columns**2) / 2))
        grey += rng.uniform(40 + 2 * level, 330) * spot
    pixels = grey.clip(0, 255).astype(np.uint8)
    return SliceSample(pixels, grey_table(pixels[None]), cells, np.empty((0, 2)))
