"""`needletrace live`."""

import queue
import shutil
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from cyclopts import Parameter

from needletrace.cli import options
from needletrace.cli.review import announce
from needletrace.cli.track import TrackOptions

if TYPE_CHECKING:
    from needletrace.live.updates import LiveUpdate


def live(
    source: str,
    /,
    *,
    serve: Annotated[int | None, Parameter(help="A port for sending tips by OpenIGTLink.")] = None,
    serve_host: Annotated[
        str, Parameter(help="The address to serve on. 0.0.0.0 lets in any other machine.")
    ] = "127.0.0.1",
    out: Annotated[Path | None, Parameter(help="A folder to record frames and track in.")] = None,
    keep_margins: Annotated[
        bool, Parameter(help="Record the screen's margins too. They may show a patient's name.")
    ] = False,
    show: Annotated[
        bool, Parameter(help="Show the stream and the tip in the browser. A click sets the entry.")
    ] = False,
    no_browser: Annotated[bool, Parameter(help="With --show, only print the address.")] = False,
    choices: TrackOptions = TrackOptions(),
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
) -> None:
    """Track a scanner's, a camera's or a replayed stream as it comes. Ctrl-C ends it.

    Parameters
    ----------
    source
        igtl://HOST:PORT, camera:N, or a recording to replay at its own pace.
    """
    from needletrace import track_live

    display = _Display()
    updates = track_live(
        source,
        choices.settings(),
        serve=serve,
        serve_host=serve_host,
        out=out,
        overwrite=overwrite,
        report=not no_report,
        keep_margins=keep_margins,
        show=show and partial(announce, no_browser=no_browser),
        notify=display.notices.put,
    )
    with display, closing(updates), suppress(KeyboardInterrupt):
        for update in updates:
            display.add(update)
    saved = f" Saved in {out}" if out and display.frames_by_status else ""
    print(f"{display.summary()}{saved}")


class _Display:
    """Prints from a thread of its own, so that a terminal that is held up does not hold a robot."""

    def __init__(self) -> None:
        self.notices: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self.frames_by_status: Counter[str] = Counter()
        self._newest: LiveUpdate | None = None
        self._latencies_s: list[float] = []
        self._is_terminal = sys.stderr.isatty()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def add(self, update: LiveUpdate) -> None:
        self._newest = update
        if update.latency_s is not None:
            self.frames_by_status[update.status] += 1
            if len(self._latencies_s) < 1000:
                self._latencies_s.append(update.latency_s)

    def summary(self) -> str:
        counts = self.frames_by_status
        if self._newest is None or not counts:
            return "No frames came."
        parts = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        return f"{counts.total()} frames: {parts}; {self._newest.skipped} skipped."

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.notices.put(None)
        self._thread.join(1)

    def _run(self) -> None:
        period_s, clear = (0.5, "\r\x1b[K") if self._is_terminal else (1.0, "")
        shown_s = time.perf_counter()
        while True:
            with suppress(queue.Empty):
                notice = self.notices.get(timeout=max(shown_s + period_s - time.perf_counter(), 0))
                print(clear, end="", file=sys.stderr, flush=True)
                if notice is None:
                    return
                print(notice, file=sys.stderr, flush=True)
                continue
            elapsed_s, shown_s = time.perf_counter() - shown_s, time.perf_counter()
            line = self._status_line(elapsed_s)
            if self._is_terminal:  # A line that wrapped could not be drawn over.
                line = line[: shutil.get_terminal_size().columns - 1]
            if line:
                print(clear + line, end="" if clear else "\n", file=sys.stderr, flush=True)

    def _status_line(self, elapsed_s: float) -> str:
        update, latencies_s, self._latencies_s = self._newest, self._latencies_s, []
        if update is None:
            return ""
        parts = [f"{update.status:9}"]
        if update.pose is not None:
            place = ", ".join(f"{value:.1f}" for value in update.pose[:, 3])
            parts.append(f"{update.point} {place} {update.units}")
        if latencies_s:
            parts.append(f"{len(latencies_s) / elapsed_s:.0f} fps")
            parts.append(f"latency {1000 * max(latencies_s):.1f} ms")
        parts += [
            f"skipped {update.skipped}",
            *[f"damaged {update.damaged}"] * bool(update.damaged),
        ]
        return "  ".join([*parts, update.reason]).rstrip()
