"""Stresses the 3D locator with changed copies of the one real implant.

Run: python benchmarks/stress_3d.py
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from xml.etree import ElementTree

import changes_3d as changes
import numpy as np
from changes_3d import Case
from harness import percent, print_table, shared_data

from needletrace.core.arrays import Array
from needletrace.core.needle import Needle
from needletrace.evaluation.volumes import VolumeScore, pooled, score_needles
from needletrace.io.plans.needles_json import read_needles
from needletrace.io.volumes.opening import read_volume
from needletrace.locating.locator import find_needles

CHANGES: dict[str, Callable[[Case], Case]] = {
    "none": lambda case: case,
    "mirrored left to right": partial(changes.flipped, axis=2),
    "upside down": partial(changes.flipped, axis=1),
    "needles enter from the head": partial(changes.flipped, axis=0),
    "probe at the side": partial(changes.transposed, order=(0, 2, 1)),
    "needles along the rows": partial(changes.transposed, order=(1, 0, 2)),
    "needles along the columns": partial(changes.transposed, order=(2, 1, 0)),
    "oblique stack": changes.oblique,
    "tilted 15°": partial(changes.bent, shift_mm=lambda share: (8 - 8j) * share),
    "bent 6 mm": partial(changes.bent, shift_mm=lambda share: (5 - 3.3j) * share**2),
    "bent into an S": partial(changes.bent, shift_mm=lambda share: (2 + 1j) * np.sin(6.3 * share)),
    "gain 0.3": partial(changes.regraded, gain=0.3),
    "gain 2": partial(changes.regraded, gain=2),
    "gamma 0.5": partial(changes.regraded, gamma=0.5),
    "gamma 2": partial(changes.regraded, gamma=2),
    "resampled 0.33x": partial(changes.resized, across=0.33, down=0.33),
    "resampled 0.5x": partial(changes.resized, across=0.5, down=0.5),
    "resampled 2x": partial(changes.resized, across=2, down=2),
    "pixels not square": partial(changes.resized, across=0.5, down=0.9),
    "anatomy 0.75x": partial(changes.magnified, factor=0.75),
    "anatomy 1.4x": partial(changes.magnified, factor=1.4),
    "blur 0.3 mm": partial(changes.blurred, sigma_mm=0.3),
    "blur 0.5 mm": partial(changes.blurred, sigma_mm=0.5),
    "noise of 15 greys": partial(changes.noisy, sigma=15),
    "JPEG quality 15": partial(changes.compressed, quality=15),
    "a screen round it": changes.on_a_screen,
    "template dots": partial(changes.with_template, seed=4),
    "template crosses": partial(changes.with_template, seed=0),
    "contours": partial(changes.with_contours, seed=0),
    "dots, contours and JPEG": lambda case: changes.compressed(
        changes.with_contours(changes.with_template(case, 1), 1), 50
    ),
    "two wide shadows": lambda case: changes.shadowed(
        changes.shadowed(case, case.labels[3], -27, -17), case.labels[6], -20, -10
    ),
    "dropped slices": partial(changes.keeping, slices=np.delete(np.arange(18), [3, 7, 8, 12])),
    "repeated slices": changes.with_repeats,
    "5 mm slices, even": partial(changes.keeping, slices=slice(0, None, 2)),
    "5 mm slices, odd": partial(changes.keeping, slices=slice(1, None, 2)),
    "1 mm slices": partial(changes.interpolated, count=44),
    "0.5 mm slices": partial(changes.interpolated, count=86),
    "20 mm more past the tips": partial(changes.with_slices_past_tips, count=8),
    "extreme: blur 0.9 mm": partial(changes.blurred, sigma_mm=0.9),
    "extreme: noise of 45 greys": partial(changes.noisy, sigma=45),
    "extreme: anatomy 0.5x": partial(changes.magnified, factor=0.5),
    "extreme: anatomy 2x": partial(changes.magnified, factor=2),
}


def real_case() -> Case | None:
    folder = shared_data("needles/prostate-hdr")
    if folder is None:
        return None
    return Case(read_volume(folder / "export"), list(read_needles(folder / "needles.json")))


def scored(case: Case) -> VolumeScore:
    return score_needles(find_needles(case.volume), case.labels)


def change_rows(real: Case) -> Iterator[list[Any]]:
    for name, change in CHANGES.items():
        score = scored(change(real))
        errors = score.to_dict()["all"]
        figures = (errors[key] for key in ("shaft_error_mm", "tip_offset_mm", "tip_spread_mm"))
        yield [name, len(score.matches), len(score.false), *figures]


def summary_rows(rows: list[list[Any]]) -> Iterator[list[object]]:
    yield rows[0]
    extreme = [row for row in rows if row[0].startswith("extreme")]
    for kind, group in ("", [row for row in rows[1:] if row not in extreme]), (" extreme", extreme):
        _, found, false, shaft_mm, offsets_mm, spread_mm = zip(*group, strict=True)
        offsets = f"{min(offsets_mm):.1f} to {max(offsets_mm):.1f}"
        worst = min(found), max(false), max(shaft_mm), offsets, max(spread_mm)
        yield [f"the worst of {len(group)}{kind} changes", *worst]


def erased_end_rows(real: Case) -> Iterator[list[object]]:
    for name, smooth in (("a smooth disc, 5 mm wide", True), ("speckle, 9 x 4 mm", False)):
        score = pooled(
            scored(changes.with_erased_ends(real, seed, smooth=smooth)) for seed in range(5)
        )
        errors = score.to_dict()["all"]
        found = f"{len(score.matches)} of {len(score.matches) + len(score.missed)}"
        figures = errors["tip_error_mm"], errors["worst_tip_error_mm"]
        yield [name, found, len(score.false), *figures, percent(errors["within_radius"])]


def gap_rows(real: Case) -> Iterator[list[object]]:
    """Each needle in turn loses 10 mm. Its tip is compared with the one found without the gap."""
    before = {match.label.id: match.found.path_mm[0] for match in scored(real).matches}
    hiders = {"a shadow": changes.shadowed, "painting over": partial(changes.erased, smooth=False)}
    for name, hide in hiders.items():
        whole, flagged, moves_mm = 0, 0, []
        for order, label in enumerate(real.labels):
            start_mm = -29 + 5 * (order % 3)
            score = scored(hide(real, label, start_mm, start_mm + 10))
            whole += not score.missed and not score.false
            for match in (each for each in score.matches if each.label.id == label.id):
                flagged += "shadowed" in match.found.flags
                moves_mm.append(float(np.linalg.norm(match.found.path_mm[0] - before[label.id])))
        yield [name, len(real.labels), whole, flagged, max(moves_mm)]


def wire_rows() -> Iterator[list[object]]:
    """Six wires in water, under a freehand linear probe. The truth is the phantom's drawing."""
    if (folder := shared_data("formats/plus")) is None:
        return
    setup = ElementTree.parse(next(folder.glob("PlusDeviceSet_Nwire*.xml")))

    def numbers(text: str) -> Array:
        return np.array(text.split(), float)

    to_volume = numbers(next(setup.iter("Registration")).attrib["MatrixValue"]).reshape(4, 4)[:3]
    labels = [
        Needle(
            wire.attrib["Name"],
            np.stack(
                [
                    to_volume @ [*numbers(wire.attrib[end]), 1]
                    for end in ("EndPointBack", "EndPointFront")
                ]
            ),
        )
        for wire in setup.iter("Wire")
    ]
    score = scored(Case(read_volume(folder / "NwirePhantomFreehandReconstructed.mha"), labels))
    yield [len(score.matches), len(score.false), score.to_dict()["all"]["shaft_error_mm"]]


def main() -> None:
    print_table("A wire phantom", ["Found of 6", "False", "Shaft, mm"], wire_rows())
    if (real := real_case()) is None:
        return
    columns = ["Change", "Found of 11", "False", "Shaft, mm", "Tip offset, mm", "Tip spread, mm"]
    print_table("Every change", columns, rows := [*change_rows(real)])
    print_table("A real implant", columns, summary_rows(rows))
    print(f"Found with every needle erased: {len(scored(changes.without_needles(real)).false)}\n")
    columns = ["Painted over with", "Found", "False", "Tip, mm", "Worst, mm", "Within radius"]
    print_table("Its ends painted over", columns, erased_end_rows(real))
    columns = ["Hidden by", "Trials", "All 11, none false", "Flagged", "Worst tip move, mm"]
    print_table("prostate-hdr, 10 mm of one needle hidden", columns, gap_rows(real))


if __name__ == "__main__":
    main()
