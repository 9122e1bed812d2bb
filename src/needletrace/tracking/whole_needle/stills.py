"""Looks at a single image several ways, since there is no other frame to check it against."""

import cv2
import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.blending import mixture, turned_back
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence, read_maps
from needletrace.detection.layout import network_inputs
from needletrace.detection.sector import find_sector
from needletrace.detection.verifier import Verifier
from needletrace.detection.view import View

_MOST_GAIN = 4


def examine_still(detector: Detector, pixels: Array) -> Evidence:
    """The same for an image and for its mirror image, either way up."""
    box = find_sector(pixels).box
    inputs = {view: _inputs(view, pixels) for view in (View(box), View(box, upside_down=True))}
    as_given, turned = (_both_sides(detector, view, inputs[view]) for view in inputs)
    evidence = read_maps(mixture([as_given, turned_back(turned)]), View(box))
    upright = View(box, detector.upside_down_vote(evidence.view.square(pixels)) > 0)
    return Verifier().verified(evidence, upright, inputs[upright])


def _inputs(view: View, pixels: Array) -> tuple[Array, Array]:
    """A dim image is first brought up to white, as the networks know best."""
    square = view.square(pixels)
    gain = min(255 / max(int(square.max()), 1), _MOST_GAIN)
    return network_inputs(cv2.convertScaleAbs(square, alpha=gain), None)


def _both_sides(detector: Detector, view: View, inputs: tuple[Array, Array]) -> Array:
    """Averaging the logits keeps only what both networks see, in the image and in its mirror."""
    looks = [
        detector.maps(view, inputs, mirrored=mirrored, second=second)
        for mirrored in (False, True)
        for second in (False, True)
    ]
    return np.mean(looks, axis=0)
