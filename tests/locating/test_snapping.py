import numpy as np
import pytest

from needletrace.evaluation.volumes import score_needles
from needletrace.locating.linked_echoes.snapping import snap_needle
from needletrace.locating.locator import find_needles

SHOWN = (0, 0)


@pytest.fixture(scope="module")
def pair(tubes):
    return tubes((-10, 15, 40, SHOWN), (-6.5, 15, 31, SHOWN))


@pytest.mark.parametrize("clicks", [[[-8.6, 15.7, 12]], [[-9, 14.2, 3], [-9.7, 15.5, 30]]])
def test_rough_clicks_give_the_whole_needle(pair, clicks):
    volume, labels = pair
    needle = snap_needle(volume, np.array(clicks, float), needle_id="new")
    [match] = score_needles([needle], labels).matches
    assert (needle.id, match.label.id) == ("new", "0")
    assert match.shaft_error_mm < 0.3
    assert match.tip_error_mm < 1.5


def test_another_needles_echoes_are_left_to_it(pair):
    volume, labels = pair
    between = np.array([[-7.9, 15, 12]])
    for taken, free in ((0, "1"), (1, "0")):
        needle = snap_needle(volume, between, [labels[taken]])
        assert [match.label.id for match in score_needles([needle], labels).matches] == [free]


def test_a_tip_in_a_shadow_is_judged_beside_the_others_as_locate_judges_it(tubes):
    lit = [(x_mm, 15, 40, SHOWN) for x_mm in (-12, -4, 4)]
    volume, _ = tubes(*lit, (14, 15, 40, (27, 43)), dark=True)
    *others, hidden = found = find_needles(volume)
    click = np.array([[14.4, 15, 10]])
    assert hidden.path_mm[0, 2] > 37
    assert snap_needle(volume, click, others).path_mm[0] == pytest.approx(
        hidden.path_mm[0], abs=0.5
    )
    assert snap_needle(volume, click, others, hidden.id, found=found) == hidden


def test_the_tip_is_never_short_of_a_click(pair):
    volume, labels = pair
    needle = snap_needle(volume, np.array([[-5, 15, 36.0]]), labels[:1])
    assert needle.path_mm[0] == pytest.approx([-5.06, 15, 36], abs=0.6)


def test_without_echoes_the_needle_is_straight_and_flagged(pair):
    volume, labels = pair
    needle = snap_needle(volume, np.array([[15, 40, 10.0], [16, 40, 30]]), labels)
    assert needle.path_mm[[0, -1]] == pytest.approx(np.array([[16, 40, 30], [14.5, 40, 0]]))
    assert needle.flags == ("tip-uncertain",)
