"""What adapting on some of the convex phantom's insertions gains on the others.

python benchmarks/adaptation.py [--folds N]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import percent, print_table, shared_data, timed

from needletrace.api.adapt import adapt


def rows(labels: Path, folds: int) -> Iterator[tuple[object, ...]]:
    for seed in range(folds):
        with tempfile.TemporaryDirectory() as folder, timed() as cost:
            adapted = adapt([labels], Path(folder) / "thrown-away.onnx", seed=seed)
        scores = adapted.before, adapted.after
        yield (
            ", ".join(name.split()[-1].split("_")[0] for name in adapted.held_back),
            adapted.before.needle_frames,
            " to ".join(percent(score.within_tolerance) for score in scores),
            " to ".join(f"{score.tip_error_median:.1f}" for score in scores),
            " to ".join(f"{score.found_tip_error_mean:.1f}" for score in scores),
            cost.wall_s,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--folds", type=int, default=3, help="how many choices of what to hold back"
    )
    folds = parser.parse_args().folds
    if needles := shared_data("needles"):
        columns = (
            "Held back",
            "Tips",
            "Within 15 px",
            "Median, px",
            "Mean of found, px",
            "Seconds",
        )
        print_table("Adapting", columns, rows(needles / "convex-phantom" / "labels.csv", folds))


if __name__ == "__main__":
    main()
