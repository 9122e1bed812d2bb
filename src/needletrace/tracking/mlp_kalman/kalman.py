"""A constant-velocity Kalman filter on (px, py, vx, vy) that measures position only."""

import math

import numpy as np

from needletrace.core.arrays import Array


class Kalman:
    """In pixels, and pixels a frame."""

    def __init__(self, position_px: Array, position_variance: float, speed_variance: float) -> None:
        self.state = np.array([*position_px, 0, 0], float)
        self.covariance = np.diag(np.repeat([position_variance, speed_variance], 2).astype(float))

    @property
    def position_px(self) -> Array:
        return self.state[:2]

    @property
    def velocity_px(self) -> Array:
        return self.state[2:]

    @property
    def uncertainty_px(self) -> float:
        """The position's standard deviation, which is the same along both axes."""
        return math.sqrt(self.covariance[0, 0])

    def predict(self, process_noise: float) -> None:
        motion = np.eye(4) + np.eye(4, k=2)
        self.state = motion @ self.state
        self.covariance = motion @ self.covariance @ motion.T + process_noise * np.eye(4)

    def correct(self, measured_px: Array, measurement_noise: float) -> None:
        surprise = self.covariance[:2, :2] + measurement_noise * np.eye(2)
        gain = self.covariance[:, :2] @ np.linalg.inv(surprise)
        self.state = self.state + gain @ (measured_px - self.position_px)
        self.covariance = self.covariance - gain @ self.covariance[:2]
