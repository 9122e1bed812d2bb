"""The page itself, driven in Chromium."""

import math

import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect

import needletrace
from needletrace.io.labels import read_labels
from needletrace.io.track_files import read_track
from needletrace.results.implant import LocateResult

from .browsing import at_frame, drag, pixels_of, press, saved, screen_mapping


def test_a_clip_report_plays_and_draws_the_tip_in_true_proportions(clip, visit):
    page = visit((clip.folder / "report.html").as_uri())
    expect(page.get_by_role("button", name="Place tip")).to_have_count(0)
    press(page, "d")
    at_frame(page, 24)
    expect(page.locator(".status")).to_contain_text("Predicted")
    to_screen = screen_mapping(page)
    across, down = to_screen((100, 100)) - to_screen((0, 0))
    assert across / down == pytest.approx(1.25, abs=0.01)
    overlay = pixels_of(page.locator("canvas.overlay"))
    amber = np.argwhere((overlay[..., 2] > 200) & (overlay[..., 0] < 110) & (overlay[..., 3] > 200))
    box = page.locator(".viewport").bounding_box()
    drawn = amber.mean(axis=0)[::-1] + 0.5 + [box["x"], box["y"]]
    assert drawn == pytest.approx(to_screen((160, 20)), abs=1)

    page.get_by_role("button", name="Zoom in").click()
    zoomed = screen_mapping(page)
    assert (zoomed((100, 0)) - zoomed((0, 0)))[0] == pytest.approx(1.3 * across, rel=0.01)
    press(page, "Space")
    at_frame(page, 39)


def test_a_clip_is_corrected_and_the_edits_reach_its_files(clip, visit):
    with needletrace.review(clip.folder) as address:
        page = visit(address)
        to_screen = screen_mapping(page)
        press(page, "d")
        at_frame(page, 24)
        drag(page, to_screen((160, 20)), to_screen(clip.truth[24].tip_px))
        expect(page.locator(".status")).to_contain_text("Corrected")
        press(page, "Control+z")
        expect(page.locator(".status")).to_contain_text("Predicted")
        press(page, "Control+Shift+z")
        expect(page.locator(".status")).to_contain_text("Corrected")
        press(page, "Home")
        at_frame(page, 0)
        press(page, "n", "End")
        at_frame(page, 39)
        press(page, "e")
        page.mouse.click(*to_screen(clip.truth[39].shaft_px[-2]))
        saved(page)
        press(page, "c")
        saved(page)

        page.reload()
        at_frame(page, 0)
        press(page, "Shift+ArrowRight", "Shift+ArrowRight", *["ArrowRight"] * 4)
        expect(page.locator(".status")).to_contain_text("Corrected")
        expect(page.get_by_role("button", name="Clear the entry")).to_be_enabled()
    corrected = read_track(clip.folder)[1][24]
    assert corrected.status == "corrected"
    assert math.dist(corrected.tip_px, clip.truth[24].tip_px) < 1
    labels = read_labels(clip.folder / "labels.csv")
    assert [label.source for label in labels] == ["=0.png", "=24.png", "=39.png"]
    assert (labels[0].tip_px, labels[1].tip_px) == (None, corrected.tip_px)


def test_a_volume_report_lists_doubts_first_straightens_and_turns(volume, visit):
    page = visit((volume.folder / "report.html").as_uri())
    expect(page.locator("tbody b")).to_have_text(["◇ <b>B1</b>", "○ A1"])
    # The small picture runs from 14 mm before the tip to 10 mm past it, at 4 pixels a millimetre.
    middle = pixels_of(page.locator("tbody canvas").first)[16, :, 0]
    assert middle[8:52].min() > 150 and middle[64:].max() < 100
    before = pixels_of(page.locator(".scene"))
    box = page.locator(".scene").bounding_box()
    drag(page, (box["x"] + 50, box["y"] + 80), (box["x"] + 150, box["y"] + 80))
    assert (pixels_of(page.locator(".scene")) != before).any()
    page.locator("tbody").get_by_text("A1").click()
    expect(page.locator(".position")).to_contain_text("z 24.0 mm")
    page.locator(".stage .viewport").hover()
    page.mouse.wheel(0, -100)
    expect(page.locator(".position")).to_contain_text("z 23.0 mm")


def test_a_volume_is_corrected_and_the_edits_reach_its_files(volume, visit):
    with needletrace.review(volume.folder) as address:
        page = visit(address)
        expect(page.locator("tbody canvas")).to_have_count(2)
        expect(page.locator(".position")).to_contain_text("z 10.0 mm")
        to_screen = screen_mapping(page)
        # The straightened view fits the selected needle's 20 mm and 15 mm more, by 10 mm.
        box = page.locator(".ribbons .viewport").first.bounding_box()
        per_mm = min(box["width"] / 35, box["height"] / 10)
        tip = np.array([box["x"] + box["width"] / 2 + 2.5 * per_mm, box["y"] + box["height"] / 2])
        drag(page, tip, tip + np.array([4 * per_mm, 0]))
        saved(page)
        press(page, "r")
        page.keyboard.type("=B2\n")
        expect(page.locator(".status")).to_contain_text("=B2")
        page.get_by_role("button", name="Approve", exact=True).click()
        expect(page.locator(".position")).to_contain_text("z 24.0 mm")
        page.get_by_role("slider", name="Slice").fill("10")
        page.locator("h1").click()
        expect(page.locator(".position")).to_contain_text("z 10.0 mm")
        drag(page, to_screen((-8, -20)), to_screen((-6.5, -20)))
        press(page, "a")
        page.mouse.click(*to_screen((10.3, -24.2)))
        expect(page.locator(".status")).to_contain_text("new-1")
        press(page, "Delete")
        expect(page.locator("tbody tr")).to_have_count(2)
        press(page, *["ArrowLeft"] * 40, *["ArrowRight"] * 10, "Shift+a")
        expect(page.locator(".position")).to_contain_text("z 10.0 mm")
        page.mouse.click(*to_screen((10.3, -24.2)))
        press(page, *["ArrowRight"] * 6)
        expect(page.locator(".position")).to_contain_text("z 16.0 mm")
        page.mouse.click(*to_screen((9.8, -24)))
        saved(page)
        page.reload()
        expect(page.locator("tbody tr")).to_have_count(3)

    result = LocateResult.load(volume.folder)
    bent, longer, added = result.needles
    assert (bent.id, longer.id, result.approved) == ("A1", "=B2", ("=B2",))
    assert all("corrected" in needle.flags for needle in result.needles)
    assert bent.path_mm[bent.path_mm[:, 0].argmax()] == pytest.approx([-6.5, -20, 10], abs=0.2)
    assert longer.path_mm[0] == pytest.approx([2, -12, 24], abs=0.25)
    assert added.path_mm[-1, :2] == pytest.approx([10, -24], abs=1)
    assert "\n'=B2," in (volume.folder / "needles.csv").read_text()
    assert "=B2" in (volume.folder / "needles.mrk.json").read_text()
    structures = pydicom.dcmread(volume.folder / "rtstruct.dcm")
    assert [roi.ROIName for roi in structures.StructureSetROISequence] == ["A1", "=B2", "new-1"]
    channel_end = structures.ROIContourSequence[1].ContourSequence[0].ContourData[:3]
    assert list(channel_end) == pytest.approx([2, -12, 24 - 5], abs=0.25)
    assert len(LocateResult.load(volume.folder / "automatic").needles) == 2


def test_a_second_tab_is_told_to_reload_instead_of_overwriting(volume, visit):
    with needletrace.review(volume.folder) as address:
        first, second = visit(address), visit(address)
        press(first, "c")
        saved(first)
        press(second, "Delete")
        expect(second.get_by_role("alert")).to_contain_text("changed in another tab")
        expect(second.locator(".saving")).to_contain_text("Not saved")
        second.get_by_role("button", name="Reload").click()
        expect(second.locator("tbody")).to_contain_text("approved")
    assert len(LocateResult.load(volume.folder).needles) == 2
