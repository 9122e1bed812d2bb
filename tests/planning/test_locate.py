import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import needletrace
from needletrace.io.plans.needles_json import read_needles, write_needles
from needletrace.io.volumes.raster import write_nrrd
from needletrace.simulation.volume import VolumeSettings, simulate_volume


@pytest.fixture(scope="module")
def implant():
    settings = VolumeSettings(6, slice_spacing_mm=2, pixel_mm=0.3, shadows=False, overlays=False)
    return simulate_volume(5, settings)


@pytest.fixture(scope="module")
def scan(implant, write_series, tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("scan"), implant.volume)[0].parent


def test_from_dicom_and_a_template_to_every_export(cli, implant, scan, json_file, tmp_path):
    template = json_file({"origin_mm": implant.template_origin_mm})
    truth = {needle.id: needle for needle in implant.needles}
    rows = "".join(f"{name},{60 - needle.path_mm[0, 2]:.1f}\n" for name, needle in truth.items())
    (lengths := tmp_path / "free.csv").write_text(f"id,free_length_mm\n{rows}")
    command = "locate", scan, "--out", (out := tmp_path / "out"), "--template", template

    assert "needs --dead-space" in cli(*command).out
    assert "--overwrite" in cli(*command).err
    outcome = cli(*command, "--overwrite", "--dead-space", 5, "--free-lengths", lengths)
    assert (outcome.code, outcome.err) == (0, "")
    assert {file.name for file in out.glob("[!.]*")} == {
        *("needles.json", "needles.csv", "needles.mrk.json", "rtstruct.dcm", "report.html")
    }
    found = read_needles(out / "needles.json")
    assert {needle.id for needle in found} == truth.keys()
    for needle in found:
        assert np.linalg.norm(needle.path_mm[0] - truth[needle.id].path_mm[0]) < 2.5
    assert b"Secret" not in (out / "report.html").read_bytes()


def test_a_plan_lists_what_is_missing_and_what_is_extra(cli, implant, scan, tmp_path):
    left_out, *planned = implant.needles
    ghost = replace(left_out, id="ghost", path_mm=left_out.path_mm * [0, 0, 1] + [35, -50, 0])
    write_needles(tmp_path / "plan.json", [*planned, ghost])
    outcome = cli("locate", scan, "--out", tmp_path / "out", "--plan", tmp_path / "plan.json")
    assert "Planned but not found: ghost\nFound but not planned: unplanned-1\n" in outcome.out
    result = json.loads((tmp_path / "out" / "needles.json").read_text())
    assert [each["id"] for each in result["deviations"]] == [needle.id for needle in planned]
    assert all(each["shaft_mean_mm"] < 1 for each in result["deviations"])


def test_the_entry_end_can_be_overridden(implant):
    for entry_end, sign in ("first", 1), ("last", -1):
        result = needletrace.locate(implant.volume, axis="slices", entry_end=entry_end)
        assert {np.sign(n.path_mm[0, 2] - n.path_mm[-1, 2]) for n in result.needles} == {sign}


def test_bad_input_is_one_message_and_leaves_nothing(cli, implant, scan, write_series, tmp_path):
    other = write_series(tmp_path / "other", implant.volume, FrameOfReferenceUID="1.2.9")[0].parent
    needletrace.locate(other, dead_space_mm=5).to_rtstruct(tmp_path / "other.dcm")
    far = [replace(needle, path_mm=needle.path_mm + 500) for needle in implant.needles]
    write_needles(tmp_path / "far.json", far)
    write_nrrd(cut := tmp_path / "cut.nrrd", implant.volume)
    cut.write_bytes(cut.read_bytes()[:9999])
    write_series(other, implant.volume, "US", "1.2.3.5")
    for arguments, cause in (
        ([scan, "--plan", tmp_path / "other.dcm"], "other.dcm is in another frame of reference"),
        ([scan, "--plan", tmp_path / "far.json"], "another frame of reference"),
        ([other], "mixed series"),
        ([cut], "cut.nrrd is cut off"),
        ([scan, "--spacing", "0.2"], "--spacing 0.2,0.2,1"),
        ([scan, "--dead-space", "nan"], "--dead-space nan"),
        ([scan, "--template", tmp_path / "none.json"], "none.json cannot be read"),
    ):
        outcome = cli("locate", *arguments, "--out", tmp_path / "out")
        assert (outcome.code, len(outcome.err.splitlines())) == (2, 1)
        assert cause in outcome.err
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("plan", ["SS001.dcm", "PL001.dcm"])
def test_the_real_implant_takes_the_clinic_s_names(shared_data, tmp_path, program, plan):
    export = shared_data / "needles" / "prostate-hdr" / "export"
    result = needletrace.locate(export, plan=export / plan, dead_space_mm=5)
    assert [needle.id for needle in result.needles] == [f"Applicator{n:02}" for n in range(1, 12)]
    assert not any("name-ambiguous" in needle.flags for needle in result.needles)
    for deviation in result.deviations.values():
        assert deviation.shaft_mean_mm < 1.5
        assert deviation.depth_mm is None or plan == "SS001.dcm"

    result.to_rtstruct(tmp_path / "rs.dcm")
    command = [program("dciodvfy", "dicom3tools"), tmp_path / "rs.dcm"]
    report = subprocess.run(command, capture_output=True, text=True).stderr
    # The export's own UIDs have leading zeros, and must be referred to as they are.
    errors = [line for line in report.splitlines() if "Error" in line and ".0000001." not in line]
    assert errors == [
        "Error - Dicom dataset contains invalid data values for Value Representations"
    ]
