from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace.core.corrections import NeedleCorrection
from needletrace.core.curve import distances_to_path, path_length
from needletrace.core.errors import InputError
from needletrace.core.needle import Needle
from needletrace.core.volume import Volume
from needletrace.reviewing.needle_edits import corrected_needles, with_shaft_moved, with_tip_at

VOLUME = Volume(
    np.zeros((61, 40, 40), np.uint8), np.arange(61)[:, None] * [0, 0, 1], *np.eye(3)[:2]
)


def needle(name, x, flags=()):
    return Needle(name, np.array([[x, 10, 50.0], [x, 10, 0.0]]), 2.0, 0.9, flags)


@given(st.floats(-3, 3), st.floats(-3, 3), st.floats(25, 75))
def test_a_moved_tip_lands_where_it_was_put_and_the_path_never_doubles_back(dx, dy, z):
    tip = np.array([10 + dx, 10 + dy, z])
    moved = with_tip_at(needle("A", 10), tip, VOLUME)
    assert moved.path_mm[0] == pytest.approx(tip, abs=1e-9)
    assert moved.path_mm[-1] == pytest.approx([10, 10, 0])
    assert (np.diff(moved.path_mm[:, 2]) < 0).all()
    assert path_length(moved.path_mm) == pytest.approx(z, abs=0.7)


def test_a_moved_tip_loses_the_doubts_that_it_settles():
    doubtful = needle("A", 10, ("shadowed", "tip-uncertain", "tip-beyond-volume"))
    inside = with_tip_at(doubtful, np.array([10, 10, 45.0]), VOLUME)
    outside = with_tip_at(doubtful, np.array([10, 10, 63.0]), VOLUME)
    assert (inside.flags, inside.tip_r95_mm) == (("shadowed", "corrected"), None)
    assert outside.flags == ("shadowed", "tip-beyond-volume", "corrected")


def test_a_tip_cannot_be_pulled_out_of_the_volume():
    with pytest.raises(InputError, match="Delete it instead"):
        with_tip_at(needle("A", 10), np.array([10, 10, -5.0]), VOLUME)


def test_a_moved_shaft_bends_smoothly_and_leaves_far_ends_alone():
    path = with_shaft_moved(
        needle("A", 10), np.array([10, 10, 25.0]), np.array([12, 10, 25.0])
    ).path_mm
    assert distances_to_path(np.array([[12, 10, 25.0], [11, 10, 35.0]]), path).max() < 0.02
    assert path[[0, -1]] == pytest.approx(needle("A", 10).path_mm)


def test_corrections_find_their_needles_by_place_in_a_result_with_other_names():
    corrections = (
        NeedleCorrection(needle("1", 10), None),
        NeedleCorrection(needle("2", 13.5), needle("mine", 14)),
        NeedleCorrection(needle("new-1", 30), needle("new-1", 30)),
    )
    again = [needle("1", 20), needle("2", 10.3), needle("3", 13.2), needle("4", 30.2)]
    needles = corrected_needles(again, corrections)
    assert [(each.id, each.path_mm[0, 0]) for each in needles] == [
        ("1", 20),
        ("mine", 14),
        ("new-1", 30),
    ]


def test_a_name_that_a_person_gave_wins_over_a_new_needle_of_that_name():
    renamed = NeedleCorrection(needle("1", 10), replace(needle("1", 10), id="C2"))
    own, other = corrected_needles([needle("1", 10), needle("C2", 20)], (renamed,))
    assert (own.id, other.id, other.flags) == ("C2", "C2?1", ("name-ambiguous",))
