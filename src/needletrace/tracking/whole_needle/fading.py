"""Notices a needle that curves out of the image's plane while its tip still shows faintly."""

from collections import deque
from statistics import median

_LEAST_FADE, _LEAST_GAIN, _SCATTERS = 0.1, 0.18, 3.0
_FEWEST_KNOWN = 6


class Fading:
    """Holds each `Ridge.fade` against the same needle's earlier ones, as some always taper."""

    def __init__(self) -> None:
        self.has_faded = False
        self._usual: deque[float] = deque(maxlen=24)

    def see(self, fade: float) -> None:
        self.has_faded = False
        if fade > _LEAST_FADE and len(self._usual) >= _FEWEST_KNOWN:
            middle = median(self._usual)
            scatter = median(abs(each - middle) for each in self._usual)
            self.has_faded = fade - middle > max(_LEAST_GAIN, _SCATTERS * scatter)
        if not self.has_faded:
            self._usual.append(fade)
