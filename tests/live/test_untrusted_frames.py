"""Frames that come late, from another device, or with a pose that the sender has disowned."""

import struct
import time

import numpy as np
import pytest

from needletrace import Track, TrackSettings, track
from needletrace.io.igtl.content import image_message
from needletrace.io.igtl.framing import Decoder, encode, to_timestamp

POSE = np.array([[0, 0.2, 0, 30], [0.2, 0, 0, -10], [0, 0, -1, 5]])


def from_plus(pixels, time_s, device="Image_Reference", pose=POSE, **metadata):
    """A version 2 IMAGE with metadata, whose checksum is left at 0."""
    content = image_message(device, 0, pixels, pose).content
    sizes = b"".join(struct.pack(">HHI", len(key), 3, len(text)) for key, text in metadata.items())
    table = struct.pack(">H", len(metadata)) + sizes
    texts = "".join(key + text for key, text in metadata.items()).encode()
    body = struct.pack(">HHII", 12, len(table), len(texts), 0) + content + table + texts
    return (
        struct.pack(">H12s20sQQQ", 2, b"IMAGE", device.encode(), to_timestamp(time_s), len(body), 0)
        + body
    )


@pytest.mark.parametrize(
    ("marker", "is_needed"), [("Probe", True), ("Reference", True), ("Stylus", False)]
)
def test_a_lost_marker_gives_no_pose(scanner, start, picture, marker, is_needed):
    session = start(scanner.address)
    robot, statuses = (
        session.connect(),
        {f"{each}ToTrackerTransformStatus": "OK" for each in ("Probe", "Reference", "Stylus")},
    )
    scanner.send(from_plus(picture(), 50, **statuses))
    good = robot.answer(to_timestamp(50))
    assert good.keys() == {"NeedleTip", "NeedleTipToReference", "NeedleStatus"}
    world_mm = [good["NeedleStatus"][f"world_{axis}_mm"] for axis in "xyz"]
    assert world_mm == pytest.approx([42, 10, 5], abs=0.2)

    scanner.send(
        from_plus(
            picture(seed=1), 50.5, **statuses | {f"{marker}ToTrackerTransformStatus": "OUT_OF_VIEW"}
        )
    )
    lost = robot.answer(to_timestamp(50.5))
    assert ("NeedleTip" in lost, lost["NeedleStatus"]["reason"]) == (
        (False, "pose-invalid") if is_needed else (True, "")
    )
    assert (lost["NeedleStatus"]["world_x_mm"] is None) == is_needed


@pytest.mark.parametrize("disowned", [np.eye(3, 4), POSE], ids=["identity", "last known"])
def test_options_outlast_a_start_with_the_marker_lost(scanner, start, picture, disowned):
    settings = TrackSettings(view="out-of-plane", target_px=(100, 110))
    session, distances_mm = start(scanner.address, settings), []
    for at, (pose, status) in enumerate([(disowned, "MISSING"), (POSE, "OK"), (2 * POSE, "OK")]):
        scanner.send(
            from_plus(picture(seed=at), 1 + at, pose=pose, ProbeToTrackerTransformStatus=status)
        )
        distances_mm.append(session.next().estimate.target_distance_mm)
    assert distances_mm[1:] == [pytest.approx(10, abs=0.2), None]
    assert "--target" in session.notices[-1]


def test_the_sender_is_greeted_in_version_2(scanner, start, picture):
    start(scanner.address)
    scanner.send(from_plus(picture(), 1))
    greeting = scanner._link.recv(72)
    assert greeting[:2] == b"\0\2" and [each.kind for each in Decoder().feed(greeting)] == [
        "GET_STATUS"
    ]


def test_frames_that_fall_behind_are_not_seen(scanner, start, picture, monkeypatch):
    monkeypatch.setattr("needletrace.io.streams.igtl.LATE_S", 0.2)
    session, answers = start(scanner.address), []
    for seed, (wait_s, time_s) in enumerate([(0, 1), (0.3, 1.01), (0, 100)]):
        time.sleep(wait_s)
        scanner.send(from_plus(picture(seed=seed), time_s))
        answers.append(session.next().reason)
    assert answers == ["", "late", ""]


def test_a_second_device_never_takes_over(scanner, start, picture, monkeypatch):
    monkeypatch.setattr("needletrace.io.streams.igtl._OTHER_DEVICE_WAIT_S", 0)
    session = start(scanner.address)
    scanner.send(scanner.image(picture()))
    session.next()
    scanner.send(encode(image_message("Other", 0, picture((40, 40)), POSE)))
    time.sleep(0.1)
    scanner.send(scanner.image(picture(seed=1)))
    assert session.next().timestamp == scanner.timestamp


def test_a_recording_keeps_the_poses_and_the_sender_s_clock(scanner, start, picture, tmp_path):
    session = start(scanner.address, out=tmp_path)
    for at, status in enumerate(["OK", "MISSING", "OK"]):
        scanner.send(
            from_plus(picture(seed=at), 500 + at / 4, ProbeToTrackerTransformStatus=status)
        )
        session.next()
    session.close()
    again = track(
        tmp_path / "frames.igs.mhd", view="out-of-plane", causal=True, pose_frame="Reference"
    )
    assert again.world_mm == pytest.approx(Track.load(tmp_path).world_mm, abs=0.01, nan_ok=True)
    assert np.isnan(again.world_mm[:, 0]).tolist() == [False, True, False]
    assert "Seq_Frame0002_Timestamp = 500.5" in (tmp_path / "frames.igs.mhd").read_text()
