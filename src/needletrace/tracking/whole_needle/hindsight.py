"""Holds frames back for a while, so that later ones can mend them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from needletrace.tracking.method import Sighting
from needletrace.tracking.whole_needle import choice, motion, sightings
from needletrace.tracking.whole_needle.entering import entering_sightings
from needletrace.tracking.whole_needle.hypotheses import Record
from needletrace.tracking.whole_needle.hypothesis import Hypothesis, Step
from needletrace.tracking.whole_needle.motion import Belief

# Each frame is judged with at least this much of what follows, and memory stays bounded.
_LAG_S = 2.5
_MOST_HELD = 1500
_SCENERY_SLID = 0.5


@dataclass(slots=True)
class _Held:
    record: Record
    copies: int = 1


class Hindsight:
    """Takes records in, and gives one sighting for each, a little later."""

    def __init__(self) -> None:
        self._held: list[_Held] = []
        self._scores: choice.Scores = {None: 0.0}

    def add(self, record: Record | None) -> Iterator[Sighting]:
        """None stands for a frame that repeats the last."""
        if record is None:
            self._held[-1].copies += 1
            return
        self._held.append(_Held(record))
        now_s = record.tick.time_s
        if now_s - self._held[0].record.tick.time_s > 3 * _LAG_S or len(self._held) > _MOST_HELD:
            ripe = sum(now_s - held.record.tick.time_s > _LAG_S for held in self._held)
            yield from self._release(max(ripe, len(self._held) // 2))

    def finish(self) -> Iterator[Sighting]:
        return self._release(len(self._held))

    def _release(self, count: int) -> Iterator[Sighting]:
        records = [held.record for held in self._held]
        if any(record.after_sliding for record in records):
            records = [replace(record, after_sliding=True) for record in _without_scenery(records)]
        path = choice.best_path(self._scores, records) if records else []
        smoothed = {each: _smoothed(each, records) for each in set(path) if each}
        entering = entering_sightings(records, path, smoothed)
        for index, (held, chosen) in enumerate(zip(self._held[:count], path, strict=False)):
            record = records[index]
            self._scores, _ = choice.extend(self._scores, record)
            if chosen is None:
                sighting = entering.get(index) or sightings.absent(record.evidence)
            else:
                sighting = sightings.from_track(chosen, record, *smoothed[chosen][index])
            yield from [sighting] * held.copies
        del self._held[:count]


def _without_scenery(records: list[Record]) -> list[Record]:
    """What lay still before a needle slid in somewhere else is an old track, however clear."""
    for count, record in enumerate(records):
        for hypothesis, step in record.steps.items():
            if hypothesis.trusted and step.slid == 1:
                return [_in_line_with(step, each) for each in records[:count]] + records[count:]
    return records


def _in_line_with(slide: Step, record: Record) -> Record:
    """The record with only what moves, or may be the sliding needle before it moved."""
    unit_px = record.evidence.view.unit_px
    steps = {
        each: step
        for each, step in record.steps.items()
        if each.vouched_for
        or each.slid >= _SCENERY_SLID
        or (
            slide.lines_up_with(step.posterior.mean[:2], unit_px)
            and step.lines_up_with(slide.posterior.mean[:2], unit_px)
        )
    }
    return replace(record, steps=steps)


def _smoothed(hypothesis: Hypothesis, records: list[Record]) -> dict[int, tuple[Belief, float]]:
    """The belief in each frame, given the later ones too, and the doubt that they leave."""
    result = {}
    later = belief = None
    doubt_ahead_px = float("inf")
    for index in reversed(range(len(records))):
        step = records[index].steps.get(hypothesis)
        if step is None:
            later = None
            continue
        if later is None or belief is None:
            belief = step.posterior
        else:
            belief = motion.smooth(step.posterior, later.transition, later.prior, belief)
            doubt_ahead_px += abs(later.doubt_px - step.doubt_px) if not later.seen else 0.0
        if step.seen:
            doubt_ahead_px = 0.0
        result[index] = belief, min(step.doubt_px, doubt_ahead_px)
        later = step
    return result
