"""Tracks a scanner's, a camera's or a replayed stream as it comes."""

import time
from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from needletrace.core.clip import Clip
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.io.readers import STREAMS, reader
from needletrace.io.recordings.reopening import as_tracked, open_for
from needletrace.io.streams.inbox import Arrival, Inbox
from needletrace.io.streams.sources import Replay, Source
from needletrace.jobs.live_recording import Recorder
from needletrace.jobs.track_setup import completed, notes_on, with_depths_zero
from needletrace.live.follower import Follower, TrackedFrame
from needletrace.live.server import LOOPBACK, Server
from needletrace.live.updates import LiveUpdate, messages_for, plain_placement, tip_pose
from needletrace.tracking.tracker import tracker_for

NO_SIGNAL_S = 0.5


def track_live(
    source: str | Path,
    settings: TrackSettings | None = None,
    *,
    serve: int | None = None,
    serve_host: str = LOOPBACK,
    out: str | Path | None = None,
    overwrite: bool = False,
    report: bool = True,
    keep_margins: bool = False,
    show: bool | Callable[[str], object] = False,
    notify: Callable[[str], None] = lambda notice: None,
) -> Generator[LiveUpdate]:
    """Yields an update for the newest frame, or `no-signal` twice a second while none comes.

    It ends when a replayed recording does. Close it, or leave the loop, to end any other source.

    Parameters
    ----------
    source
        "igtl://HOST:PORT", "camera:N", or a recording to replay at its own pace.
    settings
        As for `track_to_folder`. Live tracking is always causal.
    serve, serve_host
        A port, or 0 for any free one, and an address on which to send every update by OpenIGTLink.
    out, overwrite, report
        A folder to record frames and track in, whether an earlier result there may be replaced,
        and whether it gets report.html at the end.
    keep_margins
        Record the screen round the ultrasound too, though it may show a patient's name.
    show
        Serve the viewer on the stream, to this computer. `notify` is told its address, or `show`
        is if it is a function, such as `webbrowser.open`.
    notify
        Is told in words where the server listens, and when tracking starts afresh.

    Raises
    ------
    InputError
        The source, an option, the port or the folder cannot be used.
    """
    settings = replace(settings or TrackSettings(), causal=True)
    point = "cross-section" if settings.view == "out-of-plane" else "tip"
    inbox, inputs = Inbox(), {role: getattr(settings, role) for role in settings.FILES}
    frames, settings, warnings = _open_source(str(source), settings)
    inputs["replayed"] = source if isinstance(frames, Replay) else None
    # A recording has the times, depths and poses in it, so its settings must not apply them again.
    recorded = replace(
        settings, fps=None, depths=None, pose_config=None, topic=None, depths_zero_s=None
    )
    follower = Follower(recorded, tracker_for, notify)
    update = LiveUpdate(point=point)
    with ExitStack() as running:
        recorder = server = screen = None
        if out is not None:
            recorder = Recorder(
                Path(out),
                overwrite=overwrite,
                report=report,
                keep_margins=keep_margins,
                inputs=inputs,
                warnings=lambda: [*warnings, *follower.warnings],
                notify=notify,
            )
            running.enter_context(recorder)
        if serve is not None:
            server = running.enter_context(Server(serve_host, serve, inbox.hear))
            notify("Serving on {}:{}.".format(*server.address))
            running.callback(lambda: server.send(messages_for(_silence(update, inbox, "stopped"))))
        if show:
            from needletrace.viewer.live_screen import LiveScreen  # Flask is slow to import.

            screen = LiveScreen(recorded)
            address = running.enter_context(screen.serving())
            show(address) if callable(show) else notify(f"Showing on {address}")
        for warning in warnings:
            notify(warning)
        running.enter_context(frames.running(inbox))
        while True:
            try:
                arrival = inbox.take(NO_SIGNAL_S)
            except EOFError:
                return
            step = None
            if arrival is None:
                update = _silence(update, inbox, inbox.trouble or "no frames are coming")
            else:
                logged_mm = arrival.frame.depth_mm
                if screen and (clicked := screen.take_entry()):
                    follower.set_entry(*clicked)
                step = follower.step(arrival, inbox.depth_mm if logged_mm is None else logged_mm)
                update = _answer(update, inbox, arrival, step)
            if server:
                server.send(messages_for(update))
            if arrival and step:
                update = replace(update, latency_s=time.perf_counter() - arrival.arrived_s)
                if recorder:
                    recorder.add(step, arrival.space)
            if screen:
                shown = (step.frame.pixels, step.settings) if step else None
                screen.show(update.estimate, update.reason, shown, [*warnings, *follower.warnings])
            yield update


def _open_source(address: str, settings: TrackSettings) -> tuple[Source, TrackSettings, list[str]]:
    scheme = address.partition(":")[0].lower()
    if scheme in STREAMS:
        if settings.depths or settings.pose_frame:
            raise InputError(
                "--depths and --pose-frame are for recordings. Send live depths as NeedleDepth "
                "messages, and poses in the images' own matrices."
            )
        is_unused = scheme == "igtl" and bool(settings.fps)
        notes = ["--fps is not used: images bring their own timestamps."] * is_unused
        settings = completed(settings, Clip(lambda: iter(())))
        source = reader(STREAMS[scheme])(address, settings.fps)
        return source, settings, notes + notes_on(settings, None)
    if not Path(address).exists():
        raise InputError(
            f"{address} does not exist. Give igtl://HOST:PORT, camera:N or a recording."
        )
    clip = open_for(settings, address)
    settings = with_depths_zero(completed(settings, clip), clip, can_reread=True)
    return Replay(as_tracked(clip, settings)), settings, notes_on(settings, clip)


def _silence(last: LiveUpdate, inbox: Inbox, reason: str) -> LiveUpdate:
    return LiveUpdate(
        units=last.units,
        point=last.point,
        reason=reason,
        skipped=inbox.skipped,
        damaged=inbox.damaged,
    )


def _answer(last: LiveUpdate, inbox: Inbox, arrival: Arrival, step: TrackedFrame) -> LiveUpdate:
    estimate, spacing_mm = step.estimate, step.settings.spacing_mm
    timestamp, space = arrival.timestamp, arrival.space or step.settings.pose_frame or ""
    if estimate.reason == "frozen" and estimate.tip_px is not None:
        return replace(_silence(last, inbox, "frozen"), timestamp=timestamp, space=space)
    if estimate.tip_px and not estimate.tip_mm and spacing_mm:  # The scanner's zoom has changed.
        placement, spacing_mm, is_mm = plain_placement(None), None, False
    elif arrival.placement is None:
        placement, is_mm = plain_placement(spacing_mm), spacing_mm is not None
    else:
        placement, is_mm = arrival.placement, arrival.spacing_mm is not None
    is_placed = estimate.reason not in ("pose-invalid", "frame-invalid")
    pose = tip_pose(estimate, placement, spacing_mm) if is_placed else None
    return LiveUpdate(
        *(estimate, pose, "mm" if is_mm else "px", last.point, estimate.reason),
        *(inbox.skipped, inbox.damaged, step.frame.depth_mm, timestamp),
        space=space,
    )
