"""A second network's closer look at each candidate, along its own shaft."""

import math
from dataclasses import replace

import numpy as np

from needletrace.core.arrays import Array
from needletrace.detection.evidence import Candidate, Evidence
from needletrace.detection.runner import WEIGHTS, load_model
from needletrace.detection.strips import LEAST_SHARE, cut_strip
from needletrace.detection.view import View

# The verifier's say, against the detector's, in the odds and in the tip's place.
_ODDS_WEIGHT = 0.3
_PLACE_WEIGHT = 0.5
_LEAST_DOUBT = 1e-3


class Verifier:
    """It errs in other places than the detector does, so the two together beat either."""

    def __init__(self) -> None:
        self.model = load_model(WEIGHTS / "verifier.onnx")

    def verified(self, evidence: Evidence, view: View, inputs: tuple[Array, Array]) -> Evidence:
        """`inputs` are the `network_inputs` of a view that has the probe at the top."""
        no_needle = max(1 - sum(each.share for each in evidence.candidates), _LEAST_DOUBT)
        verdicts = [self._verdict(each, view, inputs) for each in evidence.candidates]
        odds = [
            (each.share / no_needle) ** (1 - _ODDS_WEIGHT) * math.exp(_ODDS_WEIGHT * logit)
            for each, (logit, _) in zip(evidence.candidates, verdicts, strict=True)
        ]
        candidates = [
            replace(each, tip_px=each.tip_px + _PLACE_WEIGHT * move_px, share=own / (1 + sum(odds)))
            for each, own, (_, move_px) in zip(evidence.candidates, odds, verdicts, strict=True)
        ]
        return replace(evidence, candidates=sorted(candidates, key=lambda each: -each.share))

    def _verdict(
        self, candidate: Candidate, view: View, inputs: tuple[Array, Array]
    ) -> tuple[float, Array]:
        """The logit of "this is the tip", and the way to it in the image."""
        if not candidate.shows or candidate.share < LEAST_SHARE:
            return math.log(candidate.share / (1 + _LEAST_DOUBT - candidate.share)), np.zeros(2)
        strip = cut_strip(*inputs, candidate, view)
        [logit], [to_tip_px] = self.model.run(strips=strip.planes[None], place=strip.place[None])
        return float(logit), to_tip_px @ strip.axes * view.step_px
