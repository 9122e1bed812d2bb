"""Fits a smooth shaft, behind a given tip, to the network's shaft map."""

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.curve import fit_polynomial
from needletrace.detection.evidence import Evidence
from needletrace.detection.layout import CELLS, cells_to_px

_POINTS = 9
_FAINTEST_LOGIT = -2.5
# Lengths from here on are in the view's units.
_SHORTEST = 8.0
_SPAN = 100.0
_CORRIDORS = ((4.0, 0.2), (3.0, 0.06), (3.0, 0.02))
"""For each round of fitting: the corridor's half-width at the tip, and how fast it widens."""
_STIFFNESS = np.array([3.0, 0.05, 0.25])


def trace_shaft(evidence: Evidence, tip: complex, heading: complex) -> Array | None:
    """(points, 2) from the tip back to where the shaft last shows, or None if none of it does."""
    view = evidence.view
    logits = evidence.shaft_logits.astype(np.float32).ravel()
    cells = np.flatnonzero(logits > _FAINTEST_LOGIT)
    strength = 1 / (1 + np.exp(-logits[cells]))
    points_px = view.square_to_image(cells_to_px(np.column_stack([cells % CELLS, cells // CELLS])))
    tip_px = np.array([tip.real, tip.imag])
    axes = np.array([[-heading.real, -heading.imag], [-heading.imag, heading.real]])
    behind, aside = axes @ (points_px - tip_px).T / view.unit_px

    bend = np.zeros(3)
    for width, widening in _CORRIDORS:
        miss = (aside - _curve(bend, behind)) / (width + widening * np.abs(behind))
        weights = strength * np.exp(-0.5 * miss * miss) * (behind > 0)
        bend = fit_polynomial(behind / _SPAN, aside, weights, _STIFFNESS)
    if weights.sum() < 1:
        return None

    # The last trace of weight is as likely stray cells as shaft.
    order = np.argsort(behind)
    gathered = weights[order].cumsum()
    length = behind[order[np.searchsorted(gathered, gathered[-1] - 0.3)]]
    along = np.arange(_POINTS) * (max(length, _SHORTEST) / (_POINTS - 1))
    return tip_px + np.column_stack([along, _curve(bend, along) - bend[0]]) @ axes * view.unit_px


def straight_shaft(tip: complex, heading: complex, length_px: float) -> Array:
    """For a tip whose shaft does not show."""
    return (tip - np.linspace(0, length_px, _POINTS) * heading)[:, None].view(float)


def _curve(bend: Array, behind: Array) -> Array:
    scaled = behind / _SPAN
    return bend[0] + scaled * (bend[1] + scaled * bend[2])
