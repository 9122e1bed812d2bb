import json
import socket
import struct
import time

import numpy as np
import pytest

from needletrace import Tracker, TrackSettings, track_live
from needletrace.core.clip import Frame
from needletrace.io.igtl.content import read_string, string_message
from needletrace.io.igtl.framing import Decoder, Message, encode
from needletrace.io.streams.inbox import Arrival, Inbox
from needletrace.io.track_files import COLUMNS
from needletrace.live.server import Server
from needletrace.simulation.clip import ClipSettings, simulate_clip


def origin_of(transform):
    return struct.unpack(">12f", transform.content)[9:]


def test_every_client_gets_the_tip_with_the_image_s_timestamp(scanner, start, picture):
    session = start(scanner.address)
    clients = session.connect(), session.connect()
    scanner.send(scanner.image(picture((100, 60))))
    for client in clients:
        answer = client.answer(scanner.timestamp)
        status = answer["NeedleStatus"]
        assert origin_of(answer["NeedleTip"]) == pytest.approx((20, 12, 0), abs=0.2)
        assert status.items() >= {"status": "seen", "units": "mm", "point": "cross-section"}.items()
        assert set(COLUMNS) <= status.keys()


def test_an_uncertain_tip_is_sent_under_its_own_name_with_the_reason(scanner, start, picture):
    client = start(scanner.address).connect()
    scanner.send(scanner.image(picture((100, 60)), spacing_mm=3))
    answer = client.answer(scanner.timestamp)
    assert answer.keys() == {"NeedleTipUncertain", "NeedleStatus"}
    assert origin_of(answer["NeedleTipUncertain"]) == pytest.approx((300, 180, 0), abs=3)
    status = answer["NeedleStatus"]
    assert (status["status"], status["reason"]) == ("uncertain", "vague")


def test_a_spacing_of_one_means_pixels(scanner, start, picture):
    client = start(scanner.address).connect()
    scanner.send(scanner.image(picture((100, 60)), spacing_mm=1))
    answer = client.answer(scanner.timestamp)
    assert origin_of(answer["NeedleTip"]) == pytest.approx((100, 60, 0), abs=1)
    assert (answer["NeedleStatus"]["units"], answer["NeedleStatus"]["tip_x_mm"]) == ("px", None)


def test_when_frames_stop_no_tip_is_sent(scanner, start, picture):
    client = start(scanner.address).connect()
    scanner.send(scanner.image(picture()))
    client.answer(scanner.timestamp)
    for message in client.read(), client.read():
        status = json.loads(read_string(message))
        assert (status["status"], status["tip_x_px"]) == ("no-signal", None)


def test_a_frozen_screen_is_no_signal(scanner, start, picture, monkeypatch):
    monkeypatch.setattr("needletrace.tracking.frame_checks.FROZEN_S", 0.01)
    session, statuses = start(scanner.address), []
    for seed in 0, 0, 1:
        scanner.send(scanner.image(picture(seed=seed)))
        statuses.append(session.next(lambda update: update.timestamp == scanner.timestamp).status)
        time.sleep(0.02)
    assert statuses == ["seen", "no-signal", "seen"]


def test_it_gives_what_the_tracker_gives(scanner, start):
    clip = simulate_clip(3, ClipSettings(frames=12, size_px=(240, 200))).clip
    session, tracker = start(scanner.address, TrackSettings()), Tracker(spacing_mm=0.25)
    for index, frame in enumerate(clip):
        scanner.send(scanner.image(frame.pixels, 0.25))
        live, offline = session.next().estimate, tracker.update(frame.pixels, index * 0.04)
        assert (live.frame, live.status) == (index, offline.status)
        assert live.confidence == pytest.approx(offline.confidence, abs=1e-3)
        assert (live.tip_mm or ()) == pytest.approx(offline.tip_mm or (), abs=1e-2)


def test_it_carries_on_past_every_broken_message(scanner, start, picture, monkeypatch):
    monkeypatch.setattr("needletrace.io.streams.igtl.QUIET_S", 0.2)
    session, elsewhere = start(scanner.address), scanner.image(picture((50, 100)))
    scanner.send(encode(Message("NOVELTY", "Unknown", 0, b"12345")))
    scanner.send(encode(Message("IMAGE", "Image", 0, b"too short")))
    for broken in (
        elsewhere[:-1] + b"\xff",
        struct.pack(">H12s20sQQQ", 1, b"IMAGE", b"Image", 0, 2**62, 0),
        elsewhere[: len(elsewhere) // 2],
    ):
        scanner.send(broken + scanner.image(picture()))
        update = session.next()
        assert update.timestamp == scanner.timestamp
        assert update.estimate.tip_px == pytest.approx((100, 60), abs=1)
    scanner.send(struct.pack(">H12s20sQQQ", 1, b"IMAGE", b"Image", 0, 10**7, 0))
    session.next(lambda update: update.damaged == 5)
    scanner.send(scanner.image(picture()))
    assert session.next().timestamp == scanner.timestamp


def test_it_reconnects_and_forgets(scanner, start, picture):
    session = start(scanner.address)
    scanner.send(scanner.image(picture()))
    assert session.next().status == "seen"
    scanner.send(scanner.image(picture())[:1000])
    scanner.hang_up()
    scanner.send(scanner.image(picture(None)))
    assert session.next().status == "absent"


@pytest.mark.parametrize(("size", "spacing_mm"), [((240, 160), 0.2), ((200, 160), 0.3)])
def test_a_new_size_or_depth_starts_afresh(scanner, start, picture, size, spacing_mm):
    session = start(scanner.address)
    scanner.send(scanner.image(picture()))
    session.next()
    scanner.send(scanner.image(picture((40, 120), size=size), spacing_mm))
    assert session.next().estimate.tip_mm == pytest.approx(
        (40 * spacing_mm, 120 * spacing_mm), abs=0.3
    )
    assert "afresh" in session.notices[-1]


def test_a_named_device_is_the_only_one_followed(scanner, start, picture):
    session = start(f"{scanner.address}/Probe")
    scanner.send(scanner.image(picture((50, 100)), device="Webcam"))
    session.next(lambda update: "from 'Webcam', not 'Probe'" in update.reason)
    scanner.send(scanner.image(picture(), device="Probe"))
    assert session.next().estimate.tip_px == pytest.approx((100, 60), abs=1)


def test_a_robot_s_depth_reaches_the_tracker(scanner, start, picture, until, monkeypatch):
    given, update = [], Tracker.step

    def spy(tracker, frame):
        given.append(frame.depth_mm)
        return update(tracker, frame)

    def depth_at_next_frame():
        scanner.send(scanner.image(picture(seed=len(given))))
        session.next()
        return given[-1]

    monkeypatch.setattr(Tracker, "step", spy)
    session = start(scanner.address)
    robot = session.connect()
    robot.link.sendall(b"junk" * 30 + encode(string_message("NeedleDepth", 0, " 12.5 ")))
    assert until(depth_at_next_frame) == 12.5
    monkeypatch.setattr("needletrace.io.streams.inbox.DEPTH_LIFE_S", 0)
    assert depth_at_next_frame() is None


def test_the_newest_frame_wins_and_the_rest_are_counted():
    inbox = Inbox()
    for time_s in 1, 2, 3:
        inbox.put(Arrival(Frame(np.zeros(0), time_s)))
    inbox.end()
    assert (inbox.take(0).frame.time_s, inbox.skipped) == (3, 2)
    with pytest.raises(EOFError):
        inbox.take(0)


def test_a_frame_that_waited_long_is_not_the_present():
    inbox = Inbox()
    inbox.put(Arrival(Frame(np.zeros(0), 0), arrived_s=time.perf_counter() - 5))
    assert (inbox.take(0), inbox.skipped) == (None, 1)


def test_a_client_that_stops_reading_holds_up_nobody(until):
    with Server("127.0.0.1", 0, lambda message: None) as server:
        stalled, reading = (socket.create_connection(server.address, 30) for _ in range(2))
        socket.create_connection(server.address).close()
        until(lambda: server.client_count == 2)
        decoder = Decoder()
        for count in range(3000):
            server.send([string_message("Big", count, "x" * 5000)])
            while not (messages := list(decoder.feed(reading.recv(2**16)))):
                pass
            assert [message.timestamp for message in messages] == [count]

        # When it reads again it finds whole messages, few old ones, and then the present.
        decoder, backlog = Decoder(), []
        while not backlog or backlog[-1].device != "New":
            server.send([string_message("New", 0, "")])
            backlog += decoder.feed(stalled.recv(2**16))
        assert len(backlog) < 300
        assert decoder.faults == 0
        stalled.close()
        reading.close()


def test_a_camera_is_opened_again_when_it_drops(picture, monkeypatch):
    frames = [[picture((100, 60))], [], [picture((40, 120))]]

    class Grabber:
        def __init__(self, number):
            assert number == 2
            self._frames = frames.pop(0) if frames else []

        def isOpened(self):
            return True

        def read(self):
            return (True, np.dstack([self._frames.pop()] * 3)) if self._frames else (False, None)

        def release(self):
            pass

    monkeypatch.setattr("cv2.VideoCapture", Grabber)
    for update in track_live("camera:2", TrackSettings(view="out-of-plane", spacing_mm=(0.2, 0.1))):
        if update.estimate and update.estimate.tip_px[0] < 50:
            break
    assert (update.status, update.units) == ("seen", "mm")
    assert update.pose[:, 3] == pytest.approx([8, 12, 0], abs=0.2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["igtl://"], "no address"),
        (["igtl://127.0.0.1:port"], "no address"),
        (["camera:front"], "names no camera"),
        (["missing.mp4"], "does not exist"),
    ],
)
def test_a_bad_source_is_one_message(cli, arguments, cause):
    outcome = cli("live", *arguments)
    assert (outcome.code, len(outcome.err.splitlines())) == (2, 1)
    assert cause in outcome.err


def test_a_port_in_use_is_one_message(cli, scanner, tmp_path):
    outcome = cli("live", scanner.address, "--serve", scanner.port, "--out", tmp_path / "out")
    assert (outcome.code, len(outcome.err.splitlines())) == (2, 1)
    assert "another program uses it" in outcome.err
    assert not any(tmp_path.iterdir())
