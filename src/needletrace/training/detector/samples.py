"""Training examples: a frame, a frame from a moment before, and where the needle is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from needletrace.core.arrays import Pixels, Polyline
from needletrace.detection.layout import INPUT_PX
from needletrace.simulation.imaging.backgrounds import Background, invented
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.moment import Moment
from needletrace.simulation.insertion.obstacle import Obstacle
from needletrace.simulation.insertion.probe import Sway
from needletrace.simulation.insertion.scene import FAINTEST_SHAFT, FAINTEST_TIP, Scene
from needletrace.simulation.painting.grounds import draw_ground, real_ground
from needletrace.simulation.painting.painting import Painting

_SIMULATED_SHARE = 0.3


@dataclass(frozen=True)
class Sample:
    """Both frames are 8-bit squares, with the probe at the top."""

    frame: Pixels
    earlier: Pixels
    shaft_px: Polyline | None = None
    """From the tip to the entry."""
    tip_shows: bool = True
    has_rival: bool = False
    """Whether there is a second needle, so that only the entry can tell which is meant."""


def make_sample(seed: int, backgrounds: Sequence[Background], number: int) -> Sample:
    draw = Draws(seed, number, 6)
    make = simulated_sample if draw.chance(_SIMULATED_SHARE) else painted_sample
    return make(draw, backgrounds)


def bare_sample(seed: int, backgrounds: Sequence[Background], number: int) -> Sample:
    """Real tissue in a new shape, with nothing painted on it."""
    draw = Draws(seed, number, 7)
    ground = real_ground(draw, backgrounds) if backgrounds else draw_ground(draw, ())
    painting = Painting(draw, ground, (), bare=True)
    before = a_moment_before(draw, Moment())
    return Sample(painting.render(Moment()), painting.render(before))


def painted_sample(draw: Draws, backgrounds: Sequence[Background]) -> Sample:
    """Every look-alike, shadow and target comes with and without a needle."""
    painting = Painting(draw, draw_ground(draw, backgrounds), backgrounds)
    needle = painting.draw_needle(shortest=0.06 if draw.chance(0.08) else 0.25)
    if needle is None:
        return Sample(painting.render(Moment()), painting.render(a_moment_before(draw, Moment())))
    is_in, length = draw.chance(0.87), needle.path.length
    now = Moment(0 if is_in else None, length)
    # A needle that is not in may have just left the plane, or been pulled out.
    before = a_moment_before(draw, Moment(0 if is_in or draw.chance(0.25) else None, length))
    if draw.chance(0.05):  # A biopsy gun has fired.
        before = replace(before, inserted=length * draw.maybe(0.5, 0, 0.6))
    others, others_before = [], []
    if is_in and draw.chance(0.12) and (rival := painting.draw_needle(shortest=0.2)):
        others = [Moment(1, rival.path.length)]
        inserted = rival.path.length - draw.maybe(0.55, -0.1, 0.3)
        others_before = [replace(before, needle=1, inserted=inserted)]
    if draw.chance(0.1) and (track := painting.draw_needle(shortest=0.2)):
        painting.add_old_track(track, draw.between(0.2, 0.7) if is_in else draw.between(0.1, 0.25))
    if draw.chance(0.08) and (stretch := _draw_shadow(draw, length)):
        painting.add_obstacle(needle, *stretch)
    return Sample(
        painting.render(now, *others),
        painting.render(before, *others_before),
        painting.shaft_px(now) if is_in else None,
        not painting.hides(now),
        has_rival=bool(others),
    )


def simulated_sample(draw: Draws, backgrounds: Sequence[Background]) -> Sample:
    # A transrectal probe, with a bright needle that runs about level with it.
    sagittal = draw.chance(0.2)
    real = backgrounds if draw.chance(0.25 if sagittal else 0.45) else ()
    if real and draw.chance(0.6):
        real = [invented(draw, real)]
    aspect = draw.between(0.9, 1.7)
    scene = Scene(draw, (INPUT_PX, INPUT_PX), aspect, real, convex=False if sagittal else None)
    scene.contrast_db *= draw.between(1, 1.5)
    if sagittal and draw.chance(0.6):
        scene.add_gland()
    drawn = scene.draw_needle(shortest=0.45 if sagittal else 0.12, level=sagittal)
    inserted = drawn.path.length if drawn else 0.0
    is_in = drawn is not None and draw.chance(0.87)
    if drawn:
        if not sagittal and draw.chance(0.14):
            inserted = min(inserted, draw.scale(0.025, 0.35))
        if draw.chance(0.3):
            drawn.echo.make_hollow(draw)
        if not sagittal and draw.chance(0.1 if real else 0.25):
            scene.add_capsule(drawn, inserted)
        if draw.chance(0.05 if real else 0.15):
            scene.add_target(drawn)
    if draw.chance(0.27):
        scene.add_old_track(beside_needle=is_in or draw.chance(0.3))
    scene.finish()
    if drawn and not sagittal and draw.chance(0.18) and (stretch := _draw_shadow(draw, inserted)):
        scene.obstacle = Obstacle(draw, scene.probe, drawn.path, *stretch)
    sample = _rendered(draw, scene, Moment(0, inserted) if is_in else Moment())
    if drawn and not is_in and draw.chance(0.3):  # It has just left the plane, or been pulled out.
        before = a_moment_before(draw, Moment(0, inserted))
        return replace(sample, earlier=scene.render(before, draw).pixels)
    return sample


def _rendered(draw: Draws, scene: Scene, now: Moment) -> Sample:
    """A needle that does not show is made brighter, and failing that is taken out."""
    picture, hidden = scene.render(now, draw), scene.hides(now)
    if now.is_in and not hidden and picture.tip_contrast < FAINTEST_TIP:
        now = replace(now, needle_gain_db=7)
        picture = scene.render(now, draw)
    too_faint = not hidden and picture.tip_contrast < FAINTEST_TIP / 2
    if now.is_in and (too_faint or picture.shaft_contrast < FAINTEST_SHAFT):
        now = Moment()
        picture = scene.render(now, draw)
    earlier = scene.render(a_moment_before(draw, now), draw).pixels
    shaft_px = scene.shaft_px(now) if now.is_in else None
    return Sample(picture.pixels, earlier, shaft_px, not hidden)


def _draw_shadow(draw: Draws, inserted: float) -> tuple[float, float] | None:
    """A stretch over the tip, just behind it, across the shaft or just ahead."""
    width, kind = draw.scale(0.04, 0.35), draw.between(0, 1)
    if kind < 0.45:
        behind_tip = width * draw.between(0, 1)
    elif kind < 0.7:
        behind_tip = width + draw.scale(0.008, 0.07)
    else:
        behind_tip = draw.between(-0.1, inserted)
    start = inserted - behind_tip
    return (start, start + width) if start > 0.08 else None


def a_moment_before(draw: Draws, now: Moment) -> Moment:
    """Anything from a clamped probe and a still needle to a scene that has wholly changed."""
    unrest = draw.scale(0.03, 1) * (3 if draw.chance(0.12) else 1)
    travel = 0.0 if draw.chance(0.3) else draw.scale(0.008, 0.4) * (1 if draw.chance(0.7) else -1)
    return Moment(
        needle=now.needle,
        inserted=now.inserted - travel,
        needle_gain_db=now.needle_gain_db
        + draw.around(4) * min(unrest, 1)
        - draw.maybe(0.06, 5, 30),
        sway=Sway(
            draw.around(0.05 * unrest), draw.around(0.03 * unrest), draw.around(0.03 * unrest)
        ),
        drift_rad=min(unrest * draw.between(0.3, 2.5), 1.57),
        strain=draw.maybe(0.5, 0, 0.012) * (unrest + 3 * abs(travel)),
    )
