import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace.core.curve import distances_to_path
from needletrace.detection.evidence import read_maps
from needletrace.detection.layout import CELLS, Map, cells_to_px
from needletrace.detection.shaft import trace_shaft
from needletrace.detection.view import View


@given(
    st.integers(0, 90),
    st.integers(0, 90),
    st.integers(200, 1500),
    st.integers(200, 1100),
    st.sampled_from(["top", "bottom", "left", "right"]),
)
def test_a_spot_in_the_square_maps_back_to_its_pixel(left, top, width, height, side):
    view = View((left, top, left + width, top + height), side)
    spot_px = np.array([left + 0.3 * width, top + 0.2 * height])
    rows, columns = np.ogrid[: top + height + 5, : left + width + 5]
    distance = np.hypot((columns - spot_px[0]) / width, (rows - spot_px[1]) / height)
    square = view.square((255 * np.exp(-((distance / 0.02) ** 2))).astype(np.uint8))
    centre_px = (np.indices(square.shape)[::-1] * square).sum(axis=(1, 2)) / square.sum()
    assert centre_px == pytest.approx(view.image_to_square(spot_px), abs=0.1)
    assert view.square_to_image(view.image_to_square(spot_px)) == pytest.approx(spot_px)


def empty_maps():
    maps = np.zeros((len(Map), CELLS, CELLS), np.float32)
    maps[[Map.TIP, Map.SHAFT]] = -30
    return maps


def test_peaks_become_candidates_in_the_images_own_pixels():
    maps = empty_maps()
    maps[Map.TIP, 10, 20], maps[Map.TIP, 40, 50] = np.log([6, 3])
    maps[Map.OFFSET_X], maps[Map.HEADING_Y], maps[Map.TIP_SHOWS, 10, 20] = 0.25, 1, 3
    first, second = read_maps(maps, View((100, 0, 612, 256), "bottom")).candidates
    assert (first.odds, second.odds) == pytest.approx((6, 3))
    # Column 20.25 is pixel 82.5 of the square, and row 10 is pixel 41.5, counted from below.
    assert first.tip_px == pytest.approx(complex(100 + 83 * 2 - 0.5, 255 - 41.5))
    assert first.heading == pytest.approx(-1j, abs=1e-6)
    assert (first.shows, second.shows) == pytest.approx((0.9526, 0.5), abs=1e-4)


@pytest.mark.parametrize("bend", [0, 0.0012, -0.0012])
def test_a_bent_shaft_with_a_gap_is_traced_to_its_entry_past_a_stray_line(bend):
    behind = np.linspace(0, 180, 50)
    shaft_px = np.column_stack([200 - behind, 150 - 0.4 * behind + bend * behind**2])
    centres_px = cells_to_px(np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T)
    maps = empty_maps()
    maps[Map.SHAFT] = (5 - distances_to_path(centres_px, shaft_px) ** 2 / 1.2).reshape(CELLS, CELLS)
    maps[Map.SHAFT, :, 28:34] = -30
    maps[Map.SHAFT, 55, :] = 5
    tip, heading = complex(*shaft_px[0]), (1 + 0.4j) / abs(1 + 0.4j)
    traced_px = trace_shaft(read_maps(maps, View((0, 0, 256, 256))), tip, heading)
    traced_px = traced_px[:, None].view(float)
    assert distances_to_path(traced_px[:-1], shaft_px).max() < 1.5
    assert traced_px[-1] == pytest.approx(shaft_px[-1], abs=5)
