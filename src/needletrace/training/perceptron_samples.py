"""Training samples for the published perceptron, cut from painted and simulated clips."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array
from needletrace.core.curve import distances_to_path
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.painting.clip import paint_clip
from needletrace.tracking.mlp_kalman.windows import (
    CELL_PX,
    CELLS,
    FRAMES,
    as_inputs,
    cell_means,
    cut,
)

MAX_OFFSET_PX = 43
_SPARE_CELLS = MAX_OFFSET_PX // CELL_PX
PATCH_CELLS = CELLS + 2 * _SPARE_CELLS
# Open: the target is 1 up to the first distance from the needle's axis, and 0 from the second.
_EDGE_PX = (4, 9)
_PAINTED_SHARE = 0.65


def patches_of_clip(seed: int, backgrounds: Sequence[Background]) -> Iterator[Array]:
    """For each frame with a needle, four frames and the target round its tip, as 8-bit cells.

    A patch holds the window at every offset in whole cells. The rest of an offset is fixed here.
    """
    rng = np.random.default_rng(seed)
    # Short clips, as a new scene teaches more than a new frame. Slow ones still get far in.
    settings = ClipSettings(frames=18, fps=rng.uniform(7, 20))
    if rng.random() < _PAINTED_SHARE:
        made = paint_clip(seed, settings, backgrounds)
    else:
        made = simulate_clip(seed, settings, backgrounds if rng.random() < 0.5 else ())
    recent: deque[Array] = deque(maxlen=FRAMES)
    grid_px = (np.indices((PATCH_CELLS,) * 2)[::-1].reshape(2, -1).T - PATCH_CELLS // 2) * CELL_PX
    for frame, truth in zip(made.clip, made.truth, strict=True):
        recent.append(cell_means(frame.pixels))
        if truth.shaft_px is None or len(recent) < FRAMES:
            continue
        tip_px, rest_px = truth.shaft_px[0].round().astype(int), MAX_OFFSET_PX % CELL_PX
        for _ in range(2):
            centre_px = tip_px + rng.integers(-rest_px, rest_px + 1, 2)
            distances_px = distances_to_path(centre_px + grid_px, truth.shaft_px)
            target = np.interp(distances_px, _EDGE_PX, (255, 0)).astype(np.uint8)
            frames = cut(recent, centre_px, PATCH_CELLS)
            yield np.concatenate([frames, target.reshape(1, PATCH_CELLS, PATCH_CELLS)])


def draw_batch(patches: Array, size: int, rng: Generator) -> tuple[Array, Array]:
    """Inputs and targets, with the paper's augmentation: random offsets and all four turns."""
    every_window = np.lib.stride_tricks.sliding_window_view(patches, (CELLS, CELLS), axis=(2, 3))
    rows, columns = rng.integers(2 * _SPARE_CELLS + 1, size=(2, size))
    picked = every_window[rng.integers(len(patches), size=size), :, rows, columns]
    quarters = enumerate(np.array_split(picked, 4))
    turned = np.concatenate([np.rot90(quarter, turns, (2, 3)) for turns, quarter in quarters])
    targets = turned[:, FRAMES].reshape(size, -1).astype(np.float32) / 255
    return as_inputs(turned[:, :FRAMES]), targets
