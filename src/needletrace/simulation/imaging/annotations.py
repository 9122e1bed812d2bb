"""What people and scanners draw over a picture: arrows, words, callipers and guide lines."""

import math
import string

import cv2
import numpy as np

from needletrace.core.arrays import Array, Points, Polyline
from needletrace.simulation.imaging.random_draws import Draws

_CANVAS_PX = 512


def draw_annotations(draw: Draws, shape: tuple[int, ...], shaft_px: Polyline | None) -> Array:
    """Their opacity in a picture, from 0 to 255. Many point at the needle, or follow it."""
    canvas = np.zeros((_CANVAS_PX, _CANVAS_PX), np.uint8)
    shaft = None if shaft_px is None else shaft_px * _CANVAS_PX / shape[::-1]
    marks = (_arrows, _arrows, _words, _words, _callipers, _guide, _outline)
    for _ in range(1 + draw.index(3)):
        marks[draw.index(len(marks))](draw, canvas, shaft)
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA)


def _anywhere(draw: Draws) -> Array:
    return draw.rng.uniform(0.04, 0.96, 2) * _CANVAS_PX


def _direction(angle_rad: float) -> Array:
    return np.array([math.cos(angle_rad), math.sin(angle_rad)])


def _polyline(canvas: Array, points: Points | list[Array], thickness: int) -> None:
    cv2.polylines(canvas, [np.rint(points).astype(np.int32)], False, 255, thickness, cv2.LINE_AA)


def _arrows(draw: Draws, canvas: Array, shaft: Polyline | None) -> None:
    """A row of the same arrow: a line, a block, or only a head."""
    length = draw.scale(18, 90) if draw.chance(0.8) else draw.scale(80, 260)
    head, thickness = min(draw.between(7, 24), length), 1 + draw.index(6)
    spread, is_solid, has_stem = draw.between(0.25, 0.6), draw.chance(0.7), draw.chance(0.85)
    back = _direction(draw.between(0, math.tau))
    aside = np.array([-back[1], back[0]]) * head * spread
    for _ in range(1 + draw.index(3)):
        point = _anywhere(draw)
        if shaft is not None and draw.chance(0.6):
            point = shaft[draw.index(7) * draw.chance(0.6)] + back * draw.between(8, 25)
        barbs = [point + back * head + aside, point, point + back * head - aside]
        if is_solid:
            cv2.fillPoly(canvas, [np.rint(barbs).astype(np.int32)], 255, cv2.LINE_AA)
        else:
            _polyline(canvas, barbs, min(thickness, 3))
        if has_stem:
            _polyline(canvas, [point + back * head / 2, point + back * length], thickness)


def _words(draw: Draws, canvas: Array, _shaft: Array | None) -> None:
    letters = string.ascii_letters + string.digits + "  *.-/"
    font, scale = 2 * draw.index(2), draw.scale(0.35, 1.3)
    for _ in range(1 + draw.index(4)):
        word = "".join(letters[draw.index(len(letters))] for _ in range(1 + draw.index(11)))
        x, y = _anywhere(draw).astype(int).tolist()
        cv2.putText(canvas, word, (x - 30, y), font, scale, 255, 1 + int(scale * 1.5), cv2.LINE_AA)


def _dashed(
    canvas: Array, start: Array, end: Array, period: float, share: float, width: int
) -> None:
    count = max(int(math.dist(start, end) / period), 1)
    for first in np.linspace(start, end, count + 1):
        _polyline(canvas, [first, first + (end - start) * (share / count)], width)


def _callipers(draw: Draws, canvas: Array, _shaft: Array | None) -> None:
    marker = cv2.MARKER_CROSS if draw.chance(0.6) else cv2.MARKER_TILTED_CROSS
    start = _anywhere(draw)
    end = start + _direction(draw.between(0, math.tau)) * draw.scale(40, 300)
    for x, y in np.rint([start, end]).astype(int).tolist():
        cv2.drawMarker(canvas, (x, y), 255, marker, 12, 2)
    if draw.chance(0.7):
        _dashed(canvas, start, end, draw.scale(5, 16), draw.maybe(0.4, 0.2, 0.6), 1 + draw.index(2))


def _guide(draw: Draws, canvas: Array, shaft: Polyline | None) -> None:
    """The line, or the pair, along which a biopsy guide should steer the needle."""
    start = np.array([draw.between(0, _CANVAS_PX), draw.between(0, 90)])
    heading = np.add(_anywhere(draw), (0, 150)) - start
    if shaft is not None and draw.chance(0.7):
        start, heading = shaft[-1], shaft[0] - shaft[-1] + draw.rng.normal(0, 6, 2)
    heading = heading / math.hypot(*heading)
    aside = np.array([-heading[1], heading[0]]) * draw.between(8, 30)
    period, share = draw.scale(6, 45), draw.maybe(0.45, 0.2, 1.1)
    width, length = 1 + draw.index(2) + (share == 0), 800 if share > 0.7 else draw.between(300, 800)
    for offset in (aside, -aside) if draw.chance(0.35) else (draw.rng.normal(0, 4, 2),):
        _dashed(canvas, start + offset, start + offset + heading * length, period, share, width)


def _outline(draw: Draws, canvas: Array, _shaft: Array | None) -> None:
    """A contour round an organ, or a Doppler box."""
    is_box = draw.chance(0.4)
    turn = np.linspace(0, math.tau, 5 if is_box else 80) + math.pi / 4
    radius = draw.scale(30, 200) * (1 + draw.wave(turn, 3) * draw.between(0, 0.12) * (not is_box))
    ring = (radius * [np.cos(turn), np.sin(turn) * draw.between(0.6, 1.3)]).T
    ring[:, 0] += ring[:, 1] * draw.maybe(0.3, -0.4, 0.4)
    _polyline(canvas, np.vstack([ring, ring[0]]) + _anywhere(draw), 1 + draw.index(3))
