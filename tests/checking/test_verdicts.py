from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from needletrace import Needle, Plan
from needletrace.core.verdicts import Tolerance, judge
from needletrace.locating.naming.pairing import name_by_contours

PLACES = [(0, 0), (5, 0), (10, 0), (0, 5), (10, 5), (15, 10), (5, 15)]
NAMES = "abcdefg"


def needles(**changes):
    """Found ones, 40 mm long, along z."""
    made = [
        Needle(name, np.linspace([x, y, 40], [x, y, 0], 9), 1.0, 0.99)
        for name, (x, y) in zip(NAMES, PLACES, strict=True)
    ]
    return [replace(each, **changes.get(each.id, {})) for each in made]


def contours(every=(0, 0, 0), **moves):
    """From 5 mm behind the tips to outside the scan."""
    return [
        Needle(name, np.add([[x, y, 35], [x, y, -15]], every) + moves.get(name, 0))
        for name, (x, y) in zip(NAMES, PLACES, strict=True)
    ]


def judged(found, drawn, tolerance=(2, 3)):
    nameless = [replace(each, id=str(at)) for at, each in enumerate(found[::-1])]
    return judge(name_by_contours(nameless, Plan(tuple(drawn))), drawn, 5.0, Tolerance(*tolerance))


def others(verdicts):
    return {each.id: each.verdict for each in verdicts.needles if each.verdict != "agrees"}


@pytest.mark.parametrize(
    ("move", "verdict"),
    [
        ((1.9, 0, 2.9), None),
        ((2.2, 0, 0), "unverified"),
        ((3, 0, 0), "differs"),
        ((0, -9, 0), "differs"),
        ((0, 0, -3.2), "differs"),
        ((0, 0, 10), "differs"),
    ],
)
def test_one_contour_off_names_that_needle_alone(move, verdict):
    assert others(judged(needles(), contours(a=move))) == ({"a": verdict} if verdict else {})


def test_a_short_contour_has_a_negative_depth_and_the_worst_comes_first():
    first, second, *_ = judged(needles(), contours(c=(0, 0, -10), b=(0, 2.5, 0))).needles
    assert (first.id, first.depth_mm, first.depth_range_mm) == ("c", -10, (-11, -9))
    assert (second.id, second.shaft_max_mm, second.depth) == ("b", 2.5, "agrees")
    assert others(judged(needles(), contours(c=(0, 0, -10)), (2, 12))) == {}


@pytest.mark.parametrize(
    ("deeper_mm", "verdict"), [(-10, "differs"), (0, "unverified"), (10, "unverified")]
)
def test_a_needle_past_the_scan_proves_only_that_a_contour_is_short(deeper_mm, verdict):
    found = needles(a={"flags": ("tip-beyond-volume",)})
    first = judged(found, contours(a=(0, 0, deeper_mm))).needles[0]
    assert (first.id, first.verdict, first.depth_range_mm[0]) == ("a", verdict, None)


@pytest.mark.parametrize(
    ("deeper_mm", "verdict"), [(0, "unverified"), (5, "unverified"), (-5, "differs")]
)
def test_a_tip_that_may_go_on_in_a_shadow_convicts_only_one_way(deeper_mm, verdict):
    found = needles(a={"tip_r95_mm": 8.0, "tip_range_mm": (-1.0, 8.0)})
    assert others(judged(found, contours(a=(0, 0, deeper_mm)))) == {"a": verdict}


@pytest.mark.parametrize("shift", [(5, 0, 0), (-7, 7, 0), (0, 0, 10), (0, 0, -10)])
def test_a_common_shift_is_named_and_counts_against_all(shift):
    verdicts = judged(needles(a={"flags": ("tip-beyond-volume",)}), contours(shift))
    assert others(verdicts) == dict.fromkeys(NAMES, "differs")
    assert verdicts.common_shift_mm == pytest.approx(np.negative(shift))
    assert ["share a shift" in each for each in verdicts.findings] == [True]


@pytest.mark.parametrize("other", ["b", "f"])
def test_swapped_tips_are_named(other):
    drawn = contours()
    one, two = drawn[0].path_mm, drawn[NAMES.index(other)].path_mm
    one[0], two[0] = two[0].copy(), one[0].copy()
    verdicts = judged(needles(), drawn)
    assert others(verdicts) == {"a": "differs", other: "differs"}
    assert verdicts.findings == (f"The tips of a and {other} are swapped.",)
    touching = {"flags": ("near-neighbour",)}
    unsure = judged(needles(**{"a": touching, other: touching}), drawn)
    assert (set(others(unsure).values()), unsure.findings) == ({"unverified"}, ())


def test_a_needle_that_is_not_found_takes_no_other_and_no_doubtful_stranger():
    first, *rest = needles()
    stranger = replace(first, path_mm=first.path_mm - [8, 0, 0], confidence=0.6)
    for found in rest, [*rest, stranger]:
        assert others(judged(found, contours())) == {"a": "unverified"}
    assert set(others(judged([], contours())).values()) == {"unverified"}


def test_a_faint_needle_takes_only_a_contour_that_no_clear_one_claims():
    first, *rest = needles()
    faint = replace(first, confidence=0.1)
    assert others(judged([faint, *rest], contours())) == {}
    assert others(judged([faint, *rest], contours(a=(3, 0, 0)))) == {"a": "differs"}
    ringing = replace(faint, path_mm=first.path_mm - [0, 3, 0])
    found, drawn = [first, ringing, *rest], contours(a=(0, -3, 0))
    assert others(judged(found, drawn)) == {"a": "differs"}
    assert len(name_by_contours(found, Plan(tuple(drawn)))) == len(NAMES)


@given(st.integers(0, 10**6))
def test_verdicts_do_not_depend_on_the_frame(seed):
    rng = np.random.default_rng(seed)
    turn, shift = Rotation.random(None, rng), rng.normal(0, 300, 3)
    groups = needles(), contours(b=(0, 0, -6), f=(3, 0, 0))
    moved = ([replace(e, path_mm=turn.apply(e.path_mm) + shift) for e in each] for each in groups)
    assert others(judged(*moved)) == {"b": "differs", "f": "differs"}
