"""The published tracker's loop: predict, look in a window or in 25 of them, and correct."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.core.clip import Frame
from needletrace.core.errors import InputError
from needletrace.detection.runner import WEIGHTS, load_model
from needletrace.tracking.method import Method, Setup, Sighting
from needletrace.tracking.mlp_kalman import measurement, windows
from needletrace.tracking.mlp_kalman.kalman import Kalman

SHIPPED_MODEL = WEIGHTS / "perceptron.onnx"

_SEARCH_GRID = np.mgrid[-2:3, -2:3].reshape(2, -1).T
_LEAST_SPEED_PX = 0.5
_LEAST_LENGTH_PX = 30


@dataclass(frozen=True)
class Constants:
    """Open. Tuned with benchmarks/tune_mlp_kalman.py, on clips used for nothing else."""

    level: float = 0.33
    """The default threshold."""
    inset_px: float = 6.1
    """How far short of the region's leading end the tip lies."""
    search_above_px: float = 11.0
    """tau_p."""
    search_step_px: float = 3.4
    """k."""
    process_noise: float = 2.0
    """k_p."""
    least_noise: float = 3.6
    """A."""
    doubt_noise: float = 91.0
    """B."""
    doubt_power: float = 6.1
    """lambda."""
    start_quality: float = 0.071
    """The filter starts at rest on the entry, and waits there for a measurement this good."""
    start_rise: float = 15.0
    """Grey levels by which that tip must outshine the first frame, or else tissue would do."""
    sure_quality: float = 0.7
    """A measurement this good needs no rise: the needle was in before the first frame."""

    def measurement_noise(self, quality: float) -> float:
        return self.least_noise + self.doubt_noise * (1 - quality) ** self.doubt_power


@dataclass(frozen=True)
class _Measurement:
    tip_px: Points
    quality: float
    is_clear: bool
    """Whether the default threshold left a region."""


class MlpKalman(Method):
    """The paper has no status. Here a tip is `predicted` while the threshold has to be lowered.

    It is never `seen`: one small window cannot tell a needle from any other bright line.
    """

    def __init__(self, setup: Setup, constants: Constants | None = None) -> None:
        super().__init__(setup)
        if setup.entry_px is None:
            raise InputError(
                "The mlp-kalman method needs to know where the needle enters. "
                "Give --entry X,Y in pixels, or use the default method."
            )
        self._model = load_model(setup.model or SHIPPED_MODEL)
        ports = {name: shape[1:] for name, shape in self._model.shapes.items()}
        if ports != {"windows": [windows.INPUTS], "likelihoods": [windows.CELLS**2]}:
            raise InputError(
                f"{setup.model} is not a model for mlp-kalman. "
                "Give one that `needletrace train --method mlp-kalman` wrote."
            )
        self.networks = {"perceptron": self._model.version}
        self._constants = constants or Constants()
        self._entry_px = np.array(setup.entry_px, float)
        self._recent: deque[Array] = deque(maxlen=windows.FRAMES)
        self._first = np.zeros(0)
        self._filter: Kalman | None = None
        self._forwards = np.zeros(2)
        self._direction_rad = 0.0

    def update(self, frame: Frame) -> Sighting:
        constants, last_px = self._constants, np.array(frame.pixels.shape[::-1]) - 1
        means = windows.cell_means(frame.pixels)
        if not self._recent:
            self._first = means
            self._recent.extend([means] * windows.FRAMES)
            # Open: until it moves, the needle is taken to point at the image's middle.
            self._forwards = last_px / 2 - self._entry_px
            self._direction_rad = math.atan2(self._forwards[1], self._forwards[0])
        self._recent.append(means)

        if self._filter is None:
            best = self._measure(self._entry_px[None])
            if not self._has_entered(best):
                return Sighting("absent")
            self._filter = Kalman(self._entry_px, 30**2, 3**2)
        kalman = self._filter
        kalman.predict(constants.process_noise)
        is_lost = kalman.uncertainty_px > constants.search_above_px
        offsets_px = _SEARCH_GRID * constants.search_step_px if is_lost else np.zeros((1, 2))
        best = self._measure(kalman.position_px + offsets_px)
        kalman.correct(best.tip_px, constants.measurement_noise(best.quality))
        kalman.state[:2] = kalman.position_px.clip(0, last_px)
        self._take_bearings(kalman)

        shaft_px = np.array([kalman.position_px, self._entry_px])
        radius_px = 2.45 * kalman.uncertainty_px  # A round Gaussian holds 95% within that.
        if best.is_clear:
            return Sighting("uncertain", best.quality, shaft_px, radius_px, "unchecked")
        return Sighting("predicted", best.quality, shaft_px, radius_px, "faint")

    def _measure(self, centres_px: Array) -> _Measurement:
        """The best measurement among the windows round the centres."""
        constants, centres_px = self._constants, centres_px.round().astype(int)
        cuts = np.stack([windows.cut(self._recent, centre) for centre in centres_px])
        [outputs] = self._model.run(windows=windows.as_inputs(cuts))
        found = []
        for centre_px, output in zip(centres_px, outputs, strict=True):
            likelihoods = output.reshape(windows.CELLS, windows.CELLS)
            binary = measurement.enlarge(measurement.threshold(likelihoods, constants.level))
            region = measurement.largest_region(binary, self._forwards)
            axis = np.array([math.cos(region.direction_rad), math.sin(region.direction_rad)])
            tip_px = centre_px - windows.WINDOW_PX // 2 + region.end_px - constants.inset_px * axis
            quality = measurement.quality(region, self._direction_rad)
            found.append(_Measurement(tip_px, quality, likelihoods.max() >= constants.level))
        return max(found, key=lambda each: each.quality)

    def _has_entered(self, best: _Measurement) -> bool:
        constants, tip_px = self._constants, best.tip_px.round().astype(int)
        now, before = windows.cut([self._recent[-1], self._first], tip_px, cells=3).astype(int)
        has_risen = (now - before).max() >= constants.start_rise
        least_quality = constants.start_quality if has_risen else constants.sure_quality
        return best.is_clear and best.quality >= least_quality

    def _take_bearings(self, kalman: Kalman) -> None:
        """Open: the filter's direction is its velocity's, kept through pauses and withdrawals."""
        inserted_px, velocity_px = kalman.position_px - self._entry_px, kalman.velocity_px
        if math.hypot(*inserted_px) > _LEAST_LENGTH_PX:
            self._forwards = inserted_px
        if math.hypot(*velocity_px) > _LEAST_SPEED_PX and velocity_px @ self._forwards > 0:
            self._direction_rad = math.atan2(velocity_px[1], velocity_px[0])
