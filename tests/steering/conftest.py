import numpy as np
import pytest

import needletrace
from needletrace import SteerableNeedle


@pytest.fixture(scope="session")
def insertion():
    """A hand's uneven push from 10 to 60 mm, a withdrawal of 10 mm, and a second push."""
    needle = SteerableNeedle(seed=7)
    steps_mm = [0] * 4 + [0.4, 0.8, 1.2, 1.6, 1.6, 1.2, 0.8, 0.4, 0, 0] * 6 + [1, 1]
    steps_mm += [0] * 3 + [-1] * 10 + [0] * 3 + [1] * 12 + [0] * 6
    frames, truths = zip(*(needle.step(each) for each in steps_mm), strict=True)
    return np.stack([frame.pixels for frame in frames]), truths


@pytest.fixture(scope="session")
def tracked(insertion):
    pixels, truths = insertion
    target_px = np.add(truths[-1].tip_mm[:2], (0, 4)) / 0.18
    return needletrace.track(pixels, scale=(0, 0, 60, 80, 18), fps=20, target_px=tuple(target_px))
