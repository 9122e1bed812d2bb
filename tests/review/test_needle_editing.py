from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace.core.corrections import NeedleCorrection
from needletrace.core.curve import distances_to_path, path_length
from needletrace.core.errors import InputError
from needletrace.core.implant import Implant, LocateSettings
from needletrace.core.needle import Needle
from needletrace.core.volume import Volume
from needletrace.reviewing.needle_edits import with_shaft_moved, with_tip_at
from needletrace.reviewing.revision import Reviser

VOLUME = Volume(
    np.zeros((61, 40, 40), np.uint8), np.arange(61)[:, None] * [0, 0, 1], *np.eye(3)[:2]
)


def needle(name, x, flags=()):
    return Needle(name, np.array([[x, 10, 50.0], [x, 10, 0.0]]), 2.0, 0.9, flags)


def corrected_needles(automatic, corrections):
    return (
        Reviser(Implant(tuple(automatic), LocateSettings()), VOLUME).revised(corrections)[0].needles
    )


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
        needle("A", 10), np.array([10, 10, 25.0]), np.array([12, 10, 25.0]), VOLUME
    ).path_mm
    assert distances_to_path(np.array([[12, 10, 25.0], [11, 10, 35.0]]), path).max() < 0.02
    assert path[[0, -1]] == pytest.approx(needle("A", 10).path_mm)


@pytest.mark.parametrize(
    ("held_z", "radius", "kept"), [(49, 2.0, None), (25, 2.0, 2.0), (49, 9.0, 9.0)]
)
def test_a_shaft_that_takes_the_tip_along_voids_a_radius_that_no_longer_holds(held_z, radius, kept):
    ends = np.array([[10, 10, held_z], [13, 10, held_z]], float)
    moved = with_shaft_moved(replace(needle("A", 10), tip_r95_mm=radius), *ends, VOLUME)
    assert moved.tip_r95_mm == kept


@pytest.mark.parametrize("tip", [(10, 10, 63), (-2, 10, 50)])
def test_a_tip_outside_the_volume_is_not_known_whatever_placed_it_before(tip):
    by_length = needle("A", 10, ("tip-by-free-length",))
    moved = with_tip_at(by_length, np.array(tip, float), VOLUME)
    assert moved.flags == ("tip-beyond-volume", "corrected")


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
