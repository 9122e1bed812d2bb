"""What the network's maps say about one frame, in the image's own pixels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points
from needletrace.detection.layout import CELL_PX, CELLS, Map, cells_to_px, px_to_cells
from needletrace.detection.view import View

_MOST_CANDIDATES = 5
# Against no needle, and against the frame's best place.
_LEAST_ODDS, _LEAST_SHARE_OF_BEST = 0.005, 3e-4
_WINDOW = 5
_WINDOW_ROWS, _WINDOW_COLUMNS = np.mgrid[:_WINDOW, :_WINDOW].reshape(2, 1, -1) - _WINDOW // 2
_PEAK_APART = np.ones((7, 7), np.uint8)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A place where the tip may be. Points and directions are x + iy."""

    tip_px: complex
    heading: complex
    """Of length 1: the way that the tip points."""
    sd_px: float
    odds: float
    """That the tip is here, against there being no needle."""
    shows: float
    """The probability that a tip here is visible, and not a guess at what a shadow hides."""


class Ridge(NamedTuple):
    """The middle of a shaft's echo, at stations from the tip back."""

    points_px: Array
    """As x + iy."""
    weights: Array
    """From 0, where nothing shows, to 1."""
    fade: float | None = None
    """The share of its echo that the shaft plainly loses towards its tip. None if it is short."""


@dataclass(frozen=True, slots=True)
class Evidence:
    view: View
    candidates: list[Candidate]
    """The likeliest first."""
    total_odds: float
    """Of a tip anywhere."""
    planes: Array
    """(cells, cells, 5): the log odds of a tip near each cell, then the `Map` planes of the shaft,
    of whether a tip shows, and of its heading."""
    shaft: tuple[Array, Ridge | None] | None = None
    """The likeliest tip's rough shaft and its ridge, in the frames in which those were traced."""

    @property
    def shaft_logits(self) -> Array:
        return self.planes[..., 1]

    def at(self, points_px: Points) -> tuple[Array, Array]:
        """The planes at points, (..., 2), and whether each point is in the view."""
        cells = np.rint(px_to_cells(self.view.image_to_square(points_px))).astype(np.intp)
        within = np.minimum(np.maximum(cells, 0), CELLS - 1)  # `clip` is slow on a few numbers
        values = self.planes[within[..., 1], within[..., 0]].astype(np.float32)
        return values, (cells == within).all(axis=-1)

    def heading_at(self, point_px: Points) -> complex:
        return _direction(self.at(point_px)[0][3:] @ self.view.axes_px)


def read_maps(maps: Array, view: View) -> Evidence:
    """The few peaks of the tip map."""
    odds = np.exp(maps[Map.TIP].clip(-30, 30))
    near = cv2.boxFilter(odds, -1, (_WINDOW,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
    soft = cv2.GaussianBlur(odds, (3, 3), 0)
    least = max(_LEAST_ODDS, _LEAST_SHARE_OF_BEST * float(near.max()))
    peaks = np.flatnonzero((soft == cv2.dilate(soft, _PEAK_APART)) & (near > least))
    peaks = peaks[np.argsort(-near.ravel()[peaks])[:_MOST_CANDIDATES]]
    kept = maps[[Map.SHAFT, Map.TIP_SHOWS, Map.HEADING_X, Map.HEADING_Y]]
    planes = cv2.merge([np.log(np.maximum(near, 1e-9)), *kept]).astype(np.float16)
    candidates = _candidates(maps, odds, peaks, view) if len(peaks) else []
    return Evidence(view, candidates, float(odds.sum()), planes)


def _candidates(maps: Array, odds: Array, peaks: Array, view: View) -> list[Candidate]:
    """Each cell round a peak votes for a tip, with its odds as its weight."""
    cells = np.stack(
        [peaks[:, None] % CELLS + _WINDOW_COLUMNS, peaks[:, None] // CELLS + _WINDOW_ROWS]
    )
    columns, rows = within = cells.clip(0, CELLS - 1)
    weights = odds[rows, columns] * (cells == within).all(axis=0)
    totals = weights.sum(axis=1)
    weights /= totals[:, None]
    values = maps[:, rows, columns]
    votes_px = cells_to_px(cells + values[Map.OFFSET_X : Map.OFFSET_Y + 1])
    tips_px, means = (votes_px * weights).sum(axis=2), (values * weights).sum(axis=2)
    scatter = (np.square(votes_px - tips_px[..., None]) * weights).sum(axis=(0, 2)) / 2
    # For the Laplace law that the error was trained with, each axis has this variance.
    variance = 0.75 * np.square(CELL_PX * np.exp(means[Map.LOG_ERROR].clip(-3, 3)))
    return [
        Candidate(complex(*tip), _direction(heading), sd, total, 0.5 + 0.5 * math.tanh(shows / 2))
        for tip, heading, sd, total, shows in zip(
            view.square_to_image(tips_px.T).tolist(),
            means[Map.HEADING_X : Map.HEADING_Y + 1].T @ view.axes_px,
            (np.sqrt(scatter + variance) * view.unit_px).tolist(),
            totals.tolist(),
            means[Map.TIP_SHOWS].tolist(),
            strict=True,
        )
    ]


def _direction(vector: Array) -> complex:
    direction = complex(*vector) + 1e-9
    return direction / abs(direction)
