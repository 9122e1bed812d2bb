"""What every benchmark shares: the real data, timing, peak memory and Markdown tables."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

CHECKOUT = Path(__file__).resolve().parents[1]
LEFT_OUT = (
    "sma-muscle",
    "plus/bone",
    "usgra/02",
    "breast-usg/case2",
    "roco/PMC2",
    "lung/Reg_pat4",
    "hc18/7",
)
"""The backgrounds that the shipped 2D networks did not learn from."""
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


GAP_COLUMNS = "Command", "Input", "Wall, s", "Files alone, s", "Gap, s", "CPU, s", "Peak, MB"


def gap_cells(command: Sequence[object], plain_script: str, *files: object) -> list[object]:
    """The quickest of three runs, in turn with a script that just reads and writes the files."""
    calls = [*NEEDLETRACE, *command], [sys.executable, "-c", plain_script, *files]
    costs = [run_measured(call) for call in 3 * calls]
    own, plain = (min(costs[at::2], key=lambda cost: cost.wall_s) for at in (0, 1))
    return [own.wall_s, plain.wall_s, own.wall_s - plain.wall_s, own.cpu_s, own.peak_mb]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, row by row as they come. Floats get three figures, and None a dash."""

    def spelled(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
        return "-" if cell is None else str(cell)

    lines = [f"| {' | '.join(columns)} |", f"|{'---|' * len(columns)}"]
    print(f"### {title}\n", *lines, sep="\n", flush=True)
    for row in rows:
        lines.append(f"| {' | '.join(map(spelled, row))} |")
        print(lines[-1], flush=True)
    print()
    if os.environ.get("NEEDLETRACE_WRITE_DOCS"):
        with FileLock(CHECKOUT / "docs.lock"):  # Two scripts may be writing one page.
            _replace_in_docs(title, "\n".join(lines) + "\n")


def _replace_in_docs(title: str, table: str) -> None:
    """The first table under any heading of that title."""
    place = re.compile(rf"(^#+ {re.escape(title)}\n(?:[^#|\n].*\n|\n)*?)(?:\|.*\n)+", re.MULTILINE)
    for page in (CHECKOUT / "docs").glob("*.md"):
        text, count = place.subn(lambda found: found[1] + table, page.read_text("utf-8"))
        if count:
            page.write_text(text, "utf-8")
