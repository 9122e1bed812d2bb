"""The 2D tracker on fixed simulated clips, from seeds and backgrounds that training never used.

python benchmarks/simulated_clips.py [--parts clips hidden lost] [--model FILE]
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from harness import percent, print_table, shared_data

from needletrace import Estimate, Tracker
from needletrace.core.choices import Script
from needletrace.evaluation.tracks import TOLERANCE_MM, FrameScore, pool, score_frame
from needletrace.io.labels import label_from
from needletrace.simulation.clip import ClipSettings, SimulatedClip, simulate_clip
from needletrace.simulation.imaging.backgrounds import Background, load_backgrounds

# The shipped detector never learnt from these backgrounds, though the scorer did.
HELD_OUT = ("sma-muscle", "plus/bone", "usgra/02", "breast-usg/case2")
FIRST_TEST_SEED = 900_000
CLIP_COUNTS = {
    "free": 24,
    "obstacle": 10,
    "stop-hidden": 5,
    "pull-back-hidden": 5,
    "leave-plane": 5,
    "reinsert": 5,
}
PARTS = ("clips", "hidden", "lost")
Row = tuple[object, ...]


@cache
def held_out_backgrounds() -> list[Background]:
    folder = shared_data("backgrounds")
    return load_backgrounds(folder, only=HELD_OUT) if folder else []


def fixed_clips(
    script: Script = "free", first_seed: int = FIRST_TEST_SEED
) -> Iterator[SimulatedClip]:
    """Five seconds each at 580 x 400. Every other one is on a real background."""
    start = first_seed + 100 * list(CLIP_COUNTS).index(script)
    for seed in range(start, start + CLIP_COUNTS[script]):
        backgrounds = held_out_backgrounds() if seed % 2 else ()
        yield simulate_clip(seed, ClipSettings(script=script), backgrounds)


@dataclass(frozen=True)
class Outcome:
    truth: Estimate
    estimate: Estimate
    score: FrameScore


def run(made: SimulatedClip, modes: Sequence[str], model: Path | None) -> dict[str, list[Outcome]]:
    frames, spacing_mm = list(made.clip), made.clip.spacing_mm
    tracker = Tracker(spacing_mm=spacing_mm, model=model)
    outcomes = {}
    for mode in modes:
        given, truths = frames, made.truth
        if "--depths" in mode:
            given = [replace(f, depth_mm=d) for f, d in zip(frames, made.depths_mm, strict=True)]
        if "--stills" in mode:
            estimates, truths = tracker.examine(given[::6]), truths[::6]
        else:
            estimates = tracker.follow(given, causal="--causal" in mode)
        outcomes[mode] = [
            Outcome(truth, estimate, score_frame(estimate, label_from(truth), spacing_mm))
            for truth, estimate in zip(truths, estimates, strict=True)
        ]
    return outcomes


def run_all(
    script: Script, modes: Sequence[str], options: argparse.Namespace
) -> Iterator[tuple[str, list[list[Outcome]]]]:
    runs = [run(made, modes, options.model) for made in fixed_clips(script, options.first_seed)]
    for mode in modes:
        yield mode, [each[mode] for each in runs]


def share(values: Sequence[bool]) -> str:
    return percent(float(np.mean(values)) if len(values) else None)


def frames_to_refind(clip: list[Outcome]) -> float:
    """From the first frame in which the tip shows again, to the first that is seen and right."""
    statuses = [each.truth.status for each in clip]
    lost = next(i for i in range(statuses.index("seen"), len(clip)) if statuses[i] != "seen")
    if "seen" not in statuses[lost:]:
        return 0
    after = clip[statuses.index("seen", lost) :]
    right = [each.estimate.status == "seen" and each.score.error <= TOLERANCE_MM for each in after]
    return right.index(True) if True in right else math.inf


def clip_rows(options: argparse.Namespace) -> Iterator[Row]:
    for mode, clips in run_all("free", ("default", "--causal", "--stills"), options):
        scores = [each.score for clip in clips for each in clip]
        score = pool(scores, "mm")
        yield (
            *(mode, score.needle_frames, percent(score.within_tolerance)),
            *(percent(score.seen_share), percent(score.seen_wrong_share)),
            *(score.missed_frames, score.tip_error_median, score.found_tip_error_mean),
            *(score.angle_error_median_deg, percent(score.radius_holds)),
            f"{score.false_alarms}, {score.seen_false_alarms} of {score.needle_free_frames}",
        )


def hidden_rows(options: argparse.Namespace) -> Iterator[Row]:
    for script in ("obstacle", "stop-hidden", "pull-back-hidden"):
        for mode, clips in run_all(script, ("default", "--causal", "--causal --depths"), options):
            everything = [each for clip in clips for each in clip]
            hidden = [each for each in everything if each.truth.status == "predicted"]
            yield (
                *(
                    script,
                    mode,
                    percent(pool([each.score for each in everything], "mm").within_tolerance),
                ),
                share([each.score.error <= TOLERANCE_MM for each in hidden]),
                share([each.estimate.status == "predicted" for each in hidden]),
                share([each.score.error_px <= (each.score.radius_px or 0) for each in hidden]),
                f"{sum(frames_to_refind(clip) <= 3 for clip in clips)} of {len(clips)}",
            )


def lost_rows(options: argparse.Namespace) -> Iterator[Row]:
    for script in ("leave-plane", "reinsert"):
        for mode, clips in run_all(script, ("default", "--causal"), options):
            away = [each for clip in clips for each in clip[30:] if each.truth.status == "absent"]
            delays = [frames_to_refind(clip) for clip in clips]
            yield (
                *(script, mode, share([each.estimate.status != "seen" for each in away])),
                *(f"{np.isfinite(delays).sum()} of {len(clips)}", float(np.median(delays))),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", type=Path, help="weights in place of the shipped ones")
    parser.add_argument("--first-seed", type=int, default=FIRST_TEST_SEED, help="tune on another")
    options = parser.parse_args()
    if "clips" in options.parts:
        columns = (
            *("Tracked", "Frames", "Within 3 mm", "`seen`", "Wrong, of `seen`", "Missed"),
            *("Median, mm", "Mean of found, mm", "Median angle, °", "Radius holds"),
            "Before entry: any tip, `seen`",
        )
        print_table("Simulated insertions", columns, clip_rows(options))
    if "hidden" in options.parts:
        columns = (
            *("Script", "Tracked", "All frames within 3 mm", "Hidden within 3 mm"),
            *("Hidden and `predicted`", "Hidden and in radius", "Found again in 3 frames"),
        )
        print_table("Simulated obstacles", columns, hidden_rows(options))
    if "lost" in options.parts:
        columns = (
            "Script",
            "Tracked",
            "Not `seen` while away",
            "Found again",
            "Median delay, frames",
        )
        print_table("Simulated needles that go away", columns, lost_rows(options))


if __name__ == "__main__":
    main()
