"""Whether a source's tables give the planning system's own dose for the plan's own dwells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.treatment import DoseSamples, Treatment
from needletrace.dose.field import dose_gy
from needletrace.dose.source import Source

WITHIN = 0.02
LEAST_SHARE = 0.95
"""Of the compared voxels must be `WITHIN`, or no dose is given."""
LEAST_DOSE_SHARE = 0.1
"""Of the prescription. Below it, a grid's rounding counts for too much."""
CLEAR_OF_DWELLS_MM = 3.0
"""Any nearer, the dose changes too fast across a voxel."""
FEWEST_VOXELS = 100
_TRIAL_VOXELS = 5000


@dataclass(frozen=True)
class Reproduction:
    source: Source
    share_within: float
    voxels: int
    median_ratio: float
    """Of our dose to the planning system's."""

    @property
    def holds(self) -> bool:
        return self.share_within >= LEAST_SHARE


def reproduce(
    treatment: Treatment, stored: DoseSamples, sources: Sequence[Source]
) -> Reproduction | None:
    """How well the best of the sources does. None if the stored dose has too little to compare."""
    dwells = treatment.dwells
    is_clear = np.ones(len(stored.doses_gy), bool)
    x, y, z = np.ascontiguousarray(stored.points_mm.T, np.float32)
    for at_x, at_y, at_z in dwells.positions_mm[dwells.strengths_u_h > 0].tolist():
        is_clear &= (x - at_x) ** 2 + (y - at_y) ** 2 + (z - at_z) ** 2 > CLEAR_OF_DWELLS_MM**2
    if not is_clear.any():
        return None
    typical_gy = treatment.prescription_gy or np.quantile(stored.doses_gy[is_clear], 0.98)
    [compared] = np.nonzero(is_clear & (stored.doses_gy > LEAST_DOSE_SHARE * typical_gy))
    if len(compared) < FEWEST_VOXELS:
        return None

    def ratios(source: Source, voxels: Array) -> Array:
        own = dose_gy(source, dwells, stored.points_mm[voxels]) / stored.doses_gy[voxels]
        # Planning systems store one fraction or all, and do not all label that alike.
        return min(own, own * treatment.fractions, key=lambda each: abs(np.median(each) - 1))

    trial = np.random.default_rng(0).permutation(compared)[:_TRIAL_VOXELS]
    best = min(sources, key=lambda source: np.abs(ratios(source, trial) - 1).mean())
    found = ratios(best, compared)
    share = float(np.mean(np.abs(found - 1) <= WITHIN))
    return Reproduction(best, share, len(compared), float(np.median(found)))
