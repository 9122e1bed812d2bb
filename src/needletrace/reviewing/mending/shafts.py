"""Which way a needle runs through a placed tip, and its shaft where anything bears one out."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from needletrace.core.arrays import Array, Polyline
from needletrace.core.curve import distances_to_path, path_length, points_at, resample
from needletrace.core.track import Estimate
from needletrace.detection.evidence import Evidence
from needletrace.detection.shaft import trace_shaft

# Lengths are in the view's units.
_SHORTEST_TRACED, _SHORTEST_KEPT = 20.0, 2.0
_LEAST_SHOWN = 0.5
_ON_LINE, _LINE_WIDENING = 5.0, 0.15
_FAR, _FURTHEST_WIDENED = 15.0, 50.0
_SAME_HEADING = 0.25
_VOTE_FADES_S = 1.5


def in_line(shaft_px: Polyline | None, tip_px: complex, unit_px: float) -> complex | None:
    """The way that a needle with this shaft would point at the tip, if the tip is on its line."""
    if shaft_px is None:
        return None
    end, behind = complex(*shaft_px[0]), complex(*shaft_px[max(len(shaft_px) // 3, 1)])
    heading = (end - behind) / (abs(end - behind) or 1) or 1
    way = (tip_px - end) / heading / unit_px
    aside = abs(way.imag)
    if way.real < 0:  # Behind its tip, the shaft itself is known.
        aside = distances_to_path(np.array([[tip_px.real, tip_px.imag]]), shaft_px)[0] / unit_px
    if aside > _ON_LINE + _LINE_WIDENING * min(abs(way.real), _FURTHEST_WIDENED):
        return None
    return heading * way / abs(way) * math.copysign(1, way.real) if abs(way) > _FAR else heading


def heading_votes(
    tip_px: complex, evidence: Evidence, nearby: Iterable[tuple[Estimate, float]]
) -> list[tuple[complex, float]]:
    """The network and the shafts of other frames vote. `nearby` has their distances in seconds."""
    votes = [(evidence.heading_at(np.array([tip_px.real, tip_px.imag])), 1.0)]
    for estimate, apart_s in nearby:
        if heading := in_line(estimate.shaft_px, tip_px, evidence.view.unit_px):
            votes.append((heading, estimate.confidence * math.exp(-apart_s / _VOTE_FADES_S)))
    return votes


def shaft_to(
    tip_px: complex, heading: complex, evidence: Evidence, known: Sequence[Polyline | None]
) -> Array:
    """The first of `known` if the tip is on its line, or what the image shows, or another of them.

    Failing all of those it is the tip alone: a shaft is never made up.
    """
    unit_px = evidence.view.unit_px
    least_px = _SHORTEST_TRACED * unit_px

    def borrowed(shaft_px: Polyline | None) -> Array | None:
        own = in_line(shaft_px, tip_px, unit_px)
        if shaft_px is None or own is None or abs(own - heading) > 2 * _SAME_HEADING:
            return None
        return _slid(shaft_px, tip_px, own, unit_px)

    if (shaft_px := borrowed(known[0])) is not None:
        return shaft_px
    found = trace_shaft(evidence, tip_px, heading)
    traced = None if found is None else found[:, None].view(float)
    if traced is not None and path_length(traced) >= least_px:
        values, within = evidence.at(resample(traced, 24))
        if np.mean((values[:, 1] > 0) & within) >= _LEAST_SHOWN:
            return traced
    alone = np.array([[tip_px.real, tip_px.imag]])
    # A stub from another frame would pass for a needle that has hardly gone in.
    others = (x for x in known[1:] if x is not None and path_length(x) >= least_px)
    return next((each for each in map(borrowed, others) if each is not None), alone)


def _slid(shaft_px: Polyline, tip_px: complex, heading: complex, unit_px: float) -> Array | None:
    """The shaft, run in or out to the tip. All of it gives a little, so that it gets no kink."""
    length_px, deeper_px = path_length(shaft_px), ((tip_px - complex(*shaft_px[0])) / heading).real
    if length_px + deeper_px < _SHORTEST_KEPT * unit_px:
        return None
    points = points_at(shaft_px, np.linspace(-deeper_px, length_px, len(shaft_px)))
    miss_px = [tip_px.real, tip_px.imag] - points[0]
    return points + np.linspace(1, 0, len(points))[:, None] * miss_px
