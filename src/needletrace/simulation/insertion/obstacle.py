"""A body that reflects the beam and hides a stretch of the needle's path."""

import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.levels import bell, gain, step
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.needle_path import NeedlePath
from needletrace.simulation.insertion.probe import Probe


class Obstacle:
    """A bright cap above the path, whose shadow covers it from `start` to `end`."""

    def __init__(
        self, draw: Draws, probe: Probe, path: NeedlePath, start: float, end: float
    ) -> None:
        self.start, self.end = start, end
        beams, depths = probe.fan.to_beam(*path.points(np.array([start, end])).T)
        half_width = max(float(abs(beams[1] - beams[0])) / 2, 0.01)
        across = (probe.beam - float(beams.mean())) / half_width
        covered = step((1 - np.abs(across)) * (half_width / draw.between(0.002, 0.006)))

        sag = draw.between(0, 0.3) * min(end - start, 0.2)
        top = float(depths.min()) * draw.between(0.2, 0.9) - sag - 0.015
        below = probe.depth - top - sag * np.minimum(across * across, 1)
        cap = bell(below / draw.scale(0.002, 0.008)) * covered
        self.echo: Array = probe.blur(cap * gain(draw.between(5, 30)))
        self.shadow_db: Array = covered * step((below - 0.008) / 0.002) * -draw.between(12, 35)
        self.needle_share: Array = np.square(1 - covered)
        """What is left of the needle's echo in each beam."""
