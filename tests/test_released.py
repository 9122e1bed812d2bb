"""What commit a851481 stored still opens. The files in `released` were written by it."""

import math
from pathlib import Path

import pytest

from needletrace import Track, Tracker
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
