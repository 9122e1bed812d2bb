"""Fits how much each clue says about whether a path of echoes is a needle."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from needletrace.core.arrays import Array
from needletrace.core.needle import Needle
from needletrace.locating.linked_echoes.echoes import Echoes, echo_network, find_echoes
from needletrace.locating.linked_echoes.linking import Linker
from needletrace.locating.linked_echoes.lookalikes import weighed
from needletrace.locating.linked_echoes.profiles import Profile, profile_along
from needletrace.locating.stack import stack_across
from needletrace.simulation.volume import VolumeSettings, simulate_volume

IMPLANTS = 120
ON_NEEDLE_MM = 0.8
ROUNDS = 3
"""Which paths count as stronger needles depends on the weights, so the fit is repeated."""
PRIOR_SD = 0.5
PRIOR = {
    "any path": 0.0,
    "support": 4.0,
    "calcification": -2.0,
    "fascia": -1.0,
    "tissue layer": -1.5,
    "separate specks": -2.0,
    "outside the implant": -1.5,
    "same needle": -6.0,
    "reverberation": -0.3,
    "faint reverberation": -0.3,
    "bead in a comet tail": -2.0,
    "faint bead in a comet tail": -0.5,
    "catheter": -0.5,
    "faint catheter": -1.0,
    "curved catheter": -1.5,
    "walled catheter": -1.0,
}
"""Reasoned, not fitted. A look-alike that simulation rarely shows keeps about this weight."""
FREE = ("bead in a comet tail", "faint bead in a comet tail")
"""The fit may make only these less strict. The network learnt the simulator's own catheters and
calcifications, so simulation understates how often real ones get as far as these scores."""


@dataclass(frozen=True)
class Case:
    lines: list[Profile]
    inserted_mm: Array
    truths: list[bool | None]
    """None for a further piece of a needle, which is neither right nor wrong."""
    needles: list[int | None]
    """Which of the true needles each path lies on."""


def fit_scores(implants: int, seed: int, progress: Callable[[int, int], None]) -> bytes:
    """The weights as JSON, for the shipped echo network."""
    rng, cases = np.random.default_rng([seed, 5]), list[Case]()
    for done in range(implants):
        cases += filter(None, [_simulated_case(rng)])
        progress(done + 1, implants)
    document = {
        "command": f"needletrace train --method needle-scores --steps {implants} --seed {seed}",
        "echoes": echo_network().version,
        "weights": fitted_weights(cases),
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def fitted_weights(cases: Sequence[Case]) -> dict[str, float]:
    """Logistic regression about `PRIOR`. It can only add doubt: see `FREE`."""
    from scipy.optimize import minimize

    weights, prior = PRIOR, np.array([*PRIOR.values()])
    bounds = [(None, 0.0 if name in FREE else weight) for name, weight in PRIOR.items()]

    def cost(values: Array, signed: Array) -> tuple[float, Array]:
        margins, pulls = signed @ values, (values - prior) / PRIOR_SD
        slope = pulls / PRIOR_SD - np.exp(-np.logaddexp(0, margins)) @ signed
        return np.logaddexp(0, -margins).sum() + pulls @ pulls / 2, slope

    for _ in range(ROUNDS):
        rows = [
            [clues[name] * (1 if truth else -1) for name in PRIOR]
            for case in cases
            for (_, clues), truth in zip(
                weighed(case.lines, case.inserted_mm, weights), case.truths, strict=True
            )
            if truth is not None
        ]
        best = minimize(cost, prior, (np.reshape(rows, (-1, len(prior))),), jac=True, bounds=bounds)
        weights = dict(zip(PRIOR, best.x.round(3).tolist(), strict=True))
    return weights


def _simulated_case(rng: Generator) -> Case | None:
    settings = VolumeSettings(
        needle_count=0 if rng.random() < 0.1 else int(rng.integers(4, 31)),
        slice_spacing_mm=float(rng.choice([1.0, 2.0, 2.5, 2.5, 5.0])),
        painted=bool(rng.random() < 0.3),
    )
    # Far from the small seeds that tests and benchmarks use.
    implant = simulate_volume(int(rng.integers(2**32, 2**62)), settings)
    stack = stack_across(implant.volume, "slices")
    echoes = stack and find_echoes(stack)
    return labelled_case(echoes, implant.needles) if echoes else None


def labelled_case(echoes: Echoes, needles: Sequence[Needle]) -> Case | None:
    """The paths of a stack whose needles enter at its first slice."""
    stack, linker = echoes.stack, Linker(echoes)
    lines = [profile_along(path, echoes, linker.weights) for path in linker.link()]
    courses = [each for needle in needles if (each := stack.crossings(needle.path_mm)) is not None]
    truths: list[bool | None] = []
    taken: list[int | None] = []
    for line in lines:
        gaps_mm = [np.median(np.abs(line.places - course)[line.seen]) for course in courses]
        nearest = int(np.argmin(gaps_mm)) if min(gaps_mm, default=np.inf) < ON_NEEDLE_MM else None
        truths.append(False if nearest is None else None if nearest in taken else True)
        taken.append(nearest)
    return Case(lines, stack.depths_mm - stack.depths_mm[0], truths, taken) if lines else None
