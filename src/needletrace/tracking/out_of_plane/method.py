"""Follows the likeliest spot from frame to frame, and says when there is none."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from needletrace.core.arrays import Pixels, Points, box_round, box_size
from needletrace.core.clip import Frame
from needletrace.core.curve import fit_polynomial
from needletrace.core.errors import InputError
from needletrace.detection.runner import load_model
from needletrace.detection.sector import Sector, find_sector
from needletrace.tracking.method import Method, Setup, Sighting
from needletrace.tracking.out_of_plane.spots import LEAST_LOG_ODDS, SHIPPED_SPOTS, Spot, find_spots

RIVAL_MARGIN = 3.0
"""A second likely spot, whose log odds are within this of the first's, could be the needle."""
TAKEOVER_MARGIN, TAKEOVER_S = 4.0, 0.3
"""A spot with log odds this much over the followed one's, for this long, replaces it."""
COAST_S = 0.5
# In image sizes, and image sizes a second: how far a spot may move, and how far it usually does.
JUMP, TOP_SPEED, USUAL_SPEED = 0.05, 0.8, 0.15
HINT_REACH = 0.08
SETTLING_S = 0.15
SMOOTHING_S = 0.4
# The sector is sought often at first, and then seldom.
_SURVEY_GAPS_S = (0.25, 2.0)
_MAX_WINDOW_FRAMES = 256


@dataclass
class _Lock:
    """The spot that is taken for the needle."""

    spot: Spot
    centre_px: Points
    """Steadied over the last few frames."""
    seen_s: float
    unrivalled_s: float
    is_certain: bool
    """False while another spot has been as good ever since this one was chosen."""
    is_vouched_for: bool
    """Whether a person pointed at it."""


class OutOfPlane(Method):
    """Its sightings are single points. `entry_px` says roughly where the spot first shows."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if setup.model is not None:
            raise InputError("--view out-of-plane has its own network. Leave --model out.")
        self._network = load_model(SHIPPED_SPOTS)
        self.networks = {"spots": self._network.version}
        self._hint_px = None if setup.entry_px is None else np.array(setup.entry_px)
        self._needs_hint = setup.entry_px is not None
        self._lock: _Lock | None = None
        self._sector: Sector | None = None
        self._next_survey_s, self._survey_gap_s = -math.inf, _SURVEY_GAPS_S[0]

    def update(self, frame: Frame) -> Sighting:
        now_s = frame.time_s or 0.0
        sector = self._sector_of(frame.pixels, now_s)
        size_px = max(sector.box[2] - sector.box[0], sector.box[3] - sector.box[1])
        spots = find_spots(frame.pixels, sector, self._network, count=6)
        if self._lock and now_s - self._lock.seen_s > COAST_S:
            self._hint_px = self._lock.centre_px if self._lock.is_vouched_for else None
            self._lock = None
        lock = self._continued(spots, now_s, size_px) or self._acquired(spots, now_s, size_px)
        self._lock = lock
        if lock is None:
            return Sighting("absent", min(_belief(spots[0]), 0.4) if spots else 0.0)
        point, radius_px, confidence = lock.centre_px[None], lock.spot.radius_px, _belief(lock.spot)
        if not any(spot is lock.spot for spot in spots):
            hidden_s = now_s - lock.seen_s
            radius_px += size_px * (JUMP / 2 + USUAL_SPEED * hidden_s)
            confidence *= (1 - hidden_s / COAST_S) / 2
            return Sighting("predicted", confidence, point, radius_px, "faint")
        rivals = [s for s in spots if s is not lock.spot]
        rivals = [s for s in rivals if s.log_odds > max(lock.spot.log_odds - RIVAL_MARGIN, -1)]
        lock.is_certain |= not rivals
        if not lock.is_certain:
            radius_px += max(math.dist(rival.centre_px, lock.centre_px) for rival in rivals)
            return Sighting("uncertain", confidence / (1 + len(rivals)), point, radius_px, "rival")
        return Sighting("seen", confidence, point, radius_px, sector_px=box_size(sector.box))

    def follow(self, frames: Iterable[Frame], *, causal: bool) -> Iterator[Sighting]:
        def tracked() -> Iterator[tuple[float, Sighting, _Lock | None]]:
            for frame in frames:
                sighting = self.update(frame)
                yield frame.time_s or 0.0, sighting, self._lock

        if causal:
            return (sighting for _, sighting, _ in tracked())
        return _smoothed(
            _Moment(time_s, sighting, lock, lock.spot if lock else None)
            for time_s, sighting, lock in tracked()
        )

    def _sector_of(self, pixels: Pixels, now_s: float) -> Sector:
        """Black parts of a sector look like the screen, so what was ever seen of it is kept."""
        if self._sector is None or now_s > self._next_survey_s:
            new, old = find_sector(pixels), self._sector
            if old is not None:
                new = Sector(box_round([old.box, new.box]), new.mask | old.mask)
            self._sector, self._next_survey_s = new, now_s + self._survey_gap_s
            self._survey_gap_s = min(2 * self._survey_gap_s, _SURVEY_GAPS_S[1])
        return self._sector

    def _continued(self, spots: list[Spot], now_s: float, size_px: int) -> _Lock | None:
        """The lock, moved to its spot if that shows. None if a far better spot takes over."""
        lock = self._lock
        if lock is None:
            return None
        elapsed_s = now_s - lock.seen_s
        reach_px = size_px * min(JUMP + TOP_SPEED * elapsed_s, 3 * JUMP)

        def fit(spot: Spot) -> float:
            nearness = 1 - (math.dist(spot.centre_px, lock.centre_px) / reach_px) ** 2
            return (spot.log_odds - LEAST_LOG_ODDS) * nearness

        usable = [spot for spot in spots if fit(spot) > 0]
        if not usable:
            return lock
        spot = max(usable, key=fit)
        if lock.is_vouched_for or spots[0].log_odds < max(0, spot.log_odds + TAKEOVER_MARGIN):
            lock.unrivalled_s = now_s
        elif now_s - lock.unrivalled_s > TAKEOVER_S:
            return None
        # Speckle shifts an echo within its own radius. A longer step is real, and is taken at once.
        step_px = spot.centre_px - lock.centre_px
        share = 1 - math.exp(-elapsed_s / SETTLING_S) + (math.hypot(*step_px) / spot.radius_px) ** 2
        lock.spot, lock.seen_s = spot, now_s
        lock.centre_px = lock.centre_px + min(share, 1) * step_px
        return lock

    def _acquired(self, spots: list[Spot], now_s: float, size_px: int) -> _Lock | None:
        if self._hint_px is not None:
            for spot in spots:
                if math.dist(spot.centre_px, self._hint_px) < HINT_REACH * size_px:
                    self._hint_px, self._needs_hint = None, False
                    return _Lock(spot, spot.centre_px, now_s, now_s, True, True)
        if self._needs_hint or not spots or spots[0].log_odds < 0:
            return None
        return _Lock(spots[0], spots[0].centre_px, now_s, now_s, False, False)


def _belief(spot: Spot) -> float:
    """A score that is one half at the odds needed to start following."""
    return 1 / (1 + math.exp(-spot.log_odds))


@dataclass(frozen=True, slots=True)
class _Moment:
    time_s: float
    sighting: Sighting
    lock: _Lock | None
    spot: Spot | None


def _smoothed(moments: Iterable[_Moment]) -> Iterator[Sighting]:
    """Each seen spot on a parabola through its neighbours in time, which has no lag."""
    past: deque[_Moment] = deque(maxlen=_MAX_WINDOW_FRAMES)
    ahead: deque[_Moment] = deque()

    def oldest() -> Sighting:
        now = ahead.popleft()
        past.append(now)
        while now.time_s - past[0].time_s > SMOOTHING_S:
            past.popleft()
        if now.spot is None or now.sighting.status != "seen":
            return now.sighting
        rows = np.array(
            [
                ((each.time_s - now.time_s) / SMOOTHING_S, *each.spot.centre_px)
                for each in (*past, *ahead)
                if each.spot and each.lock is now.lock and each.sighting.status == "seen"
            ]
        )
        weights = (1 - rows[:, 0] ** 2).clip(0)
        centre_px = fit_polynomial(rows[:, 0], rows[:, 1:], weights, np.array([0, 1e-3, 1e-2]))[0]
        is_smooth = math.dist(centre_px, now.spot.centre_px) < now.spot.radius_px
        return replace(now.sighting, shaft_px=centre_px[None]) if is_smooth else now.sighting

    for moment in moments:
        ahead.append(moment)
        while moment.time_s - ahead[0].time_s > SMOOTHING_S or len(ahead) > _MAX_WINDOW_FRAMES:
            yield oldest()
    while ahead:
        yield oldest()
