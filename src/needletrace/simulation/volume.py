"""Simulated transrectal volumes of prostate implants, with their needles."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array, Pair, Points
from needletrace.core.errors import InputError
from needletrace.core.needle import Flag, Needle
from needletrace.core.volume import Volume
from needletrace.simulation.imaging import overlays
from needletrace.simulation.imaging.beams import scan_convert
from needletrace.simulation.implant.needles import COLUMNS, PITCH_MM
from needletrace.simulation.implant.painted import PaintedScene
from needletrace.simulation.implant.scene import ImplantScene, Section

# A needle is partly visible if this much of it, or its last slice, is hidden or in deep shadow.
HIDDEN_LENGTH_MM = 4.0
HIDDEN_BELOW_DB = 5.0
DEEP_SHADOW_DB = 15.0
MOST_NEEDLES = 40


@dataclass(frozen=True)
class VolumeSettings:
    """What to simulate. Whatever is None is drawn from the seed, as are patient and scanner."""

    needle_count: int | None = None
    """10 to 30 if not given."""
    slice_spacing_mm: float = 1.0
    length_mm: float = 64.0
    """From the first slice to the last."""
    pixel_mm: float | None = None
    size_px: tuple[int, int] | None = None
    """(columns, rows). By default, just enough for the sector."""
    shadows: bool = True
    """Whether gas and calcifications hide stretches of some needles."""
    overlays: bool | None = None
    """Whether template dots and contours are drawn over the tissue."""
    painted: bool = False
    """Whether needles are painted in greys, with beaded comet tails, in place of simulated."""

    def __post_init__(self) -> None:
        columns, rows = self.size_px or (None, None)
        for name, value, least, most in (
            ("needle count", self.needle_count, 0, MOST_NEEDLES),
            ("slice spacing in mm", self.slice_spacing_mm, 0.25, 10),
            ("length in mm", self.length_mm, 20, 100),
            ("pixel size in mm", self.pixel_mm, 0.08, 1),
            ("width in pixels", columns, 64, 1200),
            ("height in pixels", rows, 64, 1200),
        ):
            if value is not None and not least <= value <= most:
                raise InputError(f"The {name} is {value:g}. Give one from {least} to {most}.")


@dataclass(frozen=True)
class SimulatedVolume:
    """A volume and its truth. Needles enter from the first slice, which is the most inferior."""

    volume: Volume
    needles: list[Needle]
    """Named by their template holes. Partly visible ones are flagged `shadowed`."""
    template_origin_mm: Pair
    """The (x, y) of hole A1. Holes are 5 mm apart, and rows count towards -y."""

    @property
    def partly_visible(self) -> frozenset[str]:
        """The ids of the needles with a hidden stretch."""
        return frozenset(needle.id for needle in self.needles if "shadowed" in needle.flags)


class Screen:
    """Shows a scene's beam-space slices as a scanner would, with the probe at the bottom."""

    def __init__(self, scene: ImplantScene, settings: VolumeSettings, rng: Generator) -> None:
        self._scene, self._rng = scene, rng
        self.pixel_mm = settings.pixel_mm or round(rng.uniform(0.12, 0.3), 3)
        fitted = np.array([90, scene.scanner.reach_mm]) / self.pixel_mm
        columns, rows = settings.size_px or fitted.astype(int).tolist()
        self.probe_px = np.array([columns / 2 + rng.uniform(-8, 8), rows - 1 + rng.uniform(-8, 8)])
        x_mm = (np.arange(columns) - self.probe_px[0]) * self.pixel_mm
        height_mm = (self.probe_px[1] - np.arange(rows)) * self.pixel_mm
        self._maps = scene.scanner.beam_indices(*np.meshgrid(x_mm, height_mm))
        dots, contours = (rng.random(2) < 0.35).tolist()
        self._dots = dots if settings.overlays is None else settings.overlays
        self._contours = contours if settings.overlays is None else settings.overlays

    def to_px(self, points_mm: Points) -> Array:
        """Points (x, height) as pixels (x, y)."""
        return self.probe_px + points_mm * [1, -1] / self.pixel_mm

    def show(self, sections: list[Section]) -> Array:
        voxels = np.stack([scan_convert(each.grey, *self._maps) for each in sections])
        rng, first_row_mm = self._rng, self._scene.first_row_mm
        if self._contours:
            x_px, y_px = self.to_px(np.array([rng.normal(), first_row_mm + rng.uniform(10, 15)]))
            across_px, up_px = rng.uniform([16, 12], [24, 17]) / self.pixel_mm
            overlays.draw_contours(voxels, (x_px, y_px), (across_px, up_px), rng)
        if self._dots:
            holes = np.indices((len(COLUMNS), 13)).reshape(2, -1).T * PITCH_MM + [-30, first_row_mm]
            overlays.draw_template(voxels, self.to_px(holes), self.pixel_mm, rng)
        overlays.draw_screen(voxels, rng)
        return voxels


def simulate_volume(seed: int, settings: VolumeSettings | None = None) -> SimulatedVolume:
    """A labelled implant. The same seed and settings always give the same one.

    Examples
    --------
    >>> settings = VolumeSettings(needle_count=12, slice_spacing_mm=4.0)
    >>> len(simulate_volume(1, settings).needles)
    12
    """
    settings = settings or VolumeSettings()
    scene, rng = _scene(seed, settings)
    return _scanned(scene, settings, rng, 0.0)


def simulate_rescan(
    seed: int, slips_mm: Mapping[str, float], start_mm: float, settings: VolumeSettings
) -> SimulatedVolume:
    """A later scan of the same implant, with new speckle, that leaves out the first `start_mm`.

    The named needles have slipped in along their tracks or, by a negative amount, out.
    """
    scene, rng = _scene(seed, settings)
    scene.scan_again()
    for needle in scene.needles:
        needle.slip(slips_mm.get(needle.hole, 0.0))
    return _scanned(scene, settings, rng, start_mm)


def _scene(seed: int, settings: VolumeSettings) -> tuple[ImplantScene, Generator]:
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 up.")
    rng = np.random.default_rng(seed)
    count = int(rng.integers(10, 31)) if settings.needle_count is None else settings.needle_count
    kind = PaintedScene if settings.painted else ImplantScene
    return kind(count, _depths_mm(settings)[-1], settings.shadows, rng), rng


def _depths_mm(settings: VolumeSettings) -> Array:
    return np.arange(0, settings.length_mm + 1e-6, settings.slice_spacing_mm)


def _scanned(
    scene: ImplantScene, settings: VolumeSettings, rng: Generator, start_mm: float
) -> SimulatedVolume:
    depths_mm = start_mm + _depths_mm(settings)
    depths_mm = depths_mm[depths_mm <= _depths_mm(settings)[-1]]
    screen = Screen(scene, settings, rng)
    sections = [scene.section(z_mm) for z_mm in depths_mm.tolist()]

    probe_mm = np.array([0.0, 0.0, -round(scene.anatomy.base_z_mm)])
    corner_mm = probe_mm - [*(screen.probe_px * screen.pixel_mm), 0]
    volume = Volume(
        voxels=screen.show(sections),
        slice_origins_mm=corner_mm + np.outer(depths_mm, [0, 0, 1]),
        column_step_mm=np.array([screen.pixel_mm, 0, 0]),
        row_step_mm=np.array([0, screen.pixel_mm, 0]),
    )
    needles = []
    for index, needle in enumerate(scene.needles):
        hidden = _is_partly_hidden(sections, index, settings.slice_spacing_mm)
        flags: tuple[Flag, ...] = ("shadowed",) if hidden else ()
        path_mm = probe_mm + needle.path(depths_mm[-1]) * [1, -1, 1]
        needles.append(Needle(needle.hole, path_mm, flags=flags))
    return SimulatedVolume(volume, needles, (-30.0, -scene.first_row_mm))


def _is_partly_hidden(sections: list[Section], index: int, slice_spacing_mm: float) -> bool:
    hidden = [
        section.contrasts_db[index] < HIDDEN_BELOW_DB or section.losses_db[index] > DEEP_SHADOW_DB
        for section in sections
        if section.shares[index] > 0.8
    ]
    return sum(hidden) * slice_spacing_mm >= HIDDEN_LENGTH_MM or any(hidden[-1:])
