"""Fits a needle's shape: straight, one arc, or two where its bevel was turned.

No one account is chosen. Each counts by how well it explains the points, so a rigid needle stays
straight and a new bend grows in as it shows. Points are x + iy, on square pixels.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from needletrace.core.arrays import Array

_SEGMENTS = 12
_NODES = np.linspace(0, 1, 2 * _SEGMENTS + 1)
# The same with a node a whole length past each end, and what gives their angles from the others'.
_FAR_NODES = np.concatenate([[-1], _NODES, [2]])
_RUN_ON = np.pad(np.eye(len(_NODES)), ((1, 1), (0, 0)))
_RUN_ON[0, :2] = _RUN_ON[-1, :-3:-1] = len(_NODES), 1 - len(_NODES)
_BREAKS = np.linspace(0.13, 0.9, 48)[:, None]
# A shaft's curvature is a part that it has throughout, plus a part that changes sign at a break.
# Each account has a chance, and a spread for each part in radians over the image's size.
_CHANCES, _WHOLE_SD, _FLIPPED_SD = np.array(
    [
        (0.6, 0.02, 1e-4),  # rigid
        (0.2, 0.2, 1e-4),  # flexed by a hand
        (0.15, 0.8, 1e-4),  # steered by its bevel
        (0.025, 1e-4, 0.7),  # and flipped
        (0.0025, 0.5, 0.5),  # or turned by any angle
    ]
).T[..., None]
# Speckle and tissue move several neighbouring points together.
_POINTS_TO_ONE_OPINION = 3.0
_STRAY_SDS = 2.0


class Bend(NamedTuple):
    tip: complex
    angles: Array
    """The way that the needle points, in radians, at even steps from its tip back."""
    length: float
    curvature_sd: float = math.inf
    """Of the curvature at the tip."""

    @classmethod
    def straight(cls, tip: complex, heading: complex, length: float) -> Bend:
        return cls(tip, np.full(len(_NODES), cmath.phase(heading)), length)

    @property
    def heading(self) -> complex:
        return cmath.exp(1j * self.angles[0])

    @property
    def curvature(self) -> float:
        """At the tip. Positive where the needle turns clockwise on screen."""
        return float(self.angles[0] - self.angles[1]) * 2 * _SEGMENTS / self.length

    def length_to(self, tip: complex) -> float:
        return max(self.length + ((tip - self.tip) / self.heading).real, 1.0)

    def points(self) -> Array:
        """From the tip back. The first three show the tip's own bend."""
        steps = np.zeros(_SEGMENTS + 1, complex)
        steps[1:] = np.exp(1j * self.angles[1::2])
        return self.tip - steps.cumsum() * (self.length / _SEGMENTS)

    def moved_to(self, tip: complex, length: float | None = None) -> Bend:
        """The same needle, slid along itself to `tip`. Each end goes on as it bends."""
        slid = ((tip - self.tip) / self.heading).real
        length = length or self.length_to(tip)
        behind = (_NODES * length - slid) / self.length
        return Bend(
            tip, np.interp(behind, _FAR_NODES, _RUN_ON @ self.angles), length, self.curvature_sd
        )


def fit_bend(rough: Array, points: Array, weights: Array, sds: Array, size: float) -> Bend:
    """The shape through `points`, which lie near a `rough` shaft that runs from the tip back.

    `sds` is the least error of each point, to which all add an error that their scatter tells.
    So vague points count only where the sharp ones disagree. `size` is that of the image.
    """
    x, y, span = _unrolled(rough / size, points / size)
    # An arc is then a parabola, however far it turns. The rows are an offset, a slope, the whole
    # arc, and an arc that flips at each break.
    breaks, arc = span * _BREAKS, x * x / 2
    terms = np.vstack([np.ones_like(x), x, arc, np.minimum(x - breaks, 0) ** 2 - arc, y])
    # The plainest points go first, lest a few faint ones far off bend the shaft to themselves.
    belief, own = weights**3 / (weights.max() ** 2 + 1e-12), (sds / size) ** 2
    variance = least = float(own.min())
    own -= least
    for _ in range(3):
        sums = (terms * (belief * variance / (variance + own))) @ terms.T
        # What a straight line can explain is taken out first.
        (count, first), (_, second) = sums[:2, :2].tolist()
        count, second = count + 1e-9, second + 1e-9
        inverse = np.array([[second, -first], [-first, count]]) / (count * second - first * first)
        lines = inverse @ sums[:2, 2:]
        bends, variance, spread = _weighed(sums[2:, 2:] - sums[2:, :2] @ lines, belief.sum(), least)
        fit = np.concatenate([lines[:, -1] - lines[:, :-1] @ bends, bends, [-1]])
        belief = weights / (1 + (fit @ terms) ** 2 / (_STRAY_SDS**2 * (variance + own))) ** 2
    behind, flips = span * _NODES, bends[1:]
    turns = fit[1] + behind * (bends[0] - flips.sum()) + 2 * flips @ np.minimum(behind - breaks, 0)
    back = complex(rough[1] - rough[0])
    aside = fit[0] + flips @ breaks[:, 0] ** 2
    tip = complex(rough[0] + 1j * back / abs(back) * aside * size)
    return Bend(tip, cmath.phase(-back) + turns, span * size, spread / size)


def _weighed(sums: Array, count: float, least: float) -> tuple[Array, float, float]:
    """Each bent term's mean share, the points' variance, and the error of the tip's curvature.

    `sums` holds the products of the whole arc, the flipped arcs and the points with each other.
    """
    own, shared, towards = sums.diagonal()[1:-1], sums[0, 1:-1], sums[-1, 1:-1]
    whole_own, whole_towards, total = sums[0, 0], sums[0, -1], sums[-1, -1]
    explained = max((towards**2 / (own + 1e-12)).max(), whole_towards**2 / (whole_own + 1e-12))
    # A few points may agree by luck.
    variance = (max(total - explained, 0) + 10 * least) / max(count - 3, 0.5) + least
    noise = _POINTS_TO_ONE_OPINION * variance
    # Each account at each break is a 2 x 2 system.
    a, b = whole_own + noise / _WHOLE_SD**2, own + noise / _FLIPPED_SD**2
    determinant = a * b - shared * shared
    whole = (b * whole_towards - shared * towards) / determinant
    flipped = (a * towards - shared * whole_towards) / determinant
    gained = (whole * whole_towards + flipped * towards) / (2 * noise)
    odds = np.exp(gained - gained.max()) * _CHANCES / (_WHOLE_SD * _FLIPPED_SD * determinant**0.5)
    odds /= odds.sum()
    bends = np.concatenate([[np.vdot(odds, whole)], (odds * flipped).sum(axis=0)])
    squares = (whole + flipped - bends.sum()) ** 2 + noise * (a + b - 2 * shared) / determinant
    return bends, variance, math.sqrt(np.vdot(odds, squares))


def _unrolled(path: Array, points: Array) -> tuple[Array, Array, float]:
    """Each point's place along the path, the integral of its angle, and the path's length."""
    steps = path[1:] - path[:-1]
    lengths = np.abs(steps)
    angles = np.log(steps / steps[0]).imag
    nearest = np.abs(points[:, None] - (path[:-1] + steps / 2)).argmin(axis=1)
    local = (points - path[nearest]) * (lengths / steps)[nearest]
    along, turned = ((each.cumsum() - each)[nearest] for each in (lengths, angles * lengths))
    return along + local.real, turned + angles[nearest] * local.real + local.imag, lengths.sum()
