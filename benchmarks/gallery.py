"""Pictures of the frames that a benchmark got wrong."""

from pathlib import Path

import cv2
import numpy as np

from needletrace import Estimate
from needletrace.core.arrays import Array
from needletrace.evaluation.tracks import TOLERANCE_PX, FrameScore, score_frame
from needletrace.io.labels import Label


class Gallery:
    """Draws failures into a folder, if given one: the label in green, the estimate in red."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def score(
        self,
        name: str,
        pixels: Array,
        estimate: Estimate,
        label: Label,
        tolerance_px: float = TOLERANCE_PX,
    ) -> FrameScore:
        score = score_frame(estimate, label)
        if self._folder and score.error > tolerance_px:
            picture = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
            for point, radius_px, colour in (
                (label.tip_px, tolerance_px, (0, 255, 0)),
                (estimate.tip_px, estimate.tip_r95_px or 3, (0, 0, 255)),
            ):
                if point:
                    cv2.circle(picture, tuple(map(round, point)), round(radius_px), colour)
            if estimate.shaft_px is not None:
                cv2.polylines(picture, [estimate.shaft_px.astype(np.int32)], False, (0, 0, 255))
            path = self._folder / f"{name}-{estimate.status}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), picture)
        return score
