"""How a needle looks in beam space. Its artefacts, more than its shaft, tell it from fascia."""

import math
from dataclasses import dataclass

import numpy as np

from needletrace.core.arrays import Array
from needletrace.simulation.imaging.levels import bell, decay, gain, power, step
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.needle_path import NeedlePath
from needletrace.simulation.insertion.probe import Probe


@dataclass(frozen=True)
class _Wing:
    """A side lobe of the tip's echo: a streak across the beams that droops away from the tip."""

    strength: float
    reach: float
    droop: float
    slope: float
    thickness: float
    spread: float
    ahead_share: float
    """Its strength ahead of the tip, against that behind."""


@dataclass(frozen=True)
class _Ghost:
    """A dimmer line that parts from the shaft on the probe's side, and may overshoot the tip."""

    strength: float
    divergence: float
    pivot_share: float
    offset: float
    width: float
    overshoot: float
    softness: float


class NeedleEcho:
    """One needle's look, drawn once and rendered at any inserted length."""

    def __init__(self, draw: Draws, probe: Probe, path: NeedlePath, contrast_db: float) -> None:
        self._probe, self._path = probe, path
        self._along, self._below = path.coordinates(probe.x, probe.y)
        self._width = draw.scale(0.0014, 0.0044) * (1 + probe.coarseness * draw.between(0, 1.8))
        # Half of the needles keep their brightness however much the pulse blurs them.
        self._boost = math.hypot(1, 0.72 * probe.pulse_length / self._width * draw.chance(0.5))
        convex = probe.fan.convex
        floats = not convex and abs(math.sin(path.heading_rad)) < 0.27 and draw.chance(0.6)
        has_blob = draw.chance(0.75 if convex else 0.2 if floats else 0.45)

        profile_db = self._floating_db(draw, contrast_db) if floats else self._profile_db(draw)
        self._level_db = contrast_db + profile_db
        self._shaft = self._cross_section(draw) * power(self._level_db)
        self._beneath = self._echoes_beneath(draw, contrast_db, profile_db)
        self._shadow_db: Array | float = draw.maybe(0.35, 1, 9)
        self._end_softness = draw.scale(0.001, 0.004)
        deepest_taper_db = 18 if has_blob else contrast_db * (0.8 if floats else 0.5)
        self._taper_db = draw.maybe(0.75 if floats else 0.3, 3, deepest_taper_db)
        self._taper_length = (
            draw.scale(0.01, 0.05) if floats else draw.scale(0.02, 0.25 if convex else 0.12)
        )

        tip_db = min(max(contrast_db + draw.between(-4, 12), 11), 42)
        self._blob = gain(tip_db) if has_blob else 0.0
        self._blob_width = self._width * draw.between(0.8, 1.5) + draw.between(0, 0.003)
        self._blob_length = self._blob_width * draw.between(1, 2.2)
        # The blob is the bevel's echo, so the needle's point lies at its far end.
        self._blob_behind = self._blob_length * draw.between(1.25, 1.65)
        self._blob_below = draw.between(-0.003, 0.005)
        self._shaft_behind = self._width * draw.between(0.6, 1.3)
        if has_blob:
            self._shaft_behind = self._blob_behind + draw.maybe(0.2, 0.008, 0.025)
        self._wings = self._draw_wings(draw, tip_db) if has_blob else []
        self._comet = gain(tip_db - draw.between(6, 16)) if has_blob and draw.chance(0.25) else 0.0
        self._comet_size = draw.between(0.004, 0.012), draw.between(0.01, 0.05)
        has_ghost = contrast_db > 11 and draw.chance(0.5 if convex else 0.08)
        self._ghost = self._draw_ghost(draw, contrast_db) if has_ghost else None
        self._channel = self._channel_ahead(draw, contrast_db) if draw.chance(0.15) else None

    def make_hollow(self, draw: Draws) -> None:
        """A cannula rings for longer than a wire does, and shades more where it is in the plane."""
        below, (repeats, haze) = np.maximum(self._below, 0), self._beneath
        in_plane = step((self._level_db - 0.5 * self._level_db.max()) / 3)
        if draw.chance(0.25 if self._probe.fan.convex else 0.7):
            far_wall = bell((below - self._width * draw.between(2.5, 4.5) - 0.004) / self._width)
            ripple_db = draw.wave(self._along, draw.scale(4, 15)) * draw.between(0, 5)
            repeats = repeats + far_wall * power(self._level_db + ripple_db - draw.between(0, 8))
        if draw.chance(0.75 if self._probe.fan.convex else 0.15):
            level_db = min(float(self._level_db.max()) - draw.between(3, 14), 20)
            streaks_db = draw.wave(self._probe.beam, draw.scale(8, 50)) * draw.between(0, 3)
            curtain = decay(below / draw.scale(0.03, 0.2)) * (below > 0)
            haze = haze + curtain * power(level_db + streaks_db)
        else:
            self._shadow_db = in_plane * draw.between(1, 10)
        self._beneath = repeats, haze
        if draw.chance(0.5):  # With no stylet in it, its tip gives no echo of its own.
            self._blob *= gain(-draw.between(4, 15))
            self._taper_db = min(self._taper_db, 0.4 * float(self._level_db.max()))
            self._blob_behind = self._shaft_behind = min(self._shaft_behind, self._blob_behind) / 2

    def render(self, inserted: float) -> tuple[Array, Array, Array]:
        """The needle's own echo, the diffuse artefacts round it, and its shadow in dB."""
        probe, path = self._probe, self._path
        brightest = path.points(np.array([inserted - min(self._shaft_behind, self._blob_behind)]))[
            0
        ]
        tip_beam, tip_depth = map(float, probe.fan.to_beam(*brightest))
        behind = inserted - self._along
        beams_ahead = (probe.beam - tip_beam) * path.side
        crossed = step(beams_ahead * -120)

        echo = self._shaft * step((behind - self._shaft_behind) / self._end_softness)
        if self._taper_db:
            echo *= power(decay(behind / self._taper_length) * -self._taper_db)
        echo += self._beneath[0] * crossed
        if self._blob:
            offset = (self._below - self._blob_below) / self._blob_width
            echo += (
                self._blob * bell((behind - self._blob_behind) / self._blob_length) * bell(offset)
            )

        sideways = beams_ahead * (probe.fan.half_angle_rad * (probe.fan.radius + tip_depth))
        haze = self._beneath[1] * crossed + self._tip_artefacts(sideways, probe.depth - tip_depth)
        if self._ghost:
            haze += self._ghost_line(self._ghost, inserted, behind)
        if self._channel is not None:
            haze += self._channel
        shadow_db = (self._below > 3 * self._width) * (crossed * -self._shadow_db)
        return probe.blur(echo * self._boost), probe.blur(haze), shadow_db

    def _profile_db(self, draw: Draws) -> Array:
        """Brightness along the shaft: it ripples, fades, and peaks square to the beams."""
        probe, path = self._probe, self._path
        share = 1 - self._along / path.length
        profile_db = draw.wave(self._along, draw.scale(5, 30)) * draw.between(0, 3.5)
        if draw.chance(0.4):
            profile_db += draw.wave(self._along, draw.scale(50, 200)) * draw.between(0, 3)
        if probe.fan.convex and draw.chance(0.6):
            glancing = np.abs(np.sin(probe.beam * probe.fan.half_angle_rad + path.heading_rad))
            at_end = float(glancing[0, probe.cell_at(path.points(np.array([path.length])))[1][0]])
            profile_db += np.minimum((at_end - glancing) * draw.between(0, 25), 8)
        if path.length > 0.25 and draw.chance(0.3):
            near_entry = step((share - draw.between(0.3, 0.8)) / draw.between(0.06, 0.16))
            if draw.chance(0.4):
                near_entry *= step((0.85 - share) / 0.05)
            profile_db -= near_entry * draw.between(6, 25)
        if draw.chance(0.2):  # The outermost beams often miss it.
            profile_db -= (
                step((min(draw.between(0.01, 0.08), path.length / 3) - self._along) / 0.006) * 25
            )
        if draw.chance(0.25):
            gap = bell((share - draw.between(0.2, 0.8)) / draw.between(0.04, 0.14))
            profile_db -= gap * draw.between(6, 22)
        return profile_db

    def _floating_db(self, draw: Draws, contrast_db: float) -> Array:
        """A level needle that drifts out of the plane, so that its entry end fades to nothing."""
        share = 1 - self._along / self._path.length
        gone = np.clip((share - draw.between(0.15, 0.55)) / draw.between(0.2, 0.5), 0, 2)
        ripple_db = draw.wave(self._along, draw.scale(5, 20)) * draw.between(0, 2)
        return ripple_db - gone ** draw.between(1, 2) * contrast_db

    def _cross_section(self, draw: Draws) -> Array:
        across = self._below / self._width
        walls = bell(across)
        if draw.chance(0.3):
            walls += bell(across + draw.between(2.5, 5)) * gain(draw.between(-18, -4))
        return walls

    def _echoes_beneath(
        self, draw: Draws, contrast_db: float, profile_db: Array
    ) -> tuple[Array | float, Array | float]:
        """Sound that rings inside the needle: evenly spaced repeats, and a haze."""
        below = np.maximum(self._below, 0)
        ripple_db = draw.wave(self._along, draw.scale(4, 20)) * draw.between(0, 5)
        repeats: Array | float = 0.0
        haze: Array | float = 0.0
        if draw.chance(0.4):
            period = self._width * draw.between(2.5, 5) + draw.between(0.002, 0.016)
            order = np.rint(below / period)
            loss_db = draw.between(2, 9) + np.minimum(order, 15) * draw.between(3, 9)
            lines = bell((below - order * period) / self._width) * (order > 0)
            repeats = lines * power(contrast_db + profile_db + ripple_db - loss_db)
        if draw.chance(0.5):
            level_db = np.minimum(contrast_db * draw.between(0.2, 0.7) + 0.4 * profile_db, 18)
            haze = decay(below / draw.scale(0.012, 0.1)) * (below > 0) * power(level_db + ripple_db)
        if draw.chance(0.25):  # Repeats too close to part, which make the shaft look thick.
            band = decay(below / draw.scale(0.003, 0.012)) * (below > 0)
            haze = haze + band * power(contrast_db + profile_db - draw.between(1, 9))
        return repeats, haze

    def _draw_wings(self, draw: Draws, tip_db: float) -> list[_Wing]:
        convex = self._probe.fan.convex
        wings = []
        if draw.chance(0.55):
            wings.append(
                _Wing(
                    strength=gain(min(tip_db - draw.between(7, 20), 20)),
                    reach=draw.scale(0.02, 0.14),
                    droop=draw.between(0, 2.8 if convex else 1.1),
                    slope=draw.around(0.15),
                    thickness=draw.between(0.003, 0.008),
                    spread=draw.between(0, 0.06),
                    ahead_share=gain(draw.around(7)),
                )
            )
        if draw.chance(0.4 if convex else 0.12):
            wings.append(
                _Wing(
                    strength=gain(min(tip_db - draw.between(8, 20), 18)),
                    reach=draw.between(0.08, 0.3),
                    droop=draw.between(0, 2.2),
                    slope=-draw.between(0.1, 0.65),
                    thickness=0.006,
                    spread=draw.between(0.03, 0.12),
                    ahead_share=0.0,
                )
            )
        return wings

    def _tip_artefacts(self, sideways: Array, deeper: Array) -> Array:
        """Wings and a comet tail. `sideways` is one row, and `deeper` one column."""
        total = np.zeros(self._probe.shape, np.float32)
        distance = np.abs(sideways)
        for wing in self._wings:
            line = deeper - sideways * (wing.slope + wing.droop * sideways)
            fading = decay(distance / wing.reach) * (
                1 + (wing.ahead_share - 1) * step(sideways * 150)
            )
            total += bell(line / (wing.thickness + wing.spread * distance)) * (
                fading * wing.strength
            )
        if self._comet:
            width, length = self._comet_size
            total += bell(sideways / width) * (decay(deeper / length) * (deeper > 0) * self._comet)
        return total

    def _draw_ghost(self, draw: Draws, contrast_db: float) -> _Ghost:
        return _Ghost(
            strength=gain(min(contrast_db - draw.between(4, 17), 16)),
            divergence=draw.between(0.02, 0.2),
            pivot_share=draw.between(-0.1, 0.45),
            offset=draw.between(0, 0.012),
            width=self._width * draw.between(0.7, 1.5),
            overshoot=draw.between(-0.06, 0.18),
            softness=draw.between(0.008, 0.035),
        )

    def _ghost_line(self, ghost: _Ghost, inserted: float, behind: Array) -> Array:
        parted = np.maximum(self._along - ghost.pivot_share * inserted, 0) * ghost.divergence
        line = bell((self._below + parted + ghost.offset) / ghost.width)
        overshoot = ghost.overshoot * min(inserted / 0.25, 1)
        return line * step((behind + overshoot) / ghost.softness) * ghost.strength

    def _channel_ahead(self, draw: Draws, contrast_db: float) -> Array:
        """The faint channel of a deeper pass along the same line."""
        past_end = self._along - self._path.length
        line = bell((self._below - np.maximum(past_end, 0) * draw.around(0.1)) / self._width)
        level_db = min(contrast_db - draw.between(8, 20), 9)
        return line * step((draw.between(0.04, 0.3) - past_end) / 0.02) * gain(level_db)
