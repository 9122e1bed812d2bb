"""Chooses the constants that the mlp-kalman paper leaves open, on clips used for nothing else.

python benchmarks/tune_mlp_kalman.py [--trials 60]
"""

import argparse
import math
from dataclasses import asdict, replace

import numpy as np
from compare_2d import simulated_trial
from contenders_2d import Trial
from harness import percent, print_table
from simulated_clips import held_out_backgrounds

from needletrace.evaluation.tracks import TOLERANCE_MM
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.simulation.painting.clip import paint_clip
from needletrace.tracking.method import Setup
from needletrace.tracking.mlp_kalman.method import Constants, MlpKalman

FIRST_SEED = 800_000
CLIPS = 48


def tuning_trials() -> list[Trial]:
    """Half are painted. Of the rest, half are clear and a third are on real backgrounds."""
    trials = []
    for index in range(CLIPS // 2):
        settings = ClipSettings(frames=100, contrast_db=30 if index % 2 else None)
        backgrounds = () if index % 3 else held_out_backgrounds()
        trials.append(simulated_trial("", simulate_clip(FIRST_SEED + index, settings, backgrounds)))
        painted = paint_clip(FIRST_SEED + index, settings, held_out_backgrounds())
        trials.append(simulated_trial("", painted))
    return trials


def errors_mm(constants: Constants, trials: list[Trial]) -> np.ndarray:
    errors = []
    for trial in trials:
        method = MlpKalman(Setup(trial.entry_px), constants)
        for frame, label in zip(trial.frames, trial.labels, strict=True):
            shaft_px = method.update(frame).shaft_px
            if label.tip_px and shaft_px is None:
                errors.append(math.inf)
            elif label.tip_px:
                errors.append(math.hypot(*(shaft_px[0] - label.tip_px) * trial.spacing_mm))
    return np.array(errors)


def nudged(constants: Constants, rng: np.random.Generator) -> Constants:
    """Three of the constants, each scaled at random."""
    values = asdict(constants)
    changed = {}
    for name in rng.choice(list(values), 3, replace=False):
        spread = 0.9 if "noise" in name else 0.35
        changed[name] = float(f"{values[name] * math.exp(rng.normal(0, spread)):.2g}")
    return replace(constants, **changed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=60)
    rounds, trials, rng = parser.parse_args().trials, tuning_trials(), np.random.default_rng(0)

    def improvements():
        best, least_mm = Constants(), math.inf
        for number in range(rounds):
            candidate = nudged(best, rng) if number else best
            errors = errors_mm(candidate, trials)
            # Capped, since a lost needle is no more lost for being further away.
            if (mean_mm := float(np.minimum(errors, 10).mean())) < least_mm:
                best, least_mm = candidate, mean_mm
                yield (
                    number,
                    mean_mm,
                    percent(np.mean(errors <= TOLERANCE_MM)),
                    *asdict(best).values(),
                )

    columns = ("Trial", "Capped mean error, mm", "Within 3 mm", *asdict(Constants()))
    print_table("Each improvement, starting from the shipped constants", columns, improvements())


if __name__ == "__main__":
    main()
