"""What plans, templates and free lengths do for the needles of simulated implants.

Run: python benchmarks/naming_3d.py [FIRST_SEED]
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import percent, print_table

from needletrace.core.curve import path_length
from needletrace.core.needle import Needle
from needletrace.core.plan import Plan
from needletrace.core.template import Template
from needletrace.evaluation.volumes import Match, score_needles
from needletrace.io.plans.template_json import read_template
from needletrace.locating.free_lengths import RULER_SD_MM, apply_free_lengths
from needletrace.locating.locator import find_needles
from needletrace.locating.naming.names import name_needles
from needletrace.simulation.volume import SimulatedVolume, simulate_volume

FIRST_SEED, IMPLANTS = 9300, 30
NEEDLE_LENGTH_MM = 130
WRONG_BY_MM = 5
FANNED_SHARE = 0.15
STRAY_SD_MM = 1.3

Case = tuple[SimulatedVolume, list[Needle]]


def located(seed: int) -> Case:
    implant = simulate_volume(seed)
    return implant, find_needles(implant.volume)


def fanned_out(needles: Sequence[Needle]) -> list[Needle]:
    """As if each had leant away from the implant's middle since 30 mm before the scan."""
    middle = np.mean([needle.path_mm[-1] for needle in needles], axis=0)
    fanned = []
    for needle in needles:
        spread = FANNED_SHARE * (1 + (needle.path_mm[:, 2:] - middle[2]) / 30)
        outwards = (needle.path_mm[-1] - middle) * [1, 1, 0]
        fanned.append(replace(needle, path_mm=needle.path_mm + spread * outwards))
    return fanned


def template_of(implant: SimulatedVolume, off_mm: float) -> Template:
    x, y = implant.template_origin_mm
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "template.json")).write_text(
            json.dumps({"origin_mm": [x + off_mm, y]})
        )
        # As if a person had confirmed a name, so that the flags are those of the geometry.
        return replace(read_template(path), is_anchored=True)


def straight_plan(implant: SimulatedVolume, off_mm: float) -> Plan:
    """Each needle as it was meant: straight in from its hole."""
    template = template_of(implant, off_mm)
    holes = dict(zip(template.names, template.holes_mm, strict=True))
    paths = {n.id: holes[n.id] + n.path_mm[[0, -1]] * [0, 0, 1] for n in implant.needles}
    return Plan(tuple(Needle(name, path) for name, path in paths.items()))


def strayed(needles: Sequence[Needle]) -> list[Needle]:
    rng = np.random.default_rng(len(needles))
    return [
        replace(e, path_mm=e.path_mm + rng.normal(0, STRAY_SD_MM, 3) * [1, 1, 0]) for e in needles
    ]


def naming_rows(cases: Sequence[Case]) -> Iterator[list[object]]:
    for aid, change, off_mm in (
        ("template", list, 0),
        ("template", list, 2),
        ("template", fanned_out, 0),
        ("template", strayed, 0),
        *(("template and holes", strayed, off_mm) for off_mm in (0, 5, 10)),
        ("straight plan", list, 5),
    ):
        outcomes: Counter[tuple[bool, bool]] = Counter()
        for implant, found in cases:
            plan = straight_plan(implant, off_mm) if "plan" in aid else None
            listed = [each.id for each in implant.needles if "holes" in aid]
            template = replace(template_of(implant, off_mm), is_anchored=not listed)
            truths = {m.found.id: m.label.id for m in score_needles(found, implant.needles).matches}
            given = change(found)
            truth_at = {each.path_mm.tobytes(): truths.get(each.id) for each in given}
            for needle in name_needles(given, plan, None if plan else template, listed)[0]:
                if truth := truth_at[needle.path_mm.tobytes()]:
                    is_flagged = bool({"name-ambiguous", "unplanned"} & set(needle.flags))
                    outcomes[needle.id == truth, is_flagged] += 1
        total = outcomes.total()
        shares = (outcomes[key] / total for key in [(True, False), (True, True), (False, True)])
        name = aid + {fanned_out: ", fanned out", strayed: ", strayed"}.get(change, "")
        yield [name, off_mm, total, *map(percent, shares), outcomes[False, False]]


def free_length_rows(cases: Sequence[Case]) -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    runs: dict[str, list[Match]] = {"image alone": [], "with free lengths": []}
    misread: list[Match] = []
    for implant, found in cases:
        named, _ = name_needles(found, None, template_of(implant, 0))
        lengths_mm = {
            needle.id: NEEDLE_LENGTH_MM - path_length(needle.path_mm) + rng.normal(0, RULER_SD_MM)
            for needle in implant.needles
        }
        sharpened, _ = apply_free_lengths(named, lengths_mm, [], "lengths")
        runs["image alone"] += score_needles(named, implant.needles).matches
        runs["with free lengths"] += score_needles(sharpened, implant.needles).matches
        for name in list(lengths_mm)[:3]:
            wrong_mm = lengths_mm | {name: lengths_mm[name] + rng.choice([-1, 1]) * WRONG_BY_MM}
            misled, _ = apply_free_lengths(named, wrong_mm, [], "lengths")
            misread += [
                m for m in score_needles(misled, implant.needles).matches if m.label.id == name
            ]
    runs[f"needles whose length was misread by {WRONG_BY_MM} mm"] = misread
    for name, matches in runs.items():
        errors_mm = np.array([match.tip_error_mm for match in matches])
        is_partly = np.array([match.partly_visible for match in matches])
        held = errors_mm <= [match.found.tip_r95_mm for match in matches]
        flagged = ["free-length-mismatch" in match.found.flags for match in matches]
        means_mm = errors_mm[~is_partly].mean(), errors_mm[is_partly].mean()
        yield [name, len(matches), *means_mm, percent(held.mean()), percent(np.mean(flagged))]


def main(first_seed: int = FIRST_SEED) -> None:
    cases = [located(seed) for seed in range(first_seed, first_seed + IMPLANTS)]
    print_table(
        "Names in simulated implants",
        [
            "Given",
            "Off by, mm",
            "Needles",
            "Right",
            "Right, flagged",
            "Wrong, flagged",
            "Wrong, unflagged",
        ],
        naming_rows(cases),
    )
    print_table(
        "Tips with free lengths",
        [
            "",
            "Needles",
            "Fully visible, mm",
            "Partly visible, mm",
            "Within radius",
            "Mismatch flagged",
        ],
        free_length_rows(cases),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
