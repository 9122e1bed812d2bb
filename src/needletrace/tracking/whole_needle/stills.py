"""Looks at a single image several ways, since there is no other frame to check it against."""

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.detector import Detector
from needletrace.detection.evidence import Evidence, read_maps
from needletrace.detection.sector import find_sector
from needletrace.detection.view import View


def examine_still(detector: Detector, pixels: Array) -> Evidence:
    box = find_sector(pixels).box
    view = View(box, detector.upside_down_vote(View(box).square(pixels)) > 0)
    square = view.square(pixels)
    looks = [detector.maps(view, square, None, mirrored=mirrored) for mirrored in (False, True)]
    return read_maps(np.mean(looks, axis=0), view)
