"""The content of OpenIGTLink's IMAGE, TRANSFORM and STRING messages."""

import math
import struct
from itertools import batched

import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.core.errors import InputError
from needletrace.core.images import check_size
from needletrace.core.vectors import cross, mixed
from needletrace.io.igtl.framing import Message

# Version, components, scalar type, byte order, RAS or LPS, size, three axes and the centre, and
# the offset and size of the part that is sent.
_IMAGE = struct.Struct(">H4B3H12f3H3H")
_STRING = struct.Struct(">HH")  # Encoding, length.
_SCALARS = {2: "i1", 3: "u1", 4: "i2", 5: "u2", 6: "i4", 7: "u4", 10: "f4", 11: "f8"}
_BIG_ENDIAN = 1
_US_ASCII = 3


def read_image(message: Message) -> tuple[Array, Array]:
    """An IMAGE's pixels, (rows, columns, components), and where they lie.

    The second is (3, 4). Its columns are the step from one column to the next, the step from one
    row to the next, the image's normal, and the centre of the first pixel.
    """
    name = f"The image '{message.device}'"
    if len(message.content) < _IMAGE.size:
        raise InputError(f"{name} is too short to be one. Check the sender.")
    fields = _IMAGE.unpack_from(message.content)
    _, components, scalar, byte_order, _ = fields[:5]
    size, vectors = fields[5:8], list(batched(fields[8:20], 3, strict=True))
    if 1 not in size:
        raise InputError(f"{name} is a 3D volume. Send 2D frames.")
    if fields[20:] != (0, 0, 0, *size):
        raise InputError(f"{name} is sent in parts. Send whole frames.")
    # A frame is usually one slice of k, but some senders make it one slice of i or j.
    across = max(axis for axis in range(3) if size[axis] == 1)
    x_axis, y_axis = (axis for axis in range(3) if axis != across)
    check_size(size[x_axis], size[y_axis], name)
    dtype = np.dtype((">" if byte_order == _BIG_ENDIAN else "<") + _SCALARS.get(scalar, "u1"))
    count = math.prod(size) * components
    is_whole = _IMAGE.size + count * dtype.itemsize <= len(message.content)
    if scalar not in _SCALARS or not 1 <= components <= 4 or not is_whole:
        raise InputError(f"{name} does not hold the pixels that it describes. Check the sender.")
    if not math.isfinite(sum(fields[8:20])) or not any(cross(vectors[x_axis], vectors[y_axis])):
        raise InputError(f"{name} has an unusable matrix. Check the sender's transforms.")
    first_pixel = mixed(vectors, [*((1 - side) / 2 for side in size), 1])
    pixels = np.frombuffer(message.content, dtype, count, _IMAGE.size)
    return (
        pixels.reshape(size[y_axis], size[x_axis], components),
        np.array([vectors[x_axis], vectors[y_axis], vectors[across], first_pixel]).T,
    )


def image_message(device: str, timestamp: int, pixels: Pixels, placement: Array) -> Message:
    """An IMAGE of 8-bit grey pixels, placed as `read_image` describes."""
    rows, columns = pixels.shape
    centre = placement @ [(columns - 1) / 2, (rows - 1) / 2, 0, 1]
    size = columns, rows, 1
    header = _IMAGE.pack(1, 1, 3, 2, 1, *size, *placement.T[:3].ravel(), *centre, 0, 0, 0, *size)
    return Message("IMAGE", device, timestamp, header + pixels.tobytes())


def transform_message(device: str, timestamp: int, matrix: Array) -> Message:
    """A TRANSFORM, from a (3, 4) matrix whose last column is the origin."""
    return Message("TRANSFORM", device, timestamp, matrix.T.astype(">f4").tobytes())


def string_message(device: str, timestamp: int, text: str) -> Message:
    """A STRING of ASCII text."""
    data = text.encode("ascii")
    return Message("STRING", device, timestamp, _STRING.pack(_US_ASCII, len(data)) + data)


def read_string(message: Message) -> str:
    """A STRING's text, or as much of it as is there."""
    if len(message.content) < _STRING.size:
        return ""
    _, length = _STRING.unpack_from(message.content)
    return message.content[_STRING.size :][:length].decode(errors="replace").rstrip("\0")
