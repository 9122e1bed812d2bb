import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace.core.volume import Volume
from needletrace.locating.linked_echoes.beams import BeamGrid
from needletrace.locating.linked_echoes.markings import find_marks, unrest_of, without_marks
from needletrace.locating.linked_echoes.probe import likely_probes
from needletrace.locating.stack import AXES, likely_axes, stack_across


@pytest.mark.parametrize("turns", range(4))
def test_the_probe_is_found_on_any_side_even_when_cropped_away(implant, turns):
    volume = implant.volume
    pixel_mm = volume.pixel_spacing_mm[0]
    cropped = volume.voxels[:, :-70]
    x_mm, y_mm = -volume.slice_origins_mm[0, :2]
    for _ in range(turns):
        x_mm, y_mm = y_mm, (cropped.shape[2] - 1) * pixel_mm - x_mm
        cropped = np.rot90(cropped, axes=(1, 2))
    [found] = likely_probes(np.ascontiguousarray(cropped), (pixel_mm, pixel_mm))
    assert found == pytest.approx((x_mm, y_mm), abs=3)


def test_a_template_dot_is_filled_in_and_a_straight_needle_is_kept():
    rng = np.random.default_rng(0)
    voxels = rng.integers(40, 80, (12, 60, 60), np.uint8)
    voxels[:, 19:22, 19:22] = 230
    voxels[:, 39:42, 37:44] = rng.integers(150, 255, (12, 1, 1))
    marks = find_marks(voxels, unrest_of(voxels), (0.2, 0.2))
    cleaned = np.stack([*without_marks(voxels, marks, (0.2, 0.2), (6, 30))])
    assert cleaned[:, 19:22, 19:22].max() < 80
    assert np.array_equal(cleaned[:, 39:42, 37:44], voxels[:, 39:42, 37:44])


@given(st.floats(-np.pi, np.pi), st.floats(25, 3000))
def test_beam_cells_and_places_are_inverses(bearing, distance_mm):
    probe = 10 + 12j + distance_mm * np.exp(1j * bearing)
    grid = BeamGrid.covering(np.ones((80, 100), bool), (0.2, 0.3), (probe.real, probe.imag))
    places = np.array([1 + 1j, 10 + 12j, 18 + 22j])
    rows, columns = grid.cells(places)
    assert grid.places(rows, columns) == pytest.approx(places)
    assert np.all((rows >= 0) & (rows < grid.shape[0]) & (columns >= 0) & (columns < grid.shape[1]))


@pytest.mark.parametrize("axis", AXES)
def test_a_voxel_keeps_its_place_in_the_patient_across_any_axis(axis):
    voxels = np.random.default_rng(0).integers(0, 99, (6, 7, 8), np.uint8)
    voxels[2, 3, 5] = 255
    origins = np.array([4, -7, 9]) + np.outer(np.arange(6), [0.2, -2, 0])
    volume = Volume(voxels, origins, np.array([0, 0, 0.9]), np.array([-1.1, 0, 0]))
    stack = stack_across(volume, axis)
    [[layer, row, column]] = np.argwhere(stack.voxels == 255)
    place = stack.corners_mm[[layer]] + complex(column * stack.pixel_mm[0], row * stack.pixel_mm[1])
    assert stack.to_patient(place, stack.depths_mm[[layer]])[0] == pytest.approx([1.1, -11, 13.5])


def test_the_needles_axis_is_ranked_first(implant):
    assert likely_axes(implant.volume)[0] == "slices"
