"""The default locator on simulated implants, with the count unknown.

Run: python benchmarks/simulated_3d.py

The seeds were fixed before any tuning, which used seeds below 1,000. Training draws from streams
that no single seed gives.
"""

from collections.abc import Iterable, Iterator

from harness import percent, print_table

from needletrace.evaluation.volumes import VolumeScore, pooled, score_needles
from needletrace.locating.locator import find_needles
from needletrace.simulation.volume import VolumeSettings, simulate_volume

TEST_SEEDS = range(9000, 9060)
SLICE_SPACINGS_MM = {
    1.0: TEST_SEEDS,
    2.5: TEST_SEEDS[:30],
    5.0: TEST_SEEDS[:30],
}
EMPTY_SEEDS = range(9100, 9120)
COLUMNS = [
    "Found",
    "False",
    "Shaft, mm",
    "Tip, mm: fully visible",
    "partly",
    "Within radius",
]


def figures(score: VolumeScore) -> list[object]:
    """The cells under `COLUMNS`. False needles are a share of the true ones."""
    summary = score.to_dict()
    kinds = summary["fully_visible"], summary["partly_visible"]
    return [
        f"{percent(summary['found'] / summary['labelled'])} of {summary['labelled']}",
        percent(summary["false"] / summary["labelled"]),
        summary["all"]["shaft_error_mm"],
        *(kind["tip_error_mm"] for kind in kinds),
        percent(summary["all"]["within_radius"]),
    ]


def scored(seeds: Iterable[int], settings: VolumeSettings) -> VolumeScore:
    implants = (simulate_volume(seed, settings) for seed in seeds)
    return pooled(score_needles(find_needles(each.volume), each.needles) for each in implants)


def warning_rows(score: VolumeScore) -> Iterator[list[object]]:
    """Whether flags and radii point at the tips that are in fact wrong."""
    groups = {
        "no flag": [each for each in score.matches if not each.found.flags],
        **{
            f"`{flag}`": [each for each in score.matches if flag in each.found.flags]
            for flag in ("shadowed", "tip-uncertain", "near-neighbour")
        },
    }
    for name, matches in groups.items():
        errors = VolumeScore(tuple(matches), (), ()).to_dict()["all"]
        wrong = sum(each.tip_error_mm > 3 for each in matches)
        yield [name, len(matches), errors["tip_error_mm"], wrong]


def main() -> None:
    scores = {
        spacing_mm: scored(seeds, VolumeSettings(slice_spacing_mm=spacing_mm))
        for spacing_mm, seeds in SLICE_SPACINGS_MM.items()
    }
    rows = ([f"{spacing:g} mm", *figures(score)] for spacing, score in sorted(scores.items()))
    painted = ["1 mm, painted", *figures(scored(TEST_SEEDS[:30], VolumeSettings(painted=True)))]
    print_table("Simulated implants", ["Slices", *COLUMNS], [*rows, painted])
    columns = ["Needles with", "Count", "Tip, mm", "Tips over 3 mm off"]
    print_table("Flags, at 1 mm slices", columns, warning_rows(scores[1.0]))
    empty = scored(EMPTY_SEEDS, VolumeSettings(needle_count=0))
    print(f"Needles reported in {len(EMPTY_SEEDS)} volumes without any: {len(empty.false)}\n")


if __name__ == "__main__":
    main()
