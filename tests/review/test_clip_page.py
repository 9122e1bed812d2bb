"""Reviewing a clip in Chromium, with the slips that people make."""

import math
from copy import deepcopy

import cv2
import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect

import needletrace
from needletrace import Track
from needletrace.core.clip import Clip, Frame
from needletrace.io.dicom.clip_writer import write_dicom_clip
from needletrace.io.labels import read_labels
from needletrace.viewer import pictures

from .browsing import (
    at_frame,
    cut_off,
    drag,
    go_to,
    hold,
    pixels_of,
    place,
    press,
    said,
    saved,
    screen_mapping,
)


def test_every_frame_of_a_report_can_be_reached_and_read(clip, visit, monkeypatch):
    monkeypatch.setattr(pictures, "BUDGET_BYTES", 100_000)
    Track.load(clip.folder).save(clip.folder, overwrite=True, report=True)
    page = visit((clip.folder / "report.html").as_uri())
    expect(page.locator(".facts")).to_contain_text("pictured here")
    go_to(page, 1)
    expect(page.locator(".hint")).to_contain_text("Picture of frame")
    go_to(page, 31)
    expect(page.locator(".status")).to_contain_text("Uncertain! doubtful")
    expect(page.locator(".figures")).to_contain_text("rival")
    expect(page.locator(".figures .note")).to_contain_text("Give --entry to pick the needle.")


def test_a_tip_mends_both_sides_and_the_page_says_what_changed_and_undoes_it(clip, visit):
    before = Track.load(clip.folder)
    with needletrace.review(clip.folder) as address:
        page = visit(address)
        go_to(page, 28)
        place(page, "t", clip.truth[28].tip_px)
        said(page, "Placed the tip in frame 28. 7 other frames changed: 24 to 31.")
        after = Track.load(clip.folder)
        assert all(math.dist(after[at].tip_px, clip.truth[at].tip_px) < 8 for at in range(24, 32))
        assert after.estimates[:24] == before.estimates[:24]
        shaded = pixels_of(page.locator(".timeline canvas"))[19, 64:-16, 3] > 0
        assert np.flatnonzero(shaded)[[0, -1]] / len(shaded) * 40 == pytest.approx(
            [24, 32], abs=0.1
        )

        go_to(page, 0)
        page.get_by_role("button", name="Undo this").click()
        said(page, "Undone: Placed the tip in frame 28. 7 other frames changed")
        at_frame(page, 28)
    assert Track.load(clip.folder).estimates == before.estimates


def test_slips_change_nothing(clip, visit):
    with needletrace.review(clip.folder) as address:
        page = visit(address)
        go_to(page, 20)
        to_screen = screen_mapping(page)
        tip = to_screen(clip.truth[20].tip_px)
        drag(page, tip + 7, tip + 9)
        page.mouse.move(*tip)
        page.mouse.down()
        page.mouse.move(*tip + 30)
        press(page, "Escape")
        page.mouse.up()
        drag(page, tip, to_screen((-30, 100)))
        said(page, "outside the image")
        place(page, "t", (-30, 100))
        press(page, "Escape", "o")
        drag(page, tip, tip + 30)
        assert screen_mapping(page)((0, 0)) - to_screen((0, 0)) == pytest.approx([30, 30], abs=1)
        hold(page, "c")
        said(page, "Confirmed frame 20")
        page.get_by_role("button", name="Confirm", exact=True).dblclick()
        said(page, "Confirmed frame 21")
        saved(page)
        at_frame(page, 22)
    labels = read_labels(clip.folder / "labels.csv")
    assert [each.source for each in labels] == ["=20.png", "=21.png"]
    assert labels[0].tip_px == pytest.approx(clip.truth[20].tip_px, abs=0.01)


def test_frames_confirmed_while_their_tips_move_leave_a_lasting_notice(clip, visit):
    with needletrace.review(clip.folder) as address:
        page, held = visit(address), []
        page.route("**/edit?*", lambda route: held.append(route), times=1)
        go_to(page, 29)
        place(page, "t", clip.truth[29].tip_px)
        press(page, *"ccccc")
        at_frame(page, 34)
        held[0].continue_()
        said(page, "Confirmed frame 33")
        expect(page.locator(".saving")).to_have_text("✕ Not saved: 2 edits")
        expect(page.get_by_role("alert")).to_contain_text("Frame 31 is not confirmed")
        assert cut_off(page) == []
        go_to(page, 30)
        press(page, *"cc")
        saved(page)
    assert len(read_labels(clip.folder / "labels.csv")) == 5


def test_a_restart_makes_no_difference_to_later_edits(clip, visit):
    with needletrace.review(clip.folder) as address:
        page = visit(address)
        go_to(page, 28)
        place(page, "t", clip.truth[28].tip_px)
        said(page, "Placed")
        with_the_tip_alone = Track.load(clip.folder)
        press(page, "Control+z")
        said(page, "Undone")
        go_to(page, 27)
        press(page, "c")
        said(page, "Confirmed")
        at_frame(page, 28)
        place(page, "t", clip.truth[28].tip_px)
        said(page, "Placed")
        saved(page)
        assert Track.load(clip.folder)[27].tip_px == (160, 20)
    with needletrace.review(clip.folder) as address:
        page = visit(address)
        go_to(page, 27)
        press(page, "Delete")
        said(page, "Cleared frame 27.")
    assert Track.load(clip.folder) == with_the_tip_alone


def test_a_still_gets_no_invented_shaft_and_a_confirmed_one_gains_its_entry(stills, visit):
    with needletrace.review(stills.folder) as address:
        page = visit(address)
        place(page, "t", (160, 30))
        said(page, "Placed the tip in b.png")
        press(page, "ArrowRight")
        at_frame(page, 1)
        press(page, "c")
        at_frame(page, 2)
        go_to(page, 1)
        place(page, "e", (1, 40.5))
        said(page, "Set the entry in d.png")
    placed, confirmed = read_labels(stills.folder / "labels.csv")
    assert (placed.entry_px, placed.angle_deg, Track.load(stills.folder)[0].shaft_px) == (None,) * 3
    assert confirmed.tip_px == (100, 90) and confirmed.entry_px == pytest.approx((1, 40.5), abs=0.5)


def test_tracking_again_under_review_applies_corrections_and_a_new_entry(clip, visit, cli):
    def tracked(*options):
        return cli("track", clip.input, "--out", clip.folder, "--overwrite", *options)

    with needletrace.review(clip.folder) as address:
        page = visit(address)
        place(page, "t", (100, 100))
        place(page, "e", (5, 50))
        said(page, "Set the entry")
        assert Track.load(clip.folder).header.settings.entry_px == pytest.approx((5, 50), abs=1)
        outcome = tracked("--entry", "300,40", "--spacing", 0.5)
        assert "1 corrected" in outcome.out and "corrections were applied" in outcome.err
        assert "new entry replaces" in outcome.err
        assert Track.load(clip.folder).header.settings.entry_px == (300, 40)
        press(page, "n")
        page.get_by_role("button", name="Reload").click()
        expect(page.locator(".facts")).to_contain_text("0.5 mm/px")
        expect(page.locator(".status")).to_contain_text("Corrected")


def test_no_needle_was_found_is_not_said_above_a_placed_tip(tmp_path, visit, cli):
    cv2.imwrite(str(tmp_path / "blank.png"), np.zeros((120, 160), np.uint8))
    arguments = "track", tmp_path / "blank.png", "--out", tmp_path / "out", "--overwrite"
    assert "No needle was found" in cli(*arguments).err
    with needletrace.review(tmp_path / "out") as address:
        page = visit(address)
        place(page, "t", (50, 50))
        expect(page.locator(".warnings")).not_to_contain_text("No needle was found")
    assert "No needle was found" not in cli(*arguments).err


def test_a_dual_screen_shows_both_images_and_a_crop_picks_the_other(tmp_path, visit, cli):
    pixels = np.random.default_rng(0).integers(20, 200, (160, 320), np.uint8)
    path = tmp_path / "dual.dcm"
    write_dicom_clip(path, Clip(lambda: iter([Frame(pixels)]), (0.2, 0.2), 1), 30, "dual")
    header = pydicom.dcmread(path)
    [left] = header.SequenceOfUltrasoundRegions
    header.SequenceOfUltrasoundRegions.append(right := deepcopy(left))
    left.RegionLocationMaxX1, right.RegionLocationMinX0 = 159, 160
    right.PhysicalDeltaX = right.PhysicalDeltaY = 0.01
    header.save_as(path)
    cli("track", path, "--entry", "5,5", "--out", tmp_path / "out")
    with needletrace.review(tmp_path / "out") as address:
        page = visit(address)
        shown = pixels_of(page.locator("canvas.image"))[..., 0]
        assert min(half[100:200, 100:200].std() for half in np.array_split(shown, 2, axis=1)) > 20
        place(page, "t", (240, 80))
        expect(page.get_by_role("alert")).to_contain_text("outside the outlined part")
        page.get_by_role("button", name="Dismiss").click()
        saved(page)
        place(page, "x", (165, 5), (315, 155))
        said(page, "Set the crop")
        expect(page.locator(".warnings")).not_to_contain_text("several tissue regions")
        place(page, "t", (240, 80))
        said(page, "Placed")
    assert Track.load(tmp_path / "out")[0].tip_mm == pytest.approx((24, 8), abs=0.1)


def test_scale_target_and_plots_by_keyboard_and_mouse(clip, visit):
    before = Track.load(clip.folder)
    with needletrace.review(clip.folder) as address:
        page = visit(address)
        go_to(page, 20)
        place(page, "s", (300, 50), (300, 250))
        assert cut_off(page) == []
        page.keyboard.type("ten\n")
        expect(page.get_by_label("Distance in mm")).to_be_visible()
        page.get_by_label("Distance in mm").fill("100,0 mm")
        press(page, "Enter")
        said(page, "Set the scale. No other frame changed.")
        after = Track.load(clip.folder)
        assert after.header.settings.spacing_mm == pytest.approx((0.625, 0.5), rel=0.01)
        assert np.array_equal(after.tip_px, before.tip_px, equal_nan=True)

        to_screen = screen_mapping(page)
        press(page, "g", "Shift+k", "Shift+k", "Enter")
        said(page, "Set the target")
        away_mm = 40 / (to_screen((0, 1)) - to_screen((0, 0)))[1] * 0.5
        shown = page.locator("dt:text('To the target') + dd").text_content()
        assert float(shown.split()[0]) == pytest.approx(away_mm, abs=0.2)
        assert Track.load(clip.folder)[20].target_distance_mm == pytest.approx(away_mm, abs=0.2)

        expect(page.locator(".plots button")).to_have_text(
            ["Depth", "Speed", "Bend", "Tip y", "Target"]
        )
        depth = pixels_of(page.locator(".timeline canvas"))
        press(page, "p")
        expect(page.locator(".plots [aria-pressed=true]")).to_have_text("Speed")
        assert (pixels_of(page.locator(".timeline canvas")) != depth).any()
        press(page, "Shift+s", "Shift+g")
        said(page, "Cleared the target")
    assert Track.load(clip.folder).estimates == before.estimates


def test_a_crop_is_dragged_and_takes_what_is_outside_it_out_of_the_report(clip, visit, read_report):
    with needletrace.review(clip.folder) as address:
        page = visit(address)
        to_screen = screen_mapping(page)
        press(page, "x")
        drag(page, to_screen((250.1, 200.1)), to_screen((-20, 60.1)))
        said(page, "Set the crop")
        crop_px = Track.load(clip.folder).header.settings.crop_px
        assert crop_px == pytest.approx((0, 61, 251, 201), abs=1)
        boxes = np.array([box for box, _ in read_report(clip.folder).pictures.values()])
        assert boxes[:, 1].min() >= crop_px[1] and boxes[:, 2].max() <= crop_px[2]
        press(page, "Control+z")
        said(page, "Undone")
    assert read_report(clip.folder).pictures[20][0][2] > 300
