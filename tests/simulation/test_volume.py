from itertools import combinations

import numpy as np
import pytest

from needletrace.core.curve import distances_to_path
from needletrace.core.errors import InputError
from needletrace.simulation.volume import VolumeSettings, simulate_volume

QUICK = VolumeSettings(slice_spacing_mm=4.0, overlays=False)


def test_a_seed_fixes_the_volume():
    first, again, other = (simulate_volume(seed, QUICK).volume.voxels for seed in (5, 5, 6))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_settings_are_followed():
    settings = VolumeSettings(30, 5.0, 50.0, pixel_mm=0.4, size_px=(250, 190))
    implant = simulate_volume(0, settings)
    assert len({needle.id for needle in implant.needles}) == 30
    assert implant.volume.voxels.shape == (11, 190, 250)
    assert implant.volume.pixel_spacing_mm == pytest.approx((0.4, 0.4))


@pytest.mark.parametrize("seed", range(4))
def test_labels_lie_on_echoes_start_at_their_holes_and_never_cross(seed):
    implant = simulate_volume(seed, QUICK)
    volume = implant.volume
    points = np.vstack([needle.path_mm[2:] for needle in implant.needles])

    def grey(shift_mm):
        return volume.voxels[
            tuple(volume.mm_to_index(points + shift_mm).round().astype(int).T)
        ].mean()

    assert all(
        grey(0) > grey(np.array(shift)) for shift in ([0.8, 0, 0], [-0.8, 0, 0], [0, 0.6, 0])
    )
    assert grey(0) > grey(np.array([0, 2, 0])) + 20
    for needle in implant.needles:
        column, row = "AaBbCcDdEeFfG".index(needle.id[0]), 2 * (float(needle.id[1:]) - 1)
        hole_mm = np.add(implant.template_origin_mm, [5 * column, -5 * row])
        assert needle.path_mm[-1, :2] == pytest.approx(hole_mm, abs=4.5)
    for one, other in combinations(implant.needles, 2):
        assert distances_to_path(one.path_mm, other.path_mm).min() > 2


def test_shadows_make_about_three_needles_in_ten_partly_visible():
    implants = [simulate_volume(seed, QUICK) for seed in range(10)]
    partly = sum(len(each.partly_visible) for each in implants)
    assert 0.15 < partly / sum(len(each.needles) for each in implants) < 0.45


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: simulate_volume(-1), "seed is -1"),
        (lambda: VolumeSettings(needle_count=500), "needle count is 500.* 0 to 40"),
        (lambda: VolumeSettings(slice_spacing_mm=float("nan")), "slice spacing in mm is nan"),
        (lambda: VolumeSettings(size_px=(100, 9000)), "height in pixels is 9000"),
    ],
)
def test_bad_settings_are_named(make, words):
    with pytest.raises(InputError, match=words):
        make()
