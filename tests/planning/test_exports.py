import csv
import json
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from needletrace import InputError, LocateResult
from needletrace.core.implant import LocateSettings
from needletrace.core.plan import Plan, frame_digest
from needletrace.io.plans.opening import read_plan


@pytest.fixture
def result(tmp_path, oblique, write_series, straight):
    write_series(tmp_path / "scan", oblique)
    (tmp_path / "out").mkdir()
    return LocateResult(
        (straight("B3", 1, 0, 44), straight("=Nadel ü", 9, 0, flags=("shadowed", "unplanned"))),
        LocateSettings(dead_space_mm=6.5),
        Plan((straight("B3", 0, 0), straight("C4", 20, 0)), "channel-end"),
        input_path=tmp_path / "scan",
        frame_digest=frame_digest("1.2.3.4711007"),
    )


def test_the_structure_set_runs_from_the_channel_end(result, tmp_path, oblique):
    result.save(tmp_path / "out")
    saved = pydicom.dcmread(tmp_path / "out" / "rtstruct.dcm")
    contour = saved.ROIContourSequence[0].ContourSequence[0]
    points = np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3))
    assert points[[0, -1]].tolist() == [[1, 0, 37.5], [1, 0, 0]]
    assert (contour.ContourGeometricType, saved.ApprovalStatus) == ("OPEN_NONPLANAR", "UNAPPROVED")
    assert [region.ROIName for region in saved.StructureSetROISequence] == ["B3", "=Nadel ü"]
    assert {item.RTROIInterpretedType for item in saved.RTROIObservationsSequence} == {
        "BRACHY_CHANNEL"
    }
    assert (saved.PatientName, saved.FrameOfReferenceUID) == ("Müller^Secret", "1.2.3.4711007")
    assert "dead space of 6.5 mm" in saved.StructureSetDescription

    again = read_plan(tmp_path / "out" / "rtstruct.dcm", oblique)
    assert (again.tips, again.needles[0].path_mm[0].tolist()) == ("physical", [1, 0, 44])


def test_dciodvfy_finds_no_error(result, tmp_path, program):
    result.to_rtstruct(path := tmp_path / "rs.dcm")
    checked = subprocess.run([program("dciodvfy", "dicom3tools"), path], capture_output=True)
    assert b"RTStructureSet" in checked.stderr
    assert b"Error" not in checked.stderr, checked.stderr.decode("latin-1")


def test_dcmtk_reads_the_contours_points(result, tmp_path, program):
    result.to_rtstruct(path := tmp_path / "rs.dcm")
    read = json.loads(subprocess.check_output([program("dcm2json", "dcmtk"), path]))
    regions = read["30060039"]["Value"]
    points = [each["30060040"]["Value"][0]["30060050"]["Value"] for each in regions]
    assert [each[:3] for each in points] == [[1, 0, 37.5], [9, 0, 33.5]]


def test_no_structure_set_without_a_dead_space(result, tmp_path):
    result.save(tmp_path / "out")
    unknown = replace(result, settings=LocateSettings())
    unknown.save(tmp_path / "out", overwrite=True)
    assert not (tmp_path / "out" / "rtstruct.dcm").exists()
    assert unknown.deviations["B3"].depth_mm is None
    with pytest.raises(InputError, match="--dead-space"):
        unknown.to_rtstruct(tmp_path / "rs.dcm")


def test_the_table_lists_found_unplanned_and_missing_needles(result, tmp_path):
    result.save(tmp_path / "out")
    with (tmp_path / "out" / "needles.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    assert [(row["id"], row["status"]) for row in rows] == [
        ("B3", "found"),
        ("'=Nadel ü", "unplanned"),
        ("C4", "not-found"),
    ]
    columns = "tip_z_mm", "deviation_shaft_mean_mm", "deviation_depth_mm"
    assert [float(rows[0][column]) for column in columns] == [44, 1, -2.5]


def test_only_the_structure_set_identifies_the_patient(result, tmp_path):
    result.save(tmp_path / "out")
    files = [*(tmp_path / "out").iterdir()]
    assert len(files) == 6
    for secret in b"Secret", b"4711007":
        assert [file.name for file in files if secret in file.read_bytes()] == ["rtstruct.dcm"]


def test_edits_reach_every_export(result, tmp_path, straight):
    result.save(out := tmp_path / "out")
    loaded = LocateResult.load(out)
    assert (loaded.settings, loaded.deviations) == (result.settings, result.deviations)
    renamed = replace(loaded.needles[1], id="C4")
    loaded.edited([renamed, straight("new", 30, 0)], approved=["C4", "gone"]).save(
        out, overwrite=True
    )

    document = json.loads((out / "needles.json").read_text())
    assert [needle["flags"] for needle in document["needles"]] == [["shadowed"], ["unplanned"]]
    assert (document["not_found"], document["approved"]) == (["B3"], ["C4"])
    assert document["deviations"][0]["shaft_mean_mm"] == 11
    regions = pydicom.dcmread(out / "rtstruct.dcm").StructureSetROISequence
    assert [region.ROIName for region in regions] == ["C4", "new"]
    assert '"name": "new"' in (out / "needles.mrk.json").read_text()


def test_a_failed_save_changes_no_export(result, tmp_path, oblique, write_series):
    result.save(out := tmp_path / "out")
    before = {file: file.read_bytes() for file in out.iterdir()}
    write_series(tmp_path / "scan", oblique, FrameOfReferenceUID="1.2.9")
    with pytest.raises(InputError, match="no longer holds the images"):
        result.edited(result.needles[:1]).save(out, overwrite=True)
    assert {file: file.read_bytes() for file in out.iterdir()} == before
