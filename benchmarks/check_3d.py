"""How well `check` tells wrong contours from right ones, and `compare` measures slips.

Run: python benchmarks/check_3d.py
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from harness import percent, print_table
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from needletrace import Needle, Plan, Volume, VolumeSettings, compare, locate, simulate_volume
from needletrace.core.paths import across, heading, move_tip
from needletrace.core.verdicts import VERDICTS, Tolerance, judge
from needletrace.evaluation.volumes import score_needles
from needletrace.locating.locator import find_needles
from needletrace.locating.naming.pairing import name_by_contours
from needletrace.simulation.volume import simulate_rescan

CHECK_SEEDS, COMPARE_SEEDS = range(9500, 9600), range(9600, 9616)
PLANTED_TOLERANCES = 1.5
TOLERANCE = Tolerance()
FAULTS = ("3 mm aside", "4.5 mm short", "4.5 mm too deep")


def with_fault(needle: Needle, fault: str, rng: Generator) -> Needle:
    if fault == FAULTS[0]:
        turn = rng.uniform(0, 2 * np.pi)
        way = across(heading(needle.path_mm)) @ [np.cos(turn), np.sin(turn)]
        return replace(
            needle, path_mm=needle.path_mm + PLANTED_TOLERANCES * TOLERANCE.shaft_mm * way
        )
    deeper_mm = PLANTED_TOLERANCES * TOLERANCE.depth_mm * (-1 if fault == FAULTS[1] else 1)
    return replace(needle, path_mm=move_tip(needle.path_mm, deeper_mm))


def verdict_rows(seeds: range) -> Iterator[list[object]]:
    """The search is blind, so one serves for every set of contours. Each has one fault."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in seeds:
        implant, rng = simulate_volume(seed), np.random.default_rng(seed)
        found, truth = find_needles(implant.volume, with_faint=True), implant.needles

        def verdicts(contours: list[Needle], found: list[Needle] = found) -> dict[str, str]:
            named = name_by_contours(found, Plan(tuple(contours)))
            return {e.id: e.verdict for e in judge(named, contours, 0.0, TOLERANCE).needles}

        tallies["right"].update(verdicts(truth).values())
        for fault in FAULTS:
            for at in rng.choice(len(truth), 3, replace=False):
                contours = [*truth[:at], with_fault(truth[at], fault, rng), *truth[at + 1 :]]
                verdict = verdicts(contours)[truth[at].id]
                tallies[fault][verdict] += 1
                tallies["any of the three faults"][verdict] += 1
    for name in "right", *FAULTS, "any of the three faults":
        total = tallies[name].total()
        yield [name, total, *(percent(tallies[name][verdict] / total) for verdict in VERDICTS)]


def in_another_frame(volume: Volume, rng: Generator) -> Volume:
    turn = Rotation.from_rotvec(rng.normal(0, 0.15, 3)).as_matrix()
    origins_mm = volume.slice_origins_mm @ turn.T + rng.normal(0, 50, 3)
    return Volume(
        volume.voxels, origins_mm, turn @ volume.column_step_mm, turn @ volume.row_step_mm
    )


def slip_rows(seeds: range) -> Iterator[list[object]]:
    """All needles slip by one amount, from 7 mm out to 1 mm in, and each by 1.5 mm of its own."""
    for slice_mm, own_seeds in (1.0, seeds[::2]), (2.5, seeds[1::2]):
        settings, errors_mm, held, total = VolumeSettings(slice_spacing_mm=slice_mm), [], [], 0
        for seed in own_seeds:
            before, rng = simulate_volume(seed, settings), np.random.default_rng(seed)
            common_mm = rng.uniform(-7, 1)
            slips_mm = {each.id: common_mm + rng.normal(0, 1.5) for each in before.needles}
            after = simulate_rescan(seed, slips_mm, rng.uniform(0, 6), settings)
            located = locate(before.volume)
            matches = score_needles(located.needles, before.needles).matches
            planted_mm = {each.found.id: slips_mm[each.label.id] for each in matches}
            total += len(before.needles)
            for each in compare(located, in_another_frame(after.volume, rng)).needles:
                if each.slip_mm is not None and each.id in planted_mm:
                    errors_mm.append(abs(each.slip_mm - planted_mm[each.id]))
                    held.append(
                        each.slip_range_mm[0] <= planted_mm[each.id] <= each.slip_range_mm[1]
                    )
        figures = float(np.mean(errors_mm)), float(np.quantile(errors_mm, 0.95))
        yield [f"{slice_mm:g} mm", f"{len(errors_mm)} of {total}", *figures, percent(np.mean(held))]


def main() -> None:
    columns = ["Contour", "Count", *(f"`{verdict}`" for verdict in VERDICTS)]
    print_table("Planted errors", columns, verdict_rows(CHECK_SEEDS))
    columns = ["Slices", "Measured", "Error, mm: mean", "95th percentile", "Within range"]
    print_table("Planted slips", columns, slip_rows(COMPARE_SEEDS))


if __name__ == "__main__":
    main()
