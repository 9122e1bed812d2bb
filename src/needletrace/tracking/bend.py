"""A needle as arcs: one, or two where its bevel was turned. Points are x + iy, on square pixels."""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Array

_POINTS = 13
_FINE = 8
_BREAKS = np.linspace(0.12, 0.88, 20)
# Speckle and tissue move several neighbouring points together.
_POINTS_TO_ONE_OPINION = 3.0
_BREAK_EVIDENCE = 12.0
_SHARPEST_TURN_RAD = 0.55
"""Before looking, a needle turns by about this much over the usual image's size."""


@dataclass(frozen=True, slots=True)
class Bend:
    tip: complex
    heading: complex
    length: float
    curvature: float = 0.0
    """At the tip. Positive where the needle turns clockwise on screen."""
    curvature_sd: float = math.inf
    break_at: float = math.inf
    """How far behind the tip `earlier_curvature` takes over."""
    earlier_curvature: float = 0.0

    def points(self) -> Array:
        """From the tip back. The first three show the tip's own bend."""
        behind = np.linspace(0, self.length, (_POINTS - 1) * _FINE + 1)
        middles = (behind[1:] + behind[:-1]) / 2
        own = np.minimum(middles, self.break_at)
        turns = self.curvature * own + self.earlier_curvature * (middles - own)
        steps = self.heading * np.exp(-1j * turns) * behind[1]
        return self.tip - np.append(0, steps.cumsum()[_FINE - 1 :: _FINE])

    def moved_to(self, tip: complex) -> Bend:
        """The same needle, slid along itself until it ends abreast of `tip`."""
        slid = ((tip - self.tip) / self.heading).real
        heading = self.heading * cmath.exp(1j * self.curvature * slid)
        return replace(
            self,
            tip=tip,
            heading=heading,
            length=self.length + slid,
            break_at=max(self.break_at + slid, 0),
        )


def fit_bend(rough: Array, points: Array, weights: Array, least_sd: float, size: float) -> Bend:
    """The arcs through `points`, which lie near a `rough` shaft that runs from the tip back.

    `least_sd` is the error of the best of the points, and `size` that of the image.
    """
    x, y, span = _unrolled(rough / size, points / size)
    # An arc is then a parabola, however far it turns. A break adds a bend to the part before it.
    arc = np.column_stack([np.ones_like(x), x, x * x / 2])
    hinges = np.square((span * _BREAKS[:, None] - x).clip(0)) / 2
    terms = np.concatenate(
        [np.broadcast_to(arc, (len(hinges), *arc.shape)), hinges[..., None]], axis=2
    )
    terms = np.concatenate([terms[:1] * (1, 1, 1, 0), terms])
    variance, trust = (least_sd / size) ** 2, weights
    for _ in range(3):
        prior = _POINTS_TO_ONE_OPINION * variance * np.diag([1, 0.1, _SHARPEST_TURN_RAD**-2, 0.1])
        weighted = terms.transpose(0, 2, 1) * trust
        inverses = np.linalg.inv(weighted @ terms + prior)
        fits = (inverses @ (weighted @ y)[..., None])[..., 0]
        squares = np.square(y - (terms @ fits[..., None])[..., 0])
        costs = squares @ trust
        spare = max(trust.sum() - 2, 0.5)
        variance = float(costs.min()) / spare + (least_sd / size) ** 2 * (1 + 20 / spare)
        costs[1:] += _BREAK_EVIDENCE * _POINTS_TO_ONE_OPINION * variance
        best = int(costs.argmin())
        trust = weights / (1 + squares[best] / (4 * variance))
    aside, slope, turn, extra = fits[best].tolist()
    break_x = span * _BREAKS[best - 1] if best else 0.0
    back = (rough[1] - rough[0]) / abs(rough[1] - rough[0])
    spread = float(inverses[best, 2:, 2:].sum()) if best else float(inverses[0, 2, 2])
    return Bend(
        tip=rough[0] + 1j * back * (aside + extra * break_x**2 / 2) * size,
        heading=-back * cmath.exp(1j * (slope - extra * break_x)),
        length=span * size,
        curvature=-(turn + extra) / size,
        curvature_sd=math.sqrt(_POINTS_TO_ONE_OPINION * variance * spread) / size,
        break_at=break_x * size if best else math.inf,
        earlier_curvature=-turn / size,
    )


def _unrolled(path: Array, points: Array) -> tuple[Array, Array, float]:
    """Each point's place along the path, the integral of its angle, and the path's length."""
    steps = np.diff(path)
    lengths = np.abs(steps)
    angles = np.angle(steps / steps[0])
    nearest = np.abs(points[:, None] - (path[:-1] + steps / 2)).argmin(axis=1)
    local = (points - path[nearest]) * (lengths / steps)[nearest]
    along, turned = ((each.cumsum() - each)[nearest] for each in (lengths, angles * lengths))
    return along + local.real, turned + angles[nearest] * local.real + local.imag, lengths.sum()
