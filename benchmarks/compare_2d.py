"""The default 2D tracker beside the published one and the usual tools, on the same frames.

python benchmarks/compare_2d.py [--clips 8] [--methods default CSRT ...]
"""

import argparse
import math
import tempfile
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import sliding
from contenders_2d import CONTENDERS, Outcome, Trial, run_contender, save_trial
from harness import percent, print_table, shared_data
from real_sets import load_stills
from simulated_clips import FIRST_TEST_SEED, fixed_clips

from needletrace.core.clip import Frame
from needletrace.evaluation.tracks import FrameScore, TrackScore, pool
from needletrace.io.labels import label_from
from needletrace.simulation.clip import ClipSettings, SimulatedClip, simulate_clip

PUBLISHED_FINAL_ERROR_MM = 5.68
Row = tuple[object, ...]


def simulated_trial(set_name: str, made: SimulatedClip) -> Trial:
    return Trial(set_name, list(made.clip), [*map(label_from, made.truth)], made.clip.spacing_mm)


def clear_clips(count: int) -> Iterator[SimulatedClip]:
    for seed in range(count):
        yield simulate_clip(FIRST_TEST_SEED + 5000 + seed, ClipSettings(frames=90, contrast_db=30))


def simulated_trials(clips: int) -> Iterator[Trial]:
    for name, made_clips in (
        ("Simulated insertions", islice(fixed_clips(), clips)),
        ("Simulated obstacles", islice(fixed_clips("obstacle"), clips // 2)),
        ("Simulated clear insertions", clear_clips(clips)),
    ):
        yield from (simulated_trial(name, made) for made in made_clips)


def real_trials(needles: Path, clips: int) -> Iterator[Trial]:
    stills = load_stills(needles)
    frames, labels = [Frame(still.pixels) for still in stills], [still.label for still in stills]
    yield Trial("Real stills", frames, labels, stills=True)
    # Names such as v07_f200.png give the insertion and the frame. The rate is taken as 30 a second.
    convex = [still for still in stills if still.set_name == "convex-phantom"]
    for _, group in groupby(convex, key=lambda still: still.label.source[:3]):
        insertion = list(group)
        frames = [Frame(each.pixels, int(each.label.source[5:8]) / 30) for each in insertion]
        yield Trial("Real insertions, sparse frames", frames, [each.label for each in insertion])
    for made in sliding.insertions(stills, clips):
        yield Trial("Real needles, slid", made.frames, made.labels)


def scores_by_set(outcomes: list[Outcome]) -> dict[str, TrackScore]:
    frames: dict[str, list[FrameScore]] = {}
    for set_name, scores, _ in outcomes:
        frames.setdefault(set_name, []).extend(scores)
    return {
        name: pool(scores, "mm" if name.startswith("Simulated") else "px")
        for name, scores in frames.items()
        if scores
    }


def share_found(score: TrackScore | None) -> str:
    return percent(score.within_tolerance if score else None)


def accuracy_row(set_name: str, name: str, score: TrackScore) -> Row:
    errors = (score.tip_error_median, score.tip_error_p95)
    return (
        *(set_name, name, score.needle_frames, percent(score.within_tolerance)),
        *("missed" if error == math.inf else f"{error:.2f} {score.units}" for error in errors),
        percent(score.confident_error_share),
        f"{score.false_alarms} of {score.needle_free_frames}" if score.needle_free_frames else None,
    )


def final_error_row(name: str, outcomes: list[Outcome]) -> Row:
    errors_mm = [frames[-1].error for set_name, frames, _ in outcomes if "clear" in set_name]
    under = sum(error_mm < PUBLISHED_FINAL_ERROR_MM for error_mm in errors_mm)
    return name, f"{under} of {len(errors_mm)}", float(np.median(errors_mm)), max(errors_mm)


def cost_row(name: str, outcomes: list[Outcome], peak_mb: float | None) -> Row:
    frames = sum(len(scores) for _, scores, _ in outcomes)
    wall_s, cpu_s = np.sum([(cost.wall_s, cost.cpu_s) for *_, cost in outcomes], axis=0)
    return name, frames, 1000 * wall_s / frames, 1000 * cpu_s / frames, peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clips", type=int, default=8, help="of each kind, up to 24")
    parser.add_argument("--methods", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    options = parser.parse_args()
    needles = shared_data("needles")
    with tempfile.TemporaryDirectory() as scratch:
        for trial in simulated_trials(options.clips):
            save_trial(Path(scratch), trial)
        for trial in real_trials(needles, options.clips) if needles else ():
            save_trial(Path(scratch), trial)
        runs = {
            name: run for name in options.methods if (run := run_contender(name, Path(scratch)))
        }

    scores = {name: scores_by_set(outcomes) for name, (outcomes, _) in runs.items()}
    sets = dict.fromkeys(set_name for each in scores.values() for set_name in each)
    costs = [cost_row(name, *run) for name, run in runs.items()]
    shares = [(name, *(share_found(each.get(name)) for each in scores.values())) for name in sets]
    cpu_ms = ("CPU, ms a frame", *(cost[3] for cost in costs))
    print_table("2D methods side by side", ("Set", *runs), [*shares, cpu_ms])
    columns = ("Set", "Method", "Tips", "Within 3 mm or 15 px", "Median error", "95th percentile")
    columns += ("Confident errors", "False alarms")
    rows = (
        accuracy_row(set_name, name, each[set_name])
        for set_name in sets
        for name, each in scores.items()
        if set_name in each
    )
    print_table("2D accuracy", columns, rows)
    print_table(
        "Final error on the simulated clear insertions",
        ("Method", f"Under {PUBLISHED_FINAL_ERROR_MM} mm", "Median, mm", "Worst, mm"),
        (final_error_row(name, outcomes) for name, (outcomes, _) in runs.items()),
    )
    print_table(
        "2D cost, without decoding",
        ("Method", "Frames", "Wall, ms a frame", "CPU, ms a frame", "Peak MB, with a clip held"),
        costs,
    )


if __name__ == "__main__":
    main()
