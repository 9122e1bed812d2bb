"""The track, evaluate, simulate and demo commands, end to end."""

import csv
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import tracemalloc
from dataclasses import FrozenInstanceError
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest

import needletrace
from needletrace.cli.main import run
from needletrace.core.clip import Clip, Frame
from needletrace.io.dicom.clip_writer import write_dicom_clip
from needletrace.io.recordings.opening import open_clip
from needletrace.io.recordings.reopening import reopen

CLEAR = ["--seed", "1", "--frames", "45", "--probe", "convex", "--probe-at", "top"]
CLEAR += ["--contrast-db", "30"]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    assert run(["simulate", "clip", "--out", str(folder), *CLEAR, "--pixel-aspect", "1.2"]) == 0
    return folder


@pytest.fixture(scope="module")
def tracked(simulated):
    return needletrace.track(simulated / "clip.dcm")


@pytest.fixture
def images(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for index, size in enumerate([(60, 80), (60, 80), (70, 90)]):
        cv2.imwrite(str(folder / f"{index}.png"), np.zeros(size, np.uint8))
    return folder


def rows_of(folder):
    with (folder / "track.csv").open() as table:
        return list(csv.DictReader(table))


def test_a_simulated_clip_is_tracked_and_scored(cli, simulated, tracked, tmp_path):
    out = tmp_path / "out"
    assert cli("track", simulated, "--out", out).code == 0
    assert sorted(path.name for path in out.iterdir()) == [
        ".needletrace.json",
        "report.html",
        "track.csv",
        "track.json",
    ]
    rows = rows_of(out)
    assert [row["status"] for row in rows] == list(tracked.status)
    assert float(rows[30]["time_s"]) == pytest.approx(1)
    x_mm, y_mm = (
        float(rows[-1][f"tip_{axis}_mm"]) / float(rows[-1][f"tip_{axis}_px"]) for axis in "xy"
    )
    assert x_mm / y_mm == pytest.approx(1.2, rel=1e-3)

    scored = cli("evaluate", out, "--labels", simulated / "labels.csv", "--json")
    score = json.loads(scored.out)
    assert (score["units"], score["labelled_frames"]) == ("mm", 45)
    assert score["within_tolerance"] > 0.6
    (out / "track.json").unlink()
    alone = cli("evaluate", out, "--labels", simulated / "labels.csv")
    assert f"Within 3 mm {100 * score['within_tolerance']:.1f}%" in " ".join(alone.out.split())


def test_the_python_result(tracked, tmp_path):
    assert tracked.tip_px.shape == tracked.tip_mm.shape == (45, 2)
    is_absent = tracked.status == "absent"
    assert np.array_equal(np.isnan(tracked.tip_px[:, 0]), is_absent)
    with pytest.raises(FrozenInstanceError):
        tracked.estimates = ()
    with pytest.raises(ValueError, match="read-only"):
        tracked.tip_px[0] = 0
    tracked.save(tmp_path / "out")
    tracked.to_csv(tmp_path / "alone.csv")
    assert (tmp_path / "alone.csv").read_text() == (tmp_path / "out" / "track.csv").read_text()
    for copy in (needletrace.Track.load(tmp_path / "out"), pickle.loads(pickle.dumps(tracked))):
        assert copy.header == tracked.header
        np.testing.assert_allclose(copy.tip_px, tracked.tip_px, atol=1e-3)


def test_arrays_give_what_their_file_gives(simulated):
    clip = open_clip(simulated)
    stack = np.stack([frame.pixels for frame in clip])
    from_arrays = needletrace.track(stack, spacing_mm=clip.spacing_mm, fps=30)
    np.testing.assert_array_equal(from_arrays.tip_px, needletrace.track(simulated, fps=30).tip_px)


def test_without_spacing_or_times_their_columns_are_empty(cli, simulated, tmp_path):
    cv2.imwrite(str(tmp_path / "one.png"), list(open_clip(simulated))[-1].pixels)
    assert cli("track", tmp_path / "one.png", "--out", tmp_path, "--no-report").code == 0
    [row] = rows_of(tmp_path)
    assert row["tip_x_px"] and row["length_px"]
    assert {value for name, value in row.items() if "mm" in name or name == "time_s"} == {""}
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize("side", [0, 1])
def test_of_two_tissue_regions_the_one_with_a_needle_is_followed(simulated, tmp_path, side):
    frames = [frame.pixels for frame in open_clip(simulated)]
    screen = np.hstack([frames[-1], frames[0]][:: 1 - 2 * side])
    write_dicom_clip(tmp_path / "dual", Clip(lambda: iter([Frame(screen)]), (1, 1), 1), 30, "")
    dataset = pydicom.dcmread(tmp_path / "dual")
    [whole] = dataset.SequenceOfUltrasoundRegions
    dataset.SequenceOfUltrasoundRegions.append(pickle.loads(pickle.dumps(whole)))
    for index, region in enumerate(dataset.SequenceOfUltrasoundRegions):
        region.RegionLocationMinX0, region.RegionLocationMaxX1 = 580 * index, 580 * index + 579
        region.PhysicalDeltaX = region.PhysicalDeltaY = 0.02 + 0.01 * index
    dataset.save_as(tmp_path / "dual")

    track = needletrace.track(tmp_path / "dual")
    assert track.tip_px[0, 0] // 580 == side
    assert track.tip_mm[0] == pytest.approx(track.tip_px[0] * (0.2 + 0.1 * side))
    other = needletrace.track(tmp_path / "dual", entry_px=(580 * (1 - side) + 99, 50))
    assert other.header.settings.region_px[0] == 580 * (1 - side)
    [live] = needletrace.track_live(tmp_path / "dual", needletrace.TrackSettings(stills=True))
    assert live.estimate.tip_mm == pytest.approx(track.tip_mm[0])


def test_no_needle_is_a_result_and_stills_may_differ_in_size(cli, images, tmp_path):
    done = cli("track", images, "--out", tmp_path / "out", "--stills")
    assert (done.code, "No needle was found" in done.err) == (0, True)
    assert [(row["source"], row["status"]) for row in rows_of(tmp_path / "out")] == [
        (f"{index}.png", "absent") for index in range(3)
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "missing.mp4 does not exist"),
        (["empty.mp4"], "empty.mp4 is empty"),
        (["[notes].mp4"], "[notes].mp4 is not a video"),
        (["images"], "2.png is 90 x 70, but earlier frames are 80 x 60"),
        (["images", "--spacing", "0"], "spacing"),
        (["images", "--spacing", "-0.2"], "spacing"),
        (["images", "--spacing", "nan"], "spacing"),
        (["images", "--spacing", "0,2,3"], "--spacing 0,2,3"),
        (["images", "--spacing", "wide"], "--spacing wide"),
        (["images", "--entry", "-5,3"], "lies outside"),
        (["images", "--entry", "80,3"], "lies outside"),
        (["images", "--entry", "5"], "--entry 5"),
        (["images", "--fps", "0"], "--fps 0"),
        (["images", "--fps", "fast"], "--fps"),
        (["images", "--method", "best"], "no method 'best'"),
        (["images", "--model", "empty.mp4"], "empty.mp4 is not"),
        (["images", "--depths", "gone.csv"], "gone.csv is not a file"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, images, monkeypatch, arguments, cause):
    monkeypatch.chdir(images.parent)
    (images.parent / "empty.mp4").touch()
    (images.parent / "[notes].mp4").write_text("Not a film.\n" * 99)
    before = sorted(images.parent.rglob("*"))
    done = cli("track", *arguments, "--out", "results/out")
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err
    assert sorted(images.parent.rglob("*")) == before


def test_an_earlier_result_needs_overwrite(cli, images, tmp_path):
    command = ("track", images, "--out", tmp_path / "out", "--stills")
    assert [cli(*command).code, cli(*command).code] == [0, 2]
    assert cli(*command, "--overwrite", "--fps", "2").code == 0
    assert rows_of(tmp_path / "out")[1]["time_s"] == "0.5"


def test_a_moved_recording_is_known_again_and_a_changed_one_is_not(images):
    header = needletrace.track(images, stills=True, fps=4).header
    moved = images.rename(images.with_name("moved"))
    with pytest.raises(needletrace.InputError, match="cannot be found"):
        reopen(header)
    assert [frame.time_s for frame in reopen(header, moved)] == [0, 0.25, 0.5]
    (moved / "2.png").unlink()
    with pytest.raises(needletrace.InputError, match="not the recording"):
        reopen(header, moved)


def test_memory_does_not_grow_with_the_clip(tmp_path):
    """Out of plane, as that is quick, and reading and saving are the same for every method."""
    spot = cv2.GaussianBlur(
        cv2.circle(np.zeros((64, 64), np.uint8), (30, 30), 3, 255, -1), (5, 5), 0
    )
    held_bytes = []

    def note(done, _):
        if done % 150 == 0:
            held_bytes.append(tracemalloc.get_traced_memory()[0])

    settings = needletrace.TrackSettings(view="out-of-plane")
    tracemalloc.start()
    try:
        needletrace.track_to_folder(
            (spot.copy() for _ in range(450)), tmp_path, settings, progress=note
        )
    finally:
        tracemalloc.stop()
    assert held_bytes[2] - held_bytes[0] < 300 * 400


def in_own_process(preamble, *arguments):
    script = f"{preamble}\nfrom needletrace.cli.main import main\nmain()"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
def test_a_write_that_fails_names_the_folder_and_leaves_nothing(simulated, tmp_path):
    small_disk = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (2000, 2000))"
    done = in_own_process(small_disk, "track", simulated, "--out", tmp_path / "out")
    assert (done.returncode, done.stderr.count("\n"), [*tmp_path.iterdir()]) == (2, 1, [])
    assert f"{tmp_path / 'out'}: File too large" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_nothing(simulated, tmp_path, number):
    at_first_row = (
        "import signal; from needletrace.io.track_files import TrackWriter\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"TrackWriter.add = lambda *_: signal.raise_signal({int(number)})"
    )
    done = in_own_process(at_first_row, "track", simulated, "--out", tmp_path / "out", "--causal")
    assert (done.returncode, done.stderr) == (130, "needletrace: Interrupted.\n")
    assert [*tmp_path.iterdir()] == []


def test_the_same_seed_simulates_the_same_files(cli, tmp_path):
    for name in "ab":
        cli("simulate", "clip", "--out", tmp_path / name, "--frames", 3, "--size", "100,80")
    assert (tmp_path / "a" / "clip.dcm").read_bytes() == (tmp_path / "b" / "clip.dcm").read_bytes()


def test_demo_runs_each_job_and_evaluate_reads_the_volume(cli, tmp_path):
    done = cli("demo", "--out", tmp_path)
    assert (done.code, done.out.count("report.html")) == (0, 4)
    assert all(Path(each).is_file() for each in re.findall(r"Open (.*)", done.out))
    assert float(re.search(r"arrived, (\S+) mm", done.out)[1]) < 3
    assert re.search(r"contour of (\S+) was .* differ: \1\.", done.out)
    assert json.loads((tmp_path / "check" / "check.json").read_text())["dose"]["structures"]
    labels = tmp_path / "volume" / "needles.json"
    score = json.loads(cli("evaluate", tmp_path / "locate", "--labels", labels, "--json").out)
    assert (score["labelled"], score["found"] >= 12) == (14, True)
    assert "Partly visible" in cli("evaluate", tmp_path / "locate", "--labels", labels).out
    assert "--overwrite" in cli("demo", "--out", tmp_path).err


def test_a_reader_that_has_gone_gets_no_complaint(images, tmp_path):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "needletrace", "track", images, "--stills", "--out", tmp_path]
    done = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True)
    os.close(write_end)
    assert (done.returncode, "pipe" in done.stderr.lower()) == (141, False)
    assert len(rows_of(tmp_path)) == 3
