"""Reviewing an implant in Chromium, with the slips that people make."""

import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect

import needletrace
from needletrace import LocateResult

from .browsing import (
    cut_off,
    drag,
    hold,
    pixels_of,
    place,
    press,
    rename,
    said,
    saved,
    screen_mapping,
    select,
)


def contoured(folder):
    return [
        each.ROIName for each in pydicom.dcmread(folder / "rtstruct.dcm").StructureSetROISequence
    ]


def test_each_press_approves_one_more_and_approvals_take_a_later_plans_names(clinic, visit):
    clinic.locate(report=False)
    with needletrace.review(clinic.folder) as address:
        page = visit(address)
        page.get_by_role("button", name="Approve", exact=True).dblclick()
        said(page, "Approved")
        saved(page)
        assert len(LocateResult.load(clinic.folder).approved) == 1
        press(page, *"c" * 7)
        expect(page.locator(".facts")).to_contain_text("6 approved")
        saved(page)
        clinic.locate("plan", report=False)
        page.reload()
        expect(page.locator("tbody b")).to_contain_text(["Tube"] * 6)
    result = LocateResult.load(clinic.folder)
    assert (len(result.approved), result.not_found) == (6, ())
    assert clinic.names() == {hole: f"Tube {hole}" for hole in clinic.tips_mm}


def test_one_needle_is_deleted_and_named_and_can_be_sought_and_clicked_back(clinic, visit):
    before = clinic.locate("plan", report=False).needles
    with needletrace.review(clinic.folder) as address:
        page = visit(address)
        select(page, "Tube B2")
        hold(page, "Backspace")
        said(page, "Deleted Tube B2.")
        select(page, "Tube C2")
        page.get_by_role("button", name="Delete").dblclick()
        said(page, "Deleted Tube C2.")
        saved(page)
        assert LocateResult.load(clinic.folder).not_found == ("Tube B2", "Tube C2")
        press(page, "Control+z")
        said(page, "Undone: Deleted Tube C2.")
        expect(page.locator(".status")).to_contain_text("Tube C2")

        page.get_by_text("planned, but not found").click()
        expect(page.locator(".position")).to_contain_text("z 14.0 mm")
        expect(page.locator(".figures")).to_contain_text("follow its planned path")
        place(page, "a", (-10.4, -15.3))
        said(page, "It is named Tube B2.")
    assert clinic.needles()["B2"].path_mm == pytest.approx(before[0].path_mm, abs=0.01)


def test_slips_neither_move_a_needle_nor_withdraw_its_approval(volume, visit):
    with needletrace.review(volume.folder) as address:
        page = visit(address)
        select(page, "A1")
        expect(page.locator(".position")).to_contain_text("z 24.0 mm")
        tip = screen_mapping(page)((-8, -20))
        press(page, "c")
        said(page, "Approved A1")
        before = LocateResult.load(volume.folder)
        press(page, *["ArrowRight"] * 4)
        expect(page.locator(".position")).to_contain_text("z 24.0 mm")
        drag(page, tip + np.array([10, 0]), tip + np.array([13, 0]))
        expect(page.locator(".status")).to_contain_text("A1")
        rename(page, "A1")
        said(page, "already has that name")
        press(page, "o")
        drag(page, tip, tip + 40)
        assert screen_mapping(page)((-8, -20)) == pytest.approx(tip + 40, abs=2)
        saved(page)
    assert LocateResult.load(volume.folder) == before


def test_a_tip_that_is_moved_loses_its_radius_and_outside_the_scan_its_contour(volume, visit):
    with needletrace.review(volume.folder) as address:
        page = visit(address)
        select(page, "A1")
        press(page, "ArrowLeft")
        expect(page.locator(".position")).to_contain_text("z 23.0 mm")
        to_screen = screen_mapping(page)
        drag(page, to_screen((-7.7, -20)), to_screen((-4.7, -20)))
        said(page, "Moved the shaft of A1 by 3.0 mm")
        assert LocateResult.load(volume.folder).needles[0].tip_r95_mm is None

        box = page.locator(".ribbons .viewport").first.bounding_box()
        per_mm = min(box["width"] / 39.3, box["height"] / 10)
        tip = np.array([box["x"] + box["width"] / 2 + 4.6 * per_mm, box["y"] + box["height"] / 2])
        drag(page, tip, tip + np.array([12 * per_mm, 0]))
        said(page, "no contour: its tip lies beyond the scan")
        assert contoured(volume.folder) == ["<b>B1</b>"]
        press(page, "Control+z")
        said(page, "Undone")
        page.get_by_role("slider", name="Slice").fill("4")
        page.locator("h1").click()
        expect(page.locator(".position")).to_contain_text("z 4.0 mm")
        press(page, "t")
        said(page, "no contour: it is no longer than the dead space")
    assert "too-short" in LocateResult.load(volume.folder).needles[0].flags
    assert contoured(volume.folder) == ["<b>B1</b>"]


def test_two_names_swap_in_one_step_and_depths_and_flags_follow_them(clinic, visit):
    by_image = clinic.locate("plan", report=False).needles[0]
    before = clinic.locate("plan", "free_lengths", report=False).needles[0]
    assert abs(before.path_mm[0, 2] - by_image.path_mm[0, 2]) > 0.1
    with needletrace.review(clinic.folder) as address:
        page = visit(address)
        select(page, "Tube B2")
        rename(page, "tube c2")
        said(page, "Swapped the names Tube B2 and Tube C2.")
        first, second = clinic.needles()["B2"], clinic.needles()["C2"]
        assert (first.id, second.id) == ("Tube C2", "Tube B2")
        assert "free-length-mismatch" in set(first.flags) & set(second.flags)
        assert first.path_mm[0] == pytest.approx(by_image.path_mm[0], abs=0.01)

        page.get_by_role("combobox", name="Name").fill("Tube B2")
        page.get_by_role("button", name="Approve", exact=True).click()
        said(page, "Approved Tube B2.")
    first = clinic.needles()["B2"]
    assert first.id == "Tube B2" and "free-length-mismatch" not in first.flags
    assert first.path_mm[0] == pytest.approx(before.path_mm[0], abs=0.01)


def test_a_refusal_covers_no_button_and_ends_with_its_cause(volume, visit):
    with needletrace.review(volume.folder) as address:
        page = visit(address)
        rename(page, " ")
        expect(page.locator(".saving")).to_contain_text("Not saved")
        assert cut_off(page) == []
        rename(page, "B2")
        saved(page)
        expect(page.get_by_role("alert")).to_be_hidden()


def test_a_straightened_view_starts_afresh_on_each_needle(volume, visit):
    page = visit((volume.folder / "report.html").as_uri())
    expect(page.locator("tbody canvas")).to_have_count(2)
    ribbon = page.locator(".ribbons .viewport").first
    whole, box = pixels_of(ribbon.locator(".image")), ribbon.bounding_box()
    drag(page, (box["x"] + 5, box["y"] + 5), (1020, 695))
    assert 0 < pixels_of(ribbon.locator(".image"))[..., 3].sum() < whole[..., 3].sum() / 2
    press(page, "ArrowDown", "ArrowUp")
    assert np.array_equal(pixels_of(ribbon.locator(".image")), whole)


def test_figures_are_rounded_once(volume, visit):
    result = LocateResult.load(volume.folder)
    first, second = result.needles
    second = needletrace.Needle(second.id, second.path_mm, 1.2496, 0.5)
    result.edited([first, second]).save(volume.folder, overwrite=True, report=True)
    page = visit((volume.folder / "report.html").as_uri())
    expect(page.locator("dt:text('95% radius') + dd")).to_have_text("1.2 mm")
