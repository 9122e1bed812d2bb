"""Training examples: a frame, a frame from a moment before, and where the needle is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.layout import INPUT_PX
from needletrace.simulation.backgrounds import Background
from needletrace.simulation.dice import Dice
from needletrace.simulation.obstacle import Obstacle
from needletrace.simulation.probe import Sway
from needletrace.simulation.scene import (
    FAINTEST_SHAFT,
    FAINTEST_TIP,
    SHAFT_POINTS,
    Moment,
    Scene,
    SceneNeedle,
)

SAMPLE = np.dtype(
    [
        ("frame", np.uint8, (INPUT_PX, INPUT_PX)),
        ("earlier", np.uint8, (INPUT_PX, INPUT_PX)),
        ("shaft_px", np.float32, (SHAFT_POINTS, 2)),  # tip first; NaN without a needle
        ("tip_shows", np.bool_),
    ]
)


def simulate_sample(seed: int, index: int, backgrounds: Sequence[Background]) -> Array:
    """One record of `SAMPLE`, with the probe at the top."""
    dice = Dice(seed, index)
    real = backgrounds if dice.chance(0.5) else ()
    scene = Scene(dice, (INPUT_PX, INPUT_PX), dice.between(0.8, 1.7), real)
    drawn = scene.draw_needle(shortest=0.04 if dice.chance(0.5) else 0.15)
    needle = drawn if dice.chance(0.78 if real else 0.87) else None
    if drawn and dice.chance(0.08 if real else 0.3):
        scene.add_target(drawn)
    if dice.chance(0.25):
        scene.add_old_track(beside_needle=needle is not None)
    scene.finish()
    now = Moment(needle, needle.path.length if needle else 0.0)
    if dice.chance(0.17):
        scene.obstacle = _draw_obstacle(dice, scene, drawn)

    picture = scene.render(now, dice)
    hidden = scene.hides(now)
    if needle and not hidden and picture.tip_contrast < FAINTEST_TIP:
        now = replace(now, needle_gain_db=7)
        picture = scene.render(now, dice)
    too_faint = not hidden and picture.tip_contrast < FAINTEST_TIP / 2
    if needle and (too_faint or picture.shaft_contrast < FAINTEST_SHAFT):
        needle, now = None, Moment()
        picture = scene.render(now, dice)

    sample = np.zeros((), SAMPLE)
    sample["frame"] = picture.pixels
    sample["earlier"] = scene.render(_a_moment_before(dice, now), dice).pixels
    sample["shaft_px"] = scene.shaft_px(needle.path, now) if needle else np.nan
    sample["tip_shows"] = not hidden
    return sample


def _draw_obstacle(dice: Dice, scene: Scene, needle: SceneNeedle | None) -> Obstacle | None:
    """A shadow over the tip, across the shaft or just ahead, so that a shadow alone says nothing."""
    if needle is None or needle.path.length < 0.2:
        return None
    width = dice.scale(0.04, 0.35)
    over_tip = dice.chance(0.55)
    behind_tip = width * dice.between(0, 1) if over_tip else dice.between(-0.1, needle.path.length)
    start = max(needle.path.length - behind_tip, 0.1)
    return Obstacle(dice, scene.probe, needle.path, start, start + width)


def _a_moment_before(dice: Dice, now: Moment) -> Moment:
    """Anything from a clamped probe and a still needle to a scene that has wholly changed."""
    unrest = dice.scale(0.03, 1) * (3 if dice.chance(0.12) else 1)
    travel = 0.0 if dice.chance(0.25) else dice.scale(0.008, 0.4) * (1 if dice.chance(0.7) else -1)
    return Moment(
        needle=now.needle,
        inserted=now.inserted - travel,
        needle_gain_db=now.needle_gain_db
        + dice.around(4) * min(unrest, 1)
        - dice.maybe(0.06, 5, 30),
        sway=Sway(
            dice.around(0.05 * unrest), dice.around(0.03 * unrest), dice.around(0.03 * unrest)
        ),
        drift_rad=min(unrest * dice.between(0.3, 2.5), 1.57),
        strain=dice.maybe(0.5, 0, 0.012) * (unrest + 3 * abs(travel)),
    )
