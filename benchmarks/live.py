"""`needletrace live` at 60 frames a second and 640 x 480: latency and memory, over loopback.

This script is both the scanner and the robot. Latency runs from just before a frame is sent until
its status has been received, so it includes both hops.

Run: python benchmarks/live.py [--seconds 600 --only recording]
"""

import argparse
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
from harness import NEEDLETRACE, percent, print_table
from out_of_plane import with_spot

from needletrace.core.arrays import Array
from needletrace.io.igtl.content import image_message
from needletrace.io.igtl.framing import Decoder, encode, to_timestamp
from needletrace.live.updates import plain_placement
from needletrace.simulation.clip import ClipSettings, simulate_clip

FPS = 60
WARM_UP_S = 2
CASES = ("serving", "recording", "out-of-plane")


def insertion() -> tuple[list[Array], Array]:
    """A needle that goes in and comes out again, so that it can be played in a loop."""
    settings = ClipSettings(frames=240, fps=FPS, size_px=(640, 480), contrast_db=25)
    clip = simulate_clip(7, settings).clip
    images = [frame.pixels for frame in clip]
    return images + images[-2:0:-1], plain_placement(clip.spacing_mm)


def resident_mb(process: subprocess.Popen) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024


def listen(link: socket.socket, answered_s: dict[int, float], tips: set[int]) -> None:
    decoder = Decoder()
    while data := link.recv(2**16):
        now_s = time.perf_counter()
        for message in decoder.feed(data):
            if message.device == "NeedleStatus":
                answered_s[message.timestamp] = now_s
            else:
                tips.add(message.timestamp)


def stream(link: socket.socket, images: Sequence[Array], placement: Array, seconds: int) -> dict:
    """Send frames on time, and give the moment at which each was sent, by its timestamp."""
    sent_s, start_s = {}, time.perf_counter()
    for index, pixels in zip(range((WARM_UP_S + seconds) * FPS), cycle(images)):
        timestamp = to_timestamp(1e9 + index / FPS)
        data = encode(image_message("Image", timestamp, pixels, placement))
        time.sleep(max(start_s + index / FPS - time.perf_counter(), 0))
        if index >= WARM_UP_S * FPS:
            sent_s[timestamp] = time.perf_counter()
        link.sendall(data)
    return sent_s


def measure(
    options: Sequence[str], images: Sequence[Array], placement: Array, seconds: int
) -> list:
    answered_s: dict[int, float] = {}
    tips: set[int] = set()
    memory_mb: list[float] = []
    with socket.create_server(("127.0.0.1", 0)) as scanner:
        source = f"igtl://127.0.0.1:{scanner.getsockname()[1]}"
        command = [*NEEDLETRACE, "live", source, "--serve", "0", *options]
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        try:
            port = int(process.stderr.readline().rpartition(":")[2].strip(".\n"))
            robot = socket.create_connection(("127.0.0.1", port))
            threading.Thread(target=listen, args=(robot, answered_s, tips), daemon=True).start()
            threading.Thread(target=process.stderr.read, daemon=True).start()
            for share in 0.1, 0.5, 0.98:
                delay_s = WARM_UP_S + share * seconds
                timer = threading.Timer(delay_s, lambda: memory_mb.append(resident_mb(process)))
                timer.daemon = True
                timer.start()
            with scanner.accept()[0] as link:
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                sent_s = stream(link, images, placement, seconds)
                time.sleep(0.3)
        finally:
            process.terminate()
            process.wait()
    latencies_ms = [1000 * (answered_s[key] - sent_s[key]) for key in sent_s.keys() & answered_s]
    return [
        len(sent_s) - len(latencies_ms),
        percent(len(tips & sent_s.keys()) / len(latencies_ms)),
        *np.percentile(latencies_ms, [50, 99, 100]).tolist(),
        "/".join(f"{size:.0f}" for size in memory_mb),
    ]


def rows(cases: Sequence[str], seconds: int) -> Iterator[list]:
    images, placement = insertion()
    with tempfile.TemporaryDirectory() as folder:
        options = [], ["--out", folder], ["--view", "out-of-plane"]
        for case in cases:
            if case == "out-of-plane":
                spot = with_spot(images[0], np.random.default_rng(0))[0] - images[0].astype(int)
                images = [(each + spot).clip(0, 255).astype(np.uint8) for each in images]
            yield [case, *measure(options[CASES.index(case)], images, placement, seconds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30, help="how long each case runs")
    parser.add_argument("--only", choices=CASES)
    arguments = parser.parse_args()
    print_table(
        "Latency",
        ["Case", "Skipped", "With a tip", "Median, ms", "99%", "Worst", "MB, early/midway/last"],
        rows([arguments.only] if arguments.only else CASES, arguments.seconds),
    )


if __name__ == "__main__":
    main()
