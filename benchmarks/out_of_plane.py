"""The out-of-plane view: error against a sensor, spots in tissue, and false alarms.

Run: python benchmarks/out_of_plane.py
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np
from changes import CHANGES
from harness import LEFT_OUT, percent, print_table, shared_data

from needletrace import Estimate, Tracker
from needletrace.core.arrays import Array
from needletrace.core.clip import Frame
from needletrace.detection.sector import find_sector
from needletrace.io.labels import Label, read_labels
from needletrace.io.recordings.opening import open_clip

SPACING_MM = np.array([0.1169, 0.1050])
# Until this frame the sensor swings by 3 mm while the image stands still.
SENSOR_SETTLED = 120
STRESSES = ("scale 0.5x", "scale 2x", "mirrored", "upside down", "gain 0.5", "gain 1.4")
STRESSES += ("gamma 0.6", "blur 2 px", "JPEG quality 20", "text and rulers, grey screen")


def tips_of(estimates: Sequence[Estimate]) -> Array:
    return np.array([each.tip_px or (math.nan, math.nan) for each in estimates])


def error_cells(tips_px: Array, truth_px: Array) -> list[float]:
    """Median and 90th percentile less the median offset, and the latter once settled."""

    def summary(misses_mm: Array) -> list[float]:
        errors_mm = np.hypot(*(misses_mm - np.nanmedian(misses_mm, axis=0)).T)
        return np.percentile(np.nan_to_num(errors_mm, nan=1e3), [50, 90]).round(2).tolist()

    misses_mm = (tips_px - truth_px) * SPACING_MM
    settled_mm = misses_mm[SENSOR_SETTLED * len(misses_mm) // 613 :]
    return [*summary(misses_mm), summary(settled_mm)[1]]


def against_sensor(frames: Sequence[Frame], truth_px: Array) -> Iterator[Sequence[object]]:
    for name, causal in ("default", False), ("`--causal`", True):
        estimates = list(Tracker(view="out-of-plane").follow(frames, causal=causal))
        yield name, *error_cells(tips_of(estimates), truth_px), seen_share(estimates)
    blobs = [cv2.minMaxLoc(cv2.GaussianBlur(each.pixels[30:], (0, 0), 4))[3] for each in frames]
    yield "brightest blob", *error_cells(np.array(blobs), truth_px), None


def seen_share(estimates: Sequence[Estimate]) -> str:
    return percent(float(np.mean([each.status == "seen" for each in estimates])))


def stressed(
    name: str, frames: Sequence[Frame], labels: Sequence[Label], truth_px: Array
) -> Sequence[object]:
    def changed(at: int):
        return CHANGES[name](frames[at].pixels, labels[at], np.random.default_rng(0))

    stream = (Frame(changed(at).pixels, frame.time_s) for at, frame in enumerate(frames))
    estimates = list(Tracker(view="out-of-plane").follow(stream))
    tips_px = changed(0).to_original(tips_of(estimates))
    return name, *error_cells(tips_px, truth_px), seen_share(estimates)


def with_spot(pixels: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The image with a nearly white spot of 1 to 4% of its width somewhere in the tissue."""
    inner = cv2.erode(find_sector(pixels).mask.view(np.uint8), np.ones((41, 41)), borderValue=0)
    place_px = rng.choice(np.argwhere(inner))[::-1]
    sds_px = rng.uniform([2, 1.2], [5, 2.5]) * max(pixels.shape) / 240
    rows, columns = (np.arange(side) for side in pixels.shape)
    across, down = ((at - place_px[n]) / sds_px[n] for n, at in enumerate([columns, rows]))
    share = np.minimum(1.2 * np.outer(np.exp(-(down**2) / 2), np.exp(-(across**2) / 2)), 1)
    return (pixels + (250.0 - pixels) * share).astype(np.uint8), place_px


def in_tissue(images: Sequence[Array]) -> Sequence[object]:
    def look(pixels: Array, entry_px: Array | None = None) -> Estimate:
        entry = None if entry_px is None else tuple(entry_px + 8.0)
        return Tracker(view="out-of-plane", entry_px=entry).update(pixels)

    def miss_px(estimate: Estimate, place_px: Array) -> float:
        return math.dist(estimate.tip_px or (math.nan, math.nan), place_px)

    rng = np.random.default_rng(1)
    spotted = [with_spot(pixels, rng) for pixels in images]
    unaided = [(look(pixels), place) for pixels, place in spotted]
    shares = (
        [look(pixels).status != "absent" for pixels in images],
        [miss_px(*pair) <= 15 for pair in unaided],
        [miss_px(each, place) > max(15, each.tip_r95_px or 0) for each, place in unaided],
        [miss_px(look(pixels, place), place) <= 15 for pixels, place in spotted],
    )
    return len(images), *(percent(float(np.mean(share))) for share in shares)


def needle_free_sets() -> Iterator[tuple[str, list[Array]]]:
    """Only those that the network has not learnt from."""
    if backgrounds := shared_data("backgrounds"):
        files = [file for file in sorted(backgrounds.rglob("*")) if file.suffix in (".png", ".jpg")]
        unseen = (
            file for file in files if file.relative_to(backgrounds).as_posix().startswith(LEFT_OUT)
        )
        yield "backgrounds left out", [next(iter(open_clip(file))).pixels for file in unseen]
    for folder in sorted(negatives.glob("*/")) if (negatives := shared_data("negatives")) else ():
        if videos := sorted(folder.glob("*.mp*")):
            frames = [each for file in videos for each in islice(open_clip(file), 0, 100, 20)]
        else:
            frames = list(open_clip(next(folder.glob("images"), folder)))
        yield f"`{folder.name}`", [each.pixels for each in frames]


def main() -> None:
    if folder := shared_data("needles/out-of-plane"):
        frames, labels = list(open_clip(folder / "video.mp4")), read_labels(folder / "labels.csv")
        truth_px = np.array([label.tip_px for label in labels])
        columns = ["Tracked", "Median, mm", "90%", f"90% from frame {SENSOR_SETTLED}", "`seen`"]
        print_table("Error against a sensor", columns, against_sensor(frames, truth_px))
        rows = (stressed(name, frames[::3], labels[::3], truth_px[::3]) for name in STRESSES)
        print_table("The same recording, changed", columns, rows)
    print_table(
        "Spots in tissue",
        ["Set", "Images", "False alarms", "Spot found", "Wrong spot", "Found with `--entry`"],
        ((name, *in_tissue(images)) for name, images in needle_free_sets()),
    )


if __name__ == "__main__":
    main()
