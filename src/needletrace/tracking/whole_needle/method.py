"""Joins the steps: watch, detect, carry hypotheses, choose."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from needletrace.core.clip import Frame
from needletrace.core.cores import usable_cores
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence
from needletrace.tracking.method import Anchors, Method, Setup, Sighting
from needletrace.tracking.whole_needle import sightings
from needletrace.tracking.whole_needle.hindsight import Hindsight
from needletrace.tracking.whole_needle.hypotheses import Hypotheses, Record
from needletrace.tracking.whole_needle.present import Present
from needletrace.tracking.whole_needle.stills import examine_still
from needletrace.tracking.whole_needle.watcher import Look, Watcher

_WORKERS = min(usable_cores(), 4)


class WholeNeedle(Method):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._detector = Detector(setup.model, setup.entry_px)
        self.model_version = self._detector.model.version
        self._watcher = Watcher(self._detector)
        self._hypotheses = Hypotheses(setup.spacing_mm)
        self._present = Present()

    def update(self, frame: Frame) -> Sighting:
        look = self._look(frame)
        if look is None:
            return self._present.add(None)
        return self._present.add(self._hypotheses.advance(frame, look.evidence(self._detector)))

    def follow(
        self, frames: Iterable[Frame], *, causal: bool, anchors: Anchors
    ) -> Iterator[Sighting]:
        records = self._records(frames, anchors)
        if causal:
            yield from map(self._present.add, records)
            return
        hindsight = Hindsight()
        for record in records:
            yield from hindsight.add(record)
        yield from hindsight.finish()

    def examine(self, frame: Frame) -> Sighting:
        return sightings.from_still(examine_still(self._detector, frame.pixels))

    def _look(self, frame: Frame, *, skip_repeat: bool = True) -> Look | None:
        assert frame.time_s is not None
        return self._watcher.look(frame.pixels, frame.time_s, skip_repeat=skip_repeat)

    def _records(self, frames: Iterable[Frame], anchors: Anchors) -> Iterator[Record | None]:
        for index, (frame, evidence) in enumerate(self._detect_ahead(frames, anchors)):
            if evidence is None:
                yield None
            elif index in anchors:
                yield self._hypotheses.advance_to_anchor(frame, evidence, anchors[index])
            else:
                yield self._hypotheses.advance(frame, evidence)

    def _detect_ahead(
        self, frames: Iterable[Frame], anchors: Anchors
    ) -> Iterator[tuple[Frame, Evidence | None]]:
        """The network does not depend on the track, so it runs a few frames ahead on every core."""
        pending: deque[tuple[Frame, Future[Evidence] | None]] = deque()

        def oldest() -> tuple[Frame, Evidence | None]:
            frame, future = pending.popleft()
            return frame, future.result() if future else None

        with ThreadPoolExecutor(_WORKERS) as workers:
            for index, frame in enumerate(frames):
                look = self._look(frame, skip_repeat=index not in anchors)
                pending.append(
                    (frame, workers.submit(look.evidence, self._detector) if look else None)
                )
                if len(pending) > 3 * _WORKERS:
                    yield oldest()
            while pending:
                yield oldest()
