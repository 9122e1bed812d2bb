"""Paints reflectors, their trailing artefacts and their shadows onto one slice in beam space."""

from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.levels import bell, power
from needletrace.simulation.implant.scanner import ANGLE_STEP_RAD, RANGE_STEP_MM, TransrectalScanner

HALF_WINDOW_MM = 7.0
LONGEST_TAIL_MM = 35.0


@dataclass(frozen=True)
class Echo:
    """One reflector. Levels other than `level_db` are relative to it; sizes add to the beam's."""

    x_mm: float
    height_mm: float
    level_db: float
    width_mm: float = 0.0
    thickness_mm: float = 0.0
    tilt: float = 0.0
    bow_per_mm: float = 0.0
    """How fast the echo's ends curl away from the probe."""
    wings_db: float = -60.0
    """Side lobes, which draw a dot out into an arc."""
    wings_mm: float = 0.5
    split_mm: float = 0.0
    """Half the distance between the two lobes of an echo that is out of focus."""
    repeats: tuple[tuple[float, float, float], ...] = ()
    """Far walls and reverberations: (distance behind, sideways shift, level in dB)."""
    comet_db: float = -60.0
    comet_mm: float = 1.0
    """The distance over which the comet tail loses 10 dB."""

    @property
    def range_mm(self) -> float:
        return float(np.hypot(self.x_mm, self.height_mm))

    @property
    def angle_rad(self) -> float:
        return float(np.arctan2(self.x_mm, self.height_mm))


class Canvas:
    """The echoes of one slice, and the loss that their shadows add to everything behind them."""

    def __init__(self, scanner: TransrectalScanner) -> None:
        self._scanner = scanner
        self.intensity = np.zeros(scanner.shape, np.float32)
        self._loss_steps_db = np.zeros(scanner.shape, np.float32)

    @property
    def loss_db(self) -> Array:
        return self._loss_steps_db.cumsum(axis=0)

    def cell(self, range_mm: float, angle_rad: float) -> tuple[int, int]:
        """The nearest (row, column) inside the image."""
        scanner = self._scanner
        row = round((range_mm - scanner.probe_radius_mm) / RANGE_STEP_MM)
        column = round((angle_rad + scanner.half_angle_rad) / ANGLE_STEP_RAD)
        return min(max(row, 0), scanner.shape[0] - 1), min(max(column, 0), scanner.shape[1] - 1)

    def paint(self, echo: Echo) -> None:
        scanner = self._scanner
        width_mm = np.hypot(scanner.beam_width_mm(echo.range_mm), echo.width_mm).astype(np.float32)
        thickness_mm = float(np.hypot(scanner.axial_mm, echo.thickness_mm))
        level = power(echo.level_db)
        for behind_mm, aside_mm, change_db in ((0.0, 0.0, 0.0), *echo.repeats):
            margin_mm = 4 * thickness_mm + 2.0
            window, along, across = self._window(echo, behind_mm - margin_mm, behind_mm + margin_mm)
            across = across - np.float32(aside_mm)
            along = along - np.float32(behind_mm) - np.float32(echo.tilt) * across
            along -= np.float32(echo.bow_per_mm) * across**2
            off_centre = np.abs(across)
            profile = bell((off_centre - np.float32(echo.split_mm)) / width_mm)
            profile += power(echo.wings_db) * np.exp(-off_centre / np.float32(echo.wings_mm))
            strength = level * power(change_db)
            self.intensity[window] += strength * profile * bell(along / np.float32(thickness_mm))
        if echo.level_db + echo.comet_db > -10:
            window, along, across = self._window(echo, 0.0, LONGEST_TAIL_MM)
            fading = power(np.float32(echo.comet_db) - along * np.float32(10 / echo.comet_mm))
            self.intensity[window] += level * fading * bell(across / width_mm)

    def shade(self, echo: Echo, loss_db: float, half_width_mm: float, behind_mm: float) -> None:
        """Cast a shadow that starts `behind_mm` past the reflector."""
        row, _ = self.cell(echo.range_mm + behind_mm, 0.0)
        across_mm = (self._scanner.angles_rad - echo.angle_rad) * echo.range_mm
        steps = self._loss_steps_db[row : row + 6]
        steps += loss_db / len(steps) * bell((across_mm / half_width_mm) ** 2)

    def _window(
        self, echo: Echo, near_mm: float, far_mm: float
    ) -> tuple[tuple[slice, slice], Array, Array]:
        """Part of the image, with its cells' distances along and across the echo's beam."""
        range_mm, angle_rad = echo.range_mm, echo.angle_rad
        spread_rad = (HALF_WINDOW_MM + 2 * echo.width_mm) / range_mm
        top, left = self.cell(range_mm + near_mm, angle_rad - spread_rad)
        bottom, right = self.cell(range_mm + far_mm, angle_rad + spread_rad)
        along = self._scanner.ranges_mm[top:bottom, None] - range_mm
        across = (self._scanner.angles_rad[left:right] - angle_rad) * range_mm
        return (slice(top, bottom), slice(left, right)), along, across
