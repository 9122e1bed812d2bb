"""ROS 1 and ROS 2 bags, through rosbags."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from needletrace.core.arrays import Pixels
from needletrace.core.clip import Clip, Frame
from needletrace.core.errors import InputError
from needletrace.core.images import check_size
from needletrace.io.rasters.header import damaged

_KINDS = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
# Where the luma is in each pair of bytes.
_LUMA = {"yuv422": 1, "uyvy": 1, "yuv422_yuy2": 0, "yuyv": 0}


def open_bag(path: Path, topic: str | None = None) -> Clip:
    """Frames are timed by their stamps, or by their arrival where those do not run."""
    if not find_spec("rosbags"):
        raise InputError(
            f'{path} is a ROS bag, which needs an extra. Run pip install ".[ros]" in a clone.'
        )
    with _opened(path) as bag:
        counts = {
            name: each.msgcount
            for name, each in bag.topics.items()
            if each.msgtype in _KINDS and each.msgcount
        }
    chosen = [name for name in counts if topic is None or name.strip("/") == topic.strip("/")]
    if len(chosen) != 1:
        cause = (
            f"has no images on {topic}"
            if topic
            else "has several image topics"
            if counts
            else "has no images"
        )
        remedy = (
            f"Give --topic one of: {', '.join(counts)}"
            if counts
            else "Record an Image or CompressedImage topic"
        )
        raise InputError(f"{path} {cause}. {remedy}.")

    def messages() -> Iterator[tuple[Any, int, int]]:
        with _opened(path) as bag:
            for link, arrived_ns, data in bag.messages(bag.topics[chosen[0]].connections):
                message = bag.deserialize(data, link.msgtype)
                yield (
                    message,
                    message.header.stamp.sec * 10**9 + message.header.stamp.nanosec,
                    arrived_ns,
                )

    (_, first_ns, arrived_ns), *others = islice(messages(), 5)
    is_stamped = not others or others[-1][1] > first_ns
    zero_ns = first_ns if is_stamped else arrived_ns

    def read_frames() -> Iterator[Frame]:
        last_ns = zero_ns
        for message, stamp_ns, arrived_ns in messages():
            if (time_ns := stamp_ns if is_stamped else arrived_ns) < last_ns:
                raise InputError(
                    f"{path} has images whose stamps run backwards. Sort or split the bag."
                )
            last_ns = time_ns
            yield Frame(_pixels(message, path), (time_ns - zero_ns) / 1e9)

    return Clip(read_frames, None, counts[chosen[0]], start_s=zero_ns / 1e9)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """rosbags meets a broken file with almost any error."""
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
            yield bag
    except InputError, PermissionError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is cut off, damaged or not named as a bag (.bag, .db3 or .mcap). "
            "Reindex it, or copy it again."
        ) from error


def _pixels(message: Any, path: Path) -> Pixels:
    if not hasattr(message, "encoding"):
        from needletrace.io.recordings.picture import decoded_picture  # Pillow is slow to import.

        return decoded_picture(message.data.tobytes(), path)
    check_size(message.width, message.height, path)
    encoding = message.encoding.lower()
    if encoding in _LUMA:
        sample, channels = "u1", 2
    elif plain := re.fullmatch(r"(mono|rgba?|bgra?)(8|16)", encoding):
        sample, channels = f"u{int(plain[2]) // 8}", _CHANNELS[plain[1]]
    elif typed := re.fullmatch(r"(8|16|32|64)([usf])c([134])", encoding):
        sample, channels = f"{typed[2].replace('s', 'i')}{int(typed[1]) // 8}", int(typed[3])
    else:
        raise InputError(
            f"{path} has images with the encoding {encoding[:20]}. Record them as mono8."
        )
    dtype = np.dtype("<>"[bool(message.is_bigendian)] + sample)
    if (
        len(message.data) != message.height * message.step
        or message.step < message.width * channels * dtype.itemsize
    ):
        raise damaged(path)
    rows = message.data.reshape(message.height, -1)[:, : message.width * channels * dtype.itemsize]
    pixels = rows.copy().view(dtype).reshape(message.height, message.width, channels)
    if encoding in _LUMA:
        return pixels[..., _LUMA[encoding]]
    return pixels[..., 2::-1].copy() if encoding.startswith("bgr") else pixels
