"""The speed and memory of 2D tracking through the command and the Python API.

python benchmarks/speed_2d.py [--frames 600]
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import av
from compare_2d import simulated_trial
from contenders_2d import run_contender, save_trial
from harness import NEEDLETRACE, Cost, print_table, run_measured, timed

import needletrace
from needletrace.core.arrays import Array
from needletrace.io.recordings.opening import open_clip
from needletrace.simulation.clip import ClipSettings, simulate_clip

SEED = 950_000
Row = tuple[object, ...]


def write_video(path: Path, images: list[Array], count: int) -> Path:
    """H.264 of an insertion played forwards and back for as long as it takes."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "superfast", "crf": "23"})
        stream.cctx.height, stream.cctx.width = images[0].shape
        for pixels in islice(cycle(images + images[::-1]), count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="gray")))
        container.mux(stream.encode())
    return path


def track(video: Path, *options: str) -> Cost:
    out = video.with_suffix(".out")
    return run_measured([*NEEDLETRACE, "track", video, "--out", out, "--overwrite", *options])


def decode(video: Path) -> Cost:
    with timed() as cost:
        for _ in open_clip(video):
            pass
    return cost


def row(what: str, frames: int, cost: Cost) -> Row:
    per_frame_ms = (1000 * seconds / frames for seconds in (cost.wall_s, cost.cpu_s))
    return what, frames, cost.wall_s, frames / cost.wall_s, *per_frame_ms, cost.peak_mb


def usual_size_rows(scratch: Path, count: int) -> Iterator[Row]:
    trial = simulated_trial("speed", simulate_clip(SEED))
    images = [frame.pixels for frame in trial.frames]
    video = write_video(scratch / "usual.mp4", images, count)
    yield row("decoding alone", count, decode(video))
    yield row("`track --no-report`", count, track(video, "--no-report"))
    yield row("`track`, with the report", count, track(video))
    yield row("`track --no-report --causal`", count, track(video, "--no-report", "--causal"))
    call = "import sys, needletrace; needletrace.track(sys.argv[1])"
    yield row("`needletrace.track`", count, run_measured([sys.executable, "-c", call, video]))
    tracker = needletrace.Tracker()
    with timed() as cost:
        for frame in trial.frames:
            tracker.update(frame.pixels, frame.time_s)
    yield row("`Tracker.update`, without start-up", len(images), cost)

    (trials := scratch / "trials").mkdir()
    save_trial(trials, trial)
    if run := run_contender("CSRT", trials):
        [(_, scores, cost)], _ = run
        yield row("CSRT, without start-up or decoding", len(scores), cost)

    long_video = write_video(scratch / "long.mp4", images, 10 * count)
    yield row(
        "`track --no-report`, ten times as long", 10 * count, track(long_video, "--no-report")
    )
    yield row("`track`, ten times as long", 10 * count, track(long_video))
    copies = [write_video(scratch / f"{name}.mp4", images, count) for name in "abcd"]
    batch = [*NEEDLETRACE, "batch", "track", *copies, "--out", scratch / "batch", "--no-report"]
    yield row("`batch track --no-report`, four clips", 4 * count, run_measured(batch))


def large_rows(scratch: Path, count: int) -> Iterator[Row]:
    made = simulate_clip(SEED, ClipSettings(frames=60, size_px=(1920, 1080)))
    video = write_video(scratch / "large.mp4", [frame.pixels for frame in made.clip], count)
    yield row("decoding alone", count, decode(video))
    yield row("`track --no-report`", count, track(video, "--no-report"))
    yield row("`track`, with the report", count, track(video))


def start_up_rows() -> Iterator[Row]:
    for command in ("--help", "track --help"):
        costs = [run_measured([*NEEDLETRACE, *command.split()]) for _ in range(3)]
        yield f"`needletrace {command}`", min(cost.wall_s for cost in costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=1500, help="in a clip of the usual length")
    count = parser.parse_args().frames
    columns = ("What", "Frames", "Seconds", "Frames a second", "Wall, ms a frame")
    columns += ("CPU, ms a frame", "Peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        print_table("H.264 at 580 x 400", columns, usual_size_rows(Path(scratch), count))
        print_table("H.264 at 1920 x 1080", columns, large_rows(Path(scratch), count))
    print_table("Start-up", ("Command", "Seconds, best of three"), start_up_rows())


if __name__ == "__main__":
    main()
