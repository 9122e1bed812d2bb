import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from needletrace.core.treatment import Channel, DoseSamples, Dwells, Structure, Treatment
from needletrace.dose.field import dose_gy, doses_by_case
from needletrace.dose.reproduction import reproduce
from needletrace.dose.source import Source, shipped_sources
from needletrace.dose.structures import fill, measures

TABLES = json.loads((Path(__file__).parent / "along_away.json").read_text())
NAMES = ["flexisource", "gammamed-plus", "m-19", "vs2000"]
SOURCE = shipped_sources()["gammamed-plus"]


def one_dwell(at=(0, 0, 0), direction=(0, 0, 1), strength=100.0):
    return Dwells(np.array([at], float), np.array([direction], float), np.array([strength]))


@pytest.mark.parametrize("name", NAMES)
def test_each_source_matches_its_published_along_away_table(name):
    away, along = np.meshgrid(TABLES["away_cm"], TABLES["along_cm"])
    far = np.hypot(along, away) > 0.5
    published, source = np.array(TABLES[name])[far], shipped_sources()[name]
    assert source.dose_rate(along[far], away[far]) == pytest.approx(published, rel=0.002)
    # 100 U h turns cGy/(h U) into Gy.
    points_mm = 10 * np.column_stack([away[far], 0 * away[far], along[far]])
    assert dose_gy(source, one_dwell(), points_mm) == pytest.approx(published, rel=0.002)


@given(st.integers(0, 10**6))
def test_dose_adds_up_and_moves_with_its_dwells(seed):
    rng = np.random.default_rng(seed)
    directions = Rotation.random(5, rng).apply([0, 0, 1])
    dwells = Dwells(rng.normal(0, 10, (5, 3)), directions, rng.uniform(0, 50, 5))
    points, turn, shift = (
        rng.normal(0, 30, (40, 3)),
        Rotation.random(None, rng),
        rng.normal(0, 900, 3),
    )
    moved = Dwells(
        turn.apply(dwells.positions_mm) + shift, turn.apply(directions), dwells.strengths_u_h
    )
    singly = sum(
        dose_gy(SOURCE, one_dwell(*each), points)
        for each in zip(*vars(dwells).values(), strict=True)
    )
    assert dose_gy(SOURCE, moved, turn.apply(points) + shift) == pytest.approx(singly, rel=0.005)


def test_each_case_gets_the_dose_of_its_own_dwells():
    near, far = one_dwell(), one_dwell((30, 0, 0), (1, 0, 0), strength=40)
    dwells = Dwells.joined([near, one_dwell(strength=0), far])
    points = np.array([[10, 0, 0], [0, 20, 5], [25, 9, -4.0]])
    doses = doses_by_case(SOURCE, dwells, np.array([[1, 1, 0], [0, 0, 1], [1, 0, 1]], bool), points)
    first, second = (dose_gy(SOURCE, each, points) for each in (near, far))
    assert doses == pytest.approx(np.stack([first, second, first + second]), rel=1e-3)
    assert doses[0, 0] == pytest.approx(SOURCE.dose_rate_constant_cgy_per_h_u, rel=1e-3)


def test_dose_is_finite_inside_the_source_and_falls_past_the_tables():
    doses = dose_gy(
        SOURCE, one_dwell(), np.array([[0, 0, 0], [0, 0, 1], [100, 0, 0], [200, 0, 0.0]])
    )
    assert np.isfinite(doses).all()
    assert 0 < doses[3] < doses[2] / 4


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"active_length_cm": 3.5}, "length in cm"),
        ({"radial_dose": SOURCE.radial_dose[1:]}, "a number for each"),
        ({"anisotropy": tuple(zip(*SOURCE.anisotropy, strict=True))}, "a row for each angle"),
        ({"radial_distances_cm": tuple(10 * r for r in SOURCE.radial_distances_cm[::-1])}, "rise"),
        ({"radial_dose": tuple(1.1 * g for g in SOURCE.radial_dose)}, "1 at 1 cm"),
    ],
)
def test_impossible_tables_are_refused(change, words):
    with pytest.raises(ValueError, match=words):
        Source(**asdict(SOURCE) | change)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("stored_fractions", [1, 3])
def test_a_stored_dose_identifies_its_source(name, stored_fractions):
    points = np.random.default_rng(0).normal(0, 12, (3000, 3))
    dwells = one_dwell(strength=900)
    treatment = Treatment((Channel("a", dwells, np.zeros(1)),), 10.0, fractions=3)
    stored = DoseSamples(
        points, stored_fractions * dose_gy(shipped_sources()[name], dwells, points)
    )
    sources = [*shipped_sources().values()]
    best = reproduce(treatment, stored, sources)
    assert (best.source.name, best.holds) == (name, True)
    assert not reproduce(treatment, replace(stored, doses_gy=1.04 * stored.doses_gy), sources).holds


def ring(radius_mm, z_mm):
    turn = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    return np.column_stack([radius_mm * np.cos(turn), radius_mm * np.sin(turn), z_mm + 0 * turn])


def test_a_tilted_tube_keeps_its_hole_and_its_two_pieces():
    turn = Rotation.from_euler("xy", [30, 50], degrees=True)
    rings = [ring(r, z) for z in (0, 2, 4, 6, 8, 10, 30, 32, 34) for r in (10, 5)]
    filling = fill(Structure("tube", False, tuple(turn.apply(each) for each in rings)))
    assert filling.volume_cc == pytest.approx(np.pi * 75 * 14 / 1000, rel=0.01)
    x, y, z = turn.inv().apply(filling.points_mm).T
    assert np.hypot(x, y).min() > 4.9
    assert not ((z > 10.01) & (z < 29.99)).any()
    assert np.mean(z > 20) == pytest.approx(4 / 14, abs=0.005)
    assert fill(Structure("flat", False, (ring(5, 0),))) is None


def test_measures_by_hand():
    figures = measures(np.linspace(0, 20, 2001), 10.0, 8.0)
    assert list(figures.values()) == pytest.approx([2, 60, 40, 20, 18, 19.8, 16], abs=0.06)
    small = measures(np.ones(10), 1.0, None)
    assert (small["D2cc_gy"], small["V100_percent"], small["D0.1cc_gy"]) == (None, None, 1)
