"""What the network's maps say about one frame, in the image's own pixels."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.layout import CELL_PX, CELLS, Map, cells_to_px, px_to_cells
from needletrace.detection.view import View

_MOST_CANDIDATES = 5
_LEAST_SHARE = 0.002
_REACH_CELLS = 2
_CLEAREST_CELLS = 12
# Of the room ahead of a tip, in the view's units.
_LEAST_ROOM_UNITS, _AMPLE_ROOM_UNITS = 8, 32
_CRAMPED_ODDS = 0.25
# Peaks this close, in the view's units, are one needle whose end is vague.
SAME_TIP_UNITS = 20

_OFFSET = slice(Map.OFFSET_X, Map.OFFSET_Y + 1)
_HEADING = slice(Map.HEADING_X, Map.HEADING_Y + 1)
_CENTRES_PX = cells_to_px(np.indices((CELLS, CELLS), np.float32)[::-1])


@dataclass(frozen=True, slots=True)
class Candidate:
    """A place where the tip may be."""

    tip_px: Array
    covariance_px: Array
    heading: Array
    """A unit vector, the way that the tip points."""
    share: float
    """The probability that the tip is here, against everywhere else and no needle at all."""
    shows: bool
    """False where the shaft runs into a shadow, and the tip's place along it is a guess."""


@dataclass(frozen=True)
class Evidence:
    view: View
    candidates: list[Candidate]
    """The likeliest first."""
    shaft_logits: Array
    headings: Array
    """(2, cells, cells): the way that a tip in each cell of the square would point."""

    def heading_at(self, point_px: Array) -> Array:
        cell = np.rint(px_to_cells(self.view.image_to_square(point_px))).clip(0, CELLS - 1)
        return _unit_heading(self.headings[:, int(cell[1]), int(cell[0])], self.view)

    @property
    def best_share(self) -> float:
        return self.share_near(self.candidates[0].tip_px) if self.candidates else 0.0

    @cached_property
    def shaft_clarity(self) -> float:
        """The mean probability of the clearest cells of the shaft map."""
        clearest = np.sort(self.shaft_logits, axis=None)[-_CLEAREST_CELLS:]
        return float(np.mean(0.5 + 0.5 * np.tanh(clearest / 2)))

    @property
    def shaft_log_odds(self) -> float:
        """About 0 for a clear shaft, and below -2 for a speck that has none."""
        return math.log(self.shaft_clarity + 0.1)

    def share_near(self, tip_px: Array) -> float:
        """The probability that the tip is at or close to a point."""
        reach_px = SAME_TIP_UNITS * self.view.unit_px
        near = (each for each in self.candidates if math.dist(each.tip_px, tip_px) < reach_px)
        return min(sum(each.share for each in near), 1.0)

    def log_odds_near(self, tip_px: Array, rival_weight: float) -> float:
        """Of a tip at a point, against no needle and, in part, against a tip somewhere else."""
        near, anywhere = self.share_near(tip_px), sum(each.share for each in self.candidates)
        against = max(1 - anywhere, 0) + rival_weight * (anywhere - near)
        return math.log((near + 1e-4) / (against + 1e-2))


def read_maps(maps: Array, view: View) -> Evidence:
    """The few peaks of the tip map."""
    top = max(float(maps[Map.TIP].max()), 0.0)
    shares = np.exp(np.maximum(maps[Map.TIP] - top, -40))
    shares /= shares.sum() + math.exp(-top)
    candidates: list[Candidate] = []
    while len(candidates) < _MOST_CANDIDATES:
        column, row = cv2.minMaxLoc(cv2.GaussianBlur(shares, (3, 3), 0))[3]
        window = tuple(
            slice(max(centre - _REACH_CELLS, 0), centre + _REACH_CELLS + 1)
            for centre in (row, column)
        )
        if shares[window].sum() < _LEAST_SHARE:
            break
        candidates.append(
            _candidate(maps[:, *window], _CENTRES_PX[:, *window], shares[window], view)
        )
        shares[window] = 0
    candidates = [each for candidate in candidates if (each := _near_edge(candidate, view))]
    candidates.sort(key=lambda each: -each.share)
    return Evidence(view, candidates, maps[Map.SHAFT].copy(), maps[_HEADING].copy())


def _near_edge(candidate: Candidate, view: View) -> Candidate | None:
    """A line that runs on out of the image is a fascia, or a needle whose tip is not in it."""
    tip_px, ahead_px = candidate.tip_px, candidate.heading * view.unit_px
    if view.holds(tip_px + _AMPLE_ROOM_UNITS * ahead_px):
        return candidate
    if not view.holds(tip_px + _LEAST_ROOM_UNITS * ahead_px):
        return None
    discounted = _CRAMPED_ODDS * candidate.share
    return replace(candidate, share=discounted / (discounted + 1 - candidate.share))


def _candidate(maps: Array, centres_px: Array, shares: Array, view: View) -> Candidate:
    """Each cell votes for a tip, with its share as its weight."""
    share = float(shares.sum())
    weights = shares.ravel().astype(float) / share
    votes = (centres_px + CELL_PX * maps[_OFFSET]).reshape(2, -1)
    tip = votes @ weights
    means = maps.reshape(len(Map), -1) @ weights
    scatter = votes - tip[:, None]
    # For the Laplace law that the error was trained with, each axis has this variance.
    variance = 0.75 * (CELL_PX * math.exp(min(means[Map.LOG_ERROR], 3))) ** 2
    covariance = (scatter * weights) @ scatter.T + variance * np.eye(2)
    return Candidate(
        tip_px=view.square_to_image(tip),
        covariance_px=covariance * view.step_px * view.step_px[:, None],
        heading=_unit_heading(means[_HEADING], view),
        share=share,
        shows=bool(means[Map.TIP_SHOWS] > 0),
    )


def _unit_heading(in_square: Array, view: View) -> Array:
    heading = in_square * view.step_px + 1e-9
    return heading / math.hypot(*heading)
