import errno
import math
import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

import needletrace
from needletrace.io.labels import read_labels
from needletrace.io.track_files import read_track
from needletrace.results.implant import LocateResult
from needletrace.reviewing import clip as clip_review


def exports(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.*")}


def test_nothing_is_served_without_the_token_or_outside_the_result(clip, tab):
    before = exports(clip.folder)
    with needletrace.review(clip.folder) as address:
        page = tab(address)
        for query in ("", "token=", "token=wrong", "token=%C3%A9"):
            for path in ("", "pictures/0", "anything"):
                assert page.request(path, query=query)[0] == 403
            edit = {"action": "absent", "frame": 30, "revision": 0}
            assert page.request("edit", edit, query=query)[0] == 403
        for path in ("track.csv", "static/main.js", "pictures/40", "pictures/-1"):
            assert page.request(path)[0] == 404
        picture = cv2.imdecode(np.frombuffer(page.request("pictures/39")[1], np.uint8), 0)
    assert cv2.absdiff(picture, cv2.imread(str(clip.input / "=39.png"), 0)).mean() < 2
    assert exports(clip.folder) == before


def test_one_tip_mends_the_stretch_and_undo_restores_the_result(clip, tab, read_report):
    before = exports(clip.folder)
    with needletrace.review(clip.folder) as address:
        page = tab(address)
        page.edit("tip", frame=28, point_px=clip.truth[28].tip_px)
        _, estimates = read_track(clip.folder)
        errors = [math.dist(estimates[at].tip_px, clip.truth[at].tip_px) for at in range(24, 32)]
        assert max(errors) < 8
        assert read_report(clip.folder).frames[28][0] == estimates[28].status == "corrected"
        assert (clip.folder / "automatic/track.csv").read_bytes() == before["track.csv"]
        [label] = read_labels(clip.folder / "labels.csv")
        assert (
            label.source == "=28.png"
            and "\n'=28.png," in exports(clip.folder)["labels.csv"].decode()
        )
        assert label.tip_px == pytest.approx(clip.truth[28].tip_px, abs=0.01)

        page.edit("undo")
        assert read_track(clip.folder) == read_track(clip.folder / "automatic")
        assert not (clip.folder / "labels.csv").exists()
        page.edit("undo", expect=400)
        page.edit("redo")
    assert read_track(clip.folder)[1][28].status == "corrected"


@pytest.mark.parametrize(
    "edit",
    [
        {"action": "tip", "frame": 40, "point_px": [1, 1]},
        {"action": "tip", "frame": "3", "point_px": [1, 1]},
        {"action": "tip", "frame": 3, "point_px": [320, 1]},
        {"action": "entry", "frame": 3, "point_px": [math.nan, 1]},
        {"action": "entry", "frame": 3},
        {"action": "confirm", "frame": 28, "shown_px": [150, 20]},
        {"action": "scale", "frame": 3, "points_px": [[9, 9], [9, 12]], "length_mm": 10},
        {"action": "scale", "frame": 3, "points_px": [[9, 9], [9, 99]], "length_mm": -1},
        {"action": "scale", "frame": 3, "points_px": [[9, 9], [9, 99]], "length_mm": 5000},
        {"action": "scale", "frame": 3, "points_px": [[9, 9]], "length_mm": 5},
        {"action": "crop", "frame": 3, "points_px": [[9, 9], [12, 99]]},
        {"action": "target", "frame": 3, "point_px": [-4, 9]},
        {"action": ["paint"], "frame": 3},
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(clip, tab, edit):
    before = exports(clip.folder)
    with needletrace.review(clip.folder) as address:
        assert tab(address).edit(**edit, expect=400)["error"]
    assert exports(clip.folder) == before


def test_a_second_server_cannot_overwrite_the_first(volume, tab):
    with needletrace.review(volume.folder) as one, needletrace.review(volume.folder) as other:
        earlier = tab(other)
        tab(one).edit("rename", id="A1", name="first")
        assert "Another program" in earlier.edit("delete", id="A1", expect=409)["error"]
    assert LocateResult.load(volume.folder).needles[0].id == "first"


def test_a_full_disk_refuses_the_edit_and_keeps_the_earlier_ones(clip, tab, monkeypatch):
    def fail(path, labels):
        raise OSError(errno.ENOSPC, "No space left on device")

    with needletrace.review(clip.folder) as address:
        page = tab(address)
        page.edit("confirm", frame=20)
        before = exports(clip.folder)
        with monkeypatch.context() as patch:
            patch.setattr(clip_review, "write_labels", fail)
            assert "No space" in page.edit("confirm", frame=21, expect=500)["error"]
        assert exports(clip.folder) == before
        assert page.edit("confirm", frame=22)["content"]["confirmed"] == [20, 22]


def test_the_command_prints_its_address_and_an_edit_survives_a_kill(clip, tab):
    command = [sys.executable, "-m", "needletrace", "review", clip.folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}\n", address)
            tab(address.strip()).edit("confirm", frame=20)
        finally:
            server.kill()
    with needletrace.review(clip.folder) as address:
        assert tab(address).page.content["confirmed"] == [20]


def test_exports_that_a_kill_left_behind_are_brought_up_to_date(volume, tab, monkeypatch):
    with needletrace.review(volume.folder) as address:
        tab(address).edit("approve", id="A1")
        behind = exports(volume.folder)
        tab(address).edit("delete", id="A1")
    (volume.folder / "automatic/.exported.json").unlink()
    (volume.folder / "needles.json").write_bytes(behind["needles.json"])
    with needletrace.review(volume.folder):
        assert [each.id for each in LocateResult.load(volume.folder).needles] == ["<b>B1</b>"]


def test_deleting_the_corrections_brings_the_automatic_result_back(volume, tab):
    with needletrace.review(volume.folder) as address:
        tab(address).edit("delete", id="A1")
    (volume.folder / "corrections.json").unlink()
    with needletrace.review(volume.folder):
        assert len(LocateResult.load(volume.folder).needles) == 2


def test_tracking_again_keeps_corrections_unless_the_images_are_others(clip, tab, cli, tmp_path):
    with needletrace.review(clip.folder) as address:
        tab(address).edit("tip", frame=28, point_px=[100, 50])
    options = "--out", clip.folder, "--overwrite", "--no-report"
    assert cli("track", clip.input, *options, "--spacing", 0.5).code == 0
    kept = read_track(clip.folder)[1][28]
    assert (kept.status, kept.tip_mm) == ("corrected", (50, 25))
    assert read_track(clip.folder / "automatic")[1][28].status != "corrected"

    outcome = cli("track", clip.input / "=28.png", *options)
    assert "made on other images" in outcome.err
    assert read_track(clip.folder)[1][0].status != "corrected"
    assert sorted(exports(clip.folder / "earlier-1")) == ["corrections.json", "labels.csv"]


def test_locating_again_keeps_corrections(volume, tab):
    with needletrace.review(volume.folder) as address:
        page = tab(address)
        page.edit("move-tip", id="A1", to_mm=[-8, -20, 15])
        page.edit("approve", id="A1")
    result = needletrace.locate(volume.input, out=volume.folder, overwrite=True, report=False)
    [kept] = [each for each in result.needles if math.dist(each.path_mm[0, :2], (-8, -20)) < 2]
    assert (kept.id, kept.path_mm[0, 2], result.approved) == ("A1", 15, ("A1",))


def test_a_change_withdraws_an_approval_and_a_taken_name_is_refused(volume, tab):
    with needletrace.review(volume.folder) as address:
        page = tab(address)
        page.edit("approve", id="A1")
        for name in ("<b>B1</b>", " ", "a\nb"):
            page.edit("rename", id="A1", name=name, expect=400)
        assert "A1 already" in page.edit("add", points_mm=[[-8, -20, 10]], expect=400)["error"]
        page.edit("move-tip", id="A1", to_mm=[-8, -20, 1e6], expect=400)
        assert LocateResult.load(volume.folder).approved == ("A1",)
        page.edit("move-shaft", id="A1", from_mm=[-8, -20, 10], to_mm=[-7, -20, 10])
    assert LocateResult.load(volume.folder).approved == ()


def test_stills_are_corrected_one_by_one_with_their_own_entries(tmp_path, tab, cli):
    (tmp_path / "stills").mkdir()
    for name, shape in ("a.png", (100, 150)), ("b.png", (200, 120)):
        pixels = np.random.default_rng(0).integers(20, 80, shape, np.uint8)
        cv2.imwrite(str(tmp_path / "stills" / name), cv2.line(pixels, (0, 120), (60, 180), 200, 2))
    cli("track", tmp_path / "stills", "--stills", "--out", tmp_path / "out")
    with needletrace.review(tmp_path / "out") as address:
        page = tab(address)
        page.edit("tip", frame=0, point_px=[60, 180], expect=400)
        page.edit("tip", frame=1, point_px=[60, 180])
        page.edit("entry", frame=1, point_px=[0, 120])
        page.edit("absent", frame=0)
    labels = read_labels(tmp_path / "out/labels.csv")
    assert [(each.source, each.tip_px, each.entry_px) for each in labels] == [
        ("a.png", None, None),
        ("b.png", (60, 180), (0, 120)),
    ]
    assert labels[1].angle_deg == pytest.approx(45, abs=3)


def test_labels_from_elsewhere_are_not_overwritten(clip, tab):
    (clip.folder / "labels.csv").write_text("mine")
    with needletrace.review(clip.folder) as address:
        [warning] = tab(address).edit("confirm", frame=20)["content"]["warnings"]
    assert "earlier-1" in warning and (clip.folder / "earlier-1/labels.csv").read_text() == "mine"


def test_moved_images_are_found_with_input_and_others_are_refused(volume, tmp_path, cli, tab):
    (volume.folder / ".needletrace.json").unlink()
    assert "--input" in cli("review", volume.folder, "--no-browser").err
    moved = shutil.copytree(volume.input, tmp_path / "moved")
    with needletrace.review(volume.folder, input_path=moved) as address:
        tab(address).edit("approve", id="A1")
    with needletrace.review(volume.folder) as address:
        tab(address).edit("delete", id="A1")
    max(moved.iterdir()).unlink()
    outcome = cli("review", volume.folder, "--input", moved, "--no-browser")
    assert outcome.code == 2 and "is not the volume" in outcome.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format_version": 3}', "Update needletrace"),
        ('{"format_version": 1, "tips": [', "cut off"),
        ('{"fingerprint": "SAME", "tips": [{"frame": 99}]}', "frame 99"),
        ('{"fingerprint": "SAME", "spacing_mm": [0, 1]}', "not one or two positive"),
        ('{"fingerprint": "SAME", "confirmed": [{"frame": 1}]}', "no status"),
    ],
)
def test_unreadable_corrections_are_named_and_left_alone(clip, cli, text, cause):
    text = text.replace("SAME", read_track(clip.folder)[0].input_fingerprint)
    (clip.folder / "corrections.json").write_text(text)
    outcome = cli("review", clip.folder, "--no-browser")
    assert outcome.code == 2 and "corrections.json" in outcome.err and cause in outcome.err
    assert (clip.folder / "corrections.json").read_text() == text


def test_a_folder_without_a_result_is_refused(tmp_path, cli):
    outcome = cli("review", tmp_path, "--no-browser")
    assert outcome.code == 2 and "holds no track.csv or needles.json" in outcome.err
