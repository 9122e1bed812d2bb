"""A planning system's export for a simulated implant: contours, even dwells and a target."""

from collections.abc import Mapping, Sequence

import numpy as np

from needletrace.core.curve import points_at
from needletrace.core.needle import Needle
from needletrace.core.paths import move_tip
from needletrace.core.plan import Plan
from needletrace.core.treatment import Channel, Dwells, Export, Structure, Treatment
from needletrace.core.volume import Volume

_DISTANCES_MM = np.arange(0.0, 31, 5)
_PRESCRIPTION_GY = 15.0
_STRENGTH_U_H = 3600.0
"""Of all dwells together. It gives a prostate about the prescription."""


def planned_export(
    volume: Volume, needles: Sequence[Needle], short_mm: Mapping[str, float]
) -> Export:
    """Each contour starts `short_mm` behind its needle's tip. The slices must be axial."""
    contours = [Needle(each.id, move_tip(each.path_mm, -short_mm[each.id])) for each in needles]
    strengths = np.full(len(_DISTANCES_MM), _STRENGTH_U_H / len(_DISTANCES_MM) / len(contours))
    channels = []
    for each in contours:
        places, ahead = (points_at(each.path_mm, _DISTANCES_MM - mm) for mm in (0, 1))
        directions = (ahead - places) / np.linalg.norm(ahead - places, axis=1, keepdims=True)
        channels.append(Channel(each.id, Dwells(places, directions, strengths), _DISTANCES_MM))
    treatment = Treatment(tuple(channels), _PRESCRIPTION_GY)

    # The target is the ellipsoid that just spans the dwells.
    dwells_mm = treatment.dwells.positions_mm
    middle, radii = dwells_mm.mean(axis=0), np.ptp(dwells_mm, axis=0) / 2
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    rings = (circle * np.sqrt(1 - z**2) + (0, 0, z) for z in np.linspace(-0.95, 0.95, 20))
    target = Structure("Target", True, tuple(middle + radii * ring for ring in rings))
    return Export(volume, Plan(tuple(contours), "channel-end"), treatment, (target,))
