"""The 3D methods side by side: accuracy, time and peak memory.

Run: python benchmarks/compare_3d.py

`em-quadratic` gets the true needles as its plan, straightened and moved 1.5 mm. RANSAC gets the
true count. The default gets the images alone.
"""

import json
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from changes_3d import Case
from harness import NEEDLETRACE, print_table, run_measured, timed
from simulated_3d import COLUMNS, TEST_SEEDS, figures
from stress_3d import real_case

from needletrace.core.needle import Needle
from needletrace.evaluation.volumes import pooled, score_needles
from needletrace.io.volumes.raster import write_nrrd
from needletrace.locating.locator import find_needles
from needletrace.simulation.volume import VolumeSettings, simulate_volume

PLAN_ERROR_MM = 1.5
COMPARED_SEEDS = TEST_SEEDS[:12]
# The published volumes' size. The small pixels make the sector fill the picture.
FULL_SIZE = VolumeSettings(needle_count=14, pixel_mm=0.13, size_px=(765, 575))


def rough_plan(labels: list[Needle]) -> list[Needle]:
    turns = np.random.default_rng(0).uniform(0, 2 * np.pi, len(labels))
    shifts_mm = PLAN_ERROR_MM * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    return [
        Needle(label.id, label.path_mm[[0, -1]] + shift_mm)
        for label, shift_mm in zip(labels, shifts_mm, strict=True)
    ]


def with_ransac(case: Case) -> list[Needle]:
    from ransac_3d import ransac_needles  # scikit-image must not count towards the others' memory

    return ransac_needles(case.volume, len(case.labels))


METHODS: dict[str, Callable[[Case], list[Needle]]] = {
    "default": lambda case: find_needles(case.volume),
    "em-quadratic": lambda case: find_needles(
        case.volume, method="em-quadratic", plan=rough_plan(case.labels)
    ),
    "RANSAC lines": with_ransac,
}


def simulated_case(seed: int, settings: VolumeSettings | None = None) -> Case:
    implant = simulate_volume(seed, settings)
    return Case(implant.volume, implant.needles)


def simulated_rows() -> Iterator[list[object]]:
    cases = [simulated_case(seed) for seed in COMPARED_SEEDS]
    for name, method in METHODS.items():
        yield [name, *figures(pooled(score_needles(method(case), case.labels) for case in cases))]


def real_rows(case: Case) -> Iterator[list[object]]:
    for name, method in METHODS.items():
        score = score_needles(method(case), case.labels)
        errors = score.to_dict()["all"]
        keys = "shaft_error_mm", "axis_error_deg", "tip_offset_mm", "tip_spread_mm"
        yield [name, len(score.matches), len(score.false), *(errors[key] for key in keys)]


def cost_rows(folder: Path) -> Iterator[list[object]]:
    """Each method runs in a fresh process, and its time starts once the volume is loaded."""
    case = simulated_case(TEST_SEEDS[0], FULL_SIZE)
    stored, scan = folder / "case.pickle", folder / "volume.nrrd"
    stored.write_bytes(pickle.dumps(case))
    write_nrrd(scan, case.volume)
    for name in METHODS:
        cost = run_measured([sys.executable, __file__, name, stored])
        wall_s, cpu_s = json.loads(cost.output)
        yield [name, wall_s, cpu_s, 1000 * wall_s / len(case.labels), cost.peak_mb]
    for options in (["--no-report"], []):
        cost = run_measured(
            [*NEEDLETRACE, "locate", scan, "--out", folder / "out", "--overwrite", *options]
        )
        yield [
            f"whole command: `{' '.join(['locate', *options])}`",
            cost.wall_s,
            cost.cpu_s,
            None,
            cost.peak_mb,
        ]


def time_one(name: str, stored: str) -> None:
    case = pickle.loads(Path(stored).read_bytes())
    with timed() as cost:
        METHODS[name](case)
    print(json.dumps([cost.wall_s, cost.cpu_s]))


def main() -> None:
    print_table(
        f"{len(COMPARED_SEEDS)} simulated implants, 1 mm slices",
        ["Method", *COLUMNS],
        simulated_rows(),
    )
    if real := real_case():
        columns = [
            "Method",
            "Found of 11",
            "False",
            "Shaft, mm",
            "Axis, °",
            "Tip offset, mm",
            "Tip spread, mm",
        ]
        print_table("prostate-hdr (real)", columns, real_rows(real))
    with tempfile.TemporaryDirectory() as folder:
        columns = ["Method", "Wall, s", "CPU, s", "ms a needle", "Peak, MB"]
        print_table("765 x 575 x 65 with 14 needles (simulated)", columns, cost_rows(Path(folder)))


if __name__ == "__main__":
    time_one(*sys.argv[1:]) if sys.argv[1:] else main()
