"""Looks at a single image several ways, since there is no other frame to check it against."""

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.blending import mixture, turned_back
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence, read_maps
from needletrace.detection.sector import find_sector
from needletrace.detection.view import View


def examine_still(detector: Detector, pixels: Array) -> Evidence:
    """The same for an image and for its mirror image, either way up."""
    box = find_sector(pixels).box
    as_given, turned = (_both_sides(detector, View(box, over), pixels) for over in (False, True))
    return read_maps(mixture([as_given, turned_back(turned)]), View(box))


def _both_sides(detector: Detector, view: View, pixels: Array) -> Array:
    """Averaging the logits keeps only what both a look and its mirror image see."""
    square = view.square(pixels)
    return np.mean([detector.maps(view, square, None, mirrored=m) for m in (False, True)], axis=0)
