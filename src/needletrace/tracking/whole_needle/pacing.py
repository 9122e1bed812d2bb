"""Runs the network ahead of the tracker on every core, and only on the frames that need it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise

from needletrace.core.arrays import Array
from needletrace.core.clip import Frame
from needletrace.core.cpu import ahead_on_all_cores
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence
from needletrace.detection.looks import Look, Viewfinder
from needletrace.tracking.whole_needle.glances import Glance, glances
from needletrace.tracking.whole_needle.hypotheses import Observation

type Step = Observation | Glance | None
"""What the network shows of a frame, or a glance at it, or None if it repeats the last."""

_KEY_GAP_S = 0.125
_MOST_GLANCES = 15


@dataclass(slots=True)
class _Stretch:
    """The frames up to a key frame, which the network always sees."""

    frames: list[tuple[Look | None, Array | None]] = field(default_factory=list)
    """Each one's look and pose. A frame that repeats the one before it has no look."""
    key: Evidence | None = None

    @property
    def looks(self) -> list[Look]:
        return [look for look, _ in self.frames if look]


def paced(frames: Iterable[Frame], detector: Detector, *, causal: bool) -> Iterator[Step]:
    """One step for each frame."""
    viewfinder = Viewfinder(detector) if causal else Viewfinder(detector, _KEY_GAP_S)
    stretches = _stretches(frames, viewfinder, 0 if causal else _MOST_GLANCES)
    keyed = ahead_on_all_cores(partial(_keyed, detector), stretches)
    neighbours = pairwise(chain([_Stretch()], keyed))
    return chain.from_iterable(ahead_on_all_cores(partial(_steps, detector), neighbours))


def _stretches(frames: Iterable[Frame], viewfinder: Viewfinder, most: int) -> Iterator[_Stretch]:
    """Each ends where a shaft is to be traced, or after `most` frames without that."""
    stretch = _Stretch()
    for frame in frames:
        look = viewfinder.look(frame.pixels, frame.time_s or 0.0)
        stretch.frames.append((look, frame.pose))
        if (look and look.pixels is not None) or len(stretch.frames) > most:
            yield stretch
            stretch = _Stretch()
    yield stretch


def _keyed(detector: Detector, stretch: _Stretch) -> _Stretch:
    stretch.key = stretch.looks[-1].evidence(detector) if stretch.looks else None
    return stretch


def _steps(detector: Detector, pair: tuple[_Stretch, _Stretch]) -> list[Step]:
    """For the frames of the second stretch."""
    before, stretch = pair
    looks, glanced = stretch.looks, None
    if before.key and stretch.key and len(looks) > 1:
        glanced = glances([before.looks[-1], *looks], before.key, stretch.key)

    def step(look: Look, pose: Array | None) -> Step:
        if stretch.key and look is looks[-1]:
            return Observation(look.time_s, stretch.key, pose)
        return (
            glanced.pop(0) if glanced else Observation(look.time_s, look.evidence(detector), pose)
        )

    return [step(look, pose) if look else None for look, pose in stretch.frames]
