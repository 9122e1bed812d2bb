"""Tracks a scanner's, a camera's or a replayed stream as it comes."""

import time
from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from needletrace.api.live_recording import FRAMES_NAME, Recorder
from needletrace.api.track import region_warning, region_with_needle
from needletrace.core.errors import InputError
from needletrace.core.settings import TrackSettings
from needletrace.formats.depths import with_depths
from needletrace.formats.recording import open_clip
from needletrace.formats.regions import SplitClip, only_region
from needletrace.live.follower import Follower, Step
from needletrace.live.inbox import Arrival, Inbox
from needletrace.live.server import LOOPBACK, Server
from needletrace.live.sources import Camera, Replay, Scanner, Source
from needletrace.live.updates import LiveUpdate, messages_for, plain_placement, tip_pose
from needletrace.tracking.out_of_plane import CROSS_SECTION_NOTE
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
    notify: Callable[[str], None] = lambda notice: None,
) -> Generator[LiveUpdate, None, None]:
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
    notify
        Is told in words where the server listens, and when tracking starts afresh.

    Raises
    ------
    InputError
        The source, an option, the port or the folder cannot be used.
    """
    settings = _for_live(settings or TrackSettings())
    point = "cross-section" if settings.view == "out-of-plane" else "tip"
    notes = (CROSS_SECTION_NOTE,) if point == "cross-section" else ()
    inbox = Inbox()
    # A recording has the times and depths in it, so its settings must not apply them again.
    follower = Follower(replace(settings, fps=None, depths=None), tracker_for, notify)
    frames, warnings = _open_source(str(source), settings, out)
    update = LiveUpdate(point=point)
    with ExitStack() as running:
        recorder = server = None
        if out is not None:
            recorder = Recorder(
                Path(out),
                overwrite=overwrite,
                report=report,
                keep_margins=keep_margins,
                warnings=(*warnings, *notes),
                notify=notify,
            )
            running.enter_context(recorder)
        if serve is not None:
            server = running.enter_context(Server(serve_host, serve, inbox.hear))
            notify("Serving on {}:{}.".format(*server.address))
            running.callback(lambda: server.send(messages_for(_silence(update, inbox, "stopped"))))
        for warning in *warnings, *notes:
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
                depth_mm = inbox.depth_mm if arrival.depth_mm is None else arrival.depth_mm
                step = follower.step(arrival, depth_mm)
                update = _answer(_silence(update, inbox, ""), arrival, step)
            if server:
                server.send(messages_for(update))
            if arrival and step:
                update = replace(update, latency_s=time.perf_counter() - arrival.arrived_s)
                if recorder:
                    recorder.add(step)
            yield update


def _for_live(settings: TrackSettings) -> TrackSettings:
    model = settings.model and str(Path(settings.model).resolve())
    return replace(settings, causal=True, model=model)


def _open_source(
    address: str, settings: TrackSettings, out: str | Path | None
) -> tuple[Source, tuple[str, ...]]:
    scheme = address.partition(":")[0].lower()
    if scheme in ("igtl", "camera") and settings.depths:
        raise InputError("--depths is for recordings. Send live depths as NeedleDepth messages.")
    if scheme == "camera":
        return Camera(address, settings.fps), ()
    if scheme == "igtl":
        warnings = ("--fps is not used: images bring their own timestamps.",) * bool(settings.fps)
        return Scanner(address), warnings
    path = Path(address)
    if not path.exists():
        raise InputError(
            f"{address} does not exist. Give igtl://HOST:PORT, camera:N or a recording."
        )
    if out is not None and _is_recording_in(path, Path(out)):
        raise InputError(f"Recording into {out} would replace {path}. Choose another --out.")
    clip = open_clip(path, fps=settings.fps)
    if isinstance(clip, SplitClip):
        region = region_with_needle(clip, settings)
        notes = (*clip.warnings, region_warning(region.box))
        clip = replace(only_region(clip, region.box), spacing_mm=region.spacing_mm, warnings=notes)
    if settings.depths:
        clip = with_depths(clip, Path(settings.depths))
    return Replay(clip), clip.warnings


def _is_recording_in(path: Path, out: Path) -> bool:
    return path.name == FRAMES_NAME and path.resolve().is_relative_to(out.resolve())


def _silence(last: LiveUpdate, inbox: Inbox, reason: str) -> LiveUpdate:
    return LiveUpdate(
        units=last.units,
        point=last.point,
        reason=reason,
        skipped=inbox.skipped,
        damaged=inbox.damaged,
    )


def _answer(blank: LiveUpdate, arrival: Arrival, step: Step) -> LiveUpdate:
    spacing_mm = step.settings.spacing_mm
    if arrival.placement is None:
        placement, is_mm = plain_placement(spacing_mm), spacing_mm is not None
    else:
        placement, is_mm = arrival.placement, arrival.spacing_mm is not None
    blank = replace(blank, units="mm" if is_mm else "px", timestamp=arrival.timestamp)
    if step.is_frozen and step.estimate.tip_px is not None:
        return replace(blank, reason="the image is frozen")
    pose = tip_pose(step.estimate, placement, spacing_mm)
    estimate, depth_mm = step.estimate, step.frame.depth_mm
    return replace(blank, estimate=estimate, pose=pose, depth_mm=depth_mm, reason=estimate.reason)
