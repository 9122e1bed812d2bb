"""The 3D methods side by side: accuracy, time and peak memory.

Run: python benchmarks/compare_3d.py

`em-quadratic` gets the true needles as its plan, straightened and moved 1.5 mm. RANSAC gets the
true count. The default gets the images alone.
"""

import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from changes_3d import Case
from harness import print_table, run_measured, timed
from simulated_3d import TEST_SEEDS
from stress_3d import real_case

from needletrace.core.needle import Needle
from needletrace.evaluation.volumes import pooled, score_needles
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


type Method = Callable[[Case], list[Needle]]
METHODS: dict[str, Method] = {
    "default": lambda case: find_needles(case.volume),
    "em-quadratic": lambda case: find_needles(
        case.volume, method="em-quadratic", plan=rough_plan(case.labels)
    ),
    "RANSAC lines": with_ransac,
}


def simulated_case(seed: int, settings: VolumeSettings | None = None) -> Case:
    implant = simulate_volume(seed, settings)
    return Case(implant.volume, implant.needles)


def simulated_measures(method: Method, cases: list[Case]) -> dict[str, object]:
    score = pooled(score_needles(method(case), case.labels) for case in cases).to_dict()
    return {
        "Simulated: found": f"{score['found']} of {score['labelled']}",
        "false": score["false"],
        "shaft error, mm": score["all"]["shaft_error_mm"],
        "tip error, mm": score["fully_visible"]["tip_error_mm"],
        "tip error in shadow, mm": score["partly_visible"]["tip_error_mm"],
        "axis error, °": score["all"]["axis_error_deg"],
    }


def real_measures(method: Method, case: Case) -> dict[str, object]:
    score = score_needles(method(case), case.labels).to_dict()
    return {
        "Real implant: found": f"{score['found']} of {score['labelled']}",
        "false": score["false"],
        "shaft error, mm": score["all"]["shaft_error_mm"],
        "tip spread, mm": score["all"]["tip_spread_mm"],
        "axis error, °": score["all"]["axis_error_deg"],
    }


def costs(name: str, stored: Path) -> dict[str, object]:
    """In a fresh process. The time starts once the volume is loaded."""
    cost = run_measured([sys.executable, __file__, name, stored])
    return {"CPU, s": float(cost.output), "Peak MB": cost.peak_mb}


def rows_of(by_method: list[dict[str, object]]) -> list[list[object]]:
    return [[measure, *(each[measure] for each in by_method)] for measure in by_method[0]]


def time_one(name: str, stored: str) -> None:
    case = pickle.loads(Path(stored).read_bytes())
    with timed() as cost:
        METHODS[name](case)
    print(cost.cpu_s)


def main() -> None:
    cases = [simulated_case(seed) for seed in COMPARED_SEEDS]
    rows = rows_of([simulated_measures(method, cases) for method in METHODS.values()])
    if real := real_case():
        rows += rows_of([real_measures(method, real) for method in METHODS.values()])
    with tempfile.TemporaryDirectory() as folder:
        stored = Path(folder, "case.pickle")
        stored.write_bytes(pickle.dumps(simulated_case(TEST_SEEDS[0], FULL_SIZE)))
        rows += rows_of([costs(name, stored) for name in METHODS])
    print_table("3D methods side by side", ["Measure", *METHODS], rows)


if __name__ == "__main__":
    time_one(*sys.argv[1:]) if sys.argv[1:] else main()
