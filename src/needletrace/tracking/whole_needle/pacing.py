"""Runs the network ahead of the tracker on every core, and only on the frames that need it."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from needletrace.core.clip import Frame
from needletrace.core.cpu import usable_cores
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence
from needletrace.detection.looks import Look, Viewfinder
from needletrace.tracking.whole_needle.glances import glances
from needletrace.tracking.whole_needle.hypotheses import Observation

_WORKERS = min(usable_cores(), 4)
_KEY_GAP_S = 0.125
_MOST_GLANCES = 15

type _Stretch = list[tuple[Frame, Look | None]]
"""Frames up to a key frame. A frame that repeats the one before it has no look."""
type _Step = tuple[Frame, Future[Evidence] | Evidence | None]


def paced(
    frames: Iterable[Frame], detector: Detector, *, causal: bool
) -> Iterator[Observation | None]:
    """For each frame, what the network or a glance shows, or None if it repeats the last."""
    viewfinder = Viewfinder(detector) if causal else Viewfinder(detector, _KEY_GAP_S)
    with ThreadPoolExecutor(_WORKERS) as workers:

        def examine(look: Look) -> Future[Evidence]:
            return workers.submit(look.evidence, detector)

        def steps() -> Iterator[_Step]:
            stretches = _stretches(frames, viewfinder, 0 if causal else _MOST_GLANCES)
            looked = ((each, [look for _, look in each if look]) for each in stretches)
            begun = ((each, looks, looks and examine(looks[-1])) for each, looks in looked)
            before: tuple[Look, Future[Evidence]] | None = None
            for stretch, looks, key in _read_ahead(begun, 2 * _WORKERS):
                glanced = None
                if before and key and len(looks) > 1 and looks[-1].time_s > before[0].time_s:
                    glanced = glances([before[0], *looks], before[1].result(), key.result())
                for frame, look in stretch:
                    if look is None:
                        yield frame, None
                    elif key and look is looks[-1]:
                        before = look, key
                        yield frame, key
                    else:
                        yield frame, glanced.pop(0) if glanced else examine(look)

        for frame, found in _read_ahead(steps(), 4 * _WORKERS):
            evidence = found.result() if isinstance(found, Future) else found
            yield Observation(frame.time_s or 0.0, evidence, frame.pose) if evidence else None


def _stretches(frames: Iterable[Frame], viewfinder: Viewfinder, most: int) -> Iterator[_Stretch]:
    """Each has at most `most` frames before its last."""
    stretch: _Stretch = []
    for frame in frames:
        look = viewfinder.look(frame.pixels, frame.time_s or 0.0)
        stretch.append((frame, look))
        if (look and look.pixels is not None) or len(stretch) > most:
            yield stretch
            stretch = []
    yield stretch


def _read_ahead[Item](items: Iterable[Item], count: int) -> Iterator[Item]:
    held: deque[Item] = deque()
    for item in items:
        held.append(item)
        if len(held) > count:
            yield held.popleft()
    yield from held
