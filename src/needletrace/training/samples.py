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

# Once the common cases are learnt, the rare and hard ones come more often.
_EXTRA_PRACTICE_FROM = 36_864


def simulate_sample(seed: int, backgrounds: Sequence[Background], index: int) -> Array:
    """One record of `SAMPLE`, with the probe at the top."""
    dice = Dice(seed, index)
    real = backgrounds if dice.chance(0.5) else ()
    extra = Dice(seed, index, 5)
    is_late = index >= _EXTRA_PRACTICE_FROM
    sagittal = is_late and extra.chance(0.12)
    size_px, aspect = (INPUT_PX, INPUT_PX), dice.between(0.8, 1.7)
    if sagittal:  # A transrectal probe, with a bright needle that runs about level with it.
        scene = Scene(dice, size_px, aspect, real if extra.chance(0.5) else (), convex=False)
        scene.contrast_db *= extra.between(1, 1.5)
        if extra.chance(0.4):
            scene.add_gland()
        drawn = scene.draw_needle(shortest=0.45, level=True)
    else:
        scene = Scene(dice, size_px, aspect, real)
        drawn = scene.draw_needle(shortest=0.04 if dice.chance(0.5) else 0.15)
    needle = drawn if dice.chance(0.78 if real else 0.87) else None
    if drawn and dice.chance(0.08 if real else 0.3):
        scene.add_target(drawn)
    if dice.chance(0.25):
        scene.add_old_track(beside_needle=needle is not None)
    scene.finish()
    now = Moment(needle, needle.path.length if needle else 0.0)
    if is_late and not sagittal and extra.chance(0.1):  # It has only just come in.
        now = replace(now, inserted=min(now.inserted, extra.scale(0.025, 0.2)))
    if dice.chance(0.17):
        scene.obstacle = draw_obstacle(dice, scene, drawn)
    return as_sample(dice, scene, now)


def as_sample(dice: Dice, scene: Scene, now: Moment) -> Array:
    """A finished scene's picture and an earlier one. A needle that does not show is taken out."""
    needle = now.needle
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
    sample["earlier"] = scene.render(a_moment_before(dice, now), dice).pixels
    sample["shaft_px"] = scene.shaft_px(needle.path, now) if needle else np.nan
    sample["tip_shows"] = not hidden
    return sample


def draw_obstacle(dice: Dice, scene: Scene, needle: SceneNeedle | None) -> Obstacle | None:
    """A shadow over the tip, across the shaft or just ahead: a shadow alone says nothing."""
    if needle is None or needle.path.length < 0.2:
        return None
    width = dice.scale(0.04, 0.35)
    over_tip = dice.chance(0.55)
    behind_tip = width * dice.between(0, 1) if over_tip else dice.between(-0.1, needle.path.length)
    start = max(needle.path.length - behind_tip, 0.1)
    return Obstacle(dice, scene.probe, needle.path, start, start + width)


def a_moment_before(dice: Dice, now: Moment) -> Moment:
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
