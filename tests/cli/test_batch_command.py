import csv
import math

import cv2
import numpy as np

from needletrace import Track
from needletrace.jobs.workers import in_processes


def summary_of(out):
    with (out / "summary.csv").open() as table:
        return list(csv.DictReader(table))


def test_it_carries_on_past_a_bad_file_and_resumes(cli, tmp_path):
    inputs = [tmp_path / name for name in ("a/clip.png", "bad.png", "b/clip.png", "=sum.png")]
    for path in inputs:
        path.parent.mkdir(exist_ok=True)
        cv2.imwrite(str(path), np.zeros((60, 80), np.uint8))
    good, out = inputs[1].read_bytes(), tmp_path / "out"
    inputs[1].write_text("not an image")

    first = cli("batch", "track", *inputs, "--out", out, "--jobs", 2)
    rows = summary_of(out)
    assert (first.code, "1 of 4 inputs failed" in first.err) == (2, True)
    assert [row["outcome"] for row in rows] == ["done", "failed", "done", "done"]
    assert [row["absent"] for row in rows] == ["1", "", "1", "1"]
    assert "bad.png is not a video" in rows[1]["message"]
    assert rows[3]["folder"] == "'=sum"
    written = {path: path.stat().st_mtime_ns for path in out.glob("*/track.csv")}
    assert len(written) == 3

    inputs[1].write_bytes(good)
    cv2.imwrite(str(inputs[3]), np.ones((60, 80), np.uint8))
    cli("batch", "track", *inputs, "--out", out, "--jobs", 1)
    rows = summary_of(out)
    assert [row["outcome"] for row in rows] == ["skipped", "done", "skipped", "done"]
    [changed] = [path for path, then in written.items() if path.stat().st_mtime_ns != then]
    assert (changed.parent / "earlier-1" / "track.csv").stat().st_mtime_ns == written[changed]

    cli("batch", "track", *inputs, "--out", out, "--jobs", 1, "--causal")
    assert all("other options" in row["message"] for row in summary_of(out))


def test_the_printed_table_is_rounded_and_has_no_empty_column(cli, tmp_path):
    cli("simulate", "clip", "--out", tmp_path, "--seed", 3, "--frames", 20, "--fps", 7)
    printed = cli("batch", "track", tmp_path / "clip.dcm", "--out", tmp_path / "out", "--no-report")
    shown = dict(zip(*map(str.split, printed.out.splitlines()), strict=False))
    [row] = summary_of(tmp_path / "out")
    assert shown["path_length_mm"] == f"{float(row['path_length_mm']):.2f}"
    assert "final_error_mm" in row.keys() - shown.keys()


def test_volumes(cli, tmp_path):
    cli("simulate", "volume", "--out", tmp_path, "--count", 0, "--slice-mm", 4)
    out = tmp_path / "out"
    assert cli("batch", "locate", tmp_path / "volume.nrrd", "--out", out, "--no-report").code == 0
    assert [(row["folder"], row["needles"]) for row in summary_of(out)] == [("volume", "0")]


def test_a_bad_option_is_refused_once(cli, tmp_path):
    done = cli("batch", "track", "a", "b", "--out", tmp_path / "out", "--method", "mlp-kalman")
    assert (done.code, done.err.count("--entry"), [*tmp_path.iterdir()]) == (2, 1, [])


def test_a_process_that_dies_takes_no_other_task_with_it():
    assert dict(in_processes(math.sqrt, [4, -1, 9], 1)) == {4: 2, -1: None, 9: 3}


def test_a_manifest_gives_each_recording_its_own_options(cli, tmp_path):
    for name in "abc":
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.zeros((60, 80), np.uint8))
    (tmp_path / "m.csv").write_text(
        "input;spacing;--causal;probe-at\na;0.2,0.3;yes;\nb.png;;;left\n"
    )
    given = tmp_path / "a.png", tmp_path / "c.png", "--manifest", tmp_path / "m.csv", "--jobs", 1
    assert cli("batch", "track", *given, "--spacing", 0.5, "--out", tmp_path / "out").code == 0
    chosen = [Track.load(tmp_path / "out" / name).header.settings for name in "abc"]
    assert [(each.spacing_mm, each.causal, each.probe_at) for each in chosen] == [
        ((0.2, 0.3), True, None),
        ((0.5, 0.5), False, "left"),
        ((0.5, 0.5), False, None),
    ]
