"""Each frame's possible tips with their scores, from the frames before it or from both sides."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.tracking.whole_needle import motion
from needletrace.tracking.whole_needle.clues import Clue, read_clues
from needletrace.tracking.whole_needle.hypotheses import (
    HISTORY_SIZE,
    Hypothesis,
    Observation,
    carried,
    remember,
    successors,
)
from needletrace.tracking.whole_needle.motion import Tick
from needletrace.tracking.whole_needle.scorer import (
    CIRCUMSTANCES,
    FEATURES,
    Score,
    Scorer,
    probabilities,
)

_MOST_HYPOTHESES = 6
_LEAST_PROBABILITY = 1e-4
_FIRST_INTERVAL_S = 1 / 30
_SAME_TIP_SDS = 4.0
# Each frame is judged with at least this much of what follows, and memory stays bounded.
_LAG_S = 2.5
_MOST_HELD = 1000

HISTORIES = slice(len(Clue), len(Clue) + 2 * HISTORY_SIZE)
_PAST = slice(len(Clue), len(Clue) + HISTORY_SIZE)
_FUTURE = slice(_PAST.stop, _PAST.stop + HISTORY_SIZE)


@dataclass(frozen=True, slots=True)
class Proposals:
    observation: Observation
    hypotheses: list[Hypothesis]
    tips: list[tuple[complex, complex]]
    """Each with its heading."""
    features: Array
    scores: Array


@dataclass(frozen=True)
class Proposer:
    """What stays the same for a whole recording."""

    scorer: Scorer
    entry_px: Pair | None = None

    def after(
        self, before: Proposals | None, now: Observation, *, still: bool = False
    ) -> Proposals:
        """The frame's proposals, given those of its neighbour in time, on either side."""
        tick = self._tick(before.observation if before else None, now)
        hypotheses = before.hypotheses if before else []
        if before and before.observation.pose is not None and now.pose is not None:
            hypotheses = carried(hypotheses, before.observation.pose, now.pose)
        hypotheses = successors(hypotheses, now, tick)
        tips = [each.belief[:2] for each in hypotheses]
        features = self._features(now, tips)
        if tips:
            features[:, _PAST] = remember(hypotheses, features, tick)
        pace = math.log(min(max(abs(tick.interval_s), 0.01), 1) * 20) / 2
        features[:, -CIRCUMSTANCES:-2] = still, self.entry_px is not None, pace
        scores = self._scores(features)
        chances = probabilities(scores)[0]
        for each, chance in zip(hypotheses, chances.tolist(), strict=True):
            each.probability = chance
        ranked = np.argsort(-chances)[:_MOST_HYPOTHESES].tolist()
        kept = [at for at in ranked if chances[at] > _LEAST_PROBABILITY]
        return Proposals(
            now,
            [hypotheses[at] for at in kept],
            [tips[at] for at in kept],
            features[kept],
            scores[kept],
        )

    def forwards(self, observations: Iterable[Observation]) -> Iterator[Proposals]:
        latest = None
        for now in observations:
            latest = self.after(latest, now)
            yield latest

    def with_hindsight(self, stream: Iterable[Proposals]) -> Iterator[Proposals]:
        """Holds frames back for a while, and follows the needle through them backwards too."""
        held: list[Proposals] = []
        for latest in stream:
            held.append(latest)
            now_s = latest.observation.time_s
            if now_s - held[0].observation.time_s > 6 * _LAG_S or len(held) > _MOST_HELD:
                ripe = sum(now_s - each.observation.time_s > _LAG_S for each in held)
                count = max(ripe, len(held) // 2)
                yield from self._both_ways(held, count)
                del held[:count]
        yield from self._both_ways(held, len(held))

    def _both_ways(self, held: list[Proposals], count: int) -> Iterator[Proposals]:
        futures = [*self.forwards(each.observation for each in reversed(held))][::-1]
        return map(self._joined, held[:count], futures[:count], strict=True)

    def _joined(self, past: Proposals, future: Proposals) -> Proposals:
        """Accounts from the two sides that agree are made one, and the rest stand alone."""
        now, unit_px = past.observation, past.observation.evidence.view.unit_px
        pairs: list[tuple[int | None, int | None, float]] = []
        for first, one in enumerate(past.hypotheses):
            gaps = [motion.disagreement(one.belief, b.belief, unit_px) for b in future.hypotheses]
            costs = [
                gap - 2 * math.log(0.01 + b.probability)
                for gap, b in zip(gaps, future.hypotheses, strict=True)
            ]
            second = costs.index(min(costs)) if costs else 0
            agree = costs and gaps[second] < _SAME_TIP_SDS**2
            pairs.append((first, second, gaps[second]) if agree else (first, None, 0))
        taken = {second for _, second, _ in pairs}
        pairs += [(None, second, 0) for second in range(len(future.tips)) if second not in taken]

        sides = [
            [side.hypotheses[at] for side, at in ((past, a), (future, b)) if at is not None]
            for a, b, _ in pairs
        ]
        tips = [motion.blended(both[0].belief, both[-1].belief) for both in sides]
        features = self._features(now, tips)
        for row, (earlier, later, gap) in zip(features, pairs, strict=True):
            for side, at, columns in ((future, later, _FUTURE), (past, earlier, _PAST)):
                if at is not None:
                    row[columns] = side.features[at, _PAST]
                    row[-CIRCUMSTANCES:-2] = side.features[at, -CIRCUMSTANCES:-2]
            row[-2:] = 1, math.sqrt(gap) / 2
        hypotheses = [min(both, key=lambda each: each.unsupported_s) for both in sides]
        return Proposals(now, hypotheses, tips, features, self._scores(features))

    def _features(self, now: Observation, tips: list[tuple[complex, complex]]) -> Array:
        features = np.zeros((len(tips), FEATURES), np.float32)
        if tips:
            entry_px = None if self.entry_px is None else complex(*self.entry_px)
            features[:, : len(Clue)] = read_clues(now.evidence, tips, entry_px)
        return features

    def _scores(self, features: Array) -> Array:
        if not len(features):
            return np.zeros((0, len(Score)), np.float32)
        return self.scorer.scores(features)

    def _tick(self, before: Observation | None, now: Observation) -> Tick:
        interval_s = now.time_s - before.time_s if before else _FIRST_INTERVAL_S
        return Tick(interval_s or 1e-3, now.evidence.view.unit_px)
