import struct
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyigtl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace import Estimate, InputError
from needletrace.io.igtl.content import image_message, read_image, read_string, string_message
from needletrace.io.igtl.framing import Decoder, Message, encode
from needletrace.live.updates import LiveUpdate, messages_for, plain_placement, tip_pose

HELLO = string_message("Greeting", 7, "hello")
OBLIQUE = np.array([[0, -0.3, 0, 10], [0.2, 0, 0, 20], [0, 0, 2, 30], [0, 0, 0, 1]])


def decoded(data):
    return list(Decoder().feed(data))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("dtype", ["u1", "<u2", "<f4"])
def test_images_from_pyigtl(version, dtype):
    pixels = np.arange(20 * 24).reshape(1, 20, 24).astype(dtype)
    sent = pyigtl.ImageMessage(pixels, OBLIQUE, device_name="Image_Reference", timestamp=12.5)
    sent.header_version, sent.metadata = version, {"Status": "OK"} if version == 2 else {}
    [message] = decoded(sent.pack())
    read, placement = read_image(message)
    assert (message.device, message.timestamp) == ("Image_Reference", 25 * 2**31)
    assert np.array_equal(read[..., 0], pixels[0])
    assert placement == pytest.approx(OBLIQUE[:3], abs=1e-5)


def test_a_frame_that_is_one_slice_of_i():
    pixels = np.arange(20 * 24, dtype=np.uint8).reshape(20, 24)
    read, placement = read_image(*decoded(pyigtl.ImageMessage(pixels, OBLIQUE).pack()))
    assert np.array_equal(read[..., 0], pixels)
    assert placement == pytest.approx(OBLIQUE[:3, [1, 2, 0, 3]], abs=1e-5)


def test_a_volume_is_no_frame():
    with pytest.raises(InputError, match="3D volume"):
        read_image(*decoded(pyigtl.ImageMessage(np.zeros((2, 20, 20), np.uint8)).pack()))


def test_our_bytes_are_those_of_pyigtl():
    theirs = pyigtl.StringMessage("hello", device_name="Greeting", timestamp=3.0)
    assert encode(replace(HELLO, timestamp=3 << 32)) == theirs.pack()


FAULTS = {
    "bad checksum": encode(HELLO)[:-1] + b"?",
    "oversized": struct.pack(">H12s20sQQQ", 1, b"IMAGE", b"Huge", 0, 2**60, 0),
    "cut in its body": encode(Message("IMAGE", "Cut", 0, bytes(100)))[:-50],
    "cut in its header": encode(HELLO)[:29],
    "unknown version": b"\0\x63" + encode(HELLO)[2:],
    "noise": np.random.default_rng(0).bytes(5000),
}


@pytest.mark.parametrize("fault", FAULTS)
@given(piece=st.integers(1, 300))
def test_a_fault_costs_no_other_message(fault, piece):
    stream = encode(HELLO) + FAULTS[fault] + 3 * encode(HELLO)
    decoder = Decoder()
    pieces = (stream[at : at + piece] for at in range(0, len(stream), piece))
    assert [message for data in pieces for message in decoder.feed(data)] == [HELLO] * 4
    assert decoder.faults == 1


@given(st.integers(0, 71), st.binary(min_size=1, max_size=6), st.integers(0, 400))
def test_any_image_header_gives_pixels_or_a_message(at, junk, length):
    message = image_message("Image", 0, np.zeros((16, 20), np.uint8), OBLIQUE[:3])
    content = (message.content[:at] + junk + message.content[at + len(junk) :])[: 500 - length]
    with suppress(InputError):
        pixels, placement = read_image(replace(message, content=content))
        assert pixels.size <= len(content)
        assert np.isfinite(placement).all()


def test_the_pose_points_along_the_needle_in_the_image_s_own_space():
    estimate = Estimate(0, "seen", 0.9, tip_px=(10, 20), angle_deg=45)
    x_axis, y_axis, z_axis, tip = tip_pose(estimate, OBLIQUE[:3], (0.2, 0.3)).T
    assert tip == pytest.approx([4, 22, 30])
    assert z_axis == pytest.approx(np.array([-1, 1, 0]) / 2**0.5)
    assert x_axis == pytest.approx([0, 0, 1])
    assert y_axis == pytest.approx(np.cross(z_axis, x_axis))


@pytest.mark.parametrize(
    ("status", "devices"),
    [("seen", ["NeedleTip"]), ("predicted", ["NeedleTipPredicted"]), ("absent", [])],
)
def test_only_a_seen_tip_is_called_the_tip(status, devices):
    estimate = Estimate(3, status, 0.5, tip_px=(1, 2) if devices else None, angle_deg=0)
    pose = tip_pose(estimate, plain_placement(None), None)
    *transforms, last = messages_for(LiveUpdate(estimate, pose, timestamp=99))
    assert [(each.device, each.timestamp) for each in transforms] == [(d, 99) for d in devices]
    assert f'"status": "{status}"' in read_string(last)
