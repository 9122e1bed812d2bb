"""Everything about an insertion that changes with time."""

from dataclasses import dataclass, field

from needletrace.simulation.insertion.probe import Sway

SHAFT_POINTS = 9


@dataclass(frozen=True)
class Moment:
    needle: int | None = None
    """Which of a scene's needles is in use."""
    inserted: float = 0.0
    """In image heights."""
    needle_gain_db: float = 0.0
    sway: Sway = field(default_factory=Sway)
    drift_rad: float = 0.0
    """The probe's drift across its plane. A quarter turn gives wholly new speckle."""
    strain: float = 0.0
    """The tissue's own motion, in image heights."""

    @property
    def is_in(self) -> bool:
        return self.needle is not None and self.inserted > 0
