from dataclasses import replace

import numpy as np
import pytest

from needletrace import InputError
from needletrace.core.plan import Plan, deviation
from needletrace.io.plans.template_json import read_template
from needletrace.locating.free_lengths import apply_free_lengths
from needletrace.locating.naming.names import name_needles

PLACES = {"B2": (-20, -20), "C2": (-10, -20), "c2": (-5, -20), "D3": (0, -30), "E2.5": (10, -25)}


@pytest.fixture
def plan(straight):
    return Plan(tuple(straight(name, *place) for name, place in PLACES.items()))


@pytest.fixture
def template(json_file):
    return read_template(json_file({"origin_mm": [-30, -10]}))


@pytest.fixture
def found(straight):
    """Needles at the planned places, unnamed and in another order."""

    def make(shift=(0, 0), **moved):
        places = [place for place in (PLACES | moved).values() if place is not None]
        return [straight(f"#{n}", *np.add(at, shift)) for n, at in enumerate(reversed(places))]

    return make


def summary(needles):
    return {needle.id: (*needle.path_mm[-1, :2].tolist(), *needle.flags) for needle in needles}


def test_a_plan_names_needles_even_when_the_gland_has_moved(found, plan):
    needles, warnings = name_needles(found(shift=(4, 1)), plan, None)
    assert summary(needles) == {name: (x + 4, y + 1) for name, (x, y) in PLACES.items()}
    assert warnings == ["The needles lie about 4 mm to one side of the plan."]


def test_a_plan_adds_no_needle_and_names_no_stranger(found, plan):
    needles, _ = name_needles(found(D3=None, extra=(20, -40)), plan, None)
    assert [needle.id for needle in needles] == ["B2", "C2", "c2", "E2.5", "unplanned-1"]
    assert [needle.flags for needle in needles] == [(), (), (), (), ("unplanned",)]


def test_an_unplanned_needle_takes_the_name_of_its_hole(found, plan, template):
    needles, _ = name_needles(found(extra=(20, -40)), plan, template)
    assert summary(needles)["F4"] == (20, -40, "unplanned")


def test_a_needle_between_two_places_is_flagged(found, plan, template):
    for naming in (plan, None), (None, template):
        needles, _ = name_needles(found(C2=(-7.6, -20), c2=None), *naming, list(PLACES))
        assert [(needle.id, needle.flags) for needle in needles if needle.flags] == [
            ("C2", ("name-ambiguous",))
        ]


def test_crossing_needles_keep_their_holes(straight, found, template):
    crossing = [straight("x", -10, -20, drift=(6, 0)), straight("y", -5, -20, drift=(-6, 3))]
    needles, _ = name_needles(crossing + found(C2=None, c2=None), None, template, list(PLACES))
    assert summary(needles) == PLACES


@pytest.mark.parametrize("listed", [[], list(PLACES)])
@pytest.mark.parametrize("pitches", [1, 2, 3])
def test_a_template_off_by_whole_holes_gives_no_wrong_name_unflagged(
    found, template, listed, pitches
):
    moved = replace(template, origin_mm=template.origin_mm + pitches * template.column_step_mm)
    needles, warnings = name_needles(found(), None, moved, listed)
    unflagged = summary(each for each in needles if not each.flags)
    assert unflagged.items() <= PLACES.items()
    assert ("origin_mm" if listed else "whole pitch") in warnings[0]


def test_a_list_of_holes_settles_needles_that_have_strayed_from_them(found, template):
    strayed = found(B2=(-22.3, -20), D3=(0, -32.3), **{"E2.5": (12.3, -25)})
    alone, _ = name_needles(strayed, None, replace(template, is_anchored=True))
    assert sum(bool(each.flags) for each in alone) >= 3
    listed, _ = name_needles(strayed, None, template, list(PLACES))
    assert {each.id: each.flags for each in listed} == dict.fromkeys(PLACES, ())


def test_a_template_that_is_half_a_pitch_off_flags_every_name(found, template):
    needles, warnings = name_needles(found(shift=(2.3, 0)), None, template)
    assert all(needle.flags == ("name-ambiguous",) for needle in needles)
    assert "origin_mm" in warnings[0]


def test_a_slanted_needle_is_traced_back_to_the_template(straight, found, json_file):
    template = read_template(json_file({"origin_mm": [-30, -10, -40]}))
    slanted = straight("x", 23, -40, drift=(6, 0))
    needles, _ = name_needles([slanted, *found()], None, template)
    assert needles[-1].id == "F4"


def test_a_plan_that_contradicts_the_template_is_flagged(found, plan, template):
    first, second, third, *rest = plan.needles
    swapped = Plan((first, replace(second, id=third.id), replace(third, id=second.id), *rest))
    needles, _ = name_needles(found(), swapped, template)
    assert {needle.id for needle in needles if needle.flags} == {"C2", "c2"}


def test_a_needle_in_the_wrong_hole_is_not_passed_off_as_planned(found, plan, template):
    needles, _ = name_needles(found(D3=(5, -30)), replace(plan, by_holes=True), template)
    assert summary(needles)["d3"] == (5, -30, "unplanned")


def test_deviation_by_hand(straight):
    planned, actual = straight("p", 0, 0).path_mm, straight("a", 1, 0, 43).path_mm
    assert list(vars(deviation(actual, planned, 0)).values()) == pytest.approx(
        [1, 1, 0, 3, 10**0.5]
    )
    assert deviation(actual, planned, 5).depth_mm == pytest.approx(-2)
    assert deviation(actual, planned, None).depth_mm is None
    assert deviation(actual, planned[::-1], 0).depth_mm is None
    slanted = deviation(straight("s", 0, 0, drift=(4, 0)).path_mm, planned, None)
    assert (slanted.shaft_mean_mm, slanted.angle_deg) == pytest.approx((2, 5.71), abs=0.03)


DEPTHS = {"1": 40, "2": 34, "3": 45, "4": 38, "5": 42, "6": 30}
LENGTHS = {name: 100.0 - depth for name, depth in DEPTHS.items()}


@pytest.fixture
def implant(straight):
    def make(last_depth=30, **last):
        needles = [straight(name, 5 * int(name), 0, depth) for name, depth in DEPTHS.items()]
        return [*needles[:-1], straight("6", 30, 0, last_depth, **last)]

    return make


def test_a_free_length_finds_a_tip_that_is_lost_in_shadow(implant):
    needles, warnings = apply_free_lengths(implant(24, radius=8), LENGTHS, [], "f")
    assert [needle.path_mm[0, 2] for needle in needles] == pytest.approx(
        [*DEPTHS.values()], abs=0.2
    )
    assert needles[-1].tip_r95_mm < 2
    assert not warnings


def test_a_sure_tip_that_disagrees_is_flagged_and_stays(implant):
    needles, _ = apply_free_lengths(implant(24), LENGTHS, [], "f")
    assert [needle.flags for needle in needles] == [()] * 5 + [("free-length-mismatch",)]
    assert needles[-1].path_mm[0, 2] == 24
    assert needles[-1].tip_r95_mm > 6
    assert needles[0].path_mm[0, 2] == pytest.approx(40)


def test_a_tip_past_the_volume_gets_its_depth(implant):
    needles, _ = apply_free_lengths(implant(22, flags=("tip-beyond-volume",)), LENGTHS, [], "f")
    assert needles[-1].path_mm[0] == pytest.approx([30, 0, 30])


def test_a_doubtful_name_moves_no_tip(implant):
    needles, _ = apply_free_lengths(
        implant(24, radius=8, flags=("name-ambiguous",)), LENGTHS, [], "f"
    )
    assert needles[-1].path_mm[0, 2] == 24


def test_depths_typed_as_free_lengths_move_nothing(implant):
    needles, warnings = apply_free_lengths(implant(), DEPTHS, [], "f")
    assert [needle.path_mm[0, 2] for needle in needles] == [*DEPTHS.values()]
    assert "no tip was moved" in warnings[0]


def test_free_lengths_of_other_needles_are_refused(implant):
    with pytest.raises(InputError, match=r"free\.csv names none of the needles"):
        apply_free_lengths(implant(), {"B3": 60.0}, [], "free.csv")
