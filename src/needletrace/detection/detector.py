"""From a square of pixels to the network's maps."""

from pathlib import Path

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pair
from needletrace.core.errors import InputError
from needletrace.detection.blending import mirrored_back, needle_log_odds
from needletrace.detection.layout import CELLS, INPUT_PX, Map, entry_plane, network_inputs
from needletrace.detection.runner import WEIGHTS, Model, load_model
from needletrace.detection.view import View

SHIPPED_DETECTOR = WEIGHTS / "detector.onnx"
# The same network after its first round of training, when it made other mistakes.
_FIRST_ROUND = WEIGHTS / "first-round.onnx"

_SHAPES = {
    "image": [1, 1, INPUT_PX, INPUT_PX],
    "change": [1, 1, INPUT_PX // 2, INPUT_PX // 2],
    "entry": [1, 1, CELLS, CELLS],
    "maps": [1, len(Map), CELLS, CELLS],
    "upside_down": [1],
}
_NEEDLE_VOTE = 3.0


class Detector:
    """The needle network, its second opinion, and the entry point where the user gave one."""

    def __init__(self, path: Path | None = None, entry_px: Pair | None = None) -> None:
        self.model = load_model(path or SHIPPED_DETECTOR)
        if self.model.shapes != _SHAPES:
            raise InputError(
                f"{path} is not a needle detector. Give a file that `needletrace train` wrote "
                "for the default method."
            )
        # A user's model is its own second opinion, as ours could outvote what it was taught.
        self._second = self.model if path else load_model(_FIRST_ROUND)
        self._entry_px = entry_px

    def maps(
        self, view: View, inputs: tuple[Array, Array], *, mirrored: bool, second: bool = False
    ) -> Array:
        """The `Map` planes for `network_inputs`. A mirrored look is turned back."""
        entry_px = (
            None if self._entry_px is None else view.image_to_square(np.array(self._entry_px))
        )
        model, planes = self._second if second else self.model, (*inputs, entry_plane(entry_px))
        if not mirrored:
            return run_detector(model, *planes)[0]
        return mirrored_back(run_detector(model, *(cv2.flip(plane, 1) for plane in planes))[0])

    def upside_down_vote(self, square: Array) -> float:
        """Above 0 if the probe seems to be at the bottom. Turning the square over negates it."""
        votes = []
        for pixels in (square, cv2.flip(square, 0)):
            inputs = (*network_inputs(pixels, None), entry_plane(None))
            maps, upside_down = run_detector(self.model, *inputs)
            # Where the tissue does not tell, the way up in which a needle is clearer wins.
            votes.append(upside_down - min(max(needle_log_odds(maps), 0), _NEEDLE_VOTE))
        return votes[0] - votes[1]


def run_detector(model: Model, image: Array, change: Array, entry: Array) -> tuple[Array, float]:
    """The `Map` planes, and the logit of "upside down"."""
    maps, upside_down = model.run(
        image=image[None, None], change=change[None, None], entry=entry[None, None]
    )
    return maps[0], float(upside_down[0])
