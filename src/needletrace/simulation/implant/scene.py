"""One patient, one implant and one scanner, from which any slice can be taken."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.levels import power
from needletrace.simulation.implant.anatomy import Body, Pelvis
from needletrace.simulation.implant.echoes import Canvas, Echo
from needletrace.simulation.implant.needles import ImplantedNeedle, implant
from needletrace.simulation.implant.profiles import Wave
from needletrace.simulation.implant.scanner import REFERENCE_RANGE_MM, Speckle, TransrectalScanner


@dataclass(frozen=True)
class Section:
    """One slice in beam space, with what it shows of each needle."""

    grey: Array
    positions_mm: Array
    """(needles, 2): the (x, height) of each needle's axis, or of its line past the tip."""
    shares: Array
    """How much of the slice's thickness each needle fills."""
    contrasts_db: Array
    """Each needle's echo over whatever else is there."""
    losses_db: Array
    """How deep a shadow each needle lies in."""


class ImplantScene:
    """Draws everything that is random about a volume."""

    def __init__(self, count: int, last_z_mm: float, shadows: bool, rng: Generator) -> None:
        self._rng = rng
        self.scanner = TransrectalScanner.draw(rng)
        self.anatomy = Pelvis(self.scanner, last_z_mm, rng)
        self.first_row_mm = self.anatomy.rectal_wall_mm + rng.uniform(2, 5)
        self.needles = implant(count, self.anatomy, self.first_row_mm, last_z_mm, rng)
        self._speckle = Speckle(self.scanner, rng)
        self._gain = Wave(rng, 1.0, 30)
        if shadows:
            shaded = rng.permutation(len(self.needles))[: rng.binomial(len(self.needles), 0.08)]
            self.anatomy.bodies += [self._obstacle(self.needles[index]) for index in shaded]

    def scan_again(self) -> None:
        """The probe is set down afresh, so nothing that it brings is the same."""
        self._speckle, self._gain = Speckle(self.scanner, self._rng), Wave(self._rng, 1.0, 30)

    def section(self, z_mm: float, tissue: Array | None = None) -> Section:
        """`tissue` is a beam-space intensity to use in place of the simulated tissue."""
        scanner, canvas = self.scanner, Canvas(self.scanner)
        speckle = self._speckle.at(z_mm)
        mean = power(self.anatomy.tissue_db(z_mm)) if tissue is None else tissue
        self.anatomy.paint(canvas, z_mm)
        shares = np.array([needle.share(z_mm, scanner.elevation_mm) for needle in self.needles])
        positions = np.array([needle.position(z_mm) for needle in self.needles]).reshape(-1, 2)
        cells = [canvas.cell(np.hypot(*at), np.arctan2(*at)) for at in positions]
        at_needles = tuple(np.array(cells, int).reshape(-1, 2).T)
        clutter = (mean + canvas.intensity)[at_needles]
        levels = power(self._paint_needles(canvas, z_mm, shares))

        loss_db = canvas.loss_db
        depth_db = scanner.attenuation_db_per_mm * (scanner.ranges_mm - REFERENCE_RANGE_MM)
        gain = power(self._gain(z_mm) - loss_db - depth_db[:, None])
        scatter = mean * speckle if tissue is None else tissue
        # Tissue in front of a reflector roughens its echo a little.
        echoes = canvas.intensity * np.sqrt(np.sqrt(speckle))
        noise = power(scanner.noise_db)
        intensity = (scatter + echoes) * gain + noise * speckle[::-1]
        contrasts_db = 10 * np.log10(levels / (clutter + noise / gain[at_needles]))
        grey = scanner.to_grey(intensity.astype(np.float32))
        return Section(grey, positions, shares, contrasts_db, loss_db[at_needles])

    def _paint_needles(self, canvas: Canvas, z_mm: float, shares: Array) -> Array:
        """Paints each needle that reaches the slice, and gives every needle's level."""
        levels_db = np.full(len(shares), -60.0)
        for index in np.flatnonzero(shares > 0.02):
            needle = self.needles[index]
            echo = needle.echo(z_mm, shares[index], self._rng)
            canvas.paint(echo)
            canvas.shade(echo, needle.make.shadow_db * shares[index], 0.8, 1.2)
            levels_db[index] = echo.level_db
        return levels_db

    def _obstacle(self, needle: ImplantedNeedle) -> Body:
        """Gas or a calcification that hides 5 to 15 mm of a needle, and sometimes its tip."""
        rng = self._rng
        length_mm = rng.uniform(5, 15)
        middle_mm = rng.uniform(0, needle.tip_z_mm - length_mm / 4)
        at_needle = needle.position(middle_mm)
        range_mm = np.hypot(*at_needle)
        nearer = rng.uniform(self.scanner.probe_radius_mm + 1, range_mm - 3) / range_mm
        half_width_mm = rng.uniform(1.2, 3.2) * nearer
        x_mm, height_mm = at_needle * nearer
        echo = Echo(x_mm, height_mm, rng.uniform(8, 22), half_width_mm / 1.5, rng.uniform(0.2, 0.5))
        span_mm = middle_mm - length_mm / 2, middle_mm + length_mm / 2
        return Body(echo, *span_mm, shadow_db=rng.uniform(18, 45), shadow_mm=half_width_mm)
