"""Holds frames back for a while, so that later ones can mend them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from needletrace.detection.shaft import straight_shaft, trace_shaft
from needletrace.tracking.method import Sighting
from needletrace.tracking.whole_needle import choice, motion, sightings
from needletrace.tracking.whole_needle.hypotheses import Record
from needletrace.tracking.whole_needle.hypothesis import Hypothesis
from needletrace.tracking.whole_needle.motion import Belief

# Each frame is judged with at least this much of what follows, and memory stays bounded.
_LAG_S = 2.5
_MOST_HELD = 1500
_PUSH_S = 0.25
_LONGEST_UNNOTICED_S = 0.7
_LEAST_IN_UNITS = 4.0
_BACK_MARGIN = 1.3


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
            records = [replace(record, after_sliding=True) for record in records]
        path = choice.best_path(self._scores, records) if records else []
        smoothed = {each: _smoothed(each, records) for each in set(path) if each}
        entering = _entering(records, path, smoothed)
        for index, (held, chosen) in enumerate(zip(self._held[:count], path, strict=False)):
            record = records[index]
            self._scores, _ = choice.extend(self._scores, record)
            if chosen is None:
                sighting = entering.get(index) or sightings.absent(record.evidence)
            else:
                sighting = sightings.from_track(chosen, record, *smoothed[chosen][index])
            yield from [sighting] * held.copies
        del self._held[:count]


def _entering(
    records: list[Record],
    path: list[Hypothesis | None],
    smoothed: dict[Hypothesis, dict[int, tuple[Belief, float]]],
) -> dict[int, Sighting]:
    """A needle is noticed only once it is some way in. This runs its first push backwards."""
    filled = {}
    for first in range(1, len(path)):
        chosen, first_s = path[first], records[first].tick.time_s
        if chosen is None or path[first - 1] is not None:
            continue
        last = first
        while (
            path[last + 1 : last + 2] == [chosen] and records[last].tick.time_s < first_s + _PUSH_S
        ):
            last += 1
        start_px, end_px = (smoothed[chosen][index][0].mean[:2] for index in (first, last))
        heading, evidence = records[last].steps[chosen].heading, records[last].evidence
        shaft_px = trace_shaft(evidence, end_px, heading)
        if shaft_px is None or last == first:
            continue
        speed_px_s = float((end_px - start_px) @ heading) / (
            records[last].tick.time_s - first_s + 1e-9
        )
        length_px = float((start_px - shaft_px[-1]) @ heading)
        if not 0 < length_px < speed_px_s * _LONGEST_UNNOTICED_S:
            continue
        for index in reversed(range(first)):
            back_px = speed_px_s * (first_s - records[index].tick.time_s)
            # The further back, the less sure it is that the needle was in at all.
            if length_px - _BACK_MARGIN * back_px < _LEAST_IN_UNITS * evidence.view.unit_px:
                break
            line_px = straight_shaft(start_px - heading * back_px, heading, length_px - back_px)
            radius_px = 8 * evidence.view.unit_px + back_px
            filled[index] = Sighting("predicted", 0.3, line_px, radius_px)
    return filled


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
