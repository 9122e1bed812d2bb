"""What one edit in `review` achieves, on simulated clips and implants and on the real implant.

python benchmarks/review_edits.py [--parts clips speed needles]
"""

import argparse
import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
from harness import percent, print_table, shared_data, timed
from simulated_clips import held_out_backgrounds
from viewer_speed import BAD_STRETCH, LONG_FRAMES, save_clip, there_and_back

from needletrace import Estimate, Needle, Track, Tracker, TrackSettings, Volume, read_volume
from needletrace.core.arrays import Array
from needletrace.core.clip import Clip, Frame
from needletrace.core.corrections import ClipCorrections
from needletrace.core.curve import path_length, points_at
from needletrace.core.errors import InputError
from needletrace.locating.linked_echoes.snapping import snap_needle
from needletrace.locating.locator import find_needles
from needletrace.reviewing.frame_store import FrameStore
from needletrace.reviewing.retracking import Retracker
from needletrace.reviewing.session import Session
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.simulation.volume import simulate_volume

PARTS = ("clips", "speed", "needles")
FIRST_SEED, CLIPS, IMPLANTS = 920_000, 20, 10
WRONG_MM, LEAST_WRONG_FRAMES = 3.0, 10
CLICK_SD_MM = 0.3
Row = list[object]


@dataclass(frozen=True)
class Case:
    frames: list[Frame]
    settings: TrackSettings
    truth: Sequence[Estimate]
    automatic: Sequence[Estimate]

    @property
    def stretch(self) -> range:
        """The longest run of frames in which the tip is missed, or is too far off."""
        marks = "".join(
            ".x"[bool(each > WRONG_MM)] for each in errors_mm(self.automatic, self.truth)
        )
        return max(
            (range(*run.span()) for run in re.finditer("x+", marks)), key=len, default=range(0)
        )


def errors_mm(found: Sequence[Estimate], truth: Sequence[Estimate]) -> Array:
    """NaN where `truth` has no tip, and infinite where only it has one."""
    return np.array(
        [
            math.dist(one.tip_mm or (math.inf, 0), true.tip_mm) if true.tip_mm else math.nan
            for one, true in zip(found, truth, strict=True)
        ]
    )


def clips_with_a_wrong_stretch() -> Iterator[Case]:
    """Faint needles. Every other one is on a real background, and one in four meets a shadow."""
    for seed in count(FIRST_SEED):
        script = ClipSettings(contrast_db=11, script="obstacle" if seed % 4 == 3 else "free")
        try:
            made = simulate_clip(seed, script, held_out_backgrounds() if seed % 2 else ())
        except InputError:
            continue
        frames, spacing_mm = list(made.clip), made.clip.spacing_mm
        automatic = list(Tracker(spacing_mm=spacing_mm).follow(frames))
        case = Case(frames, TrackSettings(spacing_mm=spacing_mm), made.truth, automatic)
        if len(case.stretch) >= LEAST_WRONG_FRAMES:
            yield case


def clicked(case: Case, share: float) -> list[Estimate]:
    """The track after one click on the true tip, so far through the stretch."""
    frame = case.stretch[int(share * len(case.stretch))]
    with closing(FrameStore(Clip(lambda: iter(case.frames)), case.settings)) as frames:
        corrections = ClipCorrections({frame: case.truth[frame].tip_px})
        return Retracker(case.automatic, frames, case.settings).apply(corrections, case.settings)


def click_row(cases: Sequence[Case], name: str, share: float) -> Row:
    shares, columns, lengths = [], [], [len(case.stretch) for case in cases]
    for case in cases:
        mended = clicked(case, share)
        before, after = (errors_mm(each, case.truth) for each in (case.automatic, mended))
        shares.append(np.mean(after[case.stretch] <= WRONG_MM))
        is_seen = [each.status == "seen" for each in case.automatic]
        size_mm = max(case.settings.spacing_mm or ())
        radii = [(x.tip_r95_px or 0) * size_mm * (x.reason == "follows-hand") for x in mended]
        columns.append([before, after, errors_mm(mended, case.automatic), is_seen, radii])
    before, after, moves, is_seen, radii = np.hstack(columns)
    is_right = before <= WRONG_MM
    is_moved = is_right & (moves > 1)
    return [
        name,
        f"{percent(np.average(shares, weights=lengths))} of {sum(lengths)}",
        f"{np.count_nonzero(np.array(shares) >= 0.9)} of {len(cases)}",
        f"{is_moved.sum()} of {is_right.sum()}",
        np.count_nonzero(is_moved & (is_seen > 0)),
        np.count_nonzero(is_right & (after > WRONG_MM)),
        percent(np.mean((after <= radii)[radii > 0])),
    ]


def speed_rows() -> Iterator[Row]:
    pairs = there_and_back((580, 400), 150)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "result")
        save_clip(folder, pairs, LONG_FRAMES)
        with closing(Session(lambda: Track.under_review(folder, None))) as session:
            session.preparing.join()  # A person looks before they click.
            lost = BAD_STRETCH[len(BAD_STRETCH) // 2]
            edits = {
                "A tip, in a lost second": ("tip", lost),
                "A tip in frame 4,000": ("tip", 4000),
                "Confirm": ("confirm", 2000),
                "No needle": ("absent", 3000),
                "Undo": ("undo", 0),
                "Scale": ("scale", 100),
                "Target": ("target", 100),
            }
            for revision, (name, (action, frame)) in enumerate(edits.items()):
                ruler = {"points_px": [[9, 9], [9, 109]], "length_mm": 10}
                fields = {"frame": frame, "point_px": pairs[frame % len(pairs)][1].tip_px, **ruler}
                with timed() as cost:
                    session.edit({"action": action, "revision": revision, **fields})
                yield [name, cost.cpu_s, cost.wall_s]


def returns_mm(volume: Volume, rng: np.random.Generator) -> Iterator[tuple[float, float]]:
    """How far each tip is from where it was, as `review` does it, and from the echoes alone."""
    found = find_needles(volume)
    for needle in found:
        others: list[Needle] = [each for each in found if each is not needle]
        click_mm = points_at(needle.path_mm, rng.uniform(0.1, 0.9, 1) * path_length(needle.path_mm))
        click_mm[0, :2] += rng.normal(0, CLICK_SD_MM, 2)
        back = [snap_needle(volume, click_mm, others, found=known) for known in (found, ())]
        first, second = (math.dist(each.path_mm[0], needle.path_mm[0]) for each in back)
        yield first, second


def needle_row(name: str, volumes: Iterator[Volume]) -> Row:
    rng = np.random.default_rng(0)
    gaps_mm = np.array([gaps for volume in volumes for gaps in returns_mm(volume, rng)])
    return [name, *(f"{np.count_nonzero(each <= 1)} of {len(each)}" for each in gaps_mm.T)]


def needle_rows() -> Iterator[Row]:
    seeds = range(FIRST_SEED, FIRST_SEED + IMPLANTS)
    yield needle_row("Ten simulated", (simulate_volume(seed).volume for seed in seeds))
    if real := shared_data("needles/prostate-hdr/export"):
        yield needle_row("`prostate-hdr`", iter([read_volume(real)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parts = parser.parse_args().parts
    if "clips" in parts:
        cases = list(islice(clips_with_a_wrong_stretch(), CLIPS))
        print_table(
            "One click in a wrong stretch",
            [
                *("Click", "Frames within 3 mm", "Clips with 90%"),
                *("Right frames moved over 1 mm", "Of those, `seen`"),
                *("Right frames now wrong", "Radius holds"),
            ],
            (click_row(cases, *each) for each in [("In its middle", 0.5), ("Near its start", 0.1)]),
        )
    if "speed" in parts:
        print_table("An edit in 5,000 frames", ["Edit", "CPU s", "Wall s"], speed_rows())
    if "needles" in parts:
        print_table(
            "A needle deleted and clicked back",
            ["Implants", "As `review` does it", "As if `locate` had missed it"],
            needle_rows(),
        )


if __name__ == "__main__":
    main()
