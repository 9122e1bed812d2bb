"""Fills in the frames in which a needle had come in, but had not yet been noticed."""

from needletrace.detection.shaft import straight_shaft, trace_shaft
from needletrace.tracking.method import Sighting
from needletrace.tracking.whole_needle.hypotheses import Record
from needletrace.tracking.whole_needle.hypothesis import Hypothesis
from needletrace.tracking.whole_needle.motion import Belief

_PUSH_S = 0.25
_LONGEST_UNNOTICED_S = 0.7
_LEAST_IN_UNITS = 4.0
_BACK_MARGIN = 1.3


def entering_sightings(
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
