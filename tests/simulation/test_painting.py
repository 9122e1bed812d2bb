"""The painter's labels are true, and its needles are as varied as the detector needs."""

import numpy as np
import pytest

from needletrace.core.curve import distances_to_path
from needletrace.simulation.clip import ClipSettings
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.moment import Moment
from needletrace.simulation.insertion.probe import Sway
from needletrace.simulation.painting.clip import paint_clip
from needletrace.simulation.painting.grounds import draw_ground
from needletrace.simulation.painting.painting import Painting
from needletrace.simulation.painting.paths import draw_needle_path


@pytest.mark.parametrize("seed", range(12))
def test_the_label_lies_on_what_was_painted_however_the_probe_sways(seed):
    draw, needle = Draws(seed), None
    while needle is None:
        painting = Painting(draw, draw_ground(draw, ()), (), bare=True)
        needle = painting.draw_needle(shortest=0.4)
    sway = Sway(0.03, 0.02, -0.02)
    now = Moment(0, needle.path.length, sway=sway)
    added = painting.render(now).astype(int) - painting.render(Moment(sway=sway))
    pixels_px = np.indices(added.shape)[::-1].reshape(2, -1).T
    off_px = distances_to_path(pixels_px, painting.shaft_px(now)).reshape(added.shape)
    assert added[off_px < 1].mean() > 8
    assert added[off_px < 1].mean() > 1.5 * added[(off_px > 8) & (off_px < 14)].mean()


def test_paths_take_every_slope_and_some_bend_tightly_or_both_ways():
    slopes_deg, turns_rad = [], []
    for seed in range(40):
        draw = Draws(seed)
        ground = draw_ground(draw, ())
        for path in filter(None, (draw_needle_path(draw, ground, 0.3) for _ in range(10))):
            first, middle, last = (complex(*path.heading(s * path.length)) for s in (0, 0.5, 1))
            slopes_deg.append(np.degrees(np.angle(last)))
            turns_rad.append(np.angle([middle / first, last / middle]) / (path.length / 2))
    assert np.histogram(slopes_deg, np.arange(0, 181, 15))[0].min() > 0
    assert np.abs(turns_rad).max() > 1.8
    assert np.prod(turns_rad, axis=1).min() < -0.05


def test_a_biopsy_gun_appears_within_a_frame():
    made = paint_clip(3, ClipSettings(frames=60, fps=15, script="gun"))
    assert np.diff(made.depths_mm).max() > 0.45 * made.depths_mm.max()


def test_a_seed_gives_the_same_painted_frames_every_time():
    first, again = (
        np.array([each.pixels for each in paint_clip(1, ClipSettings(frames=4)).clip])
        for _ in range(2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first[0], first[-1])
