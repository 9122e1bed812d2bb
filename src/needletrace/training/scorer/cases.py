"""Recordings and stills with a known answer, as the shipped detector sees them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from needletrace.core.arrays import Pair
from needletrace.core.choices import Script
from needletrace.core.clip import Frame
from needletrace.detection.detector import Detector
from needletrace.detection.looks import look_at_still
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.simulation.imaging.backgrounds import Background
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.painting.clip import paint_clip
from needletrace.tracking.whole_needle.hypotheses import Observation
from needletrace.tracking.whole_needle.pacing import paced
from needletrace.tracking.whole_needle.proposals import Proposals, Proposer
from needletrace.tracking.whole_needle.scorer import Scorer
from needletrace.training.detector.augmentation import draw_scanner, on_another_scanner
from needletrace.training.detector.samples import bare_sample, make_sample

_SCRIPTS: dict[Script, float] = {
    "free": 0.27,
    "rest": 0.22,
    "no-needle": 0.2,
    "obstacle": 0.11,
    "stop-hidden": 0.03,
    "pull-back-hidden": 0.02,
    "leave-plane": 0.05,
    "reinsert": 0.05,
    "gun": 0.05,
}
# Far from the seeds of test clips, and of the detector's own samples.
_FIRST_SEED = 10**9
# A clip's frames share their mistakes, so it counts as this many stills.
_STILLS_TO_A_CLIP = 16
_STILLS_A_CLIP, _BARE_STILLS_A_CLIP = 4, 2


@dataclass(frozen=True)
class Truth:
    tip_px: complex | None
    shows: bool = True


@dataclass(frozen=True)
class Case:
    """One recording, or one still."""

    observations: list[Observation]
    truths: list[Truth]
    is_bare: bool = False
    """Whether it is a still of real tissue alone."""
    entry_px: Pair | None = None

    @property
    def weight(self) -> float:
        """Of each of its `proposals`."""
        return min(_STILLS_TO_A_CLIP / 2 / len(self.truths), 1)

    def proposals(self, scorer: Scorer) -> Iterator[tuple[Proposals, Truth]]:
        """Each frame as it is judged live, and then again with hindsight."""
        proposer = Proposer(scorer, self.entry_px)
        if len(self.truths) == 1:
            yield proposer.after(None, self.observations[0], still=True), self.truths[0]
            return
        causal = list(proposer.forwards(self.observations))
        yield from zip([*causal, *proposer.with_hindsight(causal)], self.truths * 2, strict=True)


def draw_cases(number: int, backgrounds: Sequence[Background]) -> list[Case]:
    """A clip and some stills."""
    seed = _FIRST_SEED + number
    stills = (
        _still(seed, backgrounds, index, is_bare=index < _BARE_STILLS_A_CLIP)
        for index in range(_BARE_STILLS_A_CLIP + _STILLS_A_CLIP)
    )
    return [_clip(seed, backgrounds), *stills]


def _still(seed: int, backgrounds: Sequence[Background], index: int, *, is_bare: bool) -> Case:
    draw = Draws(seed, index, 9)
    sample = (bare_sample if is_bare else make_sample)(seed, backgrounds, index)
    sample = on_another_scanner(draw, sample)
    shaft_px = sample.shaft_px
    entry_px = None if shaft_px is None or draw.chance(0.9) else _roughly(draw, shaft_px[-1])
    detector = Detector(entry_px=entry_px)
    evidence = look_at_still(detector, sample.frame).evidence(detector)
    truth = Truth(None if shaft_px is None else complex(*shaft_px[0]), sample.tip_shows)
    return Case([Observation(0.0, evidence)], [truth], is_bare, entry_px)


def _clip(seed: int, backgrounds: Sequence[Background]) -> Case:
    draw = Draws(seed, 0, 10)
    script = list(_SCRIPTS)[draw.rng.choice(len(_SCRIPTS), p=list(_SCRIPTS.values()))]
    has_story = script not in ("free", "rest", "no-needle")
    fps = draw.scale(8, 30) if has_story or draw.chance(0.7) else draw.scale(3, 60)
    frames = round(fps * draw.between(3.5, 5) if has_story else draw.between(20, 80))
    settings = ClipSettings(frames, fps, (round(256 * draw.between(1, 1.6)), 256), script)
    has_entry = script != "reinsert" and draw.chance(0.2)
    is_painted = draw.chance(0.8 if script == "no-needle" else 0.55)
    if is_painted:
        # Only an entry can say that a needle in the picture is not the one that is meant.
        rival = has_entry and draw.chance(0.6) and script != "no-needle"
        made = paint_clip(seed, settings, backgrounds, rival=rival)
    else:
        made = simulate_clip(seed, settings, backgrounds if draw.chance(0.5) else ())
    # Recordings often start with the needle in, and robots are far slower than hands.
    first = 0 if has_story else round(frames * draw.maybe(0.5, 0, 0.5))
    slowness = 1.0 if has_story or draw.chance(0.6) else draw.scale(1, 6)
    shafts_px = [each.shaft_px for each in made.truth if each.shaft_px is not None]
    entry_px = _roughly(draw, shafts_px[-1][-1]) if has_entry and shafts_px else None
    detector = Detector(entry_px=entry_px)
    shape = next(iter(made.clip)).pixels.shape
    scanner = draw_scanner(draw, shape, None) if is_painted else np.asarray
    shown = (
        Frame(scanner(frame.pixels), (frame.time_s or 0.0) * slowness)
        for frame in islice(made.clip, first, None)
    )
    case = Case([], [], False, entry_px)
    steps = paced(shown, detector, causal=draw.chance(0.55))
    for step, truth in zip(steps, made.truth[first:], strict=True):
        if isinstance(step, Observation):
            case.observations.append(step)
            tip_px = truth.tip_px and complex(*truth.tip_px)
            case.truths.append(Truth(tip_px, truth.status == "seen"))
    return case


def _roughly(draw: Draws, point_px: np.ndarray) -> Pair:
    x, y = point_px + draw.rng.normal(0, 5, 2)
    return float(x), float(y)
