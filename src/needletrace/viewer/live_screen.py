"""The viewer on a running stream. The tracker leaves its newest frame here, and never waits."""

import threading
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from needletrace.core.arrays import Pair, Pixels
from needletrace.core.corrections import ClipCorrections
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.core.track import Estimate
from needletrace.io.json_file import Number, checked
from needletrace.io.track_files import TrackHeader
from needletrace.viewer.content import frame_row, track_heading
from needletrace.viewer.page import page_parts, result_line
from needletrace.viewer.pictures import encode_jpeg
from needletrace.viewer.server import serving

_QUALITY = 80
_LONGEST_WAIT_S = 0.3


@dataclass(frozen=True)
class _Moment:
    settings: TrackSettings
    count: int = 0
    estimate: Estimate | None = None
    reason: str = ""
    pixels: Pixels | None = None
    warnings: Sequence[str] = ()


class LiveScreen:
    """A page asks for the newest moment once it has drawn the last, so a slow one just skips."""

    def __init__(self, settings: TrackSettings) -> None:
        self._now = _Moment(settings)
        self._changed = threading.Condition()
        self._entry: tuple[Pair | None, tuple[int, ...]] | None = None

    def serving(self) -> AbstractContextManager[str]:
        return serving(self, self._news)

    def show(
        self,
        estimate: Estimate | None,
        reason: str,
        frame: tuple[Pixels, TrackSettings] | None,
        warnings: Sequence[str],
    ) -> None:
        """Without an estimate there is no signal. Without a frame, the last one stays."""
        pixels, settings = frame or (self._now.pixels, self._now.settings)
        with self._changed:
            self._now = _Moment(settings, self._now.count + 1, estimate, reason, pixels, warnings)
            self._changed.notify_all()

    def take_entry(self) -> tuple[Pair | None, tuple[int, ...]] | None:
        """An entry that a person has set or cleared since, with the shape of its image."""
        with self._changed:
            entry, self._entry = self._entry, None
        return entry

    def page(self) -> str:
        return "".join(page_parts(result_line(_content(self._now))))

    def picture(self, index: int) -> None:
        """A picture travels with its tip, so that the two are never out of step."""

    def edit(self, edit: Mapping[str, Any]) -> dict[str, Any]:
        pixels, point = self._now.pixels, edit.get("point_px")
        if edit.get("action") != "entry":
            raise InputError("Only the entry can be set in a stream. Review its recording later.")
        if pixels is None:
            raise InputError("No frame has come yet. Set the entry once one shows.")
        entry_px = None if point is None else checked(point, tuple[Number, Number], "The entry")
        sides = zip(entry_px or (0, 0), pixels.shape[::-1], strict=True)
        if not all(-0.5 <= each <= side - 0.5 for each, side in sides):
            raise InputError("That point lies outside the image. Click inside it.")
        with self._changed:
            self._entry = entry_px, pixels.shape
        return {}

    def _news(self, count: int) -> dict[str, Any]:
        with self._changed:
            self._changed.wait_for(lambda: self._now.count != count, _LONGEST_WAIT_S)
            now = self._now
        if now.count == count:
            return {"count": count}
        jpeg = None if now.pixels is None else b64encode(encode_jpeg(now.pixels, _QUALITY)).decode()
        row = now.estimate and frame_row(now.estimate)
        news = {"count": now.count, "content": _content(now), "reason": now.reason}
        return news | {"row": row, "jpeg": jpeg}


def _content(now: _Moment) -> dict[str, Any]:
    header = TrackHeader(now.settings, warnings=tuple(now.warnings))
    return track_heading(header, ClipCorrections()) | {"kind": "live", "name": "Live"}
