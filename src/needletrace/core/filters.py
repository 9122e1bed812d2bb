"""Smoothing across a stack of slices."""

import cv2
import numpy as np

from needletrace.core.arrays import Array


def blurred_through(stack: Array, sigma: float, reach_sigmas: float = 4) -> Array:
    """A Gaussian along the first axis alone, with zeros past both ends. `sigma` is in slices."""
    kernel = cv2.getGaussianKernel(2 * int(reach_sigmas * sigma + 0.5) + 1, sigma)
    lines = stack.reshape(len(stack), -1)
    blurred = cv2.sepFilter2D(lines, -1, np.ones(1), kernel, borderType=cv2.BORDER_CONSTANT)
    return blurred.reshape(stack.shape)
