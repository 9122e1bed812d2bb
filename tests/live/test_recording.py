import errno
import signal
import subprocess
import sys
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import cv2
import numpy as np
import pytest
import SimpleITK as sitk

import needletrace
from needletrace import Track, TrackSettings, track_live
from needletrace.io.recordings.reopening import reopen
from needletrace.io.recordings.sequence_writer import SequenceWriter

OUT_OF_PLANE = "--view", "out-of-plane"


@pytest.fixture
def recording(tmp_path, picture):
    (folder := tmp_path / "clip").mkdir()
    for index in range(6):
        cv2.imwrite(folder / f"{index}.png", picture((100 + index, 60), seed=index))
    return folder


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_what_is_left_opens_in_review(scanner, picture, tmp_path, until, ending):
    out = tmp_path / "out"
    # A shell that starts tests in the background has them ignore Ctrl-C.
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from needletrace.cli.main import main; main()"
    )
    command = [sys.executable, "-c", code, "live", scanner.address, "--out", out, *OUT_OF_PLANE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            for count in range(1, 4):
                scanner.send(scanner.image(picture(seed=count)))
                table = out / "track.csv"
                until(lambda: table.exists() and table.read_text().count("\n") > count)  # noqa: B023
            process.send_signal(ending)
            _, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert b"Traceback" not in errors
    assert (process.returncode == 0) == (out / "report.html").exists() == (ending == signal.SIGINT)
    track = Track.load(out)
    frames = list(reopen(track.header))
    assert track.time_s == pytest.approx([0, 0.04, 0.08], abs=1e-4)
    assert [frame.time_s for frame in frames] == pytest.approx(track.time_s)
    assert np.array_equal(frames[2].pixels, picture(seed=3))
    assert "cross-section" in track.warnings[0]
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    with needletrace.review(out) as address, browser.open(address) as page:
        assert page.status == 200


def test_a_new_size_gets_a_part_of_its_own(scanner, start, picture, tmp_path):
    session = start(scanner.address, out=tmp_path)
    for size in (200, 160), (240, 160), (240, 160):
        scanner.send(scanner.image(picture(size=size)))
        session.next()
    session.close()
    assert (len(Track.load(tmp_path)), len(Track.load(tmp_path / "part-2"))) == (1, 2)
    image = sitk.ReadImage(tmp_path / "part-2" / "frames.igs.mhd")
    assert (image.GetSize(), image.GetSpacing()[0]) == ((240, 160, 2), pytest.approx(0.2))


def test_a_name_in_the_margin_is_not_recorded(scanner, start, picture, tmp_path):
    screen = np.zeros((480, 640), np.uint8)
    screen[80:440, 120:520] = picture(size=(400, 360))
    cv2.putText(screen, "DOE, JANE  4711", (10, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255)
    session = start(scanner.address, out=tmp_path)
    scanner.send(scanner.image(screen))
    session.next()
    session.close()
    [frame] = reopen(Track.load(tmp_path).header)
    assert not frame.pixels[:60].any()
    assert np.array_equal(frame.pixels[60:], screen[60:])


def test_a_replay_ends_by_itself_and_is_replaced_only_when_asked(cli, recording, tmp_path):
    command = "live", recording, "--fps", 100, "--out", tmp_path / "out", *OUT_OF_PLANE
    assert cli(*command).code == 0
    assert Track.load(tmp_path / "out").tip_px[-1] == pytest.approx((105, 60), abs=3)
    assert "--overwrite" in cli(*command).err
    assert cli(*command, "--overwrite").code == 0
    again = "live", tmp_path / "out" / "frames.igs.mhd", "--out", tmp_path / "out", "--overwrite"
    assert "is an input" in cli(*again).err
    (tmp_path / "out" / "corrections.json").write_text("{}")
    assert "corrections" in cli(*command, "--overwrite").err


def test_a_full_disk_stops_the_recording_but_not_the_tracking(recording, tmp_path, monkeypatch):
    add = SequenceWriter.add

    def add_once(writer, frame):
        if frame.time_s:
            raise OSError(errno.ENOSPC, "No space left on device")
        add(writer, frame)

    monkeypatch.setattr(SequenceWriter, "add", add_once)
    settings, updates = TrackSettings(view="out-of-plane", fps=10), []
    with pytest.raises(OSError, match="No space"):
        updates.extend(track_live(recording, settings, out=tmp_path / "out"))
    assert [update for update in updates if update.estimate][-1].estimate.time_s == pytest.approx(
        0.5
    )
    assert len(list(reopen(Track.load(tmp_path / "out").header))) == 1
