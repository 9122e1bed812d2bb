"""What every benchmark shares: the real data, timing, peak memory and Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
NEEDLETRACE = (sys.executable, "-m", "needletrace")


@dataclass
class Cost:
    """CPU time counts every thread, and is the figure to trust on a busy machine."""

    wall_s: float = 0.0
    cpu_s: float = 0.0
    peak_mb: float | None = None
    output: str = ""


def shared_data(part: str) -> Path | None:
    """A folder of real data, such as "needles", or None after saying why it is skipped."""
    folder = Path(os.environ.get("NEEDLETRACE_DATA", CHECKOUT.parent / "shared" / "data")) / part
    if folder.exists():
        return folder
    print(f"Skipped: {part} is absent. Put it in ../shared/data, or set NEEDLETRACE_DATA.\n")
    return None


@contextmanager
def timed() -> Iterator[Cost]:
    """The cost of a block in this process, filled in when the block ends."""
    cost = Cost()
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    yield cost
    cost.wall_s, cost.cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s


# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[2:])
wall_s, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
peak_mb = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(wall_s, used.ru_utime + used.ru_stime, peak_mb, file=open(sys.argv[1], "w"), flush=True)
sys.exit(code)
"""


def run_measured(command: Sequence[object]) -> Cost:
    """Run a command to its end, for its time, its peak resident memory and its standard output."""
    with tempfile.NamedTemporaryFile("r") as figures:
        wrapped = [sys.executable, "-S", "-c", _MEASURE, figures.name, *map(str, command)]
        done = subprocess.run(wrapped, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        wall_s, cpu_s, peak_mb = map(float, figures.read().split())
    return Cost(wall_s, cpu_s, peak_mb, done.stdout)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, row by row as they come. Floats get three figures, and None a dash."""

    def spelled(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
        return "-" if cell is None else str(cell)

    print(f"### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(spelled, row))} |", flush=True)
    print()
