from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import needletrace
from needletrace import Needle, Volume
from needletrace.core.comparison import slips_of
from needletrace.evaluation.volumes import score_needles
from needletrace.io.volumes.raster import write_nrrd
from needletrace.simulation.volume import simulate_rescan, simulate_volume


@pytest.fixture(scope="module")
def slips_mm(implant):
    return {each.id: -1.0 if at == 0 else -6.0 for at, each in enumerate(implant.needles)}


@pytest.fixture(scope="module")
def later(settings, slips_mm):
    return simulate_rescan(104, slips_mm, 3.3, settings).volume


@pytest.fixture(scope="module")
def located(implant):
    result = needletrace.locate(implant.volume)
    matches = score_needles(result.needles, implant.needles).matches
    return result.edited(replace(each.found, id=each.label.id) for each in matches)


@pytest.mark.parametrize("turn_deg", [(0, 0, 0), (9, -6, 14), (100, 20, 150)])
def test_slips_are_against_the_anatomy_in_any_frame(located, later, slips_mm, turn_deg):
    turn = Rotation.from_euler("xyz", turn_deg, degrees=True)
    steps = turn.apply([later.column_step_mm, later.row_step_mm])
    moved = Volume(
        later.voxels, turn.apply(later.slice_origins_mm) + np.array([40, -9, 77]), *steps
    )
    result = needletrace.compare(located, moved)
    errors_mm = [abs(each.slip_mm - slips_mm[each.id]) for each in result.needles]
    assert (len(errors_mm), np.mean(errors_mm) < 1) == (8, True)
    assert {e.id for e in result.needles if e.status == "slipped"} == set([*slips_mm][1:])
    back = np.array(result.after_to_before) @ [*moved.slice_origins_mm[9], 1]
    assert back[:3] == pytest.approx(later.slice_origins_mm[9], abs=1)


def test_without_common_anatomy_only_relative_slips_are_given(located, later, settings):
    other = simulate_volume(7, replace(settings, needle_count=0, size_px=later.voxels.shape[:0:-1]))
    strange = replace(later, voxels=other.volume.voxels[: len(later.voxels)])
    result = needletrace.compare(located, replace(needletrace.locate(later), _volume=strange))
    assert {(each.slip_mm, each.status) for each in result.needles} == {(None, "unverified")}
    assert result.needles[0].relative_mm == pytest.approx(5, abs=1.5)
    assert "could not be matched" in result.summary


def test_another_implant_is_refused(located, settings):
    with pytest.raises(needletrace.InputError, match="not show the same implant"):
        needletrace.compare(located, simulate_volume(7, settings).volume)


def test_a_tip_past_one_scan_bounds_its_slip():
    def needle(tip_mm, *flags):
        return Needle("a", np.array([[0, 0, tip_mm], [0, 0, 0.0]]), 1.0, 0.99, flags)

    past = needle(40, "tip-beyond-volume")
    pairs = [(past, needle(32)), (past, needle(41)), (past, past), (needle(40), None)]
    slips = [slips_of([pair], 0.5, 3.0)[0] for pair in pairs]
    assert [each.status for each in slips] == ["slipped", *["unverified"] * 3]
    assert slips[0].slip_range_mm == (None, pytest.approx(-6.9, abs=0.05))


def test_the_command_takes_a_volume_or_a_located_folder(cli, implant, later, tmp_path):
    write_nrrd(tmp_path / "a.nrrd", implant.volume)
    write_nrrd(tmp_path / "b.nrrd", later)
    cli("locate", tmp_path / "a.nrrd", "--out", tmp_path / "a", "--no-report")
    done = cli("compare", tmp_path / "a", tmp_path / "b.nrrd", "--out", tmp_path / "out")
    assert (done.code, "7 of 8 needles slipped" in done.out) == (0, True)
    assert needletrace.CompareResult.load(tmp_path / "out").common_slip_mm == pytest.approx(
        -6, abs=1
    )
    for name in "compare.json", "compare.csv", "report.html":
        assert "Research software" in (tmp_path / "out" / name).read_text("utf-8")
