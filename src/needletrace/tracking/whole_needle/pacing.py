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
from needletrace.tracking.whole_needle.glances import glances
from needletrace.tracking.whole_needle.hypotheses import Observation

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


def paced(
    frames: Iterable[Frame], detector: Detector, *, causal: bool
) -> Iterator[Observation | None]:
    """For each frame, what the network or a glance shows, or None if it repeats the last."""
    viewfinder = Viewfinder(detector) if causal else Viewfinder(detector, _KEY_GAP_S)
    stretches = _stretches(frames, viewfinder, 0 if causal else _MOST_GLANCES)
    keyed = ahead_on_all_cores(partial(_keyed, detector), stretches)
    neighbours = pairwise(chain([_Stretch()], keyed))
    return chain.from_iterable(ahead_on_all_cores(partial(_observed, detector), neighbours))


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


def _observed(detector: Detector, pair: tuple[_Stretch, _Stretch]) -> list[Observation | None]:
    """The frames of the second stretch."""
    before, stretch = pair
    looks, between = stretch.looks, None
    if before.key and stretch.key and len(looks) > 1:
        between = glances([before.looks[-1], *looks], before.key, stretch.key)
    between = between or [look.evidence(detector) for look in looks[:-1]]
    found = filter(None, [*between, stretch.key])
    return [
        Observation(look.time_s, next(found), pose) if look else None
        for look, pose in stretch.frames
    ]
