import numpy as np
import pytest

from needletrace.core.needle import Needle
from needletrace.evaluation.volumes import pooled, score_needles


def needle(name, x_mm, tip_z_mm=40.0, entry_z_mm=0.0, lean_mm=0.0, **more):
    return Needle(name, np.array([[x_mm + lean_mm, 0, tip_z_mm], [x_mm, 0, entry_z_mm]]), **more)


def test_needles_are_paired_by_shaft_whatever_their_names():
    labels = [needle("A", 0), needle("B", 5), needle("C", 10)]
    found = [needle("A", 5.3), needle("twice", 5.9), needle("B", 0.1), needle("far", 12.5)]
    summary = score_needles(found, labels).to_dict()
    assert (summary["labelled"], summary["found"]) == (3, 2)
    assert (summary["missed_ids"], summary["false_ids"]) == (["C"], ["twice", "far"])
    assert summary["all"]["shaft_error_mm"] == pytest.approx(0.2)


def test_errors_are_as_worked_by_hand():
    [match] = score_needles([needle("1", 0, lean_mm=2)], [needle("A", 0)]).matches
    assert match.shaft_error_mm == pytest.approx(1)
    assert match.tip_error_mm == pytest.approx(2)
    assert match.axis_error_deg == pytest.approx(2.8624, abs=1e-4)  # atan(2 / 40)


def test_labels_that_mark_the_channels_end_show_as_an_offset_with_a_small_spread():
    labels = [needle("A", 0, 35, -20), needle("B", 5, 33, -20)]
    found = [needle("1", 0, 39, tip_r95_mm=4.5), needle("2", 5, 39, tip_r95_mm=4.5)]
    errors = score_needles(found, labels).to_dict()["all"]
    assert errors["shaft_error_mm"] == pytest.approx(0)
    assert (errors["tip_offset_mm"], errors["tip_spread_mm"]) == pytest.approx((5, 1))
    assert (errors["worst_tip_error_mm"], errors["within_radius"]) == pytest.approx((6, 0.5))


def test_partly_visible_needles_are_scored_apart():
    labels = [needle("A", 0), needle("B", 5, flags=("shadowed",)), needle("C", 10)]
    found = [needle("1", 0, 41), needle("2", 5, 43), needle("3", 10, 35)]
    summary = score_needles(found, labels, partly_visible={"C"}).to_dict()
    assert summary["fully_visible"]["tip_error_mm"] == pytest.approx(1)
    assert summary["partly_visible"]["tip_error_mm"] == pytest.approx(4)


def test_a_needle_found_back_to_front_has_its_whole_length_as_tip_error():
    [match] = score_needles([needle("1", 0, 0, 40)], [needle("A", 0)]).matches
    assert (match.tip_error_mm, match.axis_error_deg) == pytest.approx((40, 180))


def test_a_path_in_line_with_a_needle_but_past_its_tip_is_false():
    score = score_needles([needle("1", 0, 70, 38)], [needle("A", 0)])
    assert (score.missed, score.false) == (("A",), ("1",))


def test_nothing_found_gives_no_errors_and_pools_as_misses():
    nothing = score_needles([], [needle("A", 0)])
    assert nothing.to_dict()["all"]["tip_error_mm"] is None
    summary = pooled([nothing, score_needles([needle("1", 0)], [needle("A", 0)])]).to_dict()
    assert (summary["labelled"], summary["found"], summary["missed"]) == (2, 1, 1)
