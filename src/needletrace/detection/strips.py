"""Cuts the network's inputs along a candidate's shaft, for the verifier."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.evidence import Candidate
from needletrace.detection.layout import INPUT_PX
from needletrace.detection.view import View

STRIP_PX = 64
LEAST_SHARE = 0.01
"""A candidate with less than this is not worth a closer look."""
# The whole shaft is squeezed five times, which also averages the speckle along it away.
_WHOLE_PX = 5 * STRIP_PX
_TIP_AT_PX = np.array([239.5, 25.5])
_CLOSE = slice(200, 200 + STRIP_PX)
_BEYOND_IMAGE = -2.0


@dataclass(frozen=True, slots=True)
class Strip:
    """A candidate turned so that it points right, with the side away from the probe below."""

    planes: Array
    """The image and its change close to the tip, and then both along the whole shaft."""
    place: Array
    """The slope, how far across the square the tip has come, and its depth."""
    tip_px: Array
    """In the square."""
    axes: Array
    """As rows, the square's directions that became right and down."""


def cut_strip(image: Array, change: Array, candidate: Candidate, view: View) -> Strip:
    """`image` and `change` are the `network_inputs` of the view's square."""
    tip_px, ahead = view.image_to_square(candidate.tip_px), candidate.heading / view.step_px
    ahead /= math.hypot(*ahead)
    side = math.copysign(1, ahead[0])
    axes = np.array([ahead, [-ahead[1] * side, ahead[0] * side]])
    to_square = np.column_stack([axes.T, tip_px - _TIP_AT_PX @ axes])
    to_half = to_square / 2 - [[0, 0, 0.25]]
    wholes = [
        cv2.warpAffine(
            plane,
            matrix,
            (_WHOLE_PX, STRIP_PX),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(beyond,),
        )
        for plane, matrix, beyond in ((image, to_square, _BEYOND_IMAGE), (change, to_half, 0.0))
    ]
    squeezed = [cv2.resize(each, (STRIP_PX,) * 2, interpolation=cv2.INTER_AREA) for each in wholes]
    x, y = tip_px * (2 / (INPUT_PX - 1)) - 1
    place = np.array([2 * ahead[1], x * side, y], np.float32)
    return Strip(np.stack([*(each[:, _CLOSE] for each in wholes), *squeezed]), place, tip_px, axes)
