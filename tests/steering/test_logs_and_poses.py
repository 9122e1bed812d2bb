import json

import numpy as np
import pytest

import needletrace
from needletrace import InputError, SteerableNeedle, SteeringSettings, TrackSettings


def write_log(path, header, rows):
    np.savetxt(path, rows, "%.4f", ",", header=header, comments="")
    return path


@pytest.mark.parametrize("axes", [2, 3])
def test_a_sensors_lag_and_registration_are_fitted(tracked, insertion, tmp_path, cli, axes):
    turn = np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
    turn = turn[[2, 0, 1]] if axes == 3 else turn
    sensed_mm = np.array([each.tip_mm for each in insertion[1]]) @ turn.T + (200, -40, 7)
    rows = np.column_stack([np.arange(len(sensed_mm)) / 20 - 0.15, sensed_mm[:, :axes]])
    log = write_log(tmp_path / "sensor.csv", "time_s,x_mm,y_mm,z_mm"[: 6 + 5 * axes], rows)
    tracked.save(tmp_path / "out", report=False)
    score = json.loads(cli("evaluate", tmp_path / "out", "--labels", log, "--json").out)
    assert score["lag_s"] == pytest.approx(0.15, abs=0.03)
    assert np.array(score["rotation"])[:2] == pytest.approx(turn.T[:2], abs=0.03)
    assert score["tip_error_mean"] < 0.6
    assert "lag by" in cli("evaluate", tmp_path / "out", "--labels", log).out


def test_a_log_of_another_time_is_refused(tracked, tmp_path):
    log = write_log(tmp_path / "log.csv", "time_s,x_mm,y_mm", np.arange(900, 960).reshape(-1, 3))
    with pytest.raises(InputError, match="does not overlap"):
        needletrace.evaluate(tracked, log)


def test_a_depth_log_may_have_any_zero(insertion, tmp_path):
    pixels, truths = insertion
    rows = [(1.7e9 + 3 + at / 20, each.inserted_mm) for at, each in enumerate(truths)]
    log = write_log(tmp_path / "log.csv", "time_s,depth_mm", [(1.7e9, 10), *rows])
    track = needletrace.track(pixels, spacing_mm=0.18, fps=20, depths=log)
    assert track.header.settings.depths_zero_s == pytest.approx(1.7e9 + 3, abs=0.06)
    assert "depth-disagrees" not in {each.reason for each in track.estimates}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """A tracked probe slides over a still needle. The reference is 100 mm along x."""
    folder, needle = (
        tmp_path_factory.mktemp("sweep"),
        SteerableNeedle(4, SteeringSettings(inserted_mm=50)),
    )
    lines, frames = [], []
    for at in range(24):
        (frame, truth), left = needle.step(), round(17 + 17 * np.sin(at / 5))
        frames.append(frame.pixels[:, left : left + 500])
        fields = {
            "Timestamp": 50 + at / 20,
            "ProbeToTrackerTransform": f"0 -1 0 0 1 0 0 {left * 0.18} 0 0 1 30 0 0 0 1",
            "ProbeToTrackerTransformStatus": "INVALID" if at == 20 else "OK",
            "ReferenceToTrackerTransform": "1 0 0 100 0 1 0 0 0 0 1 0 0 0 0 1",
        }
        lines += [f"Seq_Frame{at:04}_{name} = {value}\n" for name, value in fields.items()]
    head = "ObjectType = Image\nNDims = 3\nDimSize = 500 360 24\nElementType = MET_UCHAR\n"
    head += "BinaryData = True\nUltrasoundImageOrientation = MF\n" + "".join(lines)
    (folder / "a.mha").write_bytes(
        f"{head}ElementDataFile = LOCAL\n".encode() + np.stack(frames).tobytes()
    )
    (folder / "set.xml").write_text(
        '<PlusConfiguration><CoordinateDefinitions><Transform From="Image" To="Probe" '
        'Matrix="0.18 0 0 0  0 0.18 0 0  0 0 0.18 0  0 0 0 1"/>'
        "</CoordinateDefinitions></PlusConfiguration>"
    )
    return folder, (-truth.tip_mm[1] - 100, truth.tip_mm[0], 30)


@pytest.mark.parametrize("causal", [False, True])
def test_a_still_needle_stays_still_in_the_world(sweep, tmp_path, causal):
    folder, truth_mm = sweep
    track = needletrace.track(
        folder / "a.mha", pose_frame="Reference", pose_config=folder / "set.xml", causal=causal
    )
    seen_mm = track.world_mm[track.status == "seen"]
    assert len(seen_mm) >= 20
    assert track[20].reason == "pose-invalid"
    assert np.linalg.norm(seen_mm - np.median(seen_mm, axis=0), axis=1).max() < 0.6
    assert np.median(seen_mm, axis=0) == pytest.approx(truth_mm, abs=0.7)
    needletrace.export(track, tmp_path / "tips.mrk.json")
    [markup] = json.loads((tmp_path / "tips.mrk.json").read_text())["markups"]
    assert [each["position"] for each in markup["controlPoints"]] == pytest.approx(
        seen_mm, abs=0.01
    )


def test_a_replayed_sequence_gives_world_tips_too(sweep):
    folder, truth_mm = sweep
    settings = TrackSettings(pose_frame="Reference", pose_config=str(folder / "set.xml"))
    seen = [
        each for each in needletrace.track_live(folder / "a.mha", settings) if each.status == "seen"
    ]
    assert np.median([each.pose[:, 3] for each in seen], axis=0) == pytest.approx(truth_mm, abs=0.7)


def test_a_missing_transform_is_named(sweep):
    with pytest.raises(InputError, match=r"from Image to Reference.*ProbeToTracker.*--pose-config"):
        needletrace.track(sweep[0] / "a.mha", pose_frame="Reference")
