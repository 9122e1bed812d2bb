"""What needletrace writes and works out, held against an outside radiotherapy program."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import needletrace


@pytest.fixture
def plastimatch(program, tmp_path):
    def run(command, **options):
        words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        call = [program("plastimatch", "plastimatch"), command, *words]
        subprocess.run(call, cwd=tmp_path, check=True, capture_output=True)

    return run


def test_it_opens_the_structure_set(plastimatch, clinic, tmp_path):
    """It keeps only closed contours, so just the names can be checked."""
    result = needletrace.locate(clinic.folder / "images", dead_space_mm=5)
    result.to_rtstruct(tmp_path / "ours.dcm")
    plastimatch("convert", input="ours.dcm", output_cxt="read.cxt")
    lines = (tmp_path / "read.cxt").read_text("utf-8", "replace").splitlines()
    names = {
        line.split("|")[-1]
        for line in lines[lines.index("ROI_NAMES") + 1 : lines.index("END_OF_ROI_NAMES")]
    }
    assert len(names) >= 6
    assert names <= {each.id for each in result.needles}


def test_its_histograms_of_the_stored_dose_agree(plastimatch, shared_data, tmp_path):
    """It gives a structure half a slice more at each end, which lowers a target's coverage."""
    export = shared_data / "needles/prostate-hdr/export"
    plastimatch(
        "convert",
        input=export,
        output_dose_img="dose.mha",
        output_ss_img="ss.mha",
        output_ss_list="ss.txt",
    )
    plastimatch(
        "dvh",
        input_dose="dose.mha",
        input_ss_img="ss.mha",
        input_ss_list="ss.txt",
        output_csv="dvh.csv",
        bin_width=0.1,
        num_bins=600,
    )
    theirs = pd.read_csv(tmp_path / "dvh.csv", index_col=0)
    dose = needletrace.check(export, dead_space_mm=5).dose
    assert len(dose.structures) == 4
    for name, structure in dose.structures.items():
        covered = 100 * np.interp(
            dose.prescription_gy * np.array([1, 1.5, 2]), theirs.index, theirs[name]
        )
        ours = structure.planned
        assert [ours[f"V{level}_percent"] for level in (100, 150, 200)] == pytest.approx(
            covered, abs=2.5
        )
        assert ours["D10_gy"] == pytest.approx(
            np.interp(0.1, theirs[name][::-1], theirs.index[::-1]), rel=0.02
        )
