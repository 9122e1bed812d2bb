"""A bevel-tip needle that can be steered in simulated tissue, under a linear probe.

It moves as a unicycle in 3D: pushed, its tip follows an arc towards its bevel, and the shaft
follows the tip. Its pictures sum the echoes of scatterers, and no network has learnt from them.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair, Pixels, Points
from needletrace.core.clip import Frame
from needletrace.core.errors import InputError
from needletrace.simulation.imaging.beams import pulse, speckle_field, speckle_intensity
from needletrace.simulation.imaging.levels import bell, decibels, gain, power

_STEP_MM = 0.05
_TISSUE_GREY, _GREY_PER_DB = 70.0, 3.4


@dataclass(frozen=True)
class SteeringSettings:
    radius_mm: float = 120.0
    """Of the arc that the bevel steers along. `math.inf` is a straight needle."""
    entry_mm: Pair = (0.0, 12.0)
    """Where it enters the image, as (x, y)."""
    entry_deg: float = 15.0
    inserted_mm: float = 10.0
    """How far in it is at the start."""
    size_px: tuple[int, int] = (560, 360)
    spacing_mm: float = 0.18
    beam_thickness_mm: float = 2.0
    """Across the image's plane, between the places where an echo is 12 dB down."""
    contrast_db: float = 26.0
    fps: float = 20.0
    """Each `step` takes one frame."""

    def __post_init__(self) -> None:
        for holds, rule in (
            (self.radius_mm >= 20, "a radius of 20 mm or more"),
            (64 <= min(self.size_px) <= max(self.size_px) <= 4096, "sides of 64 to 4096 px"),
            (0.02 <= self.spacing_mm <= 1, "a spacing of 0.02 to 1 mm"),
            (self.fps > 0 and self.beam_thickness_mm > 0, "a frame rate and a beam above 0"),
            (0 <= self.inserted_mm <= 500, "0 to 500 mm of needle"),
        ):
            if not holds:
                raise InputError(f"A steered needle needs {rule}. Change that setting.")


@dataclass(frozen=True)
class NeedleTruth:
    """x runs right and y down from the first pixel, and z across the image's plane."""

    tip_mm: tuple[float, float, float]
    angle_deg: float
    curvature_per_mm: float
    """Of the tip's next move, within the plane."""
    inserted_mm: float
    roll_deg: float
    """At 0 the needle bends clockwise on screen, and at 180 the other way."""
    is_in_plane: bool


class SteerableNeedle:
    """Examples
    --------
    >>> needle = SteerableNeedle(seed=1)
    >>> frame, truth = needle.step(insert_mm=0.5, rotate_deg=180)
    >>> truth.inserted_mm, truth.curvature_per_mm < 0
    (10.5, True)
    """

    def __init__(self, seed: int = 0, settings: SteeringSettings = SteeringSettings()) -> None:
        self.settings, self._rng = settings, np.random.default_rng(seed)
        angle = math.radians(settings.entry_deg)
        cos, sin = math.cos(angle), math.sin(angle)
        self._poses = np.array([[(*settings.entry_mm, 0), (cos, sin, 0), (-sin, cos, 0)]])
        """For each small step of the path: its place, its heading, and the side it bends to."""
        self._inserted_mm = self._roll_deg = 0.0
        self._count = 0
        self._pulse_px = self._rng.uniform([0.28, 0.11], [0.45, 0.17]) / settings.spacing_mm
        shape = settings.size_px[::-1]
        self._scatterers: Array = self._rng.standard_normal((*shape, 2), np.float32)
        self._stirring = self._rng.standard_normal((*shape, 2), np.float32)
        knots = self._rng.normal(0, 2.5, (shape[0] // 25, shape[1] // 70 + 2))
        tissue_db = cv2.resize(knots, settings.size_px, interpolation=cv2.INTER_CUBIC)
        self._tissue = np.sqrt(power(tissue_db)).astype("f")
        self._move(settings.inserted_mm)

    def step(self, insert_mm: float = 0.0, rotate_deg: float = 0.0) -> tuple[Frame, NeedleTruth]:
        """Turn the needle about its axis, push it in or pull it back, and take a picture."""
        if not (math.isfinite(rotate_deg) and abs(insert_mm) <= 500):
            raise InputError("Give step a finite angle, and at most 500 mm.")
        self._roll_deg += rotate_deg
        self._move(insert_mm)
        place, heading, _ = self._poses[-1]
        settings, self._count = self.settings, self._count + 1
        truth = NeedleTruth(
            tuple(place.tolist()),
            math.degrees(math.atan2(heading[1], heading[0])),
            float(np.cross(heading, self._bevel())[2]) / settings.radius_mm,
            self._inserted_mm,
            self._roll_deg % 360,
            bool(abs(place[2]) <= settings.beam_thickness_mm / 2),
        )
        time_s = (self._count - 1) / settings.fps
        return Frame(self._picture(), time_s, depth_mm=self._inserted_mm), truth

    def _bevel(self) -> Array:
        (_, heading, side), roll = self._poses[-1], math.radians(self._roll_deg)
        return side * math.cos(roll) + np.cross(heading, side) * math.sin(roll)

    def _move(self, insert_mm: float) -> None:
        """A needle that is pulled back retraces its path."""
        self._inserted_mm = max(self._inserted_mm + insert_mm, 0.0)
        count = round(self._inserted_mm / _STEP_MM) + 1
        self._poses = self._poses[:count]
        (place, heading, side), bevel = self._poses[-1], self._bevel()
        steps = np.arange(1, count - len(self._poses) + 1)[:, None]
        turns = steps * (_STEP_MM / self.settings.radius_mm)
        headings = heading * np.cos(turns) + bevel * np.sin(turns)
        sides = side + side @ bevel * (bevel * (np.cos(turns) - 1) - heading * np.sin(turns))
        places = place + _STEP_MM * headings.cumsum(axis=0)
        self._poses = np.concatenate([self._poses, np.stack([places, headings, sides], axis=1)])

    def _picture(self) -> Pixels:
        settings, rng = self.settings, self._rng
        # The tissue stirs a little between frames.
        fresh = np.roll(self._stirring, tuple(rng.integers(0, settings.size_px[::-1])), axis=(0, 1))
        self._scatterers = cv2.addWeighted(
            self._scatterers, 0.985, fresh, math.sqrt(1 - 0.985**2), 0
        )
        field = speckle_field(self._scatterers, *self._pulse_px)
        field *= (self._tissue / (math.sqrt(2) * field.std()))[..., None]
        places, headings, _ = self._poses.swapaxes(0, 1)
        behind_mm = np.arange(len(places))[::-1] * _STEP_MM
        # A shaft mirrors most where it faces the probe, and its bevel scatters every way.
        echoes = (0.35 + 0.65 * headings[:, 0] ** 4) * (1 + 1.2 * bell((behind_mm - 0.5) / 0.4))
        echoes *= 0.25 ** np.square(places[:, 2] / (settings.beam_thickness_mm / 2))
        needle = np.zeros(field.shape[:2], np.float32)
        for depth_mm, share in (0, 1), (1.1, 0.25), (2.2, 0.08):  # It rings.
            points_px = (places[:, :2] + (0, depth_mm)) / settings.spacing_mm
            _add_points(needle, points_px, echoes * share)
        level = math.sqrt(math.tau * gain(settings.contrast_db)) * self._pulse_px[1]
        level *= _STEP_MM / settings.spacing_mm
        across, down = map(pulse, self._pulse_px)
        field[..., 0] += level * cv2.sepFilter2D(needle, -1, across, down)
        grey = _TISSUE_GREY + _GREY_PER_DB * decibels(speckle_intensity(field) + np.float32(0.05))
        return cv2.convertScaleAbs(np.maximum(cv2.GaussianBlur(grey, (3, 3), 0), 0))


def _add_points(image: Array, points_px: Points, weights: Array) -> None:
    """Shares each point among its four nearest pixels."""
    corners = np.floor(points_px).astype(int)
    for offset in np.ndindex(2, 2):
        cells = corners + offset
        within = ((cells >= 0) & (cells < image.shape[::-1])).all(axis=1)
        shares = (1 - np.abs(points_px - cells)).prod(axis=1) * weights
        np.add.at(image, tuple(cells[within].T[::-1]), shares[within])
