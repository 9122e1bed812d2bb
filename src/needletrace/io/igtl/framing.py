"""OpenIGTLink's framing: a stream of bytes to checked messages, and back.

It holds no socket. A damaged message costs only itself: reading resumes at the next header.
"""

import io
import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import anycrc

MAX_BODY_BYTES = 64 * 2**20

_HEADER = struct.Struct(">H12s20sQQQ")  # Version, type, device, timestamp, body size, CRC.
_EXTENDED_HEADER = struct.Struct(">HHII")  # Its own size, two sizes of metadata, message id.
_HEADER_START = re.compile(rb"\x00[\x01\x02](?=[A-Za-z][!-~]{2})[ -~\x00]{12}")
_START_BYTES = 14
_crc64 = anycrc.Model("CRC64-ECMA-182").calc


@dataclass(frozen=True, slots=True)
class Message:
    """One message, of either version."""

    kind: str
    device: str
    timestamp: int
    """Seconds since 1970 in 32.32 fixed point, kept whole so that a reply can repeat it exactly."""
    content: bytes
    metadata: Mapping[str, str] = field(default_factory=dict)


def to_timestamp(seconds: float) -> int:
    return int(seconds * 2**32)


def to_seconds(timestamp: int) -> float:
    return timestamp / 2**32


def encode(message: Message, version: int = 1) -> bytes:
    """Every implementation reads version 1. Version 2 is written without metadata."""
    names, body = (message.kind.encode(), message.device.encode()), message.content
    if version == 2:
        body = _EXTENDED_HEADER.pack(_EXTENDED_HEADER.size, 2, 0, 0) + body + bytes(2)
    return _HEADER.pack(version, *names, message.timestamp, len(body), _crc64(body)) + body


class Decoder:
    """Cuts one connection's bytes into messages, in whatever pieces they arrive."""

    def __init__(self, max_body_bytes: int = MAX_BODY_BYTES) -> None:
        self.faults = 0
        """How often a bad checksum, an oversized message or stray bytes broke the stream."""
        self._max_body_bytes = max_body_bytes
        self._buffer = bytearray()
        self._is_lost = self._has_checksums = False

    def feed(self, data: bytes | memoryview) -> Iterator[Message]:
        """The messages that these bytes complete."""
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER.size:
            if not _HEADER_START.match(buffer):
                self._seek_next_header()
                continue
            version, kind, device, timestamp, size, crc = _HEADER.unpack_from(buffer)
            if size > self._max_body_bytes:
                self._seek_next_header()
                continue
            if len(buffer) < _HEADER.size + size:
                return
            end = _HEADER.size + size
            with memoryview(buffer) as view:
                body, rest = bytes(view[_HEADER.size : end]), bytes(view[end : end + _START_BYTES])
            if is_checked := bool(crc or self._has_checksums):
                is_sound = _crc64(body) == crc
            else:  # Some senders leave the checksum at 0. Only the next header can vouch for those.
                is_sound = len(rest) < _START_BYTES or bool(_HEADER_START.match(rest))
            if not is_sound:
                # Search the body too: if the message was cut short, the next one starts in there.
                self._seek_next_header()
                continue
            del buffer[:end]
            self._is_lost, self._has_checksums = False, is_checked
            parts = _parts_of(body) if version == 2 else (body, {})
            yield Message(_name(kind), _name(device), timestamp, *parts)

    def give_up(self) -> None:
        """Stop waiting for the rest of a message. Whatever came behind it is old by now."""
        if self._buffer:
            self._lose(len(self._buffer))

    def _seek_next_header(self) -> None:
        match = _HEADER_START.search(self._buffer, 1)
        self._lose(match.start() if match else len(self._buffer) - _START_BYTES + 1)

    def _lose(self, count: int) -> None:
        del self._buffer[:count]
        self.faults += not self._is_lost
        self._is_lost = True


def _name(padded: bytes) -> str:
    text = padded.partition(b"\0")[0].decode(errors="replace").strip()
    return "".join(filter(str.isprintable, text))


def _parts_of(body: bytes) -> tuple[bytes, dict[str, str]]:
    """A version 2 body's content, and its metadata: a table of sizes, and then keys and values."""
    if len(body) < _EXTENDED_HEADER.size:
        return b"", {}
    start, table_bytes, metadata_bytes, _ = _EXTENDED_HEADER.unpack_from(body)
    end = max(len(body) - table_bytes - metadata_bytes, 0)
    table, texts = body[end + 2 : end + table_bytes], io.BytesIO(body[end + table_bytes :])
    sizes = struct.iter_unpack(">H2xI", table[: len(table) // 8 * 8])
    return body[start:end], {
        _name(texts.read(key)): _name(texts.read(value)) for key, value in sizes
    }
