"""One patient's export, as it is and with errors planted in its structure set."""

from dataclasses import replace

import numpy as np
import pytest

import needletrace
from needletrace.core.curve import distances_to_path
from needletrace.core.paths import move_tip
from needletrace.core.verdicts import Tolerance, judge
from needletrace.io.dicom.clip import reading_dicom
from needletrace.io.dicom.plan import read_whole, reconstruction
from needletrace.io.dicom.treatment import read_treatment
from needletrace.locating.naming.pairing import name_by_contours


@pytest.fixture(scope="module")
def export(shared_data):
    return needletrace.read_export(shared_data / "needles/prostate-hdr/export")


@pytest.fixture(scope="module")
def untouched(export):
    return needletrace.check(export, dead_space_mm=5)


@pytest.fixture(scope="module")
def at_fault(export, untouched):
    """The search is blind, so its needles serve for any contours."""

    def differing(paths):
        drawn = tuple(replace(e, path_mm=paths.get(e.id, e.path_mm)) for e in export.plan.needles)
        found = name_by_contours(untouched.found, replace(export.plan, needles=drawn))
        verdicts = judge(found, drawn, 5.0, Tolerance())
        return {each.id for each in verdicts.needles if each.verdict == "differs"}

    return differing


def test_untouched_it_passes_with_few_flags_and_its_own_dose(untouched):
    assert untouched.tally["differs"] == len(untouched.unplanned) == 0
    assert sum(bool({*each.flags} - {"tip-beyond-volume"}) for each in untouched.found) <= 3
    dose = untouched.dose
    assert (dose.source, dose.rtdose_within_2_percent > 0.99) == ("gammamed-plus", True)
    covered = [dose.structures[name].planned["V100_percent"] for name in ("Prostate", "CTV2")]
    assert covered == pytest.approx([41.6, 73.0], abs=1)


def test_a_needle_that_shows_in_the_last_slice_has_no_known_depth(untouched):
    unknown = {each.id[-2:] for each in untouched.needles if not each.is_depth_known}
    assert unknown >= {"01", "04", "07"}


def test_each_contour_short_or_aside_is_named_alone(export, at_fault):
    for each in export.plan.needles:
        assert at_fault({each.id: move_tip(each.path_mm, -10)}) == {each.id}
        for move in [3, 0, 0], [-3, 0, 0], [0, 3, 0], [0, -3, 0]:
            assert at_fault({each.id: each.path_mm + move}) == {each.id}, move


@pytest.mark.parametrize("move", [[0, 0, 10], [0, 0, -10], [10, 0, 0], [0, -10, 0]])
def test_all_contours_off_are_all_named(export, at_fault, move):
    paths = {each.id: each.path_mm + move for each in export.plan.needles}
    assert at_fault(paths) == paths.keys()


def test_any_two_swapped_tips_are_named(export, at_fault):
    for at, one in enumerate(export.plan.needles):
        for other in export.plan.needles[:at]:
            pairs = (one, other), (other, one)
            paths = {a.id: np.vstack([b.path_mm[:1], a.path_mm[1:]]) for a, b in pairs}
            assert at_fault(paths) == paths.keys()


@pytest.mark.parametrize(
    ("name", "has_structures", "channels", "prescription_gy", "total_air_kerma"),
    [
        ("varian_vitesse_prostate", True, 14, 16, 6222.58),
        ("varian_brachyvision_gyn", True, 3, 6, 5348.66),
        ("oncentra_brachy_gyn_private300F", False, 2, 7.1, 4970.75),
        ("oncentra_prostate_hdr", False, 19, 15, 7599.74),
    ],
)
def test_other_clinics_plans_give_their_own_totals(
    shared_data, name, has_structures, channels, prescription_gy, total_air_kerma
):
    path = shared_data / f"formats/rtplan/{name}_RP.dcm"
    with reading_dicom(path):
        plan = read_whole(path)
        structures = read_whole(path.with_name(f"{name}_RS.dcm")) if has_structures else None
        contours, names = reconstruction(plan, structures, path)
        paths = {each.id: each.path_mm for each in contours.needles}
        treatment = read_treatment(plan, names, paths)
    assert len(treatment.channels) == channels
    assert treatment.prescription_gy == pytest.approx(prescription_gy, abs=0.01)
    assert treatment.dwells.strengths_u_h.sum() == pytest.approx(total_air_kerma, rel=1e-3)
    for each in treatment.channels:
        assert distances_to_path(each.dwells.positions_mm, paths[each.needle_id]).max() < 1.2
