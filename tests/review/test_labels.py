"""Labels belong to their image, and hold only what a person gave or confirmed."""

import json
import shutil

import cv2
import pytest

import needletrace
from needletrace.io.labels import read_labels


def labelled(folder):
    return {each.source: each.tip_px for each in read_labels(folder / "labels.csv")}


@pytest.fixture
def labelled_stills(stills, tab):
    with needletrace.review(stills.folder) as address:
        page = tab(address)
        page.edit("confirm", frame=0)
        page.edit("tip", frame=1, point_px=[90, 85])
        page.edit("absent", frame=2)
    return stills


def tracked_again(stills, cli):
    outcome = cli("track", stills.input, "--stills", "--out", stills.folder, "--overwrite")
    assert outcome.code == 0
    return outcome


@pytest.mark.parametrize("is_format_1", [False, True])
def test_adding_an_image_keeps_every_label_on_its_own(labelled_stills, cli, is_format_1):
    folder, images = labelled_stills.folder, labelled_stills.input
    if is_format_1:
        stored = json.loads((folder / "corrections.json").read_text())
        old = {name: stored[name] for name in ("fingerprint", "tips", "confirmed", "still_entries")}
        (folder / "corrections.json").write_text(json.dumps({"format_version": 1, **old}))
        (folder / ".needletrace.json").unlink()
    cv2.imwrite(str(images / "a.png"), cv2.imread(str(images / "b.png"))[::-1])
    tracked_again(labelled_stills, cli)
    assert labelled(folder) == {"b.png": (100, 90), "d.png": (90, 85), "f.png": None}
    assert needletrace.Track.load(folder)[2].status == "corrected"


def test_a_label_follows_a_renamed_image_and_leaves_a_replaced_one(labelled_stills, cli):
    folder, images = labelled_stills.folder, labelled_stills.input
    shutil.move(images / "d.png", images / "z.png")
    cv2.imwrite(str(images / "b.png"), cv2.imread(str(images / "b.png"))[::-1])
    assert "1 labelled image(s) are no longer" in tracked_again(labelled_stills, cli).err
    assert labelled(folder) == {"f.png": None, "z.png": (90, 85)}
    assert len(labelled(folder / "earlier-1")) == 3
    assert ".png" not in (folder / "corrections.json").read_text()


def test_a_placed_tip_is_labelled_with_a_shaft_only_once_that_is_confirmed(stills, tab):
    with needletrace.review(stills.folder) as address:
        page = tab(address)
        page.edit("tip", frame=0, point_px=[90, 85])
        [placed] = read_labels(stills.folder / "labels.csv")
        page.edit("confirm", frame=0)
        [confirmed] = read_labels(stills.folder / "labels.csv")
    assert (placed.tip_px, placed.entry_px, placed.angle_deg) == ((90, 85), None, None)
    assert confirmed.entry_px == (20, 50) and confirmed.angle_deg == pytest.approx(26.6, abs=0.1)


def test_labels_that_a_person_changed_by_hand_are_moved_aside(labelled_stills, tab):
    (labelled_stills.folder / "labels.csv").write_text("source,tip_x_px,tip_y_px\nb.png,1,2\n")
    with needletrace.review(labelled_stills.folder) as address:
        tab(address).edit("clear", frame=2)
    assert labelled(labelled_stills.folder / "earlier-1") == {"b.png": (1, 2)}
