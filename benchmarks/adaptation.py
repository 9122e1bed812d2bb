"""What adapting on four of the convex phantom's insertions gains on the fifth.

python benchmarks/adaptation.py [--insertions v00 v01 ...] [--steps N]
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import percent, print_table, shared_data, timed

from needletrace.jobs.adapt import adapt

INSERTIONS = ("v00", "v01", "v03", "v07", "v10")


def rows(
    labels: Path, insertions: Sequence[str], steps: int | None
) -> Iterator[tuple[object, ...]]:
    for name in insertions:
        with tempfile.TemporaryDirectory() as folder, timed() as cost:
            thrown_away = Path(folder) / "adapted.onnx"
            adapted = adapt([labels], thrown_away, hold_back=[f"{name}_f"], steps=steps)
        scores = adapted.before, adapted.after
        yield (
            name,
            adapted.before.needle_frames,
            " to ".join(percent(score.within_tolerance) for score in scores),
            " to ".join(f"{score.tip_error_median:.1f}" for score in scores),
            " to ".join(f"{score.found_tip_error_mean:.1f}" for score in scores),
            cost.wall_s,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--insertions", nargs="+", choices=INSERTIONS, default=INSERTIONS)
    parser.add_argument("--steps", type=int, help="in place of the usual number")
    options = parser.parse_args()
    if needles := shared_data("needles"):
        columns = (
            "Held back",
            "Tips",
            "Within 15 px",
            "Median, px",
            "Mean of found, px",
            "Seconds",
        )
        labels = needles / "convex-phantom" / "labels.csv"
        print_table(
            "Adapting it to your scanner", columns, rows(labels, options.insertions, options.steps)
        )


if __name__ == "__main__":
    main()
