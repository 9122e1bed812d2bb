import json
from dataclasses import replace

import numpy as np
import pytest

from needletrace import Estimate, InputError, TrackSettings
from needletrace.core.clip import Clip, Frame
from needletrace.io.recordings.depths import with_depths
from needletrace.io.track_files import TrackHeader, TrackWriter, read_track, write_track

HEADER = TrackHeader(TrackSettings((1.0, 2.0), (0.2, 0.1), causal=True), "*.mp4", "f00d")
SHAFT = np.array([[10.5, 20.0], [0.0, 3.25]])
SEEN = Estimate(
    1, "seen", 0.9, "=b.png", 0.04, (10.5, 20.0), (2.1, 2.0), 3.0, -45.0, 9, 2, -1, 0.01
)


def test_columns_and_values(tmp_path):
    absent = Estimate(0, "absent", 0.0, reason="no-needle")
    write_track(tmp_path, HEADER, [absent, replace(SEEN, shaft_px=SHAFT)])
    assert (tmp_path / "track.csv").read_text().splitlines() == [
        "frame,source,time_s,status,tip_x_px,tip_y_px,tip_x_mm,tip_y_mm,tip_r95_px,angle_deg,"
        "length_px,length_mm,speed_mm_s,curvature_per_mm,confidence,reason,"
        "world_x_mm,world_y_mm,world_z_mm,entry_x_px,entry_y_px,tip_r95_mm,"
        "curvature_r95_per_mm,deflection_mm,target_distance_mm,target_miss_mm",
        "0,,,absent,,,,,,,,,,,0.0,no-needle,,,,,,,,,,",
        "1,'=b.png,0.04,seen,10.5,20.0,2.1,2.0,3.0,-45.0,9,2,-1,0.01,0.9,,,,,0.0,3.25,,,,,",
    ]
    header, (first, seen) = read_track(tmp_path)
    assert (header, first, replace(seen, shaft_px=None)) == (
        HEADER,
        absent,
        SEEN,
    )
    assert np.array_equal(seen.shaft_px, SHAFT)


def test_files_are_whole_after_every_flush(tmp_path):
    with TrackWriter(tmp_path, HEADER) as writer:
        assert read_track(tmp_path) == (HEADER, [])
        writer.add(SEEN)
        writer.flush()
        assert read_track(tmp_path) == (HEADER, [SEEN])
        writer.warnings.append("Late news.")
    assert read_track(tmp_path)[0].warnings == ("Late news.",)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "Update needletrace"),
        ({"frames": [{"frame": 1, "shaft_px": [1, 2, 3]}]}, "damaged"),
        ({"settings": {"spacing_mm": "wide"}}, "damaged"),
        ({"settings": {"spacing_mm": [0, 1]}}, "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, change, cause):
    write_track(tmp_path, HEADER, [SEEN])
    path = tmp_path / "track.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        read_track(tmp_path)


def depths_from(folder, text, timed=True):
    (folder / "depths.csv").write_text(text)
    frames = [Frame(SHAFT, index / 2 if timed else None, f"{index}.png") for index in range(4)]
    clip = with_depths(Clip(lambda: iter(frames)), folder / "depths.csv")
    return [frame.depth_mm for frame in clip]


@pytest.mark.parametrize(
    ("text", "depths_mm"),
    [
        ("frame,depth_mm\n0,5\n1,\n2,7.5\n", [5, None, 7.5, None]),
        ("source,depth_mm\n3.png,-1\n", [None, None, None, -1]),
        ("time_s,depth_mm\n1,10\n0,0\n", [0, 5, 10, None]),
        ("time_s,speed_mm_s\n0,4\n1,4\n1.5,0\n", [0, 2, 4, 5]),
    ],
)
def test_depth_logs(tmp_path, text, depths_mm):
    assert depths_from(tmp_path, text) == depths_mm


def test_a_depth_log_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match="covers no frame"):
        depths_from(tmp_path, "time_s,depth_mm\n1700000000,1\n1700000009,2\n")
    with pytest.raises(InputError, match="Give --fps"):
        depths_from(tmp_path, "time_s,depth_mm\n0,1\n", timed=False)
