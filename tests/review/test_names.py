"""A needle that is edited, added or renamed is named and sharpened like any other."""

import json
import shutil

import pytest

import needletrace
from needletrace import LocateResult
from needletrace.locating.naming.names import UNANCHORED


def ambiguous(clinic):
    return {hole for hole, each in clinic.needles().items() if "name-ambiguous" in each.flags}


@pytest.mark.parametrize("edit", [{"action": "approve"}, {"action": "rename", "name": "c2"}])
def test_one_name_that_a_person_vouches_for_anchors_the_rest(clinic, tab, edit):
    clinic.locate("template", report=False)
    assert len(ambiguous(clinic)) == 6
    with needletrace.review(clinic.folder) as address:
        page = tab(address)
        assert UNANCHORED not in page.edit(**edit, id="C2")["content"]["warnings"]
        assert ambiguous(clinic) == set()
        assert all(hole == name for hole, name in clinic.names().items())
        assert UNANCHORED in page.edit("undo")["content"]["warnings"]


def test_a_name_that_is_a_pitch_off_shifts_them_all_and_later_ones_do_not(clinic, tab):
    clinic.locate(template=clinic.home / "one_off.json", report=False)
    assert (clinic.names()["B2"], clinic.names()["C2"]) == ("A2", "B2")
    with needletrace.review(clinic.folder) as address:
        page = tab(address)
        [warning] = page.edit("rename", id="A2", name="B2")["content"]["warnings"]
        assert "off by 1 column(s) and 0 row(s)" in warning
        assert all(hole == name for hole, name in clinic.names().items()) and not ambiguous(clinic)
        page.edit("approve", id="D3")
        page.edit("rename", id="C2", name="C3", swap=True)
    assert {hole for hole, name in clinic.names().items() if hole != name} == {"C2", "C3"}


def test_an_approved_name_gives_way_to_a_mended_template_but_a_typed_one_stays(clinic, tab):
    clinic.locate(template=clinic.home / "one_off.json", report=False)
    with needletrace.review(clinic.folder) as address:
        tab(address).edit("approve", id="A2")
        tab(address).edit("rename", id="C3", name="spare")
    clinic.locate("template", report=False)
    assert (clinic.names()["B2"], clinic.names()["D3"]) == ("B2", "spare")


def test_a_needle_that_is_clicked_back_regains_its_name_and_its_depth(clinic, tab):
    clinic.locate("plan", "free_lengths", report=False)
    before = clinic.needles()
    with needletrace.review(clinic.folder) as address:
        page = tab(address)
        page.edit("delete", id="Tube C3")
        page.edit("add", points_mm=[[0.4, -25.3, 9]])
    for hole, needle in clinic.needles().items():
        assert needle.id == before[hole].id
        assert needle.path_mm[0] == pytest.approx(before[hole].path_mm[0], abs=0.01)


def test_a_free_length_flags_a_tip_that_a_person_placed_but_never_moves_it(clinic, tab):
    clinic.locate("plan", "free_lengths", report=False)
    with needletrace.review(clinic.folder) as address:
        page = tab(address)
        for depth_mm, is_flagged in (19, True), (25, False):
            page.edit("move-tip", id="Tube C3", to_mm=[0, -25, depth_mm])
            needle = clinic.needles()["C3"]
            assert needle.path_mm[0, 2] == depth_mm
            assert ("free-length-mismatch" in needle.flags) == is_flagged


def test_a_result_whose_free_lengths_have_gone_says_so_and_doubts_a_renamed_tip(clinic, tab):
    lengths = shutil.copy(clinic.home / "free_lengths.csv", clinic.folder.parent)
    clinic.locate("plan", free_lengths=lengths, report=False)
    before = clinic.needles()
    (clinic.folder.parent / "free_lengths.csv").unlink()
    with needletrace.review(clinic.folder) as address:
        answer = tab(address).edit("rename", id="Tube B2", name="Tube B3", swap=True)
    assert "--free-lengths file cannot be read" in answer["content"]["warnings"][-1]
    after = clinic.needles()
    assert "tip-uncertain" in after["B2"].flags and after["C2"] == before["C2"]


def test_names_that_a_structure_set_would_spell_alike_are_one_name(volume, tab):
    with needletrace.review(volume.folder) as address:
        page = tab(address)
        page.edit("rename", id="A1", name="a/b")
        assert "a/b" in page.edit("rename", id="<b>B1</b>", name="a\\b", expect=400)["error"]


def test_names_that_format_1_stored_are_kept_under_a_plan(clinic):
    clinic.locate("plan", report=False)
    stored = json.loads((clinic.folder / "needles.json").read_text())
    first, second, *_ = stored["needles"]
    needles = [
        {"before": first, "after": {**first, "id": "mine"}, "approved": False},
        {"before": second, "after": second, "approved": True},
    ]
    old = {"format_version": 1, "fingerprint": stored["input"]["fingerprint"], "needles": needles}
    (clinic.folder / "corrections.json").write_text(json.dumps(old))
    with needletrace.review(clinic.folder):
        result = LocateResult.load(clinic.folder)
    assert (result.needles[0].id, result.approved) == ("mine", (second["id"],))
