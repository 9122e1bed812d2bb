"""The 2D tracker, with its defaults, on each real set with and without needles.

python benchmarks/real_2d.py [--sets convex-steep liver ...] [--model FILE] [--failures DIR]
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from gallery import Gallery
from harness import percent, print_table, shared_data
from real_sets import SET_ASIDE, STILL_SETS, Still, load_stills

from needletrace import Estimate, Tracker, track
from needletrace.core.clip import Frame
from needletrace.io.labels import Label
from needletrace.io.recordings.opening import open_clip

TOLERANCE_SHARE = 0.05
"""Of the square root of the image's area."""
VIDEO_SETS = ("linear-meat", "convex-vertical")
NEEDLE_FREE_SETS = ("liver", "thyroid", "calf-video", "lung-video")
Row = tuple[object, ...]


def titled(name: str) -> str:
    return f"`{name}`" + " (set aside)" * (name in SET_ASIDE)


def still_rows(stills: Sequence[Still], tracker: Tracker, gallery: Gallery) -> Iterator[Row]:
    shares, all_wrong, all_held = [], [], []
    for name, group in groupby(stills, lambda still: still.set_name):
        found, seen, wrong, held, errors_px = [], [], [], [], []
        for still in group:
            [estimate] = tracker.examine([Frame(still.pixels)])
            tolerance_px = TOLERANCE_SHARE * math.sqrt(still.pixels.size)
            title = f"{name}/{still.label.source}"
            score = gallery.score(title, still.pixels, estimate, still.label, tolerance_px)
            wrong += [score.error > tolerance_px] * (score.status == "seen")
            if score.has_needle:
                found.append(score.error <= tolerance_px)
                seen.append(score.status == "seen")
                errors_px.append(score.error)
                held += [score.error <= (score.radius_px or 0)] * (score.status != "absent")
        shares.append((np.mean(found), np.mean(seen)))
        all_wrong, all_held = all_wrong + wrong, all_held + held
        cells = (*map(percent, shares[-1]), out_of(wrong), out_of(held))
        yield titled(name), len(found), *cells, float(np.median(errors_px))
    means = map(percent, np.mean(shares, axis=0))
    yield "all, shares by set", None, *means, out_of(all_wrong), out_of(all_held), None


def out_of(facts: Sequence[bool]) -> str:
    return f"{sum(facts)} of {len(facts)}"


def status_cells(estimates: Sequence[Estimate]) -> Row:
    seen = np.mean([each.status == "seen" for each in estimates])
    tipped = np.mean([each.tip_px is not None for each in estimates])
    return len(estimates), percent(seen), percent(tipped)


def video_rows(folders: Sequence[Path], model: Path | None) -> Iterator[Row]:
    for folder in folders:
        for mode, causal in (("as video", False), ("`--causal`", True)):
            estimates = track(folder / "video.mp4", causal=causal, model=model).estimates
            yield titled(folder.name), mode, *status_cells(estimates)


def needle_free_rows(folders: Sequence[Path], tracker: Tracker, gallery: Gallery) -> Iterator[Row]:
    for folder in folders:
        modes: dict[str, list[Estimate]] = {}
        for path in sorted(folder.glob("*.mp*")) or [folder]:
            frames = list(open_clip(path))
            runs = [("`--stills`", frames, tracker.examine(frames))]
            if path != folder:
                runs = [
                    ("as video", frames, tracker.follow(frames)),
                    ("`--causal`", frames, tracker.follow(frames, causal=True)),
                    ("every fifth frame, `--stills`", frames[::5], tracker.examine(frames[::5])),
                ]
            for number, (mode, shown, estimates) in enumerate(runs):
                for frame, estimate in zip(shown, estimates, strict=True):
                    title = f"{folder.name}/{path.stem}-{number}-{estimate.frame:03}"
                    gallery.score(title, frame.pixels, estimate, Label(0, None))
                    modes.setdefault(mode, []).append(estimate)
        for mode, estimates in modes.items():
            yield titled(folder.name), mode, *status_cells(estimates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    every_set = (*STILL_SETS, *VIDEO_SETS, *NEEDLE_FREE_SETS)
    parser.add_argument("--sets", nargs="+", choices=every_set, default=every_set)
    parser.add_argument("--model", type=Path, help="weights in place of the shipped ones")
    parser.add_argument("--failures", type=Path, help="a folder in which to draw every failure")
    options = parser.parse_args()
    tracker, gallery = Tracker(model=options.model), Gallery(options.failures)

    def chosen(names: Sequence[str]) -> list[str]:
        return [name for name in names if name in options.sets]

    by_status = ("Set", "Tracked", "Frames", "`seen`", "Any tip")
    if (needles := shared_data("needles")) and chosen(STILL_SETS):
        columns = ("Set", "Tips", "Found", "`seen`", "Wrong, of `seen`", "In the radius")
        rows = still_rows(load_stills(needles, chosen(STILL_SETS)), tracker, gallery)
        print_table("Labelled stills", (*columns, "Median error, px"), rows)
    if needles and chosen(VIDEO_SETS):
        folders = [needles / name for name in chosen(VIDEO_SETS)]
        print_table("Unlabelled insertions", by_status, video_rows(folders, options.model))
    if (negatives := shared_data("negatives")) and chosen(NEEDLE_FREE_SETS):
        folders = [negatives / name for name in chosen(NEEDLE_FREE_SETS)]
        print_table("No needle", by_status, needle_free_rows(folders, tracker, gallery))


if __name__ == "__main__":
    main()
