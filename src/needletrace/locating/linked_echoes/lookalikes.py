"""How likely each path is to be a needle, and not something that resembles one.

The network judges one slice at a time. This adds what only the whole implant shows.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cache

import numpy as np

from needletrace.core.arrays import Array
from needletrace.core.curve import fit_polynomial
from needletrace.detection.runner import WEIGHTS
from needletrace.locating.linked_echoes.ends import unexplained_mm
from needletrace.locating.linked_echoes.profiles import Profile

SCORES = WEIGHTS / "needle_scores.json"
EVEN_SCORE = 14.0
"""A path with this score, which is about 7 mm of clear echoes, is as likely clutter as not."""
EVEN_SHARE = 0.2
"""And so is one with this share of a usual needle's score."""
CLEAR_LOGIT, CLEAR_WITHIN = 1.5, 2.5
"""A needle's better echoes reach this logit or, on a hard scanner, come this near its peers'."""
USUAL_APART_MM, APART_SCALE_MM = 10.0, 5.0
LATE_START_MM = 12.0
USUAL_TILT = 0.15
SAME_BEAM_MM = 1.2
REVERBERATES_MM = 5.2
RINGS_MM, LOCKED_MM = 25.0, 0.2
TUBE_MM = 7.0
TOUCHING_MM = 1.9
URETHRA_HALF_WIDTH_MM = 5.0
URETHRA_BEND_PER_MM = 0.002
FEWEST_PEERS = 4
PEER_LENGTH_MM = 20.0


@dataclass(frozen=True)
class Traits:
    """What a path is like, or the usual needle of a volume."""

    score: float
    clarity: float
    """A logit that its better echoes reach."""
    slope: complex
    bend_per_mm: complex
    """The coefficient of depth squared."""


# Stands in for the peers of a path that has too few.
PLAIN_NEEDLE = Traits(score=100.0, clarity=6.0, slope=0, bend_per_mm=0)


def leading(lines: Sequence[Profile]) -> list[Profile]:
    """The paths so strong that they show what this volume's needles are like."""
    best = np.median(sorted(line.score for line in lines)[-3:])
    return [line for line in lines if line.score >= 0.5 * best]


@cache
def shipped_weights() -> dict[str, float]:
    """What each clue adds to the log odds. `needletrace train --method needle-scores` fits them."""
    return json.loads(SCORES.read_bytes())["weights"]


def needle_odds(lines: Sequence[Profile], inserted_mm: Array) -> Array:
    """Log odds for each path. They come best first, and run from the entry end."""
    return np.array([odds for odds, _ in weighed(lines, inserted_mm, shipped_weights())])


def weighed(
    lines: Sequence[Profile], inserted_mm: Array, weights: Mapping[str, float]
) -> Iterator[tuple[float, dict[str, float]]]:
    """Each path's log odds, and the clues that they come from."""
    thicknesses_mm = np.gradient(inserted_mm)
    # In a volume without needles the leading paths are clutter, which must not set the standard.
    long_mm = min(PEER_LENGTH_MM, inserted_mm[-1] / 2)
    peers = [line for line in leading(lines) if thicknesses_mm @ (line.logits > 0) >= long_mm]
    usual = _usual([_traits(line, inserted_mm) for line in peers])
    clear_logit = min(usual.clarity - CLEAR_WITHIN, CLEAR_LOGIT)
    stronger: list[Profile] = []
    for line in lines:
        own = _traits(line, inserted_mm)
        faintness = max(usual.clarity - own.clarity, 0)
        curving = _excess(abs(own.bend_per_mm - usual.bend_per_mm), URETHRA_BEND_PER_MM)
        # A tube shows a near wall where there is no needle to give one.
        unshaded = 1 - _share_behind(line, [*stronger, *peers], TUBE_MM)
        tube = unshaded * float(np.interp(line.near_wall, (0.15, 0.45), (0, 2.5)))
        central, behind = _centrality(line, peers), _share_behind(line, stronger, REVERBERATES_MM)
        locked = _share_locked(line, [each for each in (*stronger, *peers) if each is not line])
        clues = {
            "any path": 1.0,
            "support": float(np.log(own.score / max(EVEN_SCORE, EVEN_SHARE * usual.score))),
            "calcification": _excess(unexplained_mm(line, thicknesses_mm), LATE_START_MM),
            "fascia": _excess(abs(own.slope - usual.slope), USUAL_TILT),
            "tissue layer": max(clear_logit - own.clarity, 0),
            "separate specks": float(np.mean((~line.seen * (1 - line.darkness))[line.span])),
            "outside the implant": _excess(_apartness_mm(line, peers), APART_SCALE_MM),
            "same needle": _share_touching(line, stronger),
            "reverberation": behind,
            "faint reverberation": behind * faintness,
            "bead in a comet tail": locked,
            "faint bead in a comet tail": locked * faintness,
            "catheter": central,
            "faint catheter": central * faintness,
            "curved catheter": central * curving,
            "walled catheter": central * tube,
        }
        odds = sum(weights[name] * value for name, value in clues.items())
        stronger += [line] * bool(odds > 0)
        yield odds, clues


def _excess(amount: float, scale: float) -> float:
    """Near 0 well below the scale, and growing slowly above it, so that nothing is ruled out."""
    return float(np.log1p((amount / scale) ** 2))


def _traits(line: Profile, inserted_mm: Array) -> Traits:
    places, along_mm = line.places[line.span], inserted_mm[line.span]
    stiffness = np.array([0, 0, 1e3])
    _, slope, bend = fit_polynomial(
        along_mm - along_mm.mean(), places, np.ones(len(places)), stiffness
    )
    return Traits(line.score, float(np.quantile(line.logits[line.seen], 0.65)), slope, bend)


def _usual(peers: Sequence[Traits]) -> Traits:
    if len(peers) < FEWEST_PEERS:
        return PLAIN_NEEDLE
    score, clarity, slope, bend = (
        _median(np.array(each)) for each in zip(*map(astuple, peers), strict=True)
    )
    return Traits(score.real, clarity.real, slope, bend)


def _median(places: Array) -> complex:
    return complex(np.median(places.real), np.median(places.imag))


def _offsets(line: Profile, others: Sequence[Profile]) -> Array:
    """(others, echoes): from each other needle to the path's echoes, along + i across the beam."""
    offsets = np.full((len(others), len(line.places)), np.inf, complex)
    for row, other in zip(offsets, others, strict=True):
        reached = slice(other.span.stop)
        row[reached] = (line.places - other.places)[reached] / other.beam
    return offsets[:, line.seen]


def _share_touching(line: Profile, stronger: Sequence[Profile]) -> float:
    """Two needles cannot overlap, so this is one needle's far wall, or its second lobe."""
    return float((np.abs(_offsets(line, stronger)) < TOUCHING_MM).any(axis=0).mean())


def _share_behind(line: Profile, needles: Sequence[Profile], within_mm: float) -> float:
    """How much of the path lies close behind a needle, on that needle's own beam."""
    offsets = _offsets(line, needles)
    behind = (offsets.real > 0) & (offsets.real < within_mm)
    return float((behind & (np.abs(offsets.imag) < SAME_BEAM_MM)).any(axis=0).mean())


def _share_locked(line: Profile, needles: Sequence[Profile]) -> float:
    """How closely the path keeps one distance behind a needle, on that needle's own beam.

    Ringing does so all along the shaft. A needle that happens to lie there has a lean of its own.
    """
    shares = [0.0]
    for offsets in _offsets(line, needles):
        behind = offsets[(offsets.real > 0) & (offsets.real < RINGS_MM)]
        if len(behind) > 2:
            misfit = (behind.real.std() / LOCKED_MM) ** 2
            misfit += np.mean(behind.imag**2) / SAME_BEAM_MM**2
            shares.append(len(behind) / len(offsets) * float(np.exp(-misfit)))
    return max(shares)


def _apartness_mm(line: Profile, peers: Sequence[Profile]) -> float:
    """How much further from its nearest peer the path lies than needles are usually set."""
    if len(peers) < FEWEST_PEERS:
        return 0.0
    gaps_mm = [
        np.abs(peer.places - line.places)[line.span].mean() for peer in peers if peer is not line
    ]
    return max(min(gaps_mm) - USUAL_APART_MM, 0.0)


def _centrality(line: Profile, peers: Sequence[Profile]) -> float:
    """1 where the urethra runs: on the implant's midline, and well in from its nearest row."""
    if len(peers) < FEWEST_PEERS:
        return 1.0
    others = [other.places[line.span].mean() for other in peers if other is not line]
    midline = np.mean([other.beam for other in peers])
    offsets = (np.array(others) - line.places[line.span].mean()) / np.exp(1j * np.angle(midline))
    aside_mm = abs(offsets.imag.max() + offsets.imag.min() + 2 * offsets.imag.mean()) / 4
    in_from_row_mm = -offsets.real.min()
    return float(
        np.clip((URETHRA_HALF_WIDTH_MM - aside_mm) / 2, 0, 1)
        * np.clip((in_from_row_mm - 4) / 3, 0, 1)
    )
