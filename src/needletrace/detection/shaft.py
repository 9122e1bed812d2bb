"""Traces the shaft behind a given tip: roughly on the network's map, then finely on the image."""

from statistics import fmean

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.detection.evidence import Evidence, Ridge
from needletrace.detection.layout import CELLS, cells_to_px

_FAINTEST_LOGIT = -2.5
_CELLS_PX = cells_to_px(np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T)
_SHARES = np.linspace(0, 1, 17)
# Lengths from here on are in the view's units.
_SHORTEST = 8.0
_SPAN = 100.0
_ROUNDS = ((60.0, 4.0, 0.2), (130.0, 3.0, 0.08), (400.0, 3.0, 0.02))
"""For each round of fitting: its reach, the corridor's half-width, and how fast that widens."""
_STIFFNESS = np.diag([3.0, 0.05, 0.02, 0.03, 0.03])
"""Holds each power of the curve back. A flipped bevel's S needs the fourth."""
_STATION, _BEVEL, _STRIP = 3.0, 5.0, 5.0
_ASIDE = np.linspace(-_STRIP, _STRIP, 31, dtype=np.float32)
_LIKELY = np.exp(-np.square(_ASIDE / (0.8 * _STRIP)))
_NEAR = (np.abs(_ASIDE - _ASIDE[:, None]) <= _STRIP / 2).astype(np.float32)
_SAMPLES_A_STATION = 4
_GREY_NOISE = 12.0
_BEHIND = slice(6, 18)
"""The stations whose echo the tip's is held against."""


def trace_shaft(evidence: Evidence, tip: complex, heading: complex) -> Array | None:
    """Points x + iy from the tip back to where the shaft last shows. None if none of it does."""
    view, logits = evidence.view, evidence.shaft_logits.astype(np.float32).ravel()
    [cells] = (logits > _FAINTEST_LOGIT).nonzero()
    strength = 1 / (1 + np.exp(-logits[cells]))
    from_tip = (view.square_to_image(_CELLS_PX[cells]).view(complex)[:, 0] - tip) / view.unit_px
    pulls = from_tip * np.abs(from_tip)

    # A shaft may turn far from its tip's heading, so each round lies along the last one's chord.
    back = -heading
    places = from_tip / back
    misses = places.imag
    for reach, width, widening in _ROUNDS:
        along = places.real
        weights = strength * np.exp(-0.5 * (misses / (width + widening * np.abs(along))) ** 2)
        weights *= (along > 0) & (along < reach)
        chord = complex(weights @ pulls) + 100 * back
        places = from_tip / (back := chord / abs(chord))
        weighted = (powers := _powers(places.real)).T * weights
        _, bend = cv2.solve(weighted @ powers + _STIFFNESS, weighted @ places.imag[:, None])
        misses = places.imag - powers @ bend[:, 0]

    order = places.real.argsort()
    gathered = weights[order].cumsum()
    if not len(cells) or gathered[-1] < 1:
        return None
    # The last trace of weight is as likely stray cells as shaft.
    length = places.real[order[gathered.searchsorted(gathered[-1] - 0.3)]]
    along = _SHARES * max(length, _SHORTEST)
    aside = _powers(along) @ bend[:, 0] - bend[0]
    return tip + (along + 1j * aside) * (back * view.unit_px)


def _powers(along: Array) -> Array:
    return np.vander(along / _SPAN, len(_STIFFNESS), increasing=True)


def trace_ridge(pixels: Pixels, rough_px: Array, unit_px: float) -> Ridge | None:
    """Across a strip round the rough shaft, finds the echo's middle to a part of a pixel."""
    steps = rough_px[1:] - rough_px[:-1]
    lengths = np.abs(steps) / unit_px
    ends = lengths.cumsum()
    if (count := int((ends[-1] - _BEVEL) / _STATION)) < 4:
        return None
    wanted = _BEVEL + np.arange(count * _SAMPLES_A_STATION) * (_STATION / _SAMPLES_A_STATION)
    centres = np.interp(wanted, np.concatenate([[0], ends]), rough_px).astype("F")
    normals = np.interp(wanted, ends - lengths / 2, 1j * steps / lengths).astype("F")
    places = centres[:, None] + normals[:, None] * _ASIDE
    samples = cv2.remap(pixels, places.real.copy(), places.imag.copy(), cv2.INTER_LINEAR)
    strip = cv2.resize(samples.astype("f"), (len(_ASIDE), count), interpolation=cv2.INTER_AREA)
    strip = cv2.GaussianBlur(strip, (7, 1), 1.5)
    floors = np.sort(strip)[:, len(_ASIDE) // 4]
    strip -= floors[:, None]
    # Neighbouring stations choose between the shaft's walls and repeats, and each its own place.
    lasting = cv2.blur(strip, (1, 9)) * _LIKELY
    near = strip * _NEAR[lasting.argmax(axis=1)]
    peaks = near.max(axis=1)
    core = np.maximum(near - 0.6 * peaks[:, None], 0)
    aside = core @ _ASIDE / (core.sum(axis=1) + 1e-6)
    # Where the rough shaft has strayed from the echo, speckle has peaks too, but they do not last.
    contrast = np.minimum(peaks, lasting.max(axis=1)) ** 2 + 1e-3
    weights = 1 / (1 + ((_GREY_NOISE**2 + 0.5 * contrast.sum() / count) / contrast) ** 3)
    middles = np.s_[_SAMPLES_A_STATION // 2 :: _SAMPLES_A_STATION]
    return Ridge(centres[middles] + normals[middles] * aside, weights, _fade(peaks, floors))


def _fade(peaks: Array, floors: Array) -> float | None:
    """The share of its echo that the shaft loses towards its tip, less what unevenness explains."""
    if len(peaks) < _BEHIND.stop:
        return None
    levels = (peaks + floors)[: _BEHIND.stop].tolist()
    behind = levels[_BEHIND]
    unevenness = fmean(abs(a - b) for a, b in zip(behind, behind[2:], strict=False))
    drop = fmean(behind) - fmean(levels[:2]) - 2 * unevenness
    return drop / (fmean(peaks[_BEHIND].tolist()) + _GREY_NOISE)
