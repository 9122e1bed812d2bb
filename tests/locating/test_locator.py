from dataclasses import replace

import cv2
import numpy as np
import pytest

from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.volume import Volume
from needletrace.evaluation.volumes import score_needles
from needletrace.io.plans.needles_json import read_needles
from needletrace.io.volumes.opening import read_volume
from needletrace.locating.locator import find_needles
from needletrace.simulation.volume import VolumeSettings, simulate_volume

SHOWN = (0, 0)
THREE = (-10, 15, 40, SHOWN), (2, 20, 31, SHOWN), (14, 32, 36.5, SHOWN)


def assert_all_found(found, labels, tip_mm=1.5):
    summary = score_needles(found, labels).to_dict()
    assert (summary["missed"], summary["false"]) == (0, 0)
    assert summary["all"]["shaft_error_mm"] < 0.35
    assert summary["all"]["tip_error_mm"] < tip_mm


def test_finds_a_simulated_implant_and_numbers_it_from_the_patients_right(implant):
    found = find_needles(implant.volume)
    assert_all_found(found, implant.needles)
    assert [needle.id for needle in found] == [str(number) for number in range(1, 13)]
    assert np.all(np.diff([np.median(needle.path_mm[:, 0]) for needle in found]) >= 0)
    entry_z_mm = implant.volume.slice_origins_mm[0, 2]
    assert [needle.path_mm[-1, 2] for needle in found] == pytest.approx([entry_z_mm] * 12)


@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2), (2, 1, 0)])
def test_the_order_of_the_arrays_axes_does_not_matter(implant, order):
    volume = implant.volume
    first, second = volume.slice_origins_mm[:2]
    steps = np.stack([second - first, volume.row_step_mm, volume.column_step_mm])[list(order)]
    voxels = volume.voxels.transpose(order)
    origins = first + np.outer(np.arange(len(voxels)), steps[0])
    assert_all_found(find_needles(Volume(voxels, origins, steps[2], steps[1])), implant.needles)


def test_an_oblique_mirrored_stack_whose_needles_enter_from_the_head(implant):
    turn = cv2.Rodrigues(np.array([2.8, 0.3, -0.4]))[0] * [-1, 1, 1]
    volume = implant.volume
    last_row_mm = (volume.voxels.shape[1] - 1) * volume.row_step_mm
    turned = Volume(
        volume.voxels[::-1, ::-1],
        (volume.slice_origins_mm[::-1] + last_row_mm) @ turn,
        volume.column_step_mm @ turn,
        -volume.row_step_mm @ turn,
    )
    labels = [replace(needle, path_mm=needle.path_mm @ turn) for needle in implant.needles]
    assert labels[0].path_mm[0, 2] < labels[0].path_mm[-1, 2]
    assert_all_found(find_needles(turned), labels)


def test_missing_blank_and_sheared_slices_shift_nothing(implant):
    volume = implant.volume
    voxels = np.stack([np.roll(image, -at, axis=1) for at, image in enumerate(volume.voxels)])
    origins = volume.slice_origins_mm + np.outer(range(len(voxels)), volume.column_step_mm)
    voxels[9] = 0
    kept = np.delete(np.arange(len(voxels)), [3, 4, 12])
    uneven = replace(volume, voxels=voxels[kept], slice_origins_mm=origins[kept])
    assert_all_found(find_needles(uneven), implant.needles)


def test_dots_and_contours_over_the_tissue_are_not_needles():
    settings = VolumeSettings(needle_count=12, slice_spacing_mm=2, shadows=False, overlays=True)
    implant = simulate_volume(101, settings)
    assert_all_found(find_needles(implant.volume), implant.needles)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_volume_without_needles_gives_none_whatever_the_plan_and_count(implant, seed):
    settings = VolumeSettings(needle_count=0, slice_spacing_mm=2.5, overlays=True)
    volume = simulate_volume(seed, settings).volume
    assert find_needles(volume) == []
    assert find_needles(volume, plan=implant.needles, count=12) == []


@pytest.mark.parametrize(
    "voxels",
    [
        np.zeros((9, 40, 50), np.uint8),
        np.tile(np.arange(50, dtype=np.uint8), (9, 40, 1)),
        np.random.default_rng(0).integers(0, 256, (30, 120, 90), np.uint8),
        np.random.default_rng(0).integers(0, 256, (2, 3, 2), np.uint8),
    ],
    ids=["blank", "unchanging", "noise", "tiny"],
)
def test_a_volume_without_an_image_gives_none(voxels):
    origins = np.outer(np.arange(len(voxels)), [0, 0, 1.0])
    assert find_needles(Volume(voxels, origins, np.array([0.3, 0, 0]), np.array([0, 0.3, 0]))) == []


def test_plain_tubes_under_a_linear_probe_are_found_without_flags(tubes):
    volume, labels = tubes(*THREE)
    found = find_needles(volume)
    assert_all_found(found, labels, tip_mm=1.0)
    assert [needle.flags for needle in found] == [(), (), ()]
    assert all(needle.confidence > 0.9 and needle.tip_r95_mm < 2.5 for needle in found)


@pytest.mark.parametrize("dark", [True, False])
def test_a_needle_with_10_mm_hidden_is_one_flagged_needle(tubes, dark):
    volume, labels = tubes((-10, 15, 40, (22, 32)), *THREE[1:], dark=dark)
    found = find_needles(volume)
    assert_all_found(found, labels, tip_mm=1.0)
    assert ["shadowed" in needle.flags for needle in found] == [True, False, False]


def test_a_tip_in_a_shadow_is_flagged_and_its_radius_holds(tubes):
    volume, labels = tubes((-10, 15, 38, (30, 42)), *THREE[1:], dark=True)
    found = find_needles(volume)[0]
    assert "tip-uncertain" in found.flags
    assert np.linalg.norm(found.path_mm[0] - labels[0].path_mm[0]) < found.tip_r95_mm


def test_a_tip_past_the_last_slice_is_flagged_and_stays_inside(tubes):
    found = find_needles(tubes((-10, 15, 60, SHOWN), *THREE[1:])[0])
    assert ["tip-beyond-volume" in needle.flags for needle in found] == [True, False, False]
    assert found[0].path_mm[0, 2] == pytest.approx(48)


def test_nearly_touching_needles_stay_apart_and_are_flagged(tubes):
    volume, labels = tubes((-0.7, 20, 40, SHOWN), *THREE[1:])
    found = find_needles(volume)
    assert_all_found(found, labels)
    assert ["near-neighbour" in needle.flags for needle in found] == [True, True, False]


def test_a_count_limits_the_answer_but_invents_nothing(tubes):
    volume, labels = tubes(*THREE)
    assert len(find_needles(volume, count=2)) == 2
    assert_all_found(find_needles(volume, count=7), labels)


def test_a_plan_neither_adds_a_needle_nor_hides_one(tubes):
    volume, labels = tubes(*THREE)
    absent = Needle("absent", labels[0].path_mm + np.array([0, 20, 0]))
    assert_all_found(find_needles(volume, plan=[labels[0], absent]), labels)


def test_the_axis_and_entry_end_can_be_overridden(tubes):
    volume, _ = tubes((-10, 15, 60, SHOWN), (2, 20, 45, SHOWN))
    entries_mm = {
        end: [
            needle.path_mm[-1, 2] for needle in find_needles(volume, axis="slices", entry_end=end)
        ]
        for end in ("first", "last")
    }
    assert entries_mm == {"first": [0, 0], "last": [48, 48]}
    assert find_needles(volume, axis="rows") == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "hough"}, "no method 'hough'.*em-quadratic"),
        ({"axis": "z"}, "no axis 'z'.*rows"),
        ({"entry_end": "top"}, "no entry end 'top'.*last"),
        ({"count": 0}, "count is 0"),
        ({"method": "em-quadratic"}, "--plan"),
    ],
)
def test_bad_choices_are_named(implant, options, words):
    with pytest.raises(InputError, match=words):
        find_needles(implant.volume, **options)


def test_an_absurd_spacing_is_refused(implant):
    huge = replace(implant.volume, column_step_mm=np.array([10.0, 0, 0]))
    with pytest.raises(InputError, match=r"4090 x .* limit is 400 mm.*--spacing"):
        find_needles(huge)


def test_the_real_implant(shared_data):
    folder = shared_data / "needles" / "prostate-hdr"
    found = find_needles(read_volume(folder / "export"))
    summary = score_needles(found, read_needles(folder / "needles.json")).to_dict()
    assert (summary["found"], summary["false"]) == (11, 0)
    assert summary["all"]["shaft_error_mm"] < 0.6
    assert summary["all"]["tip_spread_mm"] < 2
    assert 3 < summary["all"]["tip_offset_mm"] < 7


@pytest.mark.parametrize("first", [0, 1])
def test_the_real_implant_in_5_mm_slices_enters_at_the_right_end(shared_data, first):
    volume = read_volume(shared_data / "needles" / "prostate-hdr" / "export")
    kept = slice(first, None, 2)
    thick = replace(
        volume, voxels=volume.voxels[kept], slice_origins_mm=volume.slice_origins_mm[kept]
    )
    tips_z_mm = [needle.path_mm[0, 2] for needle in find_needles(thick)]
    assert tips_z_mm == pytest.approx([2] * 11, abs=5)


def test_the_real_wire_phantom(shared_data):
    volume = read_volume(shared_data / "formats" / "plus" / "NwirePhantomFreehandReconstructed.mha")
    assert len(find_needles(volume)) == 6
