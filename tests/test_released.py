"""What commit a851481 stored still opens. The files in `released` were written by it."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from needletrace import LocateResult, Track, Tracker, open_clip, review
from needletrace.io.labels import read_labels
from needletrace.reviewing.corrections_json import parse_clip_corrections, read_corrections
from needletrace.simulation.clip import ClipSettings, simulate_clip

RELEASED = Path(__file__).parent / "released"


def test_a_track_without_reasons_opens_and_saves_again_whole(tmp_path):
    old = Track.load(RELEASED / "track")
    assert (old.status[0], old.status[4], old.reason[4]) == ("predicted", "seen", "")
    old.save(tmp_path, report=False)
    rows = (RELEASED / "track" / "track.csv").read_text().splitlines()
    again = (tmp_path / "track.csv").read_text().splitlines()
    assert [",".join(row.split(",")[:15]) for row in again] == rows
    assert Track.load(tmp_path)[4].shaft_px.tolist() == old[4].shaft_px.tolist()


def test_corrections_open():
    corrections = parse_clip_corrections(read_corrections(RELEASED / "corrections.json"), "", 5)
    assert corrections.tips == {0: None, 1: (10, 20)}
    tip_px = Track.load(RELEASED / "track")[4].tip_px
    assert corrections.confirmed[4].tip_px == pytest.approx(tip_px, abs=1e-3)


@pytest.mark.parametrize("probe_at", ["top", "bottom"])
def test_a_model_still_tracks(probe_at):
    made = simulate_clip(12, ClipSettings(frames=30, fps=10, contrast_db=30, probe_at=probe_at))
    *_, last = Tracker(model=RELEASED / "detector.onnx").follow(made.clip)
    assert last.status == "seen"
    assert math.dist(last.tip_px, made.truth[-1].tip_px) < 8


def test_a_model_can_still_be_adapted():
    pytest.importorskip("torch")
    from needletrace.training.detector.export import from_onnx

    network = from_onnx((RELEASED / "detector.onnx").read_bytes())
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(573_000, rel=0.01)


def test_a_reviewed_implant_opens_whole_and_takes_its_corrections_again(tmp_path):
    old = LocateResult.load(folder := shutil.copytree(RELEASED / "implant", tmp_path / "implant"))
    assert [(each.id, each.path_mm[0, 2]) for each in old.needles] == [("A1", 23), ("C1", 30.5)]
    assert (old.approved, old.warnings, old.settings.dead_space_mm) == (("A1",), ("A warning.",), 5)
    assert old.deviations["A1"].depth_mm == pytest.approx(-1)
    automatic = LocateResult.load(folder / "automatic")
    before = {path.name: path.read_bytes() for path in folder.glob("*.*")}

    replace(automatic, input_path=RELEASED / "volume.nrrd").save(folder, overwrite=True)
    new = LocateResult.load(folder)
    assert (new.needles[0], new.needles[1].id, new.approved) == (old.needles[0], "C1", ("A1",))
    # No record says that those files are untouched, so they are kept.
    assert (folder / "earlier-1" / "needles.csv").read_bytes() == before["needles.csv"]


def test_a_corrected_live_recording_opens_whole(tmp_path):
    folder = shutil.copytree(RELEASED / "live", tmp_path / "live")
    clip = open_clip(folder / "frames.igs.mhd")
    assert [frame.time_s for frame in clip] == pytest.approx([0, 0.2, 0.4])
    assert clip.spacing_mm == (0.2, 0.2) and [frame.pixels[0, 0] for frame in clip] == [40, 41, 42]
    with review(folder, input_path=folder / "frames.igs.mhd"):
        track = Track.load(folder)
    assert (track.status[1], track[1].tip_px) == ("corrected", (22, 25))
    assert [label.tip_px for label in read_labels(folder / "labels.csv")] == [(22, 25)]
    assert not list(folder.glob("earlier-*"))
