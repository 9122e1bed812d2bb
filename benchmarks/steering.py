"""Bend, angle, world coordinates and closed-loop steering, on a renderer that trained no network.

Run: python benchmarks/steering.py [--seeds N] [--targets N]
"""

import argparse
import math
from dataclasses import replace

import numpy as np
from harness import percent, print_table

from needletrace import SteerableNeedle, SteeringSettings, Tracker
from needletrace.simulation.steering_loop import steer

BY_HAND = SteeringSettings(inserted_mm=20)


def insertion(seed: int, radius_mm: float, flip_mm: float = math.inf, until_mm: float = 70) -> list:
    """Each frame's causal estimate and truth, for a push of 20 mm a second."""
    entry_deg = np.random.default_rng(seed).uniform(5, 25)
    if flip_mm == math.inf:  # A tight arc must start upwards to stay in the image.
        entry_deg -= min(1500 / radius_mm, 25)
    settings = SteeringSettings(radius_mm, entry_deg=entry_deg)
    needle = SteerableNeedle(seed, settings)
    tracker, frames = Tracker(spacing_mm=settings.spacing_mm), []
    for inserted_mm in np.arange(settings.inserted_mm, until_mm):
        frame, truth = needle.step(1.0, 180 * (inserted_mm == flip_mm))
        frames.append((tracker.update(frame.pixels, frame.time_s), truth))
    return frames


def angle_errors(frames: list) -> np.ndarray:
    return np.array([abs((found.angle_deg or 999) - truth.angle_deg) for found, truth in frames])


def bend_row(radius_mm: float, seeds: range) -> list:
    frames = [
        each for seed in seeds for each in insertion(seed, radius_mm) if each[1].inserted_mm >= 40
    ]
    bends, doubts = np.array(
        [(e.curvature_per_mm, e.curvature_r95_per_mm) for e, _ in frames], float
    ).T
    is_right = (
        np.abs(bends) < 1 / 1000
        if radius_mm == math.inf
        else np.abs(1 / bends / radius_mm - 1) <= 0.1
    )
    angles = angle_errors(frames)
    holds = np.abs(bends - 1 / radius_mm) <= doubts
    shares = (percent(np.mean(each)) for each in (is_right, holds, angles <= 2))
    return [radius_mm, 1 / np.nanmedian(np.abs(bends)), *shares, float(np.median(angles))]


def flip_row(radius_mm: float, seeds: range) -> list:
    runs = (insertion(seed, radius_mm, 35, 55) for seed in seeds)
    angles = angle_errors([each for run in runs for each in run if each[1].inserted_mm >= 50])
    return [radius_mm, percent(np.mean(angles <= 2)), float(np.median(angles)), float(angles.max())]


def moving_probe_row(seeds: range) -> list:
    """The probe slides 6 mm to and fro over a still needle."""
    errors_mm = []
    for seed in seeds:
        needle = SteerableNeedle(seed, SteeringSettings(inserted_mm=50))
        spacing_mm = needle.settings.spacing_mm
        tracker, tips_mm = Tracker(spacing_mm=spacing_mm), []
        for at in range(40):
            frame, left = needle.step()[0], round(17 + 17 * math.sin(at / 5))
            pose = np.diag([spacing_mm, spacing_mm, 1, 1]) + np.eye(4, k=3) * left * spacing_mm
            found = tracker.update(frame.pixels[:, left : left + 500], frame.time_s, pose=pose)
            tips_mm += [found.world_mm] * (found.status == "seen")
        errors_mm += np.linalg.norm(tips_mm - np.median(tips_mm, axis=0), axis=1).tolist()
    return [len(errors_mm), 40 * len(seeds), float(np.median(errors_mm)), max(errors_mm)]


def target_row(count: int) -> list:
    errors_mm, arrived = [], 0
    for seed in range(count):
        reach_mm, bearing_deg = np.random.default_rng(seed).uniform([50, 16], [85, 26])
        target_mm = (
            reach_mm * math.cos(math.radians(bearing_deg)),
            12 + reach_mm * math.sin(math.radians(bearing_deg)),
        )
        truth, outcome = steer(SteerableNeedle(1000 + seed, BY_HAND), target_mm)
        errors_mm.append(math.dist(truth.tip_mm, (*target_mm, 0)))
        arrived += outcome == "arrived"
    return [count, arrived, float(np.mean(errors_mm)), max(errors_mm)]


class Twisting(SteerableNeedle):
    """Its bevel slips by a quarter turn at 30 mm, and then stays however it is turned."""

    left_at_mm = math.nan

    def step(self, insert_mm: float = 0.0, rotate_deg: float = 0.0) -> tuple:
        if self._inserted_mm >= 30:
            rotate_deg = 90 - self._roll_deg
        frame, truth = super().step(insert_mm, rotate_deg)
        if not truth.is_in_plane and math.isnan(self.left_at_mm):
            self.left_at_mm = truth.inserted_mm
        return frame, truth


def leaving_row(radius_mm: float, seeds: range) -> list:
    overruns_mm = []
    for seed in seeds:
        needle = Twisting(seed, replace(BY_HAND, radius_mm=radius_mm))
        stopped_mm = steer(needle, (90, 38))[0].inserted_mm
        while math.isnan(needle.left_at_mm):  # It stopped early, so see how early.
            needle.step(0.5)
        overruns_mm.append(stopped_mm - needle.left_at_mm)
    return [radius_mm, len(seeds), *np.percentile(overruns_mm, [0, 50, 100]).tolist()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--targets", type=int, default=50)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print_table(
        "From 40 to 70 mm in",
        [
            "Radius, mm",
            "Median read, mm",
            "Within 10%, or over 1,000 mm",
            "Interval holds",
            "Angle within 2°",
            "Median, °",
        ],
        (bend_row(radius_mm, seeds) for radius_mm in (60.0, 120.0, 250.0, 400.0, math.inf)),
    )
    columns = ["Radius, mm", "Angle within 2°", "Median, °", "Worst, °"]
    print_table(
        "15 to 20 mm after a bevel flip",
        columns,
        (flip_row(r, seeds) for r in (60.0, 120.0, 250.0)),
    )
    columns = ["Seen", "Frames", "Median from their middle, mm", "Worst, mm"]
    print_table("World tips under a moving probe", columns, [moving_probe_row(seeds)])
    columns = ["Targets", "Arrived", "Mean error, mm", "Worst, mm"]
    print_table("Steering to random targets", columns, [target_row(options.targets)])
    print_table(
        "Stopping once the tip has left the plane",
        ["Radius, mm", "Trials", "Earliest, mm", "Median, mm", "Latest, mm"],
        (leaving_row(r, seeds) for r in (60.0, 120.0, 250.0)),
    )


if __name__ == "__main__":
    main()
