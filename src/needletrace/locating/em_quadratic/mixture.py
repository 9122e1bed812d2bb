"""Tells needle voxels from background with two Gaussians, fitted by expectation-maximisation."""

from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array

GREYS = np.arange(256.0)
SETTLED = 0.01
"""Open in the paper: no mean or deviation moves by this many grey levels in a step."""
MOST_STEPS = 500
LEAST_DEVIATION = 0.5
"""Saturated voxels share one grey, on which a Gaussian would otherwise collapse."""


@dataclass(frozen=True)
class Mixture:
    """Each array holds the needle's value and then the background's."""

    shares: Array
    means: Array
    deviations: Array

    def needle_chances(self) -> Array:
        """For each grey level, the chance that a voxel of it is needle."""
        sigmas = (GREYS - self.means[:, None]) / self.deviations[:, None]
        needle, background = np.log(self.shares / self.deviations)[:, None] - sigmas**2 / 2
        return np.exp(needle - np.logaddexp(needle, background))

    def improved(self, counts: Array) -> Mixture:
        """One step on a histogram, with the standard update of the variance."""
        chances = self.needle_chances()
        members = np.stack([chances, 1 - chances]) * counts + 1e-12
        sizes = members.sum(axis=1)
        means = members @ GREYS / sizes
        variances = (members * (GREYS - means[:, None]) ** 2).sum(axis=1) / sizes
        return Mixture(sizes / sizes.sum(), means, np.sqrt(variances).clip(LEAST_DEVIATION))


# The paper allows any background mean from 120 to 210. Its "variances" are read as deviations.
START = Mixture(np.array([0.03, 0.97]), np.array([255.0, 165.0]), np.array([7.0, 60.0]))


def fit_mixture(counts: Array) -> Mixture:
    """The settled mixture for a histogram of 256 greys, which is the same as for its voxels."""
    mixture = START
    for _ in range(MOST_STEPS):
        before, mixture = mixture, mixture.improved(counts)
        moves = [mixture.means - before.means, mixture.deviations - before.deviations]
        if np.abs(moves).max() < SETTLED:
            break
    return mixture
