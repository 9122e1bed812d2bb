"""Reports each frame at once, from what is known so far."""

from needletrace.tracking.method import Sighting
from needletrace.tracking.whole_needle import choice, sightings
from needletrace.tracking.whole_needle.hypotheses import Record


class Present:
    def __init__(self) -> None:
        self._scores: choice.Scores = {None: 0.0}
        self._latest = Sighting("absent")

    def add(self, record: Record | None) -> Sighting:
        """None stands for a frame that repeats the last."""
        if record is None:
            return self._latest
        self._scores, _ = choice.extend(self._scores, record)
        chosen = max(self._scores, key=self._scores.__getitem__)
        if chosen is None:
            self._latest = sightings.absent(record.evidence)
        else:
            step = record.steps[chosen]
            self._latest = sightings.from_track(chosen, record, step.posterior, step.doubt_px)
        return self._latest
