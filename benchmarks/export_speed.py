"""How far `export` is from just reading the recording and writing a file of the same kind.

python benchmarks/export_speed.py [--frames 600]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import GAP_COLUMNS, gap_cells, print_table
from speed_2d import SEED, write_video

import needletrace

# Each reads the video that it is given, and writes the file. Neither draws or blanks anything.
_READ = (
    "import sys, cv2, pathlib, needletrace; cv2.setNumThreads(1); "
    "clip = needletrace.open_clip(sys.argv[1]); "
)
_PLAIN = {
    ".mp4": _READ + "from needletrace.io.recordings.video_writer import write_h264; "
    "pictures = (cv2.cvtColor(frame.pixels, cv2.COLOR_GRAY2BGR) for frame in clip); "
    "times_s = [at / 30 for at in range(clip.expected_frames)]; "
    "write_h264(pathlib.Path(sys.argv[2]), pictures, times_s)",
    ".png": _READ + "cv2.imwrite(sys.argv[2], next(iter(clip)).pixels)",
}


def rows(scratch: Path, count: int) -> Iterator[tuple[object, ...]]:
    made = needletrace.simulate_clip(SEED)
    video = write_video(scratch / "clip.mp4", [frame.pixels for frame in made.clip], count)
    settings = needletrace.TrackSettings(spacing_mm=made.clip.spacing_mm)
    needletrace.track_to_folder(video, scratch / "result", settings, report=False)
    for ending, script in _PLAIN.items():
        out = scratch / f"out{ending}"
        command = "export", scratch / "result", "--out", out, "--overwrite"
        yield f"`export` to `{ending}`", f"{count} frames", *gap_cells(command, script, video, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=600)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            "Exporting a track", GAP_COLUMNS, rows(Path(scratch), parser.parse_args().frames)
        )


if __name__ == "__main__":
    main()
