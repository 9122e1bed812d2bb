import json
import subprocess
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import needletrace
from needletrace import InputError

GREY = np.arange(3 * 24 * 32).reshape(3, 24, 32).astype(np.uint8)
ENCODED = {
    "mono8": lambda grey: grey,
    "bgr8": lambda grey: np.dstack([grey] * 3),
    "mono16": lambda grey: (grey.astype(int) * 257).astype(">u2"),
    "yuv422": lambda grey: np.dstack([grey * 0 + 128, grey]),
    "png": lambda grey: cv2.imencode(".png", grey)[1],
}


def write_bag(path, encoding, topics=("/us/image",)):
    is_old = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_old else Stores.LATEST)
    kind = f"sensor_msgs/msg/{'Compressed' * (encoding == 'png')}Image"
    with rosbag1.Writer(path) if is_old else rosbag2.Writer(path, version=8) as bag:
        for topic in topics:
            link = bag.add_connection(topic, kind, typestore=store)
            for at, (grey, nanos) in enumerate(
                zip(GREY, (0, 40_000_000, 110_000_000), strict=True)
            ):
                stamp = store.types["builtin_interfaces/msg/Time"](1_700_000_000, nanos)
                header = store.types["std_msgs/msg/Header"](*[at] * is_old, stamp, "")
                data = np.frombuffer(ENCODED[encoding](grey).tobytes(), np.uint8)
                fields = ("png",) if encoding == "png" else (24, 32, encoding, 1, len(data) // 24)
                pack = store.serialize_ros1 if is_old else store.serialize_cdr
                bag.write(
                    link, 10**18 + at * 10**9, pack(store.types[kind](header, *fields, data), kind)
                )
    return path


@pytest.mark.parametrize("encoding", ENCODED)
@pytest.mark.parametrize("name", ["one.bag", "two"])
def test_a_bag_gives_its_pixels_and_stamps(tmp_path, name, encoding):
    frames = list(needletrace.open_clip(write_bag(tmp_path / name, encoding)))
    assert np.array_equal([each.pixels for each in frames], GREY)
    assert [each.time_s for each in frames] == pytest.approx([0, 0.04, 0.11])


def test_a_topic_must_be_plain(tmp_path):
    bag = write_bag(tmp_path / "a.bag", "mono8", ["/us", "/camera"])
    for topic, cause in (None, "several image topics"), ("/probe", "no images on /probe"):
        with pytest.raises(InputError, match=f"{cause}.*--topic.*/camera"):
            needletrace.track(bag, topic=topic)
    assert len(needletrace.track(bag, topic="us")) == 3


def test_a_cut_bag_is_refused(tmp_path):
    bag = write_bag(tmp_path / "a.bag", "mono8")
    bag.write_bytes(bag.read_bytes()[:6000])
    with pytest.raises(InputError, match="cut off"):
        needletrace.track(bag)


def test_a_missing_extra_is_named(tmp_path, tracked, monkeypatch):
    bag = write_bag(tmp_path / "a.bag", "mono8")
    for module in "io.recordings.ros_bag", "jobs.export":
        monkeypatch.setattr(f"needletrace.{module}.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\[ros\]"):
        needletrace.track(bag)
    with pytest.raises(InputError, match=r"\[export\]"):
        needletrace.export(tracked, tmp_path / "a.mp4")


def test_the_video_is_h264_with_every_frame_at_its_time(tracked, tmp_path):
    needletrace.export(tracked, tmp_path / "a.mp4")
    with av.open(tmp_path / "a.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        frames = list(file.decode(video=0))
    assert [each.time for each in frames] == pytest.approx(tracked.time_s, abs=1e-3)
    x, y = np.rint(tracked[60].tip_px).astype(int)
    assert (
        np.ptp(frames[60].to_ndarray(format="rgb24")[y - 9 : y + 9, x - 9 : x + 9], axis=2).max()
        > 80
    )


def test_a_still_and_plots_are_written_and_replace_nothing(tracked, tmp_path):
    for name in "a.png", "a.svg":
        needletrace.export(tracked, tmp_path / name)
        with pytest.raises(InputError, match="overwrite"):
            needletrace.export(tracked, tmp_path / name)
    assert cv2.imread(str(tmp_path / "a.png")).shape[1] == 1600
    words = " ".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext()).lower()
    assert all(word in words for word in ("time", "speed", "mm"))
    with pytest.raises(InputError, match="no form to export"):
        needletrace.export(tracked, tmp_path / "a.gif")


def test_a_volume_that_has_moved_is_exported_from_its_new_place(cli, tmp_path):
    cli("simulate", "volume", "--out", tmp_path / "a", "--count", 2, "--slice-mm", 4)
    cli("locate", tmp_path / "a/volume.nrrd", "--out", tmp_path / "result", "--no-report")
    moved = (tmp_path / "a/volume.nrrd").rename(tmp_path / "moved.nrrd")
    export = "export", tmp_path / "result", "--out", tmp_path / "a.png"
    assert "--input" in cli(*export).err
    assert cli(*export, "--input", moved).code == 0


def test_ffprobe_reads_the_video(tracked, tmp_path, program):
    needletrace.export(tracked, tmp_path / "a.mp4")
    call = [program("ffprobe", "ffmpeg"), "-v", "error", "-count_frames", "-show_streams"]
    done = subprocess.run([*call, "-of", "json", tmp_path / "a.mp4"], capture_output=True)
    [video] = json.loads(done.stdout)["streams"]
    assert (video["codec_name"], int(video["nb_read_frames"])) == ("h264", len(tracked))
    assert float(video["duration"]) == pytest.approx(len(tracked) / 20, abs=0.06)
    assert not done.stderr
