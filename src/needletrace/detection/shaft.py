"""Traces the shaft behind a given tip: roughly on the network's map, then finely on the image."""

import cv2
import numpy as np

from needletrace.core.arrays import Array, Pixels
from needletrace.core.curve import arc_lengths, fit_polynomial
from needletrace.detection.evidence import Evidence, Ridge
from needletrace.detection.layout import CELLS, cells_to_px

_POINTS = 17
_FAINTEST_LOGIT = -2.5
# Lengths from here on are in the view's units.
_SHORTEST = 8.0
_SPAN = 100.0
_ROUNDS = ((45.0, 4.0, 0.2), (100.0, 3.0, 0.1), (400.0, 3.0, 0.05), (400.0, 3.0, 0.01))
"""For each round of fitting: its reach, the corridor's half-width, and how fast that widens."""
_STIFFNESS = np.array([3.0, 0.05, 0.02, 0.1])
_STATION, _BEVEL, _STRIP = 3.0, 5.0, 5.0
_ASIDE = np.linspace(-_STRIP, _STRIP, 31, dtype=np.float32)
_SAMPLES_A_STATION = 4
_GREY_NOISE = 12.0


def trace_shaft(evidence: Evidence, tip: complex, heading: complex) -> Array | None:
    """Points x + iy from the tip back to where the shaft last shows. None if none of it does."""
    view = evidence.view
    logits = evidence.shaft_logits.ravel()
    cells = np.flatnonzero(logits > _FAINTEST_LOGIT)
    strength = 1 / (1 + np.exp(-logits[cells].astype(float)))
    points_px = view.square_to_image(cells_to_px(np.column_stack([cells % CELLS, cells // CELLS])))
    from_tip = (points_px.view(complex)[:, 0] - tip) / view.unit_px

    # A shaft may turn far from its tip's heading, so each round lies along the last one's chord.
    back, bend = -heading, np.zeros(len(_STIFFNESS))
    for reach, width, widening in _ROUNDS:
        places = from_tip / back
        miss = (places.imag - _curve(bend, places.real)) / (width + widening * np.abs(places.real))
        weights = (
            strength * np.exp(-0.5 * miss * miss) * ((places.real > 0) & (places.real < reach))
        )
        chord = (weights * np.abs(from_tip)) @ from_tip + 100 * back
        places = from_tip / (back := chord / abs(chord))
        bend = fit_polynomial(places.real / _SPAN, places.imag, weights, _STIFFNESS)
    if weights.sum() < 1:
        return None

    # The last trace of weight is as likely stray cells as shaft.
    order = np.argsort(places.real)
    gathered = weights[order].cumsum()
    length = places.real[order[np.searchsorted(gathered, gathered[-1] - 0.3)]]
    along = np.linspace(0, max(length, _SHORTEST), _POINTS)
    return tip + (along + 1j * (_curve(bend, along) - bend[0])) * back * view.unit_px


def trace_ridge(pixels: Pixels, rough_px: Array, unit_px: float) -> Ridge | None:
    """Across a strip round the rough shaft, finds the echo's middle to a part of a pixel."""
    along = arc_lengths(rough_px[:, None].view(float)) / unit_px
    if (count := int((along[-1] - _BEVEL) / _STATION)) < 4:
        return None
    wanted = _BEVEL + np.arange(count * _SAMPLES_A_STATION) * (_STATION / _SAMPLES_A_STATION)
    centres, normals = (
        np.interp(wanted, along, each) for each in (rough_px, 1j * np.gradient(rough_px))
    )
    normals *= unit_px / np.abs(normals)
    places = (centres[:, None] + normals[:, None] * _ASIDE).astype(np.complex64)
    strip = cv2.remap(pixels, places.real.copy(), places.imag.copy(), cv2.INTER_LINEAR)
    strip = cv2.GaussianBlur(_by_station(strip.astype(np.float32)), (7, 1), 1.5)
    # Neighbouring stations choose between the shaft's walls and repeats, and each its own place.
    chosen = (cv2.blur(strip, (1, 9)) * np.exp(-np.square(_ASIDE / _STRIP))).argmax(axis=1)
    near = np.abs(_ASIDE - _ASIDE[chosen, None]) <= _STRIP / 2
    peaks, floors = (strip * near).max(axis=1), np.sort(strip, axis=1)[:, len(_ASIDE) // 4]
    core = (strip - (0.5 * (peaks + floors))[:, None]).clip(0) * near
    aside = core @ _ASIDE / (core.sum(axis=1) + 1e-6)
    contrast = np.square((peaks - floors).clip(0))
    weights = contrast / (contrast + _GREY_NOISE**2 + 0.5 * contrast.mean())
    return Ridge(_by_station(centres) + _by_station(normals) * aside, weights)


def _by_station(samples: Array) -> Array:
    return samples.reshape(-1, _SAMPLES_A_STATION, *samples.shape[1:]).mean(axis=1)


def _curve(bend: Array, behind: Array) -> Array:
    scaled = behind / _SPAN
    return bend[0] + scaled * (bend[1] + scaled * (bend[2] + scaled * bend[3]))
