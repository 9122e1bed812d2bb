"""Training examples of the scenes in which a detector that knows a plain needle still errs."""

from collections.abc import Sequence

from needletrace.core.arrays import Array
from needletrace.detection.layout import INPUT_PX
from needletrace.simulation.backgrounds import Background, invented
from needletrace.simulation.dice import Dice
from needletrace.simulation.obstacle import Obstacle
from needletrace.simulation.scene import Moment, Scene
from needletrace.training.samples import a_moment_before, as_sample, draw_obstacle


def simulate_hard_sample(seed: int, backgrounds: Sequence[Background], index: int) -> Array:
    """One record of `SAMPLE`. Every distractor comes with and without a needle."""
    dice = Dice(seed, index, 6)
    sagittal = dice.chance(0.13)
    real = backgrounds if dice.chance(0.25 if sagittal else 0.45) else ()
    if real and dice.chance(0.6):
        real = [invented(dice, real)]
    aspect = dice.between(0.9, 1.7)
    scene = Scene(dice, (INPUT_PX, INPUT_PX), aspect, real, convex=False if sagittal else None)
    if sagittal:
        scene.contrast_db *= dice.between(1, 1.5)
        if dice.chance(0.5):
            scene.add_gland()
    drawn = scene.draw_needle(shortest=0.45 if sagittal else 0.12, level=sagittal)
    needle = drawn if dice.chance(0.8 if real else 0.86) else None
    inserted = drawn.path.length if drawn else 0.0
    if not sagittal and dice.chance(0.22):
        inserted = min(inserted, dice.scale(0.025, 0.35))
    if drawn and dice.chance(0.4):
        drawn.echo.make_hollow(dice)
    if drawn and not sagittal and dice.chance(0.12 if real else 0.3):
        scene.add_capsule(drawn, inserted)
    if drawn and dice.chance(0.05 if real else 0.15):
        scene.add_target(drawn)
    if dice.chance(0.27):
        scene.add_old_track(beside_needle=needle is not None or dice.chance(0.6))
    scene.finish()
    if drawn and inserted > 0.22 and dice.chance(0.05):  # The tip has just come out of a shadow.
        end = inserted - dice.scale(0.008, 0.07)
        start = max(end - dice.scale(0.05, 0.35), 0.08)
        scene.obstacle = Obstacle(dice, scene.probe, drawn.path, start, end)
    elif dice.chance(0.11):
        scene.obstacle = draw_obstacle(dice, scene, drawn)
    sample = as_sample(dice, scene, Moment(needle, inserted if needle else 0.0))
    if drawn and not needle and dice.chance(0.3):  # It has just left the plane, or been pulled out.
        before = a_moment_before(dice, Moment(drawn, inserted))
        sample["earlier"] = scene.render(before, dice).pixels
    return sample
