"""Links echoes into smooth paths that bridge gaps, so that no echo serves two paths."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.locating.linked_echoes.course import SCATTER_MM, Course, Courses
from needletrace.locating.linked_echoes.echoes import Echoes

NO_ECHO = -1
WORTH = ((-4.5, 5.0), (0.7, 4.3))
"""From an echo's logit to the log odds that it gives a needle passing right through it."""
GAP_COST_PER_MM = 0.22
INDEPENDENT_MM = 1.5
"""Slices closer than this see partly the same tissue, and count for less."""
LONGEST_GAP_MM = 26.0
SEED_SPAN_MM = 4.0
SEED_LOGIT = -1.5
STEEPEST_SLOPE = 0.45
MOST_SEEDS = 400
LEAST_SCORE = 5.0
SAME_ECHO_MM = 1.1
JOINS_WITHIN_MM = 1.8


@dataclass(frozen=True)
class Chain:
    """A run of echoes that may be a needle. Its arrays have an entry for each slice."""

    course: Course
    picks: Array
    """The echo that it uses, or `NO_ECHO`."""
    gains: Array
    """Log odds that the best echo near the course is the needle's, also outside the run."""
    score: float

    @property
    def slices(self) -> Array:
        """The slices in which it has an echo."""
        return np.flatnonzero(self.picks != NO_ECHO)


def slice_weights(thicknesses_mm: Array) -> Array:
    """How much each slice's evidence counts."""
    return np.minimum(ratios := thicknesses_mm / INDEPENDENT_MM, np.sqrt(ratios))


class Linker:
    """Traces paths through one stack's echoes, and remembers which are taken."""

    def __init__(self, echoes: Echoes) -> None:
        self.echoes = echoes
        self.courses = Courses(echoes)
        self.weights = slice_weights(echoes.stack.thicknesses_mm)
        self._worth = np.interp(echoes.logits, *WORTH)
        self._every = np.arange(len(echoes.places))

    def link(self) -> list[Chain]:
        """Every path worth judging, best first."""
        traced = []
        covered = np.zeros(self.echoes.places.shape, bool)
        for picks in self._seeds(covered):
            path = self.follow(self._fitted(picks), picks)
            if path:
                covered[path.slices, path.picks[path.slices]] = True
                traced.append(path)
        return list(self._without_sharing([*traced, *self._joined(traced)]))

    def follow(self, course: Course, picks: Array | None = None) -> Chain | None:
        """Gather the echoes along a course and refit it, until that changes nothing."""
        path = None
        for _ in range(12):
            nearest, gains = self._nearest(course)
            usable = gains > 0
            if picks is not None:
                usable &= self._within_reach(picks)
            chosen, score = self._best_run(np.where(usable, nearest, NO_ECHO), gains)
            if np.count_nonzero(chosen != NO_ECHO) < 2:
                return None
            path = Chain(course, chosen, gains, score)
            if picks is not None and np.array_equal(chosen, picks):
                break
            picks = chosen
            course = self._fitted(picks)
        return path

    def take(self, slices: Array, places: Array) -> None:
        """Keep later paths off the echoes at these places."""
        close = np.abs(self.echoes.places[slices] - places[:, None]) < SAME_ECHO_MM
        self._worth[slices] = np.where(close, -np.inf, self._worth[slices])

    def _seeds(self, covered: Array) -> Iterator[Array]:
        """Pairs of clear echoes a few millimetres apart, best first, that no path has used yet."""
        echoes, depths_mm = self.echoes, self.echoes.stack.depths_mm
        places = echoes.places - self.courses.drift[:, None]
        pairs = []
        for first in self._every[:-1]:
            second = min(
                np.searchsorted(depths_mm, depths_mm[first] + SEED_SPAN_MM), self._every[-1]
            )
            reach_mm = 0.6 + STEEPEST_SLOPE * (depths_mm[second] - depths_mm[first])
            here, there = (np.flatnonzero(echoes.logits[at] > SEED_LOGIT) for at in (first, second))
            moves_mm = np.abs(places[first, here, None] - places[second, there])
            for one, other in np.argwhere(moves_mm < reach_mm):
                worth = self._worth[first, here[one]] + self._worth[second, there[other]]
                pairs.append(
                    (2 * moves_mm[one, other] - worth, first, here[one], second, there[other])
                )
        tried = 0
        for _, first, one, second, other in sorted(pairs):
            if tried < MOST_SEEDS and not (covered[first, one] or covered[second, other]):
                picks = np.full(len(depths_mm), NO_ECHO)
                picks[[first, second]] = one, other
                tried += 1
                yield picks

    def _joined(self, paths: list[Chain]) -> Iterator[Chain]:
        """Pieces that line up, as one path. Each alone may aim too vaguely to find the other."""
        pieces = [path for path in paths if path.score >= LEAST_SCORE]
        spans = np.array([path.slices[[0, -1]] for path in pieces], int).reshape(-1, 2)
        depths_mm = self.echoes.stack.depths_mm
        gaps_mm = depths_mm[spans[:, 0]] - depths_mm[spans[:, 1], None]
        for one, other in np.argwhere((gaps_mm > 0) & (gaps_mm < LONGEST_GAP_MM)):
            before, after = pieces[one], pieces[other]
            middle = (spans[one, 1] + spans[other, 0]) // 2
            if abs(before.course.places[middle] - after.course.places[middle]) < JOINS_WITHIN_MM:
                picks = np.maximum(before.picks, after.picks)
                if whole := self.follow(self._fitted(picks), picks):
                    yield whole

    def _without_sharing(self, paths: list[Chain]) -> Iterator[Chain]:
        """The best path takes its echoes. Any that wanted them is traced afresh, and queues."""
        queue = [(-path.score, order, path) for order, path in enumerate(paths)]
        heapq.heapify(queue)
        while queue and -queue[0][0] >= LEAST_SCORE:
            _, order, path = heapq.heappop(queue)
            slices = path.slices
            lost = np.isinf(self._worth[slices, path.picks[slices]])
            if not lost.any():
                self.take(slices, self.echoes.places[slices, path.picks[slices]])
                yield path
            elif np.count_nonzero(~lost) >= 2:
                picks = path.picks.copy()
                picks[slices[lost]] = NO_ECHO
                if again := self.follow(self._fitted(picks), picks):
                    heapq.heappush(queue, (-again.score, order, again))

    def _fitted(self, picks: Array) -> Course:
        slices = np.flatnonzero(picks != NO_ECHO)
        logits = self.echoes.logits[slices, picks[slices]]
        looseness = 1 + 3 / (1 + np.exp(logits))
        return self.courses.through(slices, self.echoes.places[slices, picks[slices]], looseness)

    def _nearest(self, course: Course) -> tuple[Array, Array]:
        """In each slice, the echo that suits the course best, and the evidence that it gives."""
        offsets = (self.echoes.places - course.places[:, None]) * course.beam.conjugate()
        widening = 1 + course.variances_mm2 / SCATTER_MM[:, None] ** 2
        along, across = (widening * SCATTER_MM[:, None] ** 2)[..., None]
        misfit = offsets.real**2 / along + offsets.imag**2 / across
        gains = self._worth - 4 * np.log1p(misfit / 8)
        nearest = gains.argmax(axis=1)
        # The vaguer the course, the likelier it is to meet some echo by chance.
        return nearest, gains[self._every, nearest] - 0.5 * np.log(widening.prod(axis=0))

    def _within_reach(self, picks: Array) -> Array:
        depths_mm = self.echoes.stack.depths_mm
        first, last = depths_mm[picks != NO_ECHO][[0, -1]]
        reach_mm = min(LONGEST_GAP_MM, 6 + 1.5 * (last - first))
        return (depths_mm >= first - reach_mm) & (depths_mm <= last + reach_mm)

    def _best_run(self, picks: Array, gains: Array) -> tuple[Array, float]:
        """Keeps the stretch in which the echoes most outweigh the gaps."""
        gaps = -GAP_COST_PER_MM * self.echoes.stack.thicknesses_mm
        totals = np.append(0, np.where(picks == NO_ECHO, gaps, gains * self.weights).cumsum())
        rises = totals - np.minimum.accumulate(totals)
        end = int(rises.argmax())
        start = int(totals[: end + 1].argmin())
        return np.where((self._every >= start) & (self._every < end), picks, NO_ECHO), rises[end]
