"""Joins the steps: look, detect, propose, score and report."""

from collections import deque
from collections.abc import Iterable, Iterator

from needletrace.core.clip import Frame
from needletrace.detection.detector import Detector
from needletrace.detection.looks import Viewfinder, look_at_still
from needletrace.tracking.method import Method, Setup, Sighting
from needletrace.tracking.whole_needle.glances import Glance
from needletrace.tracking.whole_needle.hypotheses import Observation
from needletrace.tracking.whole_needle.pacing import paced
from needletrace.tracking.whole_needle.proposals import Proposals, Proposer
from needletrace.tracking.whole_needle.scorer import shipped_scorer
from needletrace.tracking.whole_needle.sightings import Reporter


class WholeNeedle(Method):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._detector = Detector(setup.model, setup.entry_px, upright=setup.is_upright)
        scorer = shipped_scorer()
        self.networks = {**self._detector.versions(), "scorer": scorer.version}
        self._viewfinder = Viewfinder(self._detector)
        self._proposer = Proposer(scorer, setup.entry_px)
        width, height = setup.spacing_mm or (setup.pixel_aspect, 1)
        self._aspect = width / height
        self._reporter = Reporter(scorer.calibration, self._aspect)
        self._latest: Proposals | None = None
        self._answer = Sighting("absent")

    def update(self, frame: Frame) -> Sighting:
        assert frame.time_s is not None
        if look := self._viewfinder.look(frame.pixels, frame.time_s):
            now = Observation(frame.time_s, look.evidence(self._detector), pose=frame.pose)
            self._latest = self._proposer.after(self._latest, now)
            self._answer = self._reporter.sighting(self._latest)
        return self._answer

    def follow(self, frames: Iterable[Frame], *, causal: bool) -> Iterator[Sighting]:
        # The frames that the network did not see, in runs between those that it did.
        runs: deque[list[Glance | None]] = deque([[]])

        def observations() -> Iterator[Observation]:
            for step in paced(frames, self._detector, causal=causal):
                if isinstance(step, Observation):
                    runs.append([])
                    yield step
                else:
                    runs[-1].append(step)

        stream = self._proposer.forwards(observations())
        for proposals in stream if causal else self._proposer.with_hindsight(stream):
            before, after = self._answer, self._reporter.sighting(proposals)
            for glance in runs.popleft():
                self._answer = glance.sighting(before, after) if glance else self._answer
                yield self._answer
            self._answer = after
            yield after
        yield from [self._answer] * len(runs.pop())

    def examine(self, frame: Frame) -> Sighting:
        now = Observation(0.0, look_at_still(self._detector, frame.pixels).evidence(self._detector))
        proposals = self._proposer.after(None, now, still=True)
        return Reporter(self._proposer.scorer.calibration, self._aspect).sighting(proposals)
