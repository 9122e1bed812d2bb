"""Changes a labelled volume as another scanner, patient or export would, and its labels with it.

The volume's slices must be axial, with z rising, and its probe at the bottom near x = y = 0.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.curve import resample
from needletrace.core.needle import Needle
from needletrace.core.paths import move_tip, points_at_depths
from needletrace.core.volume import Volume
from needletrace.simulation.imaging import overlays

Z = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Case:
    volume: Volume
    labels: list[Needle]

    @property
    def depths_mm(self) -> Array:
        return self.volume.slice_origins_mm[:, 2]

    def changed(self, move: Callable[[Array], Array] | None = None, **fields: Array) -> Case:
        """With other fields in the volume, and with `move` applied to the labels' points."""
        labels = self.labels
        if move:
            labels = [replace(each, path_mm=move(resample(each.path_mm, 30))) for each in labels]
        return Case(replace(self.volume, **fields), labels)

    def each_slice(self, change: Callable[[Array], Array]) -> Case:
        return self.changed(voxels=np.stack([change(image) for image in self.volume.voxels]))

    def to_px(self, points_mm: Array) -> Array:
        return self.volume.mm_to_index(points_mm)[:, :0:-1]


def flipped(case: Case, axis: int) -> Case:
    """The picture is mirrored along an array axis, and the header says nothing of it."""
    volume = case.volume

    def move(points_mm: Array) -> Array:
        indices = volume.mm_to_index(points_mm)
        indices[:, axis] = volume.voxels.shape[axis] - 1 - indices[:, axis]
        return volume.index_to_mm(indices)

    return case.changed(move, voxels=np.flip(volume.voxels, axis).copy())


def transposed(case: Case, order: tuple[int, int, int]) -> Case:
    """The same patient, stored with the array's axes in another order."""
    volume = case.volume
    first, second = volume.slice_origins_mm[:2]
    steps = np.stack([second - first, volume.row_step_mm, volume.column_step_mm])[list(order)]
    voxels = volume.voxels.transpose(order).copy()
    origins = first + np.outer(np.arange(len(voxels)), steps[0])
    return Case(Volume(voxels, origins, steps[2], steps[1]), case.labels)


def oblique(case: Case) -> Case:
    turn = cv2.Rodrigues(np.array([0.5, -0.4, 0.7]))[0].T
    names = ("slice_origins_mm", "row_step_mm", "column_step_mm")
    turned = {name: getattr(case.volume, name) @ turn for name in names}
    return case.changed(lambda points: points @ turn, **turned)


def bent(case: Case, shift_mm: Callable[[Array], Array]) -> Case:
    """Each slice slides by a complex x + iy, given its share of the way through the stack."""

    def shifts(depths_mm: Array) -> Array:
        moves = shift_mm((depths_mm - case.depths_mm[0]) / np.ptp(case.depths_mm))
        return np.column_stack([moves.real, moves.imag, 0 * depths_mm])

    moves_px = shifts(case.depths_mm)[:, :2] / case.volume.pixel_spacing_mm
    slices = [
        cv2.warpAffine(image, np.column_stack([np.eye(2), move]), image.shape[::-1])
        for image, move in zip(case.volume.voxels, moves_px, strict=True)
    ]
    return case.changed(lambda points: points + shifts(points[:, 2]), voxels=np.stack(slices))


def regraded(case: Case, gain: float = 1.0, gamma: float = 1.0) -> Case:
    table = (255 * gain * np.linspace(0, 1, 256) ** gamma).clip(0, 255).round().astype(np.uint8)
    return case.changed(voxels=table[case.volume.voxels])


def resized(case: Case, across: float, down: float) -> Case:
    volume = case.volume
    rows, columns = volume.voxels.shape[1:]
    size = round(columns * across), round(rows * down)
    way = cv2.INTER_AREA if across < 1 else cv2.INTER_LINEAR
    column_step, row_step = (
        volume.column_step_mm * columns / size[0],
        volume.row_step_mm * rows / size[1],
    )
    shift = (column_step - volume.column_step_mm + row_step - volume.row_step_mm) / 2
    return case.each_slice(lambda image: cv2.resize(image, size, interpolation=way)).changed(
        slice_origins_mm=volume.slice_origins_mm + shift,
        column_step_mm=column_step,
        row_step_mm=row_step,
    )


def magnified(case: Case, factor: float) -> Case:
    """A larger or smaller gland, with echoes to match."""
    volume, scale = case.volume, np.array([factor, factor, 1])
    names = ("slice_origins_mm", "row_step_mm", "column_step_mm")
    return case.changed(
        lambda points: points * scale, **{name: getattr(volume, name) * scale for name in names}
    )


def blurred(case: Case, sigma_mm: float) -> Case:
    sigma_px = sigma_mm / case.volume.pixel_spacing_mm[0]
    return case.each_slice(lambda image: cv2.GaussianBlur(image, (0, 0), sigma_px))


def noisy(case: Case, sigma: float) -> Case:
    rng = np.random.default_rng(0)
    return case.each_slice(lambda image: rng.normal(image, sigma).clip(0, 255).astype(np.uint8))


def compressed(case: Case, quality: int) -> Case:
    setting = [cv2.IMWRITE_JPEG_QUALITY, quality]
    return case.each_slice(lambda image: cv2.imdecode(cv2.imencode(".jpg", image, setting)[1], 0))


def on_a_screen(case: Case) -> Case:
    volume, margin = case.volume, 90
    voxels = np.pad(volume.voxels, ((0, 0), (margin, margin), (margin, margin)), constant_values=14)
    overlays.draw_screen(voxels, np.random.default_rng(0))
    for index, image in enumerate(voxels):
        cv2.putText(image, f"Slice {index}  10:41:{index * 3:02}", (200, 50), 0, 0.7, 235, 2)
    corner = margin * (volume.row_step_mm + volume.column_step_mm)
    return case.changed(voxels=voxels, slice_origins_mm=volume.slice_origins_mm - corner)


def with_template(case: Case, seed: int) -> Case:
    """A 5 mm grid of marks, with one of them right on the first needle."""
    voxels = case.volume.voxels.copy()
    holes = (np.indices((13, 13, 1)).reshape(3, -1).T - [4, 8, 0]) * 5 + case.labels[0].path_mm[1]
    pixel_mm = case.volume.pixel_spacing_mm[0]
    overlays.draw_template(voxels, case.to_px(holes), pixel_mm, np.random.default_rng(seed))
    return case.changed(voxels=voxels)


def with_contours(case: Case, seed: int) -> Case:
    voxels = case.volume.voxels.copy()
    tips_px = case.to_px(np.array([label.path_mm[0] for label in case.labels]))
    centre, radii = tips_px.mean(axis=0), 0.62 * np.ptp(tips_px, axis=0)
    overlays.draw_contours(voxels, tuple(centre), tuple(radii), np.random.default_rng(seed))
    return case.changed(voxels=voxels)


def keeping(case: Case, slices: Array | slice) -> Case:
    volume = case.volume
    return case.changed(
        voxels=volume.voxels[slices], slice_origins_mm=volume.slice_origins_mm[slices]
    )


def with_repeats(case: Case) -> Case:
    """Every fourth slice is a copy of the one before, as when a frame grabber stalls."""
    indices = np.arange(len(case.depths_mm))
    return case.changed(voxels=case.volume.voxels[indices - (indices % 4 == 2)])


def interpolated(case: Case, count: int) -> Case:
    voxels, origins = case.volume.voxels, case.volume.slice_origins_mm
    at = np.linspace(0, len(voxels) - 1, count)
    below = np.minimum(at.astype(int), len(voxels) - 2)
    slices = [
        cv2.addWeighted(voxels[index], 1 - share, voxels[index + 1], share, 0)
        for index, share in zip(below, at - below, strict=True)
    ]
    return case.changed(
        voxels=np.stack(slices), slice_origins_mm=np.linspace(origins[0], origins[-1], count)
    )


def shadowed(case: Case, label: Needle, start_mm: float, end_mm: float) -> Case:
    """Darkens the beams through a needle tenfold, from 3 mm in front of it."""
    voxels = case.volume.voxels.copy()
    for index, along, across, _ in _round_needle(case, label, start_mm, end_mm):
        fan = np.abs(across) / np.maximum(1 + along / 35, 0.1)
        depth = (along + 3.5).clip(0, 1) * (4 - fan).clip(0, 1)
        voxels[index] = voxels[index] * (1 - 0.9 * depth)
    return case.changed(voxels=voxels)


def erased(case: Case, label: Needle, start_mm: float, end_mm: float, *, smooth: bool) -> Case:
    """Paints over a needle: a smooth disc, or a wider patch with the speckle of other tissue."""
    voxels = case.volume.voxels.copy()
    for index, along, across, box in _round_needle(case, label, start_mm, end_mm):
        image = voxels[index]
        reach = (
            np.hypot(along, across) / 2.5 if smooth else np.hypot((along - 0.6) / 2, across / 4.5)
        )
        cover = ((1.15 - reach[box]) / 0.2).clip(0, 1)
        kept = (cover == 0).astype(np.float32)
        patch = image[box].astype(np.float32)
        fill = cv2.blur(patch * kept, (45, 45)) / (cv2.blur(kept, (45, 45)) + 1e-6)
        if not smooth:
            tissue = np.roll(image, 110 if label.path_mm[0, 0] < 0 else -110, axis=1)[box] + 1.0
            fill *= tissue / cv2.blur(tissue, (15, 15))
        image[box] = (patch + cover * (fill - patch)).clip(0, 255)
    return case.changed(voxels=voxels)


def with_erased_ends(case: Case, seed: int, *, smooth: bool) -> Case:
    """Each needle now ends 3 to 15 mm short of its labelled tip, and its label says where."""
    rng, labels = np.random.default_rng(seed), []
    for label in case.labels:
        path_mm = move_tip(label.path_mm, -rng.uniform(3, 15))
        case = erased(case, label, path_mm[0, 2], np.inf, smooth=smooth)
        labels.append(replace(label, path_mm=path_mm))
    return Case(case.volume, labels)


def without_needles(case: Case) -> Case:
    for label in case.labels:
        case = erased(case, label, -np.inf, np.inf, smooth=False)
    return Case(case.volume, [])


def with_slices_past_tips(case: Case, count: int) -> Case:
    """The last slices follow again backwards, mirrored and with their needles erased."""
    volume = case.volume
    more = without_needles(keeping(case, slice(-count, None))).volume.voxels[::-1, :, ::-1]
    step = volume.slice_origins_mm[1] - volume.slice_origins_mm[0]
    origins = volume.slice_origins_mm[0] + np.outer(np.arange(len(volume.voxels) + count), step)
    return case.changed(voxels=np.concatenate([volume.voxels, more]), slice_origins_mm=origins)


def _round_needle(case: Case, label: Needle, start_mm: float, end_mm: float) -> Iterator[tuple]:
    """For each slice of a stretch: its pixels' distances along and across the beam, and a box."""
    volume = case.volume
    (width_mm, height_mm), (rows, columns) = volume.pixel_spacing_mm, volume.voxels.shape[1:]
    pixels = np.arange(columns) * width_mm + 1j * np.arange(rows)[:, None] * height_mm
    pixels = (pixels + complex(*volume.slice_origins_mm[0, :2])).astype(np.complex64)
    for index in np.flatnonzero((case.depths_mm > start_mm) & (case.depths_mm <= end_mm)):
        point_mm = points_at_depths(label.path_mm, Z, case.depths_mm[[index]])
        place = complex(*point_mm[0, :2])
        offsets = (pixels - place) * (abs(place) / place)
        x, y = case.to_px(point_mm)[0].astype(int)
        half = int(8 / width_mm)
        yield index, offsets.real, offsets.imag, np.s_[y - half : y + half, x - half : x + half]
