"""`live --show`, on a stream that the test feeds frame by frame."""

import json
import socket
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from needletrace import TrackSettings, track_live
from needletrace.core.clip import Clip, Frame
from needletrace.io.dicom.clip_writer import write_dicom_clip

from .browsing import cut_off, said, screen_mapping

BRIGHTER_PX, FAINTER_PX = (60, 50), (150, 110)


@pytest.fixture(scope="module")
def two_spots(tmp_path_factory):
    """Five minutes of a scanner that shows two needles' cross-sections."""

    def frames():
        rng, echoes = np.random.default_rng(0), np.zeros((160, 200))
        for spot_px, level in (BRIGHTER_PX, 220), (FAINTER_PX, 160):
            cv2.circle(echoes, spot_px, 3, level, -1)
        shown = [
            cv2.GaussianBlur(rng.rayleigh(30, (160, 200)) + echoes, (0, 0), 1.5) for _ in range(7)
        ]
        return (Frame(shown[at % 7].clip(0, 255).astype(np.uint8)) for at in range(1500))

    path = tmp_path_factory.mktemp("live") / "clip.dcm"
    write_dicom_clip(path, Clip(frames, (0.2, 0.2), 1500), 5, "spots")
    return path


@pytest.fixture
def stream(two_spots):
    """The updates, and the page's address."""
    addresses = []
    settings = TrackSettings(view="out-of-plane", fps=10)
    with closing(track_live(two_spots, settings, show=addresses.append)) as updates:
        next(updates)
        yield updates, addresses[0]


def until(updates, test):
    return next(each for each, _ in zip(updates, range(200), strict=False) if test(each))


def is_at(update, spot_px):
    return update.status == "seen" and update.estimate.tip_px == pytest.approx(spot_px, abs=3)


def test_the_page_shows_the_status_large_and_a_click_sets_the_entry(stream, visit):
    updates, address = stream
    page = visit(address)
    verdict = page.locator(".banner h2")
    until(updates, lambda each: is_at(each, BRIGHTER_PX) and "Seen" in verdict.text_content())
    assert verdict.bounding_box()["height"] > 50 and cut_off(page) == []
    page.mouse.click(*screen_mapping(page)(FAINTER_PX))
    said(page, "Set the entry at 150, 110")
    until(updates, lambda each: is_at(each, FAINTER_PX))
    page.get_by_role("button", name="Undo this").click()
    said(page, "Cleared the entry")
    until(updates, lambda each: is_at(each, BRIGHTER_PX))
    updates.close()
    expect(verdict).to_contain_text("No connection")
    expect(page.locator(".figures")).to_be_empty()


def test_a_browser_that_reads_nothing_holds_up_no_tip_and_then_gets_the_newest(stream, tab):
    updates, address = stream
    place = urlsplit(address)
    with socket.create_connection((place.hostname, place.port)) as stalled:
        stalled.sendall(f"GET /news/0?{place.query} HTTP/1.1\r\nHost: here\r\n\r\n".encode() * 200)
        last = until(updates, lambda each: each.estimate and each.estimate.frame >= 8)
        status, body = tab(address).request("news/0")
    assert status == 200 and json.loads(body)["row"][2] == pytest.approx(last.estimate.time_s)


def test_the_stream_needs_the_token_and_a_bad_click_does_not_stop_it(stream, tab):
    updates, address = stream
    page = tab(address)
    assert address.startswith("http://127.0.0.1:")
    assert page.request("news/0", query="token=wrong")[0] == 403
    for edit in {"action": "entry", "point_px": [200, 5]}, {"action": "tip", "point_px": [5, 5]}:
        assert page.request("edit", edit)[0] == 400
    until(updates, lambda each: is_at(each, BRIGHTER_PX))


def test_the_command_prints_the_address(cli, tmp_path):
    cv2.imwrite(str(tmp_path / "one.png"), np.zeros((80, 80), np.uint8))
    outcome = cli("live", tmp_path / "one.png", "--view", "out-of-plane", "--show", "--no-browser")
    assert outcome.code == 0 and outcome.out.startswith("http://127.0.0.1:")
