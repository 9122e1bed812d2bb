import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace.detection.evidence import Candidate, Evidence
from needletrace.detection.layout import network_inputs
from needletrace.detection.strips import cut_strip
from needletrace.detection.verifier import Verifier
from needletrace.detection.view import View
from needletrace.simulation.clip import ClipSettings, simulate_clip


def candidate(tip_px, heading, share=0.45):
    return Candidate(np.array(tip_px), np.eye(2), heading / np.hypot(*heading), share, True)


@given(st.floats(-1.2, 1.2), st.sampled_from([-1, 1]), st.booleans())
def test_a_strip_has_the_shaft_on_its_left_and_the_far_side_below(slope_rad, side, upside_down):
    view, tip_px = View((20, 10, 620, 410), upside_down), np.array([320.0, 210.0])
    heading = np.array([side * np.cos(slope_rad), np.sin(slope_rad)])
    pixels = np.zeros((420, 640), np.uint8)
    cv2.line(pixels, (320, 210), np.rint(tip_px - 150 * heading).astype(int), 255, 5)
    strip = cut_strip(*network_inputs(view.square(pixels), None), candidate(tip_px, heading), view)
    close = strip.planes[0]
    assert set(close[:, :38].argmax(axis=0)) <= {24, 25, 26, 27}
    assert close[:, 44:].max() < 0
    assert strip.axes[1, 1] > 0


def test_the_verifier_prefers_the_tip_to_the_middle_of_the_shaft():
    made = simulate_clip(11, ClipSettings(frames=8, fps=2, contrast_db=30, probe_at="top"))
    pixels, shaft_px = list(made.clip)[-1].pixels, made.truth[-1].shaft_px
    view, heading = View((0, 0, 580, 400)), shaft_px[0] - shaft_px[1]
    tied = [candidate(shaft_px[4], heading), candidate(shaft_px[0], heading)]
    evidence = Evidence(view, tied, np.zeros((64, 64)), np.zeros((2, 64, 64)))
    inputs = network_inputs(view.square(pixels), None)
    best, other = Verifier().verified(evidence, view, inputs).candidates
    assert best.tip_px == pytest.approx(shaft_px[0], abs=4)
    assert best.share > 5 * other.share
